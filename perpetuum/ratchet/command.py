"""Runs every git process. GitPython's errors stop here."""

import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import Popen
from typing import IO, Any

from perpetuum.core.errors import Obstacle
from perpetuum.system import posix
from perpetuum.system.process import end_marked, started_at

ORPHAN_SECONDS = 10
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
NO_HOOKS = (f"core.hooksPath={os.devnull}",)
FULL_INDEX = ("core.sparseCheckout=false", "index.sparse=false", "core.untrackedCache=false")


class GitFailed(Obstacle):
    def __init__(self, command: str, output: str) -> None:
        super().__init__(f"`git {command}` failed: {output}\nPut that right, then type `perpetuum resume`.")
        self.output = output


def join_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def readable(path: str) -> str:
    """A file name as text that can be shown and stored, even if it is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def listing(paths: Iterable[str], most: int = 5) -> str:
    names = sorted(map(readable, paths))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


class Git:
    """Git in one checkout. Paths travel on stdin, never as pathspecs, so no name can act as a pattern."""

    def __init__(self, root: Path, folder: Path | None = None) -> None:
        self.root = root
        self._library: Any = None
        # On the command line of each process, so that recovery can find those that outlived us.
        self._badge = "perpetuum.folder=" + hashlib.sha256(os.fsencode(folder or "")).hexdigest()[:16]

    def run(self, *args: str, index: Path | None = None, stdin: bytes = b"", settings: Sequence[str] = ()) -> bytes:
        """Run with no hooks. `index` is a private index, which holds every path even in a sparse checkout."""
        with self._process(args, index, stdin, (*NO_HOOKS, *(FULL_INDEX if index else ()), *settings)) as process:
            output, errors = process.communicate()
        if process.returncode:
            raise GitFailed(args[0], (errors or output).decode(errors="replace").strip()[-2000:])
        return output

    def line(self, *args: str, index: Path | None = None, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*args, index=index, stdin=stdin)).removesuffix("\n")

    def fields(self, *args: str, index: Path | None = None, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*args, index=index, stdin=stdin)).split("\0")[:-1]

    def ask(self, *args: str) -> str | None:
        """The answer to a question that git answers with failure when there is none."""
        try:
            return self.line(*args)
        except GitFailed:
            return None

    @contextmanager
    def stream(self, *args: str, stdin: bytes = b"") -> Iterator[IO[bytes]]:
        """Output to read as it comes. A reader that gets to the end hears of a failure."""
        with self._process(args, None, stdin, NO_HOOKS) as process:
            assert process.stdout and process.stderr
            yield process.stdout
            if not process.stdout.read(1):
                errors = process.stderr.read().decode(errors="replace").strip()
                if process.wait():
                    raise GitFailed(args[0], errors)

    def patch(self, command: str, *args: str, limit: int) -> str:
        with self.stream(command, "-p", "-M", "--no-ext-diff", "--no-textconv", "--no-color", *args, "--") as output:
            return output.read(limit).decode(errors="replace")

    def run_as_owner(
        self, *args: str, log: Path, timeout: float, index: Path, stdin: bytes, settings: Sequence[str]
    ) -> int | None:
        """Run with the owner's hooks and locale. Returns the exit status, or None after a timeout."""
        # A file in place of the pipes: a hook may print without end, or leave a child that holds them open.
        wrapper = [*posix.shell('log=$1; shift; exec "$@" >"$log" 2>&1'), "sh", str(log)]
        locale = {name: os.environ.get(name, "") for name in ("LC_ALL", "LANGUAGE")}
        with self._process(args, index, stdin, settings, wrapper, locale) as process:
            waiter = threading.Thread(target=process.wait, daemon=True)
            waiter.start()
            waiter.join(timeout or None)
            if not waiter.is_alive():
                return process.returncode
            _end_tree(process.pid)
            return None

    def hooks_folder(self) -> Path:
        with self._process(("rev-parse", "--git-path", "hooks"), None, b"", ()) as process:
            return self.root / os.fsdecode(process.communicate()[0]).removesuffix("\n")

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
                        _end_tree(pid)

    @contextmanager
    def _process(
        self,
        args: Sequence[str],
        index: Path | None,
        stdin: bytes,
        settings: Sequence[str],
        wrapper: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Iterator[Popen[bytes]]:
        try:
            import git
        except ImportError as error:
            raise Obstacle(NO_GIT) from error
        if not self.root.is_dir():  # GitPython would fall back to the current folder.
            raise Obstacle(f"The folder {self.root} is gone. Put it back, then type `perpetuum resume`.")
        env = {**(env or {}), **({"GIT_INDEX_FILE": str(index)} if index else {})}
        # GitPython can add to the environment, but cannot take from it.
        unset = [word for name in INHERITED if name in os.environ and name not in env for word in ("-u", name)]
        options = [word for setting in (self._badge, *SETTINGS, *settings) for word in ("-c", setting)]
        command = [*wrapper, *(["env", *unset] if unset else []), "git", *options, *args]
        # A file, not a pipe: if we are killed, git must not act on half of its input.
        with tempfile.TemporaryFile() if stdin else Path(os.devnull).open("rb") as source:
            if stdin:
                source.write(stdin)
                source.seek(0)
            self._library = self._library or git.Git(self.root)
            try:
                handle = self._library.execute(command, istream=source, as_process=True, env=env, **posix.OWN_GROUP)
            except git.GitError as error:
                raise Obstacle(NO_GIT) from error
        with handle.proc as process:
            try:
                yield process
            finally:
                process.terminate()


def _end_tree(leader: int) -> None:
    # Asks before it kills, so that git removes its own lock files.
    end_marked(f"GIT_{leader}", leader)
    posix.kill_group(leader)
