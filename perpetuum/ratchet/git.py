"""Runs every git process. GitPython's errors stop here."""

import hashlib
import os
import shlex
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, cast

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.execution import posix
from perpetuum.execution.base import Command, Finished
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.process import end_tagged, started_at

ORPHAN_SECONDS = 10
RACE_PAUSES = (0, 0.1, 1)
"""Before each further try of a command that lost one of these two races, and so has done nothing."""
FOLDER_WAS_PRUNED = "unable to create temporary file: No such file or directory"
"""`git gc` removes empty object folders, even one that another git has just made in order to write to it."""
WORKTREE_HALF_MADE = "/commondir"
"""Git fails to list the worktrees while another git is adding one."""
NO_GIT = "git could not be run. Install it, check `git --version`, and try again."

# Each of these would point git at another repository, or change what it prints.
INHERITED = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",
    "GIT_EXTERNAL_DIFF",
    "GIT_OPTIONAL_LOCKS",
)
# The owner's settings must not hide a change, stop a snapshot or colour what we parse.
SETTINGS = (
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustctime=true",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "core.quotePath=false",
    "color.ui=false",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
)
FULL_INDEX = ("core.sparseCheckout=false", "index.sparse=false", "core.untrackedCache=false")
STARTS_NO_HOOK = frozenset(
    {"cat-file", "diff-tree", "for-each-ref", "hash-object", "log", "ls-files", "merge-base", "rev-list", "rev-parse"}
)
"""They write neither a ref nor an index."""


class GitFailed(CheckoutTrouble):
    def __init__(self, command: str, output: str) -> None:
        super().__init__(f"`git {command}` failed: {output}\nPut that right.")
        self.output = output


def join_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


class Git:
    """Git in one checkout. Paths travel on stdin, never as pathspecs, so no name can act as a pattern."""

    def __init__(self, root: Path, folder: Path | None = None) -> None:
        self.root = root
        # On the command line of each process, so that recovery can find those that outlived us.
        self._badge = "perpetuum.folder=" + hashlib.sha256(os.fsencode(folder or "")).hexdigest()[:16]
        self._no_hooks: tuple[str, ...] = ()

    def run(self, *args: str, index: Path | None = None, stdin: bytes = b"", settings: Sequence[str] = ()) -> bytes:
        """Run with no hooks. `index` is a private index, which holds every path even in a sparse checkout."""
        settings = (*self._without_hooks(args), *(FULL_INDEX if index else ()), *settings)
        for pause in RACE_PAUSES:
            try:
                return cast(bytes, self._execute(args, index, stdin, settings))
            except GitFailed as failure:
                if FOLDER_WAS_PRUNED not in failure.output and WORKTREE_HALF_MADE not in failure.output:
                    raise
            time.sleep(pause)
        return cast(bytes, self._execute(args, index, stdin, settings))

    def line(self, *args: str, index: Path | None = None, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*args, index=index, stdin=stdin)).removesuffix("\n")

    def fields(self, *args: str, index: Path | None = None, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*args, index=index, stdin=stdin)).split("\0")[:-1]

    def ask(self, *args: str, stdin: bytes = b"") -> str | None:
        """The answer to a question that git answers with failure when there is none."""
        try:
            return self.line(*args, stdin=stdin)
        except GitFailed:
            return None

    @contextmanager
    def stream(self, *args: str, stdin: bytes = b"") -> Iterator[IO[bytes]]:
        """Output to read as it comes. A reader that gets to the end hears of a failure."""
        no_hooks = self._without_hooks(args)
        running = self._execute(args, None, stdin, no_hooks, as_process=True)  # It ends the process when dropped.
        yield running.stdout
        if not running.stdout.read(1):
            with _translating_errors(args[0]):
                running.wait()

    def patch(self, command: str, *args: str, limit: int) -> str:
        with self.stream(command, "-p", "-M", "--no-ext-diff", "--no-textconv", "--no-color", *args, "--") as output:
            return output.read(limit).decode(errors="replace")

    def run_as_owner(self, command: Command, index: Path | None, settings: Sequence[str]) -> Finished:
        """With the owner's hooks and locale. A daemon that a hook starts is not ours to end."""
        line = ["git", *self._options(settings), *command.line]
        env = {**command.env, **dict.fromkeys(INHERITED), "GIT_INDEX_FILE": str(index) if index else None}
        return LocalExecutor().run(command._replace(line=line, env=env, leaves_daemons=True))

    def hooks_folder(self) -> Path:
        return self.root / os.fsdecode(self._execute(("rev-parse", "--git-path", "hooks"), None, b"", ())).rstrip("\n")

    def hooks(self, event: str) -> list[str]:
        """The shell lines that git runs for an event: those in its configuration, then the file."""
        names = self._as_configured("hook", "list", "-z", event)  # Git before 2.54 fails here, and runs none of them.
        lines = [line for name in names for line in self._as_configured("config", "-z", f"hook.{name}.command")]
        file = self.hooks_folder() / event
        return [*lines, shlex.quote(str(file))] if os.access(file, os.X_OK) else lines

    def no_hooks(self) -> tuple[str, ...]:
        """The settings that switch off every hook that there is now."""
        keys = self._as_configured("config", "-z", "--name-only", "--get-regexp", r"^hook\..+\.event$")
        named = (f"{key.removesuffix('.event')}.enabled=false" for key in dict.fromkeys(keys))
        self._no_hooks = (f"core.hooksPath={os.devnull}", *named)
        return self._no_hooks

    def await_orphans(self) -> None:
        """Let the git processes of a killed predecessor finish, and end those that do not."""
        import psutil

        deadline = time.monotonic() + ORPHAN_SECONDS
        for pid in psutil.pids():
            with suppress(psutil.Error):
                if self._badge in psutil.Process(pid).cmdline():
                    while started_at(pid) and time.monotonic() < deadline:
                        time.sleep(0.02)
                    if started_at(pid):
                        end_tagged(f"GIT_{pid}", pid)  # Asks before it kills, so that git removes its own lock files.
                        posix.kill_group(pid)

    def _without_hooks(self, args: Sequence[str]) -> tuple[str, ...]:
        """Listing them takes a process, which a command that starts none is spared."""
        command = next((word for word in args if not word.startswith("--")), "")
        return (
            () if command in STARTS_NO_HOOK or args[:2] == ("worktree", "list") else self._no_hooks or self.no_hooks()
        )

    def _as_configured(self, *args: str) -> list[str]:
        """The fields of an answer about hooks, which needs them switched on. Failure means that there are none."""
        try:
            return os.fsdecode(self._execute(args, None, b"", ())).split("\0")[:-1]
        except GitFailed:
            return []

    def _options(self, settings: Sequence[str]) -> list[str]:
        return [word for setting in (self._badge, *SETTINGS, *settings) for word in ("-c", setting)]

    def _execute(
        self, args: Sequence[str], index: Path | None, stdin: bytes, settings: Sequence[str], **how: Any
    ) -> Any:
        if not self.root.is_dir():  # GitPython would fall back to the current folder.
            raise CheckoutTrouble(f"The folder {self.root} is gone. Put it back.")
        env = {"GIT_INDEX_FILE": str(index)} if index else {}
        # GitPython can add to the environment, but cannot take from it.
        unset = [name for name in INHERITED if name in os.environ and name not in env]
        line = posix.without_variables(unset, ["git", *self._options(settings), *args])
        how |= {"env": env, "stdout_as_string": False, "strip_newline_in_stdout": False, **posix.OWN_GROUP}
        # A file, not a pipe: if we are killed, git must not act on half of its input.
        with _translating_errors(args[0]) as git, tempfile.TemporaryFile() if stdin else nullcontext() as source:
            if source:
                source.write(stdin)
                source.seek(0)
            return git.Git(self.root).execute(line, istream=source, **how)


@contextmanager
def _translating_errors(command: str) -> Iterator[Any]:
    """Yields GitPython, which a command that runs no git should not pay for."""
    try:
        import git
    except ImportError as error:
        raise CheckoutTrouble(NO_GIT) from error
    try:
        yield git
    except git.GitCommandNotFound as error:
        raise CheckoutTrouble(NO_GIT) from error
    except git.GitCommandError as error:
        _, _, errors, *output = error.args
        raise GitFailed(command, (errors or b"".join(output)).decode(errors="replace").strip()[-2000:]) from None
