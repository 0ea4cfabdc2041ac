"""Finds, ends and detaches processes."""

import os
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from perpetuum.execution import posix

if TYPE_CHECKING:
    import psutil

GRACE_SECONDS = 2
TAG_PREFIX = "PERPETUUM_MARK_"
"""A tag is a variable in the environment. Released versions look for this very name."""


def environment(changes: Mapping[str, str | None]) -> dict[str, str]:
    """Ours, with `changes`. None removes a name."""
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def end_tagged(tag: str, parent: int | None = None, *, interrupt_first: bool = False) -> None:
    """End every other process that carries `tag`, and all that descend from `parent`."""
    suspects = posix.may_have_variable(TAG_PREFIX + tag)
    if not suspects and parent is None:
        return
    import psutil

    doomed = set()
    if parent is not None:
        with suppress(psutil.Error):
            doomed = {psutil.Process(parent), *psutil.Process(parent).children(recursive=True)}
    doomed |= _tagged(tag, suspects)
    interrupt = [posix.interrupt] if interrupt_first else []
    for end in (*interrupt, psutil.Process.terminate, psutil.Process.kill):
        # Parents first: a host that sees its command die would call the model once more.
        for process in sorted(doomed, key=lambda each: (started_at(each.pid) or 0, each.pid)):
            with suppress(psutil.Error):
                end(process)
        alive = _still_alive({each.pid for each in doomed})
        doomed = {each for each in doomed if each.pid in alive}


def _tagged(tag: str, suspects: list[int]) -> "set[psutil.Process]":
    """macOS shows no environment for its own programs, such as sh. They count by the company that they keep."""
    import psutil

    tagged, kin = set(), set()
    for pid in suspects:
        with suppress(psutil.Error):
            if TAG_PREFIX + tag in (found := psutil.Process(pid)).environ():
                tagged.add(found)
                kin |= set() if pid in kin else {child.pid for child in found.children(recursive=True)}
    kin |= posix.in_sessions_of({each.pid for each in tagged})
    for pid in kin - {os.getpid()}:
        with suppress(psutil.Error):
            if not (found := psutil.Process(pid)).environ():
                tagged.add(found)
    return tagged


def end_group(leader: int) -> None:
    """Returns once its processes are gone: a signal takes effect only when each next gets to run."""
    if posix.kill_group(leader):
        _still_alive(posix.members_of_group(leader))


def _still_alive(pids: set[int]) -> set[int]:
    """After a time of grace. psutil.wait_procs would reap our own child, and would wait in vain for a zombie."""
    deadline = time.monotonic() + GRACE_SECONDS
    while (pids := set(filter(started_at, pids))) and time.monotonic() < deadline:
        time.sleep(0.01)
    return pids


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


def first_to_have(variable: str) -> str | None:
    """The command line of the ancestor that this variable was given to. None if that is this process, or unknown."""
    import psutil

    holders = [pid for pid, variables in lineage() if variables.get(variable) == os.environ[variable]]
    with suppress(psutil.Error, IndexError):
        return " ".join(psutil.Process(holders[-1]).cmdline())
    return None


def detach(command: Sequence[str], *, cwd: Path, output: Path, env: Mapping[str, str | None]) -> int:
    """Start a process that outlives us and our terminal."""
    with output.open("ab") as file:
        return subprocess.Popen(
            command,
            cwd=cwd,
            env=environment(env),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            **posix.OWN_GROUP,
        ).pid


def runs_in(program: str, *folders: Path) -> bool:
    import psutil

    named = (each.info for each in psutil.process_iter(["name", "cwd"]) if each.info["name"] == program)
    return any(Path(found["cwd"] or "/").is_relative_to(folder) for found in named for folder in folders)
