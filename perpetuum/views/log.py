"""`log`: the lines that the owner would have seen, or one iteration whole."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from perpetuum.core import events as on
from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.core.text import clip, one_line
from perpetuum.store.loop import Loop
from perpetuum.views import evidence, styles
from perpetuum.views.history import LoggedTurn, Timeline
from perpetuum.views.lines import line_for
from perpetuum.views.overview import Overview
from perpetuum.views.words import Commands

EXHIBIT_BYTES = 200_000
FOLLOW_SECONDS = 0.5
Shown = TypeVar("Shown", Text, str)


def show(texts: Iterable[Text | str], *, in_host: bool) -> None:
    console = Console(force_terminal=False if in_host else None)
    for text in texts:
        if isinstance(text, Text) and console.is_terminal:
            console.print(text, soft_wrap=True)
        else:
            print(text, flush=True)


def all_lines(view: Overview, as_json: bool, room: int | None) -> Iterator[Text | str]:
    """With `room`, only the latest entries that fit into so many bytes."""
    if as_json:
        rows = [_json(view, logged) for logged in view.history().turns if logged.iteration.counts]
        yield "[" + ",\n ".join(_latest(rows, room)) + "]"
        return
    lines: list[Text] = []
    with suppress(*([PerpetuumError] if view.damage else [])):  # The damage is told below.
        held = evidence.restorable(view)
        for entry in Timeline().catch_up(view.loop):
            lines += filter(None, [_line(view, entry, held if entry.at <= view.now else None)])
    lines += filter(None, (_line(view, on.Entry(view.now, event)) for event in view.unrecorded))
    shown = _latest(lines, room)
    if len(shown) < len(lines):
        yield f"{len(lines) - len(shown)} earlier lines are left out. In a shell: perpetuum log --name {view.name}"
    yield from shown
    if not view.state.iterations:
        yield f"Loop {view.name} has no iteration yet."
    yield from (need.text for need in view.needs if need.kind == "damage")


def follow(loop: Loop, as_json: bool) -> Iterator[Text | str]:
    """From the start until the loop ends or its driver is gone."""
    history, begun = Timeline(), loop.clock.now()
    held = evidence.restorable(Overview(loop, read_files=False, ask_git=False))
    while True:
        # Before the journal is read, so that the last lines are not missed.
        view = Overview(loop, prefix=Commands.prefix)
        for entry in history.catch_up(loop):
            if not as_json and (line := _line(view, entry, held if entry.at <= begun else None)):
                yield line
            elif as_json and isinstance(entry.event, on.Concluded) and entry.event.iteration.counts:
                yield _json(view, view.as_it_stands(history.turns[-1], history))
            del history.turns[:-1], history.gaps[:-1]
        if view.dead and not as_json:
            yield view.censor(f"{view.why} To go on: {view.go_on}" if view.go_on else view.why)
        if view.dead or view.damage or view.phase == "ended":
            return
        loop.clock.sleep(FOLLOW_SECONDS, lambda: False)


def one_iteration(view: Overview, label: str, as_json: bool, room: int | None) -> Iterator[Text | str]:
    label = label.strip().removeprefix("#")
    logged = next((each for each in reversed(view.history().turns) if each.iteration.label == label), None)
    size = room // 6 if room else EXHIBIT_BYTES
    if logged:
        fields, exhibits = evidence.particulars(view, logged), evidence.exhibits(view, logged.iteration, size)
    elif any(each.turn and each.turn.label == label for each in view.state.workers):
        fields, exhibits = [("Verdict", "none yet")], evidence.turn_files(view, label, size)
    else:
        known = f"It has 1 to {view.state.iterations}" if view.state.iterations else "It has none yet"
        raise Refused(f"Loop {view.name} has no iteration {one_line(label, 40)}. {known}: {view.commands('log')}")
    if as_json:
        record = view.censor.data(logged.as_json()) if logged else {"label": label, "outcome": None}
        yield json.dumps(record | {"evidence": {each.title: each.text for each in exhibits}}, indent=1)
        return
    parts = [Text(f"Iteration {label} of {view.name}", "bold")]
    parts += [Text.assemble((f"  {heading:<10}", "dim"), text) for heading, text in fields]
    whole = Text("\n").join([*parts, *(styles.exhibit_text(*each) for each in exhibits)])
    yield clip(whole.plain, room) if room else whole


def _line(view: Overview, entry: on.Entry, held: set[str] | None = None) -> Text | None:
    line = line_for(entry, view.contract, view.commands, view.fates.now, held)
    if not line or _is_outdated(view, entry.event):
        return None
    when = f"{entry.at.astimezone():%b %d %H:%M}  "
    return Text.assemble((when, "dim"), styles.news_text(line.removeprefix("perpetuum ")))


def _is_outdated(view: Overview, event: on.Event) -> bool:
    """An item was done, and has lost its commit since."""
    done = {unit.id for unit in event.units if unit.status == "done"} if isinstance(event, on.Planned) else set()
    return bool(done and view.fates.gone) and any(u.id in done and u.status != "done" for u in view.state.plan.units)


def _json(view: Overview, logged: LoggedTurn) -> str:
    return json.dumps(view.censor.data(logged.as_json()))


def _latest(lines: Sequence[Shown], room: int | None) -> Sequence[Shown]:
    if room is None:
        return lines
    start = len(lines)
    while start and (room := room - len(str(lines[start - 1]).encode()) - 3) >= 0:
        start -= 1
    return lines[start:]
