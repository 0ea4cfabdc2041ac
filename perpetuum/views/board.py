"""Every loop on this machine, live, in a terminal."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import DataTable, Footer, OptionList, Static
from textual.widgets.option_list import Option

from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.core.text import printable
from perpetuum.core.work import Unit
from perpetuum.store.place import Place
from perpetuum.system.clock import Clock
from perpetuum.views import evidence, styles, words
from perpetuum.views.history import LoggedTurn
from perpetuum.views.overview import Need, Overview
from perpetuum.views.report import template
from perpetuum.views.watch import COLUMNS, MOST_UNITS, Reading, Watch, key_of, particulars, plan_columns

REFRESH_SECONDS = 1
MOST_VERDICTS = 30
MOST_BLOCKED = 3
EXHIBIT_BYTES = 30_000
_HEADINGS = ("Loop", "State", "Iter", "Asks", "Repository")


class Panel(VerticalScroll):
    """A titled text that the keyboard can scroll."""

    def __init__(self, title: str, id: str) -> None:
        self.body, self.text = Static(), Text()
        super().__init__(self.body, id=id)
        self.border_title = title

    def show(self, lines: Sequence[Text]) -> None:
        if (text := Text("\n").join(lines)) != self.text:
            self.text = text
            self.body.update(text)


class Whole(ModalScreen[None]):
    """One iteration: verdict, diff and evidence."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "app.pop_screen", "Back")]

    def __init__(self, view: Overview, logged: LoggedTurn) -> None:
        super().__init__()
        self.panel = Panel(f"Iteration {logged.iteration.label} of {view.name}", "whole")
        self._lines = [Text.assemble((f"{key:<10}", "dim"), text) for key, text in particulars(view, logged)]
        self._lines += [styles.exhibit_text(*each) for each in evidence.exhibits(view, logged.iteration, EXHIBIT_BYTES)]

    def compose(self) -> ComposeResult:
        yield self.panel
        yield Footer()

    def on_mount(self) -> None:
        self.panel.show(self._lines)


class Board(App[None]):
    TITLE = "perpetuum"
    CSS = template("board.tcss")
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "quit", "Quit"),
        Binding("n", "step(1)", "Next loop"),
        Binding("p", "step(-1)", "Previous"),
        Binding("v", "focus('verdicts')", "Verdicts (Enter opens)"),
        Binding("tab", "focus_next", "Panel", priority=True),
    ]

    def __init__(self, folder: Path, clock: Clock, name: str | None = None) -> None:
        super().__init__()
        self._watch = Watch(folder, clock)
        self._chosen = self._shown = self._at_home = ""
        with suppress(Refused):
            place = Place.around(folder)
            self._chosen = key_of(place.loops_dir / name) if name else ""
            self._at_home = key_of(place.loops_dir / (place.claimed_by() or ""))
        self._rows: list[tuple[str, list[Text]]] = []
        self._turns: list[LoggedTurn] = []
        self.table = DataTable[Text](id="loops", cursor_type="row", cursor_foreground_priority="renderable")
        self.now, self.needs = Panel("Now", "now"), Panel("Needs you", "needs")
        self.columns = {title: Panel(title, title.lower()) for title in COLUMNS}
        self.plan = Horizontal(*self.columns.values(), id="plan")
        self.verdicts = OptionList(id="verdicts", compact=True)
        self.verdicts.border_title = "Recent verdicts"

    def compose(self) -> ComposeResult:
        yield from (self.table, self.now, self.needs, self.plan, self.verdicts, Footer())

    def on_mount(self) -> None:
        for heading in _HEADINGS:
            self.table.add_column(heading, key=heading)
        self.read_loops()
        self.set_interval(REFRESH_SECONDS, self.read_loops)

    def read_loops(self) -> None:
        self._watch.scan()
        readings = self._watch.readings
        if self._chosen not in readings:
            first = next(iter(readings), "")
            is_calm = self._at_home in readings and not readings[first].needs
            self._chosen = self._at_home if is_calm else first
        self._show_rows([(key, _cells(reading)) for key, reading in readings.items()])
        self._show_chosen()

    def _show_rows(self, rows: list[tuple[str, list[Text]]]) -> None:
        """Cells are changed in place, since a table that is cleared loses its scroll position."""
        table, before = self.table, dict(self._rows)
        if rows == self._rows:
            return
        self._rows, places = rows, {key: at for at, (key, _) in enumerate(rows)}
        with self.prevent(DataTable.RowHighlighted):
            for key in before.keys() - places.keys():
                table.remove_row(key)
            for key, cells in rows:
                if key not in before:
                    table.add_row(*cells, key=key)
                elif cells != before[key]:
                    for heading, cell in zip(_HEADINGS, cells, strict=True):
                        table.update_cell(key, heading, cell, update_width=True)
            if list(before) != list(places) and rows:
                order = {id(table.get_cell(key, _HEADINGS[0])): at for key, at in places.items()}
                table.sort(_HEADINGS[0], key=lambda cell: order[id(cell)])
                table.move_cursor(row=places[self._chosen])

    def action_step(self, by: int) -> None:
        if self._rows:
            self.table.move_cursor(row=(self.table.cursor_row + by) % len(self._rows))

    @on(DataTable.RowHighlighted)
    def _choose(self) -> None:
        if self._rows:
            self._chosen = self._rows[self.table.cursor_row][0]
            self._show_chosen()

    @on(DataTable.RowSelected)
    def _enter(self) -> None:
        self.verdicts.focus()

    @on(OptionList.OptionSelected)
    def _open(self, event: OptionList.OptionSelected) -> None:
        with suppress(PerpetuumError, OSError):  # It has gone since the last scan. The next one says so.
            self.push_screen(Whole(self._watch.readings[self._chosen].view, self._turns[event.option_index]))

    def _show_chosen(self) -> None:
        try:
            self._show_loop()
        except (PerpetuumError, OSError) as fault:  # Its files may have gone since the last scan.
            self.now.show([Text(printable(str(fault)))])

    def _show_loop(self) -> None:
        view = reading.view if (reading := self._watch.readings.get(self._chosen)) else None
        self.needs.display = bool(view and view.needs)
        self.plan.display = bool(view and view.state.plan.units)
        self.verdicts.display = bool(view and view.state.turns)
        if view is None:
            self.now.show([Text('There is no loop on this machine yet. Start one: perpetuum run "TASK"')])
            return
        self.now.border_title = view.name
        self.now.show(_now(view))
        self.needs.border_title = f"Needs you ({len(view.needs)})"
        self.needs.show([_need(need) for need in view.needs])
        plan = plan_columns(view)
        self.plan.styles.max_height = max(map(len, plan.values())) + 1
        for title, units in plan.items():
            panel = self.columns[title]
            panel.border_title, panel.display = (
                f"{title} ({len(units)})",
                bool(units) or title not in ("Failed", "Dropped"),
            )
            panel.show([_card(view, unit) for unit in units[:MOST_UNITS]])
        self._show_verdicts(view)

    def _show_verdicts(self, view: Overview) -> None:
        is_same_loop, self._shown = self._shown == self._chosen, self._chosen
        if (turns := view.recent(MOST_VERDICTS)[::-1]) == self._turns:
            return
        verdicts, labels = self.verdicts, [each.iteration.label for each in turns]
        was, top = verdicts.highlighted or 0, verdicts.scroll_y
        earlier = self._turns[was].iteration.label if is_same_loop and self._turns and (was or top) else None
        self._turns = turns
        verdicts.set_options(Option(styles.verdict_row(each, view.censor)) for each in turns)
        verdicts.highlighted = at = labels.index(earlier) if earlier in labels else 0
        if earlier in labels:
            verdicts.call_after_refresh(verdicts.scroll_to, y=top + at - was, animate=False, immediate=True)


def _need(need: Need) -> Text:
    return Text.assemble(need.text, (f"\n  {need.command}" if need.command else "", styles.COMMAND))


def _cells(reading: Reading) -> list[Text]:
    view = reading.view
    asks = len(view.state.open_questions)
    name = Text(view.name, "bold")
    name.truncate(24, overflow="ellipsis")
    return [
        name,
        Text(view.label, styles.MOODS[view.mood]),
        Text(words.out_of(view.state.iterations, view.settings.max_iterations)),
        Text(str(asks or ""), "bold yellow"),
        Text(view.censor.line(reading.home.root.name, 40)),
    ]


def _now(view: Overview) -> list[Text]:
    tests, metric = view.tests and f"tests {view.tests}", view.metric and f"metric {view.metric}"
    return [
        Text(view.task),
        Text(view.censor.line(view.sentence, 400), styles.MOODS[view.mood]),
        *(Text.assemble((f"{key:<10}", "dim"), view.censor.line(text)) for key, text in view.crew.rows(MOST_BLOCKED)),
        Text(" · ".join(filter(None, [view.progress, tests]))),
        Text(" · ".join(filter(None, [f"Spent {view.spend}", metric])), "dim"),
    ]


def _card(view: Overview, unit: Unit) -> Text:
    mark = "?" if view.state.parked(unit) else {"done": "✓", "failed": "✗", "skipped": "–"}.get(unit.status, "•")
    return Text.assemble((f"{mark} ", "dim"), view.censor.line(unit.title))
