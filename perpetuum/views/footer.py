"""The live lines under a runner's output: two, and one more for each of several workers."""

import threading
from collections.abc import Iterator
from typing import IO, cast

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from perpetuum.store.loop import Loop
from perpetuum.views import styles, words
from perpetuum.views.overview import Overview


class Footer:
    def __init__(self, loop: Loop, output: object) -> None:
        self.doing: dict[int, str] = {}
        self._turns: dict[int, object] = {}
        """Both by slot."""
        # Rich draws from a thread of its own, and a Loop serves only one at a time.
        self._loop, self._lock = Loop(loop.place, loop.name, loop.clock), threading.Lock()
        self._spinner = Spinner("dots", style="cyan")
        self._console = Console(file=cast(IO[str], output), highlight=False)
        self._live = Live(console=self._console, get_renderable=self._draw, transient=True, refresh_per_second=4)
        self._live.start()

    def print(self, line: str) -> None:
        self._console.print(styles.news_text(line), soft_wrap=True)

    def close(self) -> None:
        self._live.stop()

    def _draw(self) -> RenderableType:
        with self._lock:
            view = Overview(self._loop, from_driver=True)
            state = view.state
            count = words.out_of(state.iterations, view.settings.max_iterations)
            figures = [f"{count} done, {state.kept} kept", view.tests and f"tests {view.tests}", view.spend]
            figures[0] = f"{view.plan}, {view.progress}" if view.settings.in_slots and view.plan else figures[0]
            now = Text.assemble(" ", view.censor.line(view.activity), self._doing(view, 0))
            lines = [
                cast(Text, self._spinner.render(self._console.get_time())) + now,
                *self._crew(view),
                Text("  " + " · ".join(filter(None, figures)), "dim"),
            ]
            for line in lines:
                line.no_wrap, line.overflow = True, "ellipsis"
            return Group(*lines)

    def _crew(self, view: Overview) -> Iterator[Text]:
        for each in view.crew.busy[: max(self._console.height - 4, 1)]:
            doing = view.censor.line(f"{each.item}: {each.activity}")
            yield Text.assemble((f"  {each.worker:>2} ", "dim"), doing, self._doing(view, each.worker))
        if view.crew.queue:
            yield Text(f"  landing: {view.censor.line(view.crew.queue_line)}")

    def _doing(self, view: Overview, slot: int) -> tuple[str, str]:
        """What an agent last did holds until its turn changes."""
        turn = view.state.slots[slot].worker.turn if slot else view.state.worker.turn
        if self._turns.get(slot) not in (None, turn):
            self.doing.pop(slot, None)
        self._turns[slot] = turn
        return f"  {self.doing.get(slot, '') if view.phase == 'running' else ''}", "dim"
