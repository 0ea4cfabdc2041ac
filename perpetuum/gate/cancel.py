"""Lets long work in the gate end soon after the owner has paused or cancelled the loop."""

import time
from collections.abc import Callable

from perpetuum.core.errors import Interrupted

SECONDS_BETWEEN_LOOKS = 0.1


def heeding(stop: Callable[[], bool]) -> Callable[[], None]:
    """The result raises `Interrupted` once `stop` is true, and is cheap enough to call for each test."""
    next_look = 0.0

    def heed_cancel() -> None:
        nonlocal next_look
        if (now := time.monotonic()) >= next_look:
            next_look = now + SECONDS_BETWEEN_LOOKS
            if stop():
                raise Interrupted

    return heed_cancel
