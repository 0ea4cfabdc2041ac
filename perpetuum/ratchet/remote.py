"""Fetches from and pushes to the remote `origin`. Git never waits for a password, and no hook sees the token."""

import hashlib
import re
import shlex
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.core.errors import ForgeTrouble, Interrupted
from perpetuum.core.text import one_line
from perpetuum.execution.base import Command, Finished
from perpetuum.execution.local import LocalExecutor
from perpetuum.ratchet.git import Git
from perpetuum.system.files import read_tail

NAME = "origin"
SECONDS = 600
OUTPUT_BYTES = 1024**2
TOKEN_VARIABLE = "PERPETUUM_GIT_TOKEN"
NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
HELPER = f'!f() {{ echo username=x-access-token; echo "password=${TOKEN_VARIABLE}"; }}; f'
QUIETLY = ("--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--no-prune")
_FETCHING = threading.Lock()
"""Two fetches into one ref would fail on its lock."""
_LASTING = re.compile(
    r"(?i)authentication failed|could not read (?:username|password)|permission.* denied|error: 40[134]|not found"
    r"|host key verification|does not appear to be a git|certificate"
)


class Declined(ForgeTrouble):
    """A hook, here or on the server, will not have this commit. Another may well pass."""


@dataclass
class GitRemote:
    git: Git
    loop: str
    site: str = ""
    """The only one that gets the token."""
    token: str = field(default="", repr=False)
    stop: Callable[[], bool] = lambda: False

    @property
    def address(self) -> str:
        """Where pushes go, without any name and password."""
        urls = self.git.ask("remote", "get-url", "--push", "--all", NAME) or ""
        return " and ".join(re.sub(r"(?<=://)[^/]*@", "", url) for url in urls.splitlines())

    def branches(self, *patterns: str) -> dict[str, str]:
        output = self._succeed("ls-remote", NAME, *(f"refs/heads/{pattern}" for pattern in patterns))
        return {name: commit for commit, name in re.findall(r"^(\w+)\trefs/heads/(.+)$", output, re.MULTILINE)}

    def fetch(self, branch: str) -> str | None:
        """Its tip, or None if there is no such branch. No ref of the owner's moves."""
        if (tip := self.branches(branch).get(branch)) and tip != self.last_fetched(branch):
            with _FETCHING:
                self._succeed("fetch", *QUIETLY, "--refmap=", NAME, f"+refs/heads/{branch}:{self._copy_of(branch)}")
        return tip and self.last_fetched(branch)

    def last_fetched(self, branch: str) -> str | None:
        return self.git.ask("rev-parse", "--quiet", "--verify", self._copy_of(branch))

    def push(self, commit: str, branch: str, over: str | None) -> None:
        """Only if the branch is still at `over`, or still missing. The caller answers for what that replaces."""
        ref = f"refs/heads/{branch}"
        self._run_pre_push_hooks(f"{commit} {commit} {ref} {over or '0' * len(commit)}\n")
        finished, output = self._push(f"--force-with-lease={ref}:{over or ''}", NAME, f"{commit}:{ref}")
        if not finished.ok and "[remote rejected]" in output and not re.search("lock|failed to update ref", output):
            raise Declined(f"The server declined {branch}: {gist(output)}")
        if not finished.ok:
            raise self._trouble("push", output)
        self.git.run("update-ref", self._copy_of(branch), commit)

    def require_push_right(self, commit: str, branch: str) -> None:
        finished, output = self._push("--dry-run", NAME, f"+{commit}:refs/heads/{branch}")
        if not finished.ok:
            raise self._trouble("push", output)

    def _copy_of(self, branch: str) -> str:
        return f"refs/perpetuum/{self.loop}/remote/{hashlib.sha256(ascii(branch).encode()).hexdigest()[:16]}"

    def _push(self, *arguments: str) -> tuple[Finished, str]:
        return self._run("push", "--porcelain", "--no-follow-tags", "--no-recurse-submodules", *arguments)

    def _succeed(self, *arguments: str) -> str:
        finished, output = self._run(*arguments)
        if not finished.ok:
            raise self._trouble(arguments[0], output)
        return output

    def _run(self, *arguments: str) -> tuple[Finished, str]:
        """The empty helper turns off the owner's, which would store the token."""
        helpers = [f"credential.{self.site}.helper={helper}" for helper in ("", HELPER) if self.site and self.token]
        settings = (*self.git.no_hooks(), f"remote.{NAME}.mirror=false", *helpers)
        env = {**NO_PROMPTS, "LC_ALL": "C", TOKEN_VARIABLE: self.token if helpers else None}
        with TemporaryDirectory(prefix="perpetuum-git-") as scratch:
            command = Command(arguments, self.git.root, Path(scratch, "output"), SECONDS, env=env, stop=self.stop)
            return self._ended(self.git.run_as_owner(command, None, settings), command)

    def _run_pre_push_hooks(self, refs: str) -> None:
        """They run the project's code, which an agent may have written, so they run apart from the push."""
        for hook in self.git.hooks("pre-push"):
            with TemporaryDirectory(prefix="perpetuum-git-") as scratch:
                (stdin := Path(scratch, "refs")).write_text(refs)
                line, log = f"{hook} {NAME} {shlex.quote(self.address)}", Path(scratch, "output")
                command = Command(line, self.git.root, log, SECONDS, stdin=stdin, env=NO_PROMPTS, stop=self.stop)
                finished, output = self._ended(LocalExecutor().run(command), command)
            if not finished.ok:
                raise Declined(f"Your pre-push hook refused: {gist(output)}")

    def _ended(self, finished: Finished, command: Command) -> tuple[Finished, str]:
        if finished.cut == "stopped":
            raise Interrupted
        return finished, read_tail(command.output, OUTPUT_BYTES)

    def _trouble(self, command: str, output: str) -> ForgeTrouble:
        lasting = bool(_LASTING.search(output))
        cure = "Check that your token or ssh key may push there." if lasting else "Try again later."
        return ForgeTrouble(f"`git {command}` failed on {self.address}: {gist(output)} {cure}", passing=not lasting)


def gist(output: str) -> str:
    return (one_line(output[-600:], 600).rstrip(".") or "it gave no answer") + "."
