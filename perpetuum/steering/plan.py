"""plan.md. Its `Seen` maps each listed id, in order, to a tick or a space and a digest of the unit's words."""

import re
import zlib
from collections.abc import Sequence

from perpetuum.core.events import Planned
from perpetuum.core.patterns import pattern
from perpetuum.core.plan import MOST_OPEN_UNITS, TITLE_BYTES, new_units, title_key
from perpetuum.core.state import State
from perpetuum.core.text import clip, one_line
from perpetuum.core.work import Unit
from perpetuum.modes.table import MODES
from perpetuum.steering.document import Document
from perpetuum.steering.markdown import Item, escape, items, unescape
from perpetuum.steering.orders import skipped
from perpetuum.steering.reading import Reading

NAME, OPEN, CLOSED = "plan.md", "Pending", "Done"
DONE_SHOWN = 50
_MARKS = pattern(r"\s[_*]\((?:active|skipped|failed|after |waits for )[^()]*\)[_*]$")
_LEADING_ID = pattern(r"[*_`]*([\w.-]+?)[*_`]*(?::[*_`]*|\.)?\s+(.*)")


def shown(state: State) -> object:
    return [_entry(state, unit) for unit in _listed(state)]


def stated_after(title: str) -> tuple[str, list[str]]:
    """The title without a mark such as _(after P1, P2)_, and the ids in that."""
    mark = _MARKS.search(title := " ".join(title.split()))
    after = re.search(r"\bafter ([^;)]+)", mark[0]) if mark else None
    return (_MARKS.sub("", title), re.split(r",? and |, ?", after[1].strip())) if after else (title, [])


def revise(document: Document, reading: Reading) -> None:
    pending, done, appended = items(document.open), items(document.closed), items(document.appended)
    closed = {item.head.number for item in done}
    owners = _identify(reading, pending + appended + done)
    for item in pending + appended + done:
        ticked = bool(item.head.ticked) or item.head.number in closed
        if unit := owners.get(item.head.number):
            _adopt_edits(reading, unit, item, ticked)
        elif item.head.number not in closed and (unit := _add(reading, item, ticked)):
            owners[item.head.number] = unit
        if unit:
            reading.seen[unit.id] = _look(ticked, _words(unit, item))
    _adopt_removals(reading, document)
    _adopt_order(reading)

    def ours(found: list[Item]) -> list[Item]:
        return [item for item in found if item.head.number in owners]

    state, listed = reading.state, _listed(reading.state)
    for item in ours(appended):
        document.replace(item.lines)
    document.fill(OPEN, ours(pending), [_entry(state, unit) for unit in listed if unit.open])
    document.fill(CLOSED, ours(done), [_entry(state, unit) for unit in listed if not unit.open])
    reading.written = {unit.id: _look(not unit.open, _shown_words(unit)) for unit in listed}


def _listed(state: State) -> list[Unit]:
    closed = [unit for unit in state.plan.units if not unit.open]
    return [unit for unit in state.plan.units if unit.open] + closed[-DONE_SHOWN:]


def _shown_words(unit: Unit) -> list[str]:
    return [one_line(text, 4 * TITLE_BYTES) for text in (unit.title, *(unit.criteria if unit.open else ()))]


def _entry(state: State, unit: Unit) -> list[str]:
    marks: list[str] = [] if unit.status in ("pending", "done") else [unit.status]
    if unit.open and unit.depends_on:
        marks.append(f"after {', '.join(unit.depends_on)}")
    marks += [f"waits for {escape(re.sub('[()]', '', key))}" for key in unit.held_by if unit.open]
    marks += [f"waits for {question.id}" for question in state.open_questions if question.unit == unit.id]
    title, *criteria = map(escape, _shown_words(unit))
    line = f"- [{'x' if unit.status == 'done' else ' '}] {unit.id}: {title}"
    # A criterion starts its line, where a fence or a box would be read as one.
    guarded = (re.sub(r"^(?=```|~~~|\[.?\])", r"\\", criterion) for criterion in criteria)
    return [line + (f" _({'; '.join(marks)})_" if marks else ""), *(f"  - {criterion}" for criterion in guarded)]


def _words(unit: Unit | None, item: Item) -> list[str]:
    title, *criteria = (" ".join(unescape(part).split()) for part in item.parts)
    if unit and (lead := _LEADING_ID.fullmatch(title)) and lead[1].casefold() == unit.id.casefold():
        title = lead[2]
    return [_MARKS.sub("", title), *(re.sub(r"^\\(?=```|~~~|\[)", "", each) for each in criteria)]


def _look(ticked: bool, words: Sequence[str]) -> str:
    """The title's digest and the criteria's."""
    title, *criteria = map(title_key, words)
    return f"{'x' if ticked else '-'} {zlib.crc32(title.encode()):x} {zlib.crc32(repr(criteria).encode()):x}"


def _identify(reading: Reading, found: list[Item]) -> dict[int, Unit]:
    """The unit of each line, by line number. A line that keeps its title has the first claim to an id."""
    by_id = {unit.id.casefold(): unit for unit in reading.state.plan.units}
    by_title = {title_key(unit.title): unit for unit in reading.state.plan.units}
    claims = []
    for item in found:
        lead = _LEADING_ID.fullmatch(item.parts[0])
        if lead and (unit := by_id.get(lead[1].casefold())):
            same = title_key(_words(unit, item)[0]) == title_key(unit.title)
            if same or unit.id in reading.base or not reading.base:
                claims.append((0 if same else 2, item.head.number, unit))
        elif (unit := by_title.get(title_key(_words(None, item)[0]))) and (
            unit.open or item.head.ticked or reading.base.get(unit.id, "").startswith("-")
        ):
            claims.append((1, item.head.number, unit))
    owners: dict[str, tuple[int, Unit]] = {}
    for _, number, unit in sorted(claims, key=lambda claim: claim[:2]):
        owners.setdefault(unit.id, (number, unit))
    return dict(owners.values())


def _adopt_edits(reading: Reading, unit: Unit, item: Item, ticked: bool) -> None:
    words, edited = _words(unit, item), unit
    now = _look(ticked, words).split()
    before = reading.base.get(unit.id, " ".join(["-", *now[1:]])).split()
    if unit.open and now[1] != before[1]:
        edited = edited.model_copy(update={"title": one_line(words[0], 4 * TITLE_BYTES)})
    if unit.open and now[2] != before[2] and not ticked:
        edited = edited.model_copy(update={"criteria": _criteria(words)})
    if now[0] != before[0] and ticked and unit.open:
        edited = _ticked(reading, edited)
    elif now[0] != before[0] and not ticked and not unit.open:
        edited = edited.now("pending", "")
    if edited != unit and reading.frozen:
        reading.undone.append((item.head.number, _frozen(reading, f"the edit to {unit.id} was undone", words)))
    elif edited != unit and not edited.open and _in_the_agents_hands(reading, unit):
        reading.undone.append((item.head.number, _still_open(unit)))
    elif edited != unit:
        reading.record(Planned(units=(edited,)))


def _criteria(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(one_line(each, 4 * TITLE_BYTES) for each in words[1:])


def _ticked(reading: Reading, unit: Unit) -> Unit:
    """Where code keeps the queue, only evidence makes a unit done."""
    return unit.now("skipped" if MODES[reading.mode].keeps_queue else "done", "Ticked in plan.md.", ticked=True)


def _add(reading: Reading, item: Item, ticked: bool) -> Unit | None:
    words = _words(None, item)
    known = {unit.id.casefold(): unit.id for unit in reading.state.plan.units}
    after = stated_after(unescape(item.parts[0]))[1]
    depends_on = tuple(known.get(each.casefold(), each) for each in after)
    unit, key = Unit(id="", title=words[0], criteria=_criteria(words), depends_on=depends_on), title_key(words[0])
    if reading.frozen:
        problem = _frozen(reading, "this line is not part of the plan")
    elif unknown := [each for each in after if each.casefold() not in known]:
        problem = f"This comes after {unknown[0]}, and no item has that id."
    elif len(unit.title.encode()) > TITLE_BYTES:
        problem = f"An item has at most {TITLE_BYTES:,} bytes. Put the detail in bullets under it."
    elif new := new_units(reading.state.plan, [_ticked(reading, unit) if ticked else unit]):
        reading.record(Planned(units=new))
        return new[0]
    elif twin := next((each for each in reading.state.plan.units if title_key(each.title) == key), None):
        problem = f"This repeats {twin.id}, which is {twin.status}. Remove the line, or reword it."
    else:
        problem = f"The plan has {MOST_OPEN_UNITS} open items, which is the limit. Remove some."
    reading.problems.append((item.head.number, problem))
    return None


def _adopt_removals(reading: Reading, document: Document) -> None:
    for unit in reading.state.plan.units:
        if unit.open and unit.id not in reading.seen and reading.base.get(unit.id, "").startswith("-"):
            heading = document.headings[OPEN.casefold()]
            if reading.frozen:
                reading.undone.append((heading.number, _frozen(reading, f"{unit.id} was put back")))
            elif _in_the_agents_hands(reading, unit):
                reading.undone.append((heading.number, _still_open(unit)))
            else:
                reading.record(Planned(units=(skipped(unit),)))


def _adopt_order(reading: Reading) -> None:
    current = [unit.id for unit in reading.state.plan.units if unit.open]
    typed = [each for each in reading.seen if each in current]
    untouched = [each for each in reading.base if each in typed] + [
        each for each in current if each not in reading.base
    ]
    if typed != [each for each in untouched if each in typed]:
        reading.record(Planned(order=tuple(typed)))


def _in_the_agents_hands(reading: Reading, unit: Unit) -> bool:
    """Agents tick off their own item by habit, even when the gate has refused the work."""
    return unit.status == "active" and not reading.state.worker.ownership.with_owner


def _still_open(unit: Unit) -> str:
    return f'{unit.id} was being worked on, so it stays open. To drop it: perpetuum nudge "SKIP {unit.id}"'


def _frozen(reading: Reading, outcome: str, words: Sequence[str] = ()) -> str:
    typed = f" ({clip('; '.join(words), 300)})" if words else ""
    return (
        f"In {reading.mode} this file can only reorder, so {outcome}{typed}. "
        'Run: perpetuum nudge "SKIP ID" or "ADD TITLE"'
    )
