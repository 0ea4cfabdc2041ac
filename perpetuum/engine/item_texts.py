"""Gives an agent all of an item's own text, marked as untrusted data."""

from collections.abc import Callable, Sequence

from perpetuum.core.prompts import render
from perpetuum.core.text import clip, words
from perpetuum.core.work import Assignment, Unit
from perpetuum.modes.table import MODES
from perpetuum.modes.typed import Facts

Read = Callable[[str], str]
"""A body, by its name."""
Save = Callable[[str], str]
"""Puts a text where the agent can read it, and returns the path."""

IN_A_BRIEF = 24_000
START_BYTES = 2000
"""What a brief shows of a text that it cannot hold."""


def concerned(mode: str, units: Sequence[Unit], assignment: Assignment) -> list[Unit]:
    """The turn's own item. A turn without one is concerned with all that are still to do."""
    if assignment.unit:
        return [unit for unit in units if unit.id == assignment.unit and unit.untrusted]
    # With no queue, a tick is the agent's own word, and the judge still needs to know what was asked.
    return [unit for unit in units if unit.body and (unit.open or (unit.ticked and not MODES[mode].keeps_queue))]


def quotation(prompts: dict[str, str], units: Sequence[Unit], read: Read, save: Save, room: int = IN_A_BRIEF) -> str:
    """What came back from an item's pull request follows it, in a quotation of its own."""
    feedback = Facts.of(units[0]).feedback if len(units) == 1 else ""
    return "\n\n".join(filter(None, (_quoted(prompts, units, read, save, room), feedback)))


def _quoted(prompts: dict[str, str], units: Sequence[Unit], read: Read, save: Save, room: int) -> str:
    text = "\n\n".join(_text(unit, read, named=len(units) > 1) for unit in units)
    whole = render(prompts, "item_text", text=text, several=len(units) > 1, file="")
    if len(whole.encode()) <= room:
        return whole
    return render(prompts, "item_text", text=clip(text, START_BYTES), several=len(units) > 1, file=save(whole + "\n"))


def _text(unit: Unit, read: Read, *, named: bool) -> str:
    body = read(unit.body) if unit.body else ""
    said = words(body)
    head = [f"{unit.id}: " * named + unit.title, unit.url, *(f"- {c}" for c in unit.criteria if words(c) not in said)]
    return "\n\n".join(filter(None, ("\n".join(filter(None, head)), body)))
