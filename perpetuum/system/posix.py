"""Every call that only POSIX systems have. A port to Windows replaces this module."""

import os
import signal
from contextlib import suppress
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

OWN_GROUP: dict[str, Any] = {"start_new_session": True}
"""Popen arguments for a child that neither the terminal nor a signal to our group reaches."""


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def interrupt_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGINT)
