"""The events that follow from what the owner has done to the loop's commits. Views apply them without recording."""

from collections.abc import Iterator, Sequence

from perpetuum.core import events as on
from perpetuum.core.state import State
from perpetuum.core.text import clip, one_line
from perpetuum.core.undoing import Drop
from perpetuum.core.work import Measurements, Unit
from perpetuum.modes.typed import Facts
from perpetuum.steering.fates import Fates, Piece

LOST_ITS_COMMIT = "Its commit is no longer on the branch."
DROPPED = "You dropped its commit."
NOTE_BYTES = 600


def consequences(state: State, fates: Fates, measured: Measurements | None = None) -> list[on.Event]:
    """`measured` is of the tree that a drop has just made."""
    events: list[on.Event] = []
    by_hand = list[Piece]()
    for piece in fates.newly_gone:
        if drop := next((each for each in state.drops if each.iteration in piece.iterations), None):
            events += undoing(state, [piece], drop, measured=measured)
        else:
            by_hand.append(piece)
    events += undoing(state, by_hand, None) if by_hand else []
    changed = {unit.id for event in events if isinstance(event, on.Planned) for unit in event.units}
    if units := tuple(unit for unit in _with_new_commits(state, fates) if unit.id not in changed):
        events.append(on.Planned(units=units))
    if fates.back:
        events.append(on.Restored(iterations=tuple(number for piece in fates.back for number in piece.iterations)))
    return events


def undoing(
    state: State, pieces: Sequence[Piece], drop: Drop | None, *, measured: Measurements | None = None, head: str = ""
) -> list[on.Event]:
    """A drop with no reason means that the work is not wanted. `head` is the new one of an item that has not landed."""
    plan, opened = {unit.id: unit for unit in state.plan.units}, {u.id: u for piece in pieces for u in piece.units}
    units = tuple(_without_its_work(plan[key], unit, drop) for key, unit in opened.items() if key in plan)
    numbers = tuple(number for piece in pieces for number in piece.iterations)
    said, still_said = {text for piece in pieces for text in piece.said}, (*state.done, *state.decisions)
    undone = on.Undone(
        iterations=numbers,
        summary=one_line("; ".join(piece.summary for piece in pieces[:8]), NOTE_BYTES),
        said=tuple(text for text in still_said if text in said),
        drop=drop,
        leaves_work=any(unit.open for unit in units) or bool(drop and drop.reason),
        measured=measured,
        item=drop.item if drop and head else "",
        commit=head,
    )
    return [undone, *[on.Planned(units=units)] * bool(units)]


def _without_its_work(unit: Unit, as_opened: Unit, drop: Drop | None) -> Unit:
    """A unit that is closed has lost its criteria, so they come from the time when it was open."""
    if drop is None and unit.status != "done":
        return Facts(commit="", evidence="").onto(unit)
    bare = as_opened.model_copy(update={"title": unit.title, "facts": {}})
    bare = Facts(description=Facts.of(as_opened).description).onto(bare)
    if drop is None:
        return bare.now("pending", LOST_ITS_COMMIT)
    if not drop.reason:
        return bare.now("skipped", DROPPED)
    obstacle = clip(f"the owner dropped the work on it: {drop.reason}", NOTE_BYTES)
    return Facts(obstacle=obstacle).onto(bare.now("pending", DROPPED))


def _with_new_commits(state: State, fates: Fates) -> Iterator[Unit]:
    commits = {unit.id: piece.commit for piece in fates.back for unit in piece.units}
    for unit in state.plan.units if commits or fates.moved_items else ():
        note = f"Commit {(fates.moved_items.get(unit.id) or commits.get(unit.id, ''))[:12]}"
        is_back = unit.id in commits and unit.status != "active" and unit.note in (LOST_ITS_COMMIT, DROPPED)
        has_moved = unit.id in fates.moved_items and unit.status == "done" and unit.note.startswith("Commit ")
        if is_back or (has_moved and unit.note != note):
            yield unit.now("done", note)
