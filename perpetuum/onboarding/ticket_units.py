"""What one complete reading of a tracker changes in the plan."""

import re
import zlib
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from perpetuum.core.events import Event, Planned, Steered, Warned
from perpetuum.core.plan import MOST_OPEN_UNITS, TITLE_BYTES, PlanState
from perpetuum.core.text import count_of, one_line
from perpetuum.core.tickets import IN_REVIEW, Ticket
from perpetuum.core.work import Unit
from perpetuum.modes import queue
from perpetuum.modes.typed import Facts
from perpetuum.store.bodies import Bodies

LEFT = "Its ticket was closed, or is no longer listed."
LONGEST_ID = 40


class Intake(NamedTuple):
    units: tuple[Unit, ...]
    """The new and the changed ones."""
    bodies: Bodies
    news: tuple[str, ...]
    mail: tuple[str, ...]
    troubles: tuple[str, ...]
    """They stand until a later reading, so each is worth telling once."""

    def events(self, told: tuple[str, ...] = ()) -> list[Event]:
        lines = (*self.news, *(each for each in self.troubles if each not in told))
        planned, mailed = [Planned(units=self.units)] * bool(self.units), [Steered(mail=self.mail)] * bool(self.mail)
        return [*planned, *mailed, *(Warned(text=one_line(each, 600)) for each in lines)]


def intake(plan: PlanState, tickets: list[Ticket]) -> Intake:
    """`tickets` are all the open ones, each with all its open blockers."""
    before, listed, bodies = {u.ticket: u for u in plan.units if u.ticket}, {each.key for each in tickets}, Bodies()
    units = {key: _absent(unit) for key, unit in before.items() if key not in listed}
    room = MOST_OPEN_UNITS - sum(units.get(unit.ticket, unit).open for unit in plan.units)
    taken, without_room = {unit.id.casefold() for unit in plan.units}, 0
    for ticket in tickets:
        old = before.get(ticket.key)
        unit = _as_listed(old or Unit(id=_id(ticket.key, taken), title="", ticket=ticket.key), ticket, bodies)
        joins = unit.open and not (old and old.open)
        if joins and room <= 0:
            without_room += 1
            continue
        units[ticket.key], room = unit, room - joins
        taken.add(unit.id.casefold())
    for ticket in (each for each in tickets if each.key in units and units[each.key].status != "done"):
        units[ticket.key] = _blocked(units[ticket.key], ticket, before | units, listed)
    changed = tuple(unit for key, unit in units.items() if unit != before.get(key))
    troubles = _troubles(plan.after(Planned(units=changed)), without_room)
    overtaken = (unit for unit in changed if unit.status == "active" and unit.body != before[unit.ticket].body)
    mail = tuple(f"{unit.id}: its ticket was edited. Hold your work against the new text." for unit in overtaken)
    return Intake(changed, bodies, tuple(_news(before, changed)), mail, tuple(troubles))


def _id(key: str, taken: set[str]) -> str:
    """T12 for #12, and ENG-7 for ENG-7."""
    name = re.sub(r"[^A-Za-z0-9]+", "-", key).strip("-")[:LONGEST_ID].rstrip("-")
    name = name if name[:1].isalpha() else f"T{name}"
    return f"{name}-{zlib.crc32(ascii(key).encode()):08x}" if name.casefold() in (*taken, "t") else name


def _absent(unit: Unit) -> Unit:
    """One that the owner has skipped stays theirs to bring back."""
    if unit.status == "skipped":
        return unit
    return Facts(left=True).onto(unit if unit.status == "done" else queue.closed(unit, "skipped", LEFT))


def _as_listed(unit: Unit, ticket: Ticket, bodies: Bodies) -> Unit:
    body = bodies.add(ticket.title, ticket.body)
    if (Facts.of(unit).left and not unit.open) or (unit.status == "failed" and body != unit.body):
        unit = queue.closed(unit, "pending", "")
    if body != unit.body:  # Until then, a title that the owner has put in plan.md stands.
        unit = unit.model_copy(update={"title": one_line(ticket.title, TITLE_BYTES) or unit.id, "body": body})
    return Facts(left=False).onto(unit.model_copy(update={"url": one_line(ticket.url, 2000)}))


def _blocked(unit: Unit, ticket: Ticket, units: Mapping[str, Unit], listed: set[str]) -> Unit:
    """A blocker that is done here holds nothing, though its ticket is open until the work is merged."""
    inside = [key for key in ticket.blocked_by if key in units and (key in listed or units[key].status == "done")]
    outside = (one_line(key, 120) for key in ticket.blocked_by if key not in inside)
    return unit.model_copy(update={"depends_on": tuple(units[key].id for key in inside), "held_by": tuple(outside)})


def _news(before: Mapping[str, Unit], changed: tuple[Unit, ...]) -> Iterator[str]:
    pairs = [(before[unit.ticket], unit) for unit in changed if unit.ticket in before]
    edited = [unit for old, unit in pairs if old.body != unit.body]
    kinds = {
        "New tickets: {}.": [unit for unit in changed if before and unit.ticket not in before],
        "Back in the plan: {}.": [unit for old, unit in pairs if unit.open and not old.open],
        "Closed or no longer listed, and so skipped: {}.": [
            unit for old, unit in pairs if unit.status == "skipped" != old.status
        ],
        "Edited in the tracker: {}.": [unit for unit in edited if unit.open],
        "Edited in the tracker, but done here already: {}. To do one again, untick it in plan.md.": [
            unit for unit in edited if unit.status == "done"
        ],
    }
    return (text.format(queue.names(unit.id for unit in units)) for text, units in kinds.items() if units)


def _troubles(plan: PlanState, without_room: int) -> Iterator[str]:
    unfinished = [unit for unit in plan.units if unit.open]
    for unit in (each for each in unfinished if each.held_by):
        held_by = queue.names(unit.held_by)
        if held_by.startswith(IN_REVIEW):
            yield f"{unit.id} is not done again while {held_by}, from an earlier loop, is open."
        else:
            yield f"{unit.id} is blocked by {held_by}: open, but not in this backlog. Close or add that."
    try:
        TopologicalSorter({unit.id: unit.depends_on for unit in unfinished}).prepare()
    except CycleError as error:
        yield f"These tickets block each other, so none can start: {' → '.join(error.args[1])}. Remove one blocker."
    if without_room:
        yield (
            f"The plan has {MOST_OPEN_UNITS} open items, which is the limit. "
            f"That leaves out {count_of(without_room, 'ticket')} until there is room and the tickets are read again."
        )
