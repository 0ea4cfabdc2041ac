"""What the modes share in keeping a queue of units, which the owner may change at any time."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count

from perpetuum.core.choices import in_full
from perpetuum.core.contract import Contract, Settings
from perpetuum.core.events import Event, Planned
from perpetuum.core.questions import ask
from perpetuum.core.state import State
from perpetuum.core.status_block import read_report
from perpetuum.core.text import clip, one_line, same_words
from perpetuum.core.transitions import apply_all
from perpetuum.core.work import GAPS_FOUND, Assignment, Iteration, Question, Unit, UnitStatus
from perpetuum.modes.answers import Unusable
from perpetuum.modes.typed import Facts, ModeState

MOST_TRIES = 3
NOTE_BYTES = 300
ID_PREFIX = "P"

Chore = Callable[[Contract, State], list[Event]]


def in_turn(contract: Contract, state: State, *chores: Chore) -> list[Event]:
    """The events of each chore, which sees the state that those before it leave."""
    events: list[Event] = []
    for chore in chores:
        new = chore(contract, state)
        events, state = events + new, apply_all(state, new, state.active_at or contract.created_at)
    return events


def starting(state: State) -> Planned | None:
    """What marks a new cycle or a revival as seen; None if there has been neither."""
    if ModeState.of(state).revivals == state.revivals:
        return None
    return ModeState(revivals=state.revivals, misread=0, problem="").noted()


def tree_of(state: State) -> str:
    return state.worker.position.tree[:12] if state.worker.position else ""


def head_of(state: State) -> str:
    return (state.worker.position.head or "")[:12] if state.worker.position else ""


def closed(unit: Unit, status: UnitStatus, note: str) -> Unit:
    """Without its working records, which the journal keeps, so that a long plan stays small."""
    bare = unit.model_copy(update={"facts": {}}).now(status, one_line(note, NOTE_BYTES))
    feedback = "" if status in ("done", "skipped") else Facts.of(unit).feedback
    return Facts(description=Facts.of(unit).description, feedback=feedback).onto(bare)


def done(unit: Unit, note: str) -> Unit:
    """For good, so its criteria go too."""
    return closed(unit.model_copy(update={"criteria": (), "depends_on": (), "facts": {}}), "done", note)


def handed_to_owner(state: State, unit: Unit, message: str) -> list[Event]:
    """If the unit now waits for an answer. That moves the queue on, so it does not count toward a stall."""
    if (awaits := asked_in(state, message)) or parked(state, unit):
        return [Planned(units=(Facts(tries=0, obstacle="", awaits=awaits).onto(unit),), progress=True)]
    return []


def fresh_ids(state: State) -> Iterator[str]:
    taken = (re.fullmatch(rf"{ID_PREFIX}(\d+)", unit.id) for unit in state.plan.units)
    return (f"{ID_PREFIX}{each}" for each in count(max((int(found[1]) for found in taken if found), default=0) + 1))


def with_status(state: State, status: str) -> list[Unit]:
    return [unit for unit in state.plan.units if unit.status == status]


def assigned(state: State, iteration: Iteration) -> Unit | None:
    """The turn's unit, unless the owner has closed it meanwhile."""
    return next((unit for unit in state.plan.units if unit.id == iteration.assignment.unit and unit.open), None)


def parked(state: State, unit: Unit) -> bool:
    """A question is asked only once, so a second unit that needs its answer keeps its id."""
    return state.parked(unit) or is_open(state, Facts.of(unit).awaits)


def startable(state: State) -> list[Unit]:
    """The open units that wait for neither an answer nor a dependency."""
    unfinished = {unit.id for unit in state.plan.units if unit.status not in ("done", "skipped")}
    return [
        unit
        for unit in state.plan.units
        if unit.open and unfinished.isdisjoint(unit.depends_on) and not (unit.held_by or parked(state, unit))
    ]


def redirected(state: State, successors: dict[str, str]) -> list[Unit]:
    """The open units that depend on one that has a successor, depending on that instead."""
    return [
        unit.model_copy(update={"depends_on": tuple(successors.get(key, key) for key in unit.depends_on)})
        for unit in state.plan.units
        if unit.open and not successors.keys().isdisjoint(unit.depends_on)
    ]


def is_open(state: State, question_id: str) -> bool:
    return any(question.id == question_id for question in state.open_questions)


def asked_as(state: State, text: str) -> Question | None:
    return next((each for each in state.open_questions if text and same_words(each.text, one_line(text, 600))), None)


def asked_in(state: State, message: str) -> str:
    """The id of the open question in the message's status block, if there is one."""
    question = asked_as(state, read_report(message).question)
    return question.id if question else ""


def answers_for(state: State, unit: Unit | None = None) -> str:
    """A fresh process has seen no earlier brief, so the answers that bear on its work are given again."""
    mine = [
        f"- {each.id} {clip(each.text, 200)} Answer: {clip(in_full(each), 600)}"
        for each in state.questions
        if each.answer is not None and each.action is None
        if unit is None or unit.id == each.unit or Facts.of(unit).awaits == each.id
    ]
    return "\n".join(mine[-5:])


def waiting_on(state: State, units: Iterable[Unit]) -> str:
    ids = {key for unit in units for key in (unit.id, Facts.of(unit).awaits)}
    return names(each.id for each in state.open_questions if each.unit in ids or each.id in ids)


def names(ids: Iterable[str]) -> str:
    return clip(", ".join(ids), 200)


def unit_lines(units: Iterable[Unit], size: int = 1200, *, notes: bool = False) -> str:
    """The latest that fit in `size` bytes."""
    rest, lines = list(units), list[str]()
    while rest and size > 0:
        unit = rest.pop()
        after = f" (after {', '.join(unit.depends_on)})" if unit.depends_on and unit.open else ""
        lines.append(clip(f"- {unit.id} {unit.title}{after}" + (f": {unit.note}" if notes and unit.note else ""), 400))
        size -= len(lines[-1].encode())
    return "\n".join([f"- and {len(rest)} more in the plan"] * bool(rest) + lines[::-1])


def goal_of(unit: Unit) -> str:
    lines = [unit.title, *(f"- {each}" for each in unit.criteria), Facts.of(unit).description]
    return clip("\n".join(lines).rstrip(), 4000)


def after_try(unit: Unit, iteration: Iteration) -> Unit:
    """Counts the turns since the unit's last kept change, and remembers what stood in the way."""
    obstacle = iteration.doubt or (iteration.refusal.reason if iteration.refusal else "")
    if iteration.confirmed or iteration.doubt.startswith(GAPS_FOUND):
        unit = Facts(gaps=iteration.doubt.removeprefix(GAPS_FOUND)).onto(unit)
    if iteration.outcome == "kept":
        return Facts(tries=0, obstacle=one_line(obstacle, 600), commit=(iteration.commit or "")[:12]).onto(unit)
    obstacle = obstacle or f"nothing changed ({iteration.summary or 'no summary'})"
    return Facts(tries=Facts.of(unit).tries + 1, obstacle=one_line(obstacle, 600)).onto(unit)


def gaps_of(state: State, assignment: Assignment) -> str:
    """An item's stay with it, through a question and from one worker to the next."""
    if assignment.unit is None:
        return state.worker.gaps
    return next((Facts.of(unit).gaps for unit in state.plan.units if unit.id == assignment.unit), "")


def out_of_tries(settings: Settings, unit: Unit, iteration: Iteration) -> bool:
    """A unit is given up before the breaker would end the whole loop over it."""
    most = min(MOST_TRIES, max(settings.stall_after - 1, 1)) if settings.stall_after else MOST_TRIES
    return iteration.outcome != "repair" and Facts.of(unit).tries >= most


def shortfall(settings: Settings, state: State) -> str:
    """What code can see is missing from completion, as the title of a unit. Empty if nothing is."""
    if red := [check.command for check in state.worker.measured.checks if not check.green]:
        return one_line(f"Make this check pass: {red[0]}")
    metric, target = state.worker.measured.metric, settings.target
    if target is not None and (metric is None or (metric > target if settings.minimize else metric < target)):
        return f"Bring the metric to {target:g}"
    if (found := state.assurance) and found.doubt and found.tree[:12] == tree_of(state):
        return one_line(f"Put this right: {found.doubt}", 900)
    return ""


def shortfall_of_branch(settings: Settings, state: State) -> str:
    """Where items are handed over the loop's branch stays as it began, and says nothing of them."""
    return "" if settings.hands_over_items else shortfall(settings, state)


def measured(settings: Settings) -> bool:
    return settings.has_checks or settings.target is not None


def claim(settings: Settings, state: State, ready: list[Unit]) -> list[Event]:
    """Makes one of `ready` the only active unit. One that is active already goes before any other."""
    if settings.in_slots:
        return []
    chosen = next((unit for unit in ready if unit.status == "active"), ready[0] if ready else None)
    units = [unit.now("pending", unit.note) for unit in with_status(state, "active") if unit is not chosen]
    if chosen and chosen.status != "active":
        units.append(claimed(settings, state, chosen))
    return [Planned(units=tuple(units))] if units else []


def claimed(settings: Settings, state: State, unit: Unit) -> Unit:
    return Facts(green=Facts.of(unit).green or not shortfall(settings, state)).onto(unit.now("active", unit.note))


def unmet(settings: Settings, state: State, unit: Unit) -> str:
    """A check may stay red for a later unit's sake, unless all were green when this one began."""
    return shortfall(settings, state) if Facts.of(unit).green else ""


def active(state: State) -> Unit | None:
    return next(iter(with_status(state, "active")), None)


def unit_facts(state: State, unit: Unit) -> dict[str, str]:
    return {
        "unit": unit.id,
        "goal": goal_of(unit),
        "obstacle": Facts.of(unit).obstacle,
        "answers": answers_for(state, unit),
    }


def await_answer(contract: Contract, state: State, text: str, options: str, context: str) -> list[Event]:
    """Asks a question that no unit stands for, and notes that planning waits for it."""
    events = ask(state, text, options=options, context=context)
    question = asked_as(apply_all(state, events, state.active_at or contract.created_at), text)
    if question is None:
        raise Unusable("that question is answered already, or too many are open. Decide with what you have")
    return [*events, ModeState(awaits=question.id).noted()]
