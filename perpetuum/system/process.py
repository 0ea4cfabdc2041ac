"""Runs every check, agent and poll: output goes to files, and nothing outlives the call."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from perpetuum.system import posix

MAX_OUTPUT_BYTES = 1024**3
POLL_SECONDS = 0.1
GRACE_SECONDS = 2
MARK_PREFIX = "PERPETUUM_MARK_"

Cut = Literal["timeout", "output", "stopped"]


@dataclass(frozen=True)
class Finished:
    status: int
    cut: Cut | None
    """Why we ended it, if we did."""

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.cut is None


def run(
    command: str | Sequence[str],
    *,
    cwd: Path,
    output: Path,
    mark: str,
    timeout: float | None,
    errors: Path | None = None,
    stdin: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    stop: Callable[[], bool] = lambda: False,
    interrupt_first: bool = False,
) -> Finished:
    """Run a shell line or an argument list until it exits, times out or `stop()` is true.

    Files stand in for pipes, so a server left behind holds nothing open and memory stays flat.
    `env` adds to ours, and None there removes a name. `interrupt_first` tries Ctrl-C before harder means.
    Every descendant inherits `mark`, which is how `end_marked` finds it, even after we were killed.
    """
    output.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        child = subprocess.Popen(
            posix.shell(command) if isinstance(command, str) else command,
            cwd=cwd,
            env=_environment({**(env or {}), MARK_PREFIX + mark: "1"}),
            stdin=files.enter_context(stdin.open("rb")) if stdin else subprocess.DEVNULL,
            stdout=files.enter_context(output.open("wb")),
            stderr=files.enter_context(errors.open("wb")) if errors else subprocess.STDOUT,
            **posix.OWN_GROUP,
        )
    try:
        cut = _watch(child, timeout, [output, errors or output], stop)
    finally:
        if interrupt_first and child.returncode is None:
            _interrupt(child)
        end_marked(mark, child.pid if child.returncode is None else None)
        posix.kill_group(child.pid)
    return Finished(child.wait(), cut)


def _environment(changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def _interrupt(child: subprocess.Popen[bytes]) -> None:
    # To the group, because the child may be a launcher. Whatever it leaves behind still carries the mark.
    posix.interrupt_group(child.pid)
    with suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_SECONDS)


def _watch(
    child: subprocess.Popen[bytes], timeout: float | None, outputs: list[Path], stop: Callable[[], bool]
) -> Cut | None:
    started = time.monotonic()
    # Popen.wait with a timeout polls, which would add its naps to every quick command.
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    while True:
        waiter.join(POLL_SECONDS)
        if not waiter.is_alive():
            return None
        if stop():
            return "stopped"
        if timeout and time.monotonic() - started > timeout:
            return "timeout"
        if any(path.exists() and path.stat().st_size > MAX_OUTPUT_BYTES for path in outputs):
            return "output"


def end_marked(mark: str, parent: int | None = None, *, interrupt_first: bool = False) -> None:
    """End every other process that carries `mark`, and all that descend from `parent`."""
    suspects = posix.may_have_variable(MARK_PREFIX + mark)
    if not suspects and parent is None:
        return
    import psutil

    doomed = set()
    if parent is not None:
        with suppress(psutil.Error):
            doomed = {psutil.Process(parent), *psutil.Process(parent).children(recursive=True)}
    for pid in suspects:
        with suppress(psutil.Error):
            if MARK_PREFIX + mark in (found := psutil.Process(pid)).environ():
                doomed.add(found)
    interrupt = [posix.interrupt] if interrupt_first else []
    for end in (*interrupt, psutil.Process.terminate, psutil.Process.kill):
        for process in doomed:
            with suppress(psutil.Error):
                end(process)
        deadline = time.monotonic() + GRACE_SECONDS
        # psutil.wait_procs would reap our own child, and would wait in vain for a zombie.
        while (doomed := {each for each in doomed if started_at(each.pid)}) and time.monotonic() < deadline:
            time.sleep(0.01)


def started_at(pid: int) -> float | None:
    """When a living process began, which tells it from a later one with the same pid."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            # Linux counts from a boot time that moves whenever the clock is set.
            return round(process.create_time() - (psutil.boot_time() if psutil.LINUX else 0), 1)
    return None


def lineage() -> Iterator[tuple[int, dict[str, str]]]:
    """Each ancestor of this process, with its environment where that may be read."""
    import psutil

    for ancestor in psutil.Process().parents():
        variables = {}
        with suppress(psutil.Error):
            variables = ancestor.environ()
        yield ancestor.pid, variables


def detach(command: Sequence[str], *, cwd: Path, output: Path, env: Mapping[str, str | None]) -> int:
    """Start a process that outlives us and our terminal. `env` is as for `run`."""
    with output.open("ab") as file:
        return subprocess.Popen(
            command,
            cwd=cwd,
            env=_environment(env),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            **posix.OWN_GROUP,
        ).pid
