"""`status` for people: one screen that leads with what needs the owner."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from perpetuum.core.assurance import FOR_ALL_OF_IT
from perpetuum.store.loop import OWNER_FOLDER
from perpetuum.views import styles, words
from perpetuum.views.overview import Need, Overview

HEIGHT = 23
MOST_RECENT = 5
MOST_BLOCKED = 4
MOST_NEEDS_OF_A_KIND = 3
LINES_FOR_A_NEED = (6, 3, 2, 1)
"""The first that lets everything fit."""
MOST_LOOPS_IN_HOST = 40
DIFF_STYLES = {"+": "green", "-": "red"}
WRAPPED = ("Shown", "Lacking")
_LABEL_WIDTH = 12


def show(views: Sequence[Overview], *, every: bool, in_host: bool) -> None:
    console = Console(force_terminal=False if in_host else None, highlight=False)
    layout = Layout(console, console.width if console.is_terminal else None)
    lines = layout.listing(views, MOST_LOOPS_IN_HOST if in_host else None) if every else layout.status(views[0])
    console.print(Text("\n").join(lines), soft_wrap=True)


@dataclass(frozen=True)
class Layout:
    console: Console
    width: int | None
    """None in a pipe, where a line is neither cut nor wrapped."""

    def status(self, view: Overview) -> list[Text]:
        facts = self._facts(view)
        room = HEIGHT - len(facts)
        layouts = [self._needs(view, room, each) for each in LINES_FOR_A_NEED]
        lines = [*next((each for each in layouts if len(each) <= room), layouts[-1]), *facts]
        recent = view.recent(min(MOST_RECENT, HEIGHT - len(lines)))
        for index, logged in enumerate(reversed(recent)):
            row = styles.verdict_row(logged, view.censor, len(str(view.state.iterations)))
            lines.append(self._field("" if index else "Latest", row))
        return lines

    def listing(self, views: Sequence[Overview], most: int | None) -> list[Text]:
        if not views:
            return [Text('There is no loop in this repository yet. Start one: perpetuum run "TASK"')]
        shown = sorted(views, key=lambda view: (not view.active, not view.needs))[:most]
        rows = [[Text(heading, "dim") for heading in ("LOOP", "STATE", "ITER", "KEPT", "LAST", "BRANCH")]]
        rows += [self._cells(view) for view in shown]
        widths = [max(cell.cell_len for cell in column) + 2 for column in zip(*rows, strict=True)]
        lines = []
        for row, view in zip(rows, [None, *shown], strict=True):
            line = Text.assemble(
                *(cell + " " * (width - cell.cell_len) for cell, width in zip(row, widths, strict=True))
            )
            line.rstrip()
            lines.append(self._fit(line))
            if view and (wanted := [need for need in view.needs if need.kind != "stopped" or view.dead]):
                count = f" ({len(wanted)})" if len(wanted) > 1 else ""
                lines.append(self._fit(Text(f"  needs you{count}: {view.censor.line(wanted[0].text, 160)}", "yellow")))
        more = f"{len(views) - len(shown)} more are left out. " if len(shown) < len(views) else ""
        return [*lines, Text(), Text(f"{more}For one loop: {views[0].commands.prefix}status --name NAME", "dim")]

    def _cells(self, view: Overview) -> list[Text]:
        state = view.state
        return [
            Text(view.name, "bold"),
            Text(view.label, styles.MOODS[view.mood]),
            Text(words.out_of(state.iterations, view.settings.max_iterations)),
            Text(str(state.kept)),
            Text(words.moment(state.active_at, view.now) if state.active_at else ""),
            Text(view.censor.line(view.branch, 60) + (" (worktree)" if view.settings.worktree else "")),
        ]

    def _needs(self, view: Overview, room: int, lines_each: int) -> list[Text]:
        if not view.needs:
            return []
        questions = [need for need in view.needs if need.kind in ("question", "consent")]
        files = [need for need in view.needs if need.kind == "file"]
        others = [need for need in view.needs if need not in questions and need not in files]
        rest = [line for need in (*others, *files[:1]) for line in self._need(need, lines_each)]
        asked, shown = list[Text](), 0
        for need in questions[:MOST_NEEDS_OF_A_KIND]:
            lines = self._need(need, lines_each)
            if shown and len(asked) + len(lines) + len(rest) + 3 > room:
                break
            asked, shown = asked + lines, shown + 1
        if left := len(questions) - shown:
            asked.append(Text(f"  {left} more in {OWNER_FOLDER}/{view.name}/escalations.md", "dim"))
        if len(files) > 1:
            rest.append(Text(f"  {len(files) - 1} more like it: {view.commands('status --json')}", "dim"))
        return [Text("Needs you", "bold yellow"), *asked, *rest, Text()]

    def _need(self, need: Need, most_lines: int) -> list[Text]:
        text, *diff = need.spread or (need.text,)
        wrapped = list(Text(text).wrap(self.console, self.width - 3)) if self.width else [Text(text)]
        if len(wrapped) > most_lines and need.kind != "consent":  # Nobody should allow what they have not read.
            wrapped[most_lines - 1 :] = [Text(wrapped[most_lines - 1].plain.rstrip() + "…")]
        lines = [Text("  ") + line for line in wrapped]
        if len(diff) > (room := most_lines * 2):
            changed = [line for line in diff if not line.startswith(" ")]
            rest = diff[-1] if diff[-1].startswith(FOR_ALL_OF_IT) else "… the report has the rest"
            diff = changed if len(changed) <= room else [*changed[: room - 1], rest]
        lines += [self._fit(Text(f"    {line}", DIFF_STYLES.get(line[0], "dim"))) for line in diff]
        return [*lines, Text(f"    {need.command}", styles.COMMAND)] if need.command else lines

    def _facts(self, view: Overview) -> list[Text]:
        state, driver = view.state, view.state.driver
        where = [
            f"on {view.branch}" if view.branch else "",
            f"{driver.host} {driver.kind}" if driver else "",
            "" if view.active or not state.active_at else f"last active {words.moment(state.active_at, view.now)}",
        ]
        head = Text.assemble(
            (view.name, "bold"),
            "  ",
            (view.label, styles.MOODS[view.mood]),
            (f"  {view.censor.line(', '.join(filter(None, where)))}", "dim"),
        )
        told = any(need.kind == "stopped" for need in view.needs) or view.damage
        finishing = view.active and state.stop_after_current
        fields = [
            ("Task", view.task),
            ("Wait", words.PAUSING if view.pausing else ""),
            ("Now" if view.active else "Why", "" if told else view.activity),
            *view.crew.rows(MOST_BLOCKED),
            *view.facts,
            ("Next", "it ends after the current iteration" if finishing else view.next),
            ("To go on", "" if told else view.go_on),
            ("Note", state.warnings[-1] if state.warnings else ""),
        ]
        return [
            self._fit(head),
            *(
                line
                for key, text in fields
                if text
                for line in self._fact(key, view.censor.line(text, 600 if key in WRAPPED else 400))
            ),
        ]

    def _fact(self, label: str, text: str) -> list[Text]:
        lines = (
            Text(text).wrap(self.console, self.width - _LABEL_WIDTH)
            if self.width and label in WRAPPED
            else [Text(text)]
        )
        return [self._field("" if at else label, line) for at, line in enumerate(list(lines)[:4])]

    def _field(self, label: str, value: Text) -> Text:
        return self._fit(Text.assemble((f"  {label}".ljust(_LABEL_WIDTH), "dim"), value))

    def _fit(self, line: Text) -> Text:
        if self.width:
            line.truncate(self.width, overflow="ellipsis")
        return line
