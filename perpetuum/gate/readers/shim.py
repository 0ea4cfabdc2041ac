"""What the readers share that stand in for a program on PATH. They run inside the check, on the standard library alone.

Each offers `watch(program, args, record)`, which runs the real program and returns its exit status.
"""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Literal, NoReturn

PASSED, FAILED, SKIPPED, UNREACHED, UNLOADABLE = "PFSUE"
"""As in `gate/outcomes.py`, which would take longer to import than many tests take to run."""
MESSAGE_CHARACTERS = 2000
POLL_SECONDS = 0.02


class Record:
    """One run of a test runner, in the form that `recorded.py` reads."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.tests: list[tuple[str, str, str]] = []
        self.stopped_early = False

    def add(self, file: Path | None, name: str, outcome: str, message: str = "") -> None:
        test = "::".join(str(part) for part in (file, name) if part)
        self.tests.append((test, outcome, message.strip()[:MESSAGE_CHARACTERS]))

    def save(self) -> None:
        draft = self.scratch / "records" / f"{time.time_ns() // 10**6}-{os.getpid()}"
        draft.write_text(json.dumps({"run": draft.name, "tests": self.tests, "stopped_early": self.stopped_early}))
        draft.rename(f"{draft}.json")


def main(scratch: str, locale: str, program: str, *args: str) -> int:
    # The tests, and any runner that they start, see the environment as it would be without us or Python.
    _restore("LC_CTYPE", locale)
    _take_out("NODE_OPTIONS", f" ?{re.escape(preload_option(Path(scratch)))}")
    if program != "ctest":  # One of its tests may be a whole suite in Python.
        _take_out("PYTHONPATH", f"{os.pathsep}?{re.escape(scratch)}")
        _take_out("PYTEST_ADDOPTS", f"'--junitxml={re.escape(scratch)}[^']*' ?")
    record = Record(Path(scratch))
    status: int = import_module(f"{__package__}.{program}").watch(program, list(args), record)
    record.save()
    return _as_a_shell_reports(status)


def preload_option(scratch: Path) -> str:
    return f"--require={json.dumps(str(scratch / 'preload.cjs'), ensure_ascii=False)}"


def step_aside(program: str, args: Sequence[str]) -> NoReturn:
    """For a call that runs no tests. After an exec, the program would ignore the signals that Python does."""
    raise SystemExit(_as_a_shell_reports(subprocess.call([program, *args], close_fds=False)))


def follow(command: Sequence[str], hear: Callable[[str], None], streams: Literal["out", "err", "both"]) -> int:
    """Hands over each line as it comes. A pipe would stay open for as long as a server that a test left behind."""
    with tempfile.NamedTemporaryFile("ab", delete=False) as sink, Path(sink.name).open("rb") as source:
        Path(sink.name).unlink()
        out, err = (sink if streams in (stream, "both") else None for stream in ("out", "err"))
        child = subprocess.Popen(command, stdout=out, stderr=err, close_fds=False)  # make passes its job server.
        unfinished, ended = b"", False
        while not ended:
            with suppress(subprocess.TimeoutExpired):
                child.wait(POLL_SECONDS)
            ended = child.returncode is not None
            *lines, unfinished = (unfinished + source.read()).split(b"\n")
            for line in lines:
                hear(os.fsdecode(line) + "\n")
        if unfinished:
            hear(os.fsdecode(unfinished))
    return child.wait()


def show(text: str, *, as_error: bool = False) -> None:
    rest = text.encode(errors="surrogateescape")
    with suppress(OSError):  # As after `| head`.
        while rest:
            rest = rest[os.write(2 if as_error else 1, rest) :]


def ask(*command: str, cwd: Path | None = None) -> str:
    """What a command prints, whether or not it succeeds."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=cwd)
    return os.fsdecode(done.stdout)


def value_of(option: str, args: Sequence[str]) -> str | None:
    for word, following in zip(args, [*args[1:], None], strict=False):
        if word == option:
            return following
        if word.startswith(f"{option}="):
            return word.partition("=")[2]
    return None


def _as_a_shell_reports(status: int) -> int:
    return status if status >= 0 else 128 - status


def _take_out(name: str, ours: str) -> None:
    _restore(name, re.sub(ours, "", os.environ.get(name, "")))


def _restore(name: str, value: str) -> None:
    if value:
        os.environ[name] = value
    else:
        os.environ.pop(name, None)
