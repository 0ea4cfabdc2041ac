"""What a runner shows while it works: a live footer on a terminal, plain lines in a pipe."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Self, TextIO

from perpetuum.store.loop import Loop
from perpetuum.views.censor import Censor

if TYPE_CHECKING:
    from perpetuum.views.footer import Footer


class Forgiving:
    """Standard output, for a writer that must outlive it."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        self.encoding = getattr(stream, "encoding", None) or "utf-8"

    def write(self, text: str) -> int:
        if stream := self._stream:
            try:
                stream.write(text.encode(self.encoding, errors="replace").decode(self.encoding))
                stream.flush()
            except (OSError, ValueError):
                self._stream = None
                # Python flushes once more as it exits, and a failure then would change the exit status.
                with suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                    os.dup2(nowhere.fileno(), stream.fileno())
        return len(text)

    def flush(self) -> None:
        """Every write is flushed."""

    def isatty(self) -> bool:
        return self._stream is not None and not self._stream.closed and self._stream.isatty()


class Progress:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._quiet = loop.state.driver is not None and loop.state.driver.kind == "tick"
        self._censor = Censor(loop.settings)
        self._output = Forgiving(sys.stdout)
        self._footer: Footer | None = None

    def __enter__(self) -> Self:
        if self._output.isatty() and os.environ.get("TERM") != "dumb":
            from perpetuum.views.footer import Footer

            self._footer = Footer(self._loop, self._output)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._footer:
            self._footer.close()
            self._footer = None

    def line(self, text: str) -> None:
        """Stays on the screen."""
        if self._footer:
            self._footer.print(self._censor(text))
        else:
            self._output.write(self._censor(text) + "\n")

    def aside(self, text: str) -> None:
        """A sign of life, kept out of what a program reads. Any thread may call."""
        if self._footer:
            if not self._loop.state.busy_slots:  # Each worker's own line says it.
                self.activity(text)
        elif not self._quiet:
            Forgiving(sys.stderr).write(text + "\n")

    def activity(self, text: str, slot: int = 0) -> None:
        """What the agent is doing now. Only a terminal shows it, until the next replaces it. Any thread may call."""
        if self._footer:
            self._footer.doing[slot] = self._censor.line(text)
