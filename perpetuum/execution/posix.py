"""Every call that only POSIX systems have. A port to Windows replaces this module."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

OWN_GROUP: dict[str, Any] = {"start_new_session": True}
"""Popen arguments for a child that neither the terminal nor a signal to our group reaches."""


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """A signal that `nohup` has turned off stays off."""
    wanted = [each for each in STOP_SIGNALS if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.signal(each, lambda number, frame: handle(number)) for each in wanted}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def orphaned(command: Sequence[str]) -> list[str]:
    """Ends at once, and leaves `command` running as no descendant of ours."""
    return [*shell('"$@" &'), "sh", *command]


def without_variables(names: Sequence[str], command: Sequence[str]) -> list[str]:
    return [*(["env", *(word for name in names for word in ("-u", name))] if names else []), *command]


def with_variables(changes: Mapping[str, str | None], command: Sequence[str]) -> list[str]:
    removed = (word for name, value in changes.items() if value is None for word in ("-u", name))
    return ["env", *removed, *(f"{name}={value}" for name, value in changes.items() if value is not None), *command]


def kill_group(leader: int) -> bool:
    """False if it has no process."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
        return True
    return False


def members_of_group(leader: int) -> set[int]:
    import psutil

    members = set()
    for pid in psutil.pids():
        with suppress(OSError):
            members |= {pid} if os.getpgid(pid) == leader else set()
    return members


def in_sessions_of(pids: set[int]) -> set[int]:
    """The processes that share a session with one of `pids`. Ours is left out, since it may be the owner's terminal."""
    import psutil

    sessions = {}
    for pid in psutil.pids() if pids else ():
        with suppress(OSError):
            sessions[pid] = os.getsid(pid)
    wanted = {sessions.get(pid) for pid in pids} - {os.getsid(0), 0, 1}
    return {pid for pid, session in sessions.items() if session in wanted}


def interrupt_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGINT)


def interrupt(process: "psutil.Process") -> None:
    process.send_signal(signal.SIGINT)


def may_have_variable(name: str) -> list[int]:
    """The other processes whose environment is worth a close look. On Linux, that spares psutil nearly all of them."""
    if sys.platform == "linux":
        pids = [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and _has_variable(pid, name)]  # noqa: PTH208
    else:
        import psutil

        pids = psutil.pids()
    return [pid for pid in pids if pid != os.getpid()]


def _has_variable(pid: str, name: str) -> bool:
    try:
        with open(f"/proc/{pid}/environ", "rb", buffering=0) as environment:  # noqa: PTH123
            return os.fsencode(f"{name}=") in environment.read()
    except OSError:
        return False


def exchange(first: "os.PathLike[str]", second: "os.PathLike[str]") -> bool:
    """Swap two files in one step. False where the system or the file system cannot."""
    import ctypes

    system, swap, here = ctypes.CDLL(None), 2, -100  # RENAME_EXCHANGE or RENAME_SWAP, and AT_FDCWD.
    if hasattr(system, "renameat2"):
        return bool(system.renameat2(here, os.fsencode(first), here, os.fsencode(second), swap) == 0)
    return hasattr(system, "renamex_np") and system.renamex_np(os.fsencode(first), os.fsencode(second), swap) == 0


@contextmanager
def appending(path: Path, sink: Path) -> Iterator[None]:
    """While this lasts, whatever is written to `path` is added to `sink`, however often `path` is opened anew."""
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(reader, True)

    def drain() -> None:
        with os.fdopen(reader, "rb", buffering=0) as pipe, sink.open("wb", buffering=0) as file:
            shutil.copyfileobj(pipe, file)

    thread = threading.Thread(target=drain, daemon=True)
    try:
        with path.open("wb"):  # Our own open end keeps the reader waiting between two writers.
            thread.start()
            yield
    finally:
        thread.join(5)
