"""Works the plan's items, invents none, and completes when all are closed."""

from perpetuum.core.contract import Contract
from perpetuum.core.events import Ended, Event
from perpetuum.core.state import State
from perpetuum.core.text import count_of, one_line
from perpetuum.core.work import Assignment, Iteration, Unit
from perpetuum.modes import items, queue
from perpetuum.modes.typed import ModeState

EMPTY = 'The backlog is empty. Add an item with `perpetuum nudge "ADD: TITLE"` or in plan.md, then continue.'


def prepare(contract: Contract, state: State) -> list[Event]:
    return queue.in_turn(contract, state, _start, _claim)


def choose(contract: Contract, state: State) -> Assignment | Ended:
    unit = queue.active(state) or next(iter(ready(contract, state)), None)
    return work_on(contract, state, unit) if unit else _ending(contract, state)


def review(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    unit = queue.assigned(state, iteration)
    return items.review(contract, state, unit, iteration, message) if unit else []


def ready(contract: Contract, state: State) -> list[Unit]:
    return queue.startable(state)


def work_on(contract: Contract, state: State, unit: Unit) -> Assignment:
    return items.assignment(state, unit, "backlog_work")


def give_up(contract: Contract, state: State, unit: Unit, obstacle: str) -> list[Event]:
    return items.given_up(unit, obstacle)


def _start(contract: Contract, state: State) -> list[Event]:
    start = queue.starting(state)
    return [start, ModeState().noted(*items.to_try_again(state))] if start else []


def _claim(contract: Contract, state: State) -> list[Event]:
    return queue.claim(contract.settings, state, ready(contract, state))


def _ending(contract: Contract, state: State) -> Ended:
    settings, units = contract.settings, state.plan.units
    done = f"{count_of(len(queue.with_status(state, 'done')), 'item')} done"
    if (left := _what_is_left(state)) or not units:
        if settings.triggered:
            return Ended(reason="completed", why=f"Nothing more can be done in this cycle. {left}".strip())
        return Ended(reason="blocked", why=f"{done}. {left}" if units else EMPTY)
    if missing := queue.shortfall_of_branch(settings, state):
        return Ended(reason="completed", why=f"{done}, and none is open. {_lack(state, missing)}".strip())
    return Ended(reason="completed", why=f"{done}, and none is open.", verified=queue.measured(settings))


def _held(unit: Unit) -> str:
    return f"{unit.id} by {' and '.join(unit.held_by)}"


def _lack(state: State, shortfall: str) -> str:
    """The ending tells of the gate's own doubt anyway."""
    if red := [check.command for check in state.worker.measured.checks if not check.green]:
        return f"But `{one_line(red[0])}` still fails, and no item is for that."
    return "" if state.assurance and state.assurance.doubt else f"But no item is for this: {shortfall}."


def _what_is_left(state: State) -> str:
    unfinished, failed = [unit for unit in state.plan.units if unit.open], queue.with_status(state, "failed")
    parked = [unit for unit in unfinished if queue.parked(state, unit)]
    held = [unit for unit in unfinished if unit.held_by and unit not in parked]
    behind = [unit for unit in unfinished if not unit.held_by and unit not in parked]
    parts = (
        parked and f"Waiting for an answer to {queue.waiting_on(state, parked)}: {queue.names(u.id for u in parked)}.",
        failed and items.no_headway(failed),
        held and f"Blocked by open tickets outside this backlog: {queue.names(map(_held, held))}.",
        behind and f"Held up by what they depend on: {queue.names(unit.id for unit in behind)}.",
    )
    return " ".join(part for part in parts if part)
