"""A supervisor holds the whole against the brief, a planner cuts and accepts tickets, and workers do them."""

from perpetuum.core.contract import Contract
from perpetuum.core.events import Ended, Event
from perpetuum.core.state import State
from perpetuum.core.work import Assignment, Iteration, Unit
from perpetuum.modes import answers, queue
from perpetuum.modes.deliver import planning, stages, tickets
from perpetuum.modes.deliver.stages import Delivery

_REVIEWS = {
    "deliver_goal": stages.review_goal,
    "deliver_plan": planning.review,
    "deliver_work": tickets.review_work,
    "deliver_accept": tickets.review_acceptance,
    "deliver_supervise": stages.review_supervision,
}


work_on, give_up = tickets.assignment, tickets.give_up


def ready(contract: Contract, state: State) -> list[Unit]:
    return [] if stages.tampered(contract, state) or answers.given_up(state) else tickets.ready(contract, state)


def prepare(contract: Contract, state: State) -> list[Event]:
    return queue.in_turn(contract, state, _start, stages.take_answer, stages.add_shortfall, tickets.claim)


def choose(contract: Contract, state: State) -> Assignment | Ended:
    if ending := stages.tampered(contract, state) or answers.given_up(state):
        return ending
    step, unfinished = stages.step(state), [unit for unit in state.plan.units if unit.open]
    if step == "work" and (ticket := queue.active(state)):
        return tickets.assignment(contract, state, ticket)
    if queue.is_open(state, awaits := Delivery.of(state).awaits):
        what = f"Stage {stages.current(contract, state).name} needs your approval" if step == "approval" else ""
        return Ended(reason="blocked", why=f"{what or 'The delivery cannot go on without an answer'}: {awaits}.")
    if step == "goal":
        return stages.goal_assignment(contract, state)
    if step == "plan" or planning.fault(state.plan.units):
        return planning.assignment(contract, state)
    if unfinished:
        ids, waiting = queue.names(unit.id for unit in unfinished), queue.waiting_on(state, unfinished)
        return Ended(reason="blocked", why=f"What is left ({ids}) needs an answer to {waiting}.")
    return stages.conclusion(contract, state)


def review(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    try:
        events = _REVIEWS[iteration.assignment.prompt or ""](contract, state, iteration, message)
    except answers.Unusable as why:
        return tickets.hold_for_question(state, iteration, message) or answers.misread(state, why)
    return [*answers.understood(state), *events]


def _start(contract: Contract, state: State) -> list[Event]:
    return [start] if (start := queue.starting(state)) else []
