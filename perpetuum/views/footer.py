"""The two live lines under a runner's output."""

import threading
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
        self.doing = ""
        self._turn: object = None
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
            state, turn = view.state, view.state.worker.turn
            if turn != self._turn:
                self._turn, self.doing = turn, self.doing if self._turn is None else ""
            count = words.out_of(state.iterations, view.settings.max_iterations)
            figures = [f"{count} done, {state.kept} kept", view.tests and f"tests {view.tests}", view.spend]
            doing = self.doing if view.phase == "running" else ""
            now = Text.assemble(" ", view.censor.line(view.activity), (f"  {doing}", "dim"))
            lines = [
                cast(Text, self._spinner.render(self._console.get_time())) + now,
                Text("  " + " · ".join(filter(None, figures)), "dim"),
            ]
            for line in lines:
                line.no_wrap, line.overflow = True, "ellipsis"
            return Group(*lines)
