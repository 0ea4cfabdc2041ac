"""Time, behind an interface that tests can replace."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Protocol

POLL_SECONDS = 0.2


class Clock(Protocol):
    def now(self) -> datetime:
        """The time, in UTC."""

    def sleep(self, seconds: float, wake: Callable[[], bool]) -> None:
        """Return after `seconds`, or as soon as `wake()` is true."""


def within(seconds: float) -> Callable[[], bool]:
    """A `stop` for something that waits on another machine."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float, wake: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while not wake() and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))
