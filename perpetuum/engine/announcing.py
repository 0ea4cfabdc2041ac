"""Says what is going on while a baseline or a clean copy takes time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count

from perpetuum.core.durations import show_duration
from perpetuum.store.loop import DOING_FILE, Loop

SILENT_SECONDS = 2
REPEAT_SECONDS = 60


@contextmanager
def announce(loop: Loop, show: Callable[[str], None], doing: str) -> Iterator[None]:
    """To `show`, and in a file that `status` reads."""
    over, file = threading.Event(), loop.private / DOING_FILE

    def speak() -> None:
        for minutes in count():
            if over.wait(REPEAT_SECONDS if minutes else SILENT_SECONDS):
                return
            with suppress(OSError):
                file.write_text(doing)
            so_far = f", {show_duration(timedelta(seconds=minutes * REPEAT_SECONDS))} so far" if minutes else "…"
            show(f"perpetuum is {doing}{so_far}")

    speaker = threading.Thread(target=speak, daemon=True)
    speaker.start()
    try:
        yield
    finally:
        over.set()
        speaker.join()
        with suppress(OSError):
            file.unlink()
