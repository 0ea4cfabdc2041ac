"""One ticket's life: claimed, worked on, then accepted on its evidence or reworked under a new id."""

from perpetuum.core.contract import Contract
from perpetuum.core.events import Event, Planned
from perpetuum.core.questions import ask
from perpetuum.core.state import State
from perpetuum.core.text import clip, one_line
from perpetuum.core.work import Assignment, Iteration, Unit
from perpetuum.modes import answers, queue
from perpetuum.modes.answers import Review
from perpetuum.modes.deliver import planning, stages
from perpetuum.modes.deliver.stages import Delivery
from perpetuum.modes.queue import closed
from perpetuum.modes.typed import Facts

MOST_REWORKS = 2


def claim(contract: Contract, state: State) -> list[Event]:
    step = stages.step(state)
    if step not in ("work", "delivered") or not any(unit.open for unit in state.plan.units):
        return []
    reopened = [Delivery(step="work").noted()] if step == "delivered" else []
    return [*reopened, *queue.claim(contract.settings, state, ready(contract, state))]


def ready(contract: Contract, state: State) -> list[Unit]:
    at_work = stages.step(state) in ("work", "delivered") and not planning.fault(state.plan.units)
    return queue.startable(state) if at_work else []


def give_up(contract: Contract, state: State, ticket: Unit, obstacle: str) -> list[Event]:
    asked = _escalate(state, ticket, f"has made no headway by iteration {state.iterations}", obstacle)
    return [Planned(units=(Facts(tries=0).onto(ticket),), progress=True), *asked]


def assignment(contract: Contract, state: State, ticket: Unit) -> Assignment:
    facts = stages.facts(contract, state) | queue.unit_facts(state, ticket) | {"rework": Facts.of(ticket).rework}
    if _has_current_evidence(state, ticket):
        facts |= Facts.of(ticket).model_dump(include={"evidence", "commit", "files"})
        facts["open"] = queue.unit_lines(unit for unit in state.plan.units if unit.open and unit is not ticket)
        return Assignment(role="planner", prompt="deliver_accept", unit=ticket.id, facts=facts)
    facts["persona"] = stages.current(contract, state).worker
    goal = queue.goal_of(ticket)
    return Assignment(prompt="deliver_work", unit=ticket.id, goal=goal, judge_claims=False, proof=True, facts=facts)


def review_work(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    ticket = queue.assigned(state, iteration)
    if ticket is None:
        return []
    ticket = queue.after_try(ticket, iteration)
    if iteration.outcome == "kept":
        files = dict.fromkeys([*Facts.of(ticket).files.splitlines(), *iteration.files])
        ticket = Facts(files=clip("\n".join(files), 800)).onto(ticket)
    if iteration.confirmed:
        missing = queue.unmet(contract.settings, state, ticket)
        if not missing:
            ticket = Facts(evidence=iteration.proof, tree=queue.tree_of(state), tries=0, obstacle="").onto(ticket)
            return [Planned(units=(ticket,), progress=True)]  # Its acceptance is due before the breaker may speak.
        ticket = Facts(obstacle=missing).onto(ticket)
    elif handed := queue.handed_to_owner(state, ticket, message):
        return handed
    if queue.out_of_tries(contract.settings, ticket, iteration):
        return give_up(contract, state, ticket, Facts.of(ticket).obstacle)
    return [Planned(units=(ticket,))]


def review_acceptance(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    ticket = queue.assigned(state, iteration)
    if ticket is None or not _has_current_evidence(state, ticket):
        return []
    review, revision = answers.read(Review, message), answers.read(planning.Revision, message)

    def rule(contract: Contract, revised: State) -> list[Event]:
        if review.verdict == "reject":
            return _rework(revised, ticket, review.grounds)
        if review.verdict == "escalate":
            return _refer(contract, revised, ticket, review.grounds, review.choices)
        if missing := queue.unmet(contract.settings, revised, ticket):
            return [Planned(units=(Facts(evidence="", obstacle=missing).onto(ticket),))]
        note = f"Accepted at commit {queue.head_of(revised) or 'none'}. {review.grounds}"
        return [Planned(units=(queue.done(ticket, note),), progress=True)]

    return queue.in_turn(contract, state, lambda _, now: planning.revise(now, revision, ticket.id), rule)


def hold_for_question(state: State, iteration: Iteration, message: str) -> list[Event]:
    """A planner or supervisor may give a QUESTION in place of an answer. Empty if it gave none."""
    awaits, ticket = queue.asked_in(state, message), queue.assigned(state, iteration)
    if not awaits:
        return []
    return [Planned(units=(Facts(awaits=awaits).onto(ticket),)) if ticket else Delivery(awaits=awaits).noted()]


def _has_current_evidence(state: State, ticket: Unit) -> bool:
    return bool(Facts.of(ticket).evidence) and Facts.of(ticket).tree == queue.tree_of(state)


def _refer(contract: Contract, state: State, ticket: Unit, text: str, options: str) -> list[Event]:
    *asked, _ = queue.await_answer(contract, state, text, options, f"The planner, on {ticket.id} {ticket.title}")

    def park(contract: Contract, now: State) -> list[Event]:
        question = queue.asked_as(now, text)
        return [Planned(units=(Facts(awaits=question.id if question else "").onto(ticket),))]

    return queue.in_turn(contract, state, lambda *_: asked, park)


def _rework(state: State, ticket: Unit, reason: str) -> list[Event]:
    earlier = Facts.of(ticket)
    reworks = earlier.reworks + 1
    title = ticket.title.removesuffix(f" (rework {reworks - 1})") + f" (rework {reworks})"
    fresh = Unit(id=next(queue.fresh_ids(state)), title=title, criteria=ticket.criteria, depends_on=ticket.depends_on)
    fresh = fresh.model_copy(update=ticket.model_dump(include={"ticket", "url", "body"}))
    inherited = Facts(rework=reason, reworks=reworks, green=earlier.green, description=earlier.description)
    fresh = Facts(follows=state.item).onto(fresh)
    successor = inherited.onto(fresh.now("pending", f"Rework of {ticket.id}."))
    dependents = queue.redirected(state, {ticket.id: successor.id})
    rejected = closed(ticket, "failed", f"Rejected, and reworked as {successor.id}: {reason}")
    events: list[Event] = [Planned(units=(rejected, successor, *dependents), order=(successor.id,))]
    if reworks % (MOST_REWORKS + 1) == 0:
        events += _escalate(state, successor, f"follows {reworks} rejections by the planner", reason)
    return events


def _escalate(state: State, ticket: Unit, trouble: str, context: str) -> list[Event]:
    text = f"{ticket.id} {trouble}: {one_line(ticket.title, 300)}. How should it go on?"
    options = f"Give a direction, or drop it: perpetuum nudge SKIP {ticket.id}"
    return ask(state, text, options=options, context=f"In the way: {context}", unit=ticket.id)
