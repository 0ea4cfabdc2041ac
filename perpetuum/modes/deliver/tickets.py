"""One ticket's life: claimed, worked on, then accepted on its evidence or reworked under a new id."""

from perpetuum.core.contract import Contract
from perpetuum.core.events import Event, Planned
from perpetuum.core.questions import ask
from perpetuum.core.state import State
from perpetuum.core.text import clip, one_line
from perpetuum.core.work import Assignment, Iteration, Unit
from perpetuum.modes import answers, queue
from perpetuum.modes.answers import Ruling
from perpetuum.modes.deliver import planning, stages
from perpetuum.modes.queue import changed, closed, number

MOST_REWORKS = 2


def claim(contract: Contract, state: State) -> list[Event]:
    step = stages.step(state)
    if step not in ("work", "delivered") or not any(unit.open for unit in state.units):
        return []
    ready = [] if planning.fault(state.units) else queue.startable(state)
    reopened = [Planned(memo={"step": "work"})] if step == "delivered" else []
    return [*reopened, *queue.claim(contract.settings, state, ready)]


def assignment(contract: Contract, state: State, ticket: Unit) -> Assignment:
    facts = stages.facts(contract, state) | queue.unit_facts(state, ticket) | {"rework": ticket.facts.get("rework", "")}
    if _has_current_evidence(state, ticket):
        facts |= {key: ticket.facts.get(key, "") for key in ("evidence", "commit", "files")}
        facts["open"] = queue.listing(unit for unit in state.units if unit.open and unit is not ticket)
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
        files = dict.fromkeys([*ticket.facts.get("files", "").splitlines(), *iteration.files])
        ticket = changed(ticket, files=clip("\n".join(files), 800))
    if iteration.confirmed:
        missing = queue.unmet(contract.settings, state, ticket)
        if not missing:
            ticket = changed(ticket, evidence=iteration.proof, tree=queue.tree_of(state), tries=0, obstacle="")
            return [Planned(units=(ticket,), progress=True)]  # Its acceptance is due before the breaker may speak.
        ticket = changed(ticket, obstacle=missing)
    elif (awaits := queue.asked_in(state, message)) or queue.parked(state, ticket):
        return [Planned(units=(changed(ticket, tries=0, obstacle="", awaits=awaits),), progress=True)]
    if queue.out_of_tries(contract.settings, ticket, iteration):
        asked = _escalate(
            state, ticket, f"has made no headway by iteration {iteration.number}", ticket.facts["obstacle"]
        )
        return [Planned(units=(changed(ticket, tries=0),), progress=True), *asked]
    return [Planned(units=(ticket,))]


def review_acceptance(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    ticket = queue.assigned(state, iteration)
    if ticket is None or not _has_current_evidence(state, ticket):
        return []
    ruling, revision = answers.read(Ruling, message), answers.read(planning.Revision, message)

    def rule(contract: Contract, revised: State) -> list[Event]:
        if ruling.verdict == "reject":
            return _rework(revised, ticket, ruling.grounds)
        if ruling.verdict == "escalate":
            return _refer(contract, revised, ticket, ruling.grounds, ruling.choices)
        if missing := queue.unmet(contract.settings, revised, ticket):
            return [Planned(units=(changed(ticket, evidence="", obstacle=missing),))]
        note = f"Accepted at commit {queue.head_of(revised) or 'none'}. {ruling.grounds}"
        return [Planned(units=(queue.done(ticket, note),), progress=True)]

    return queue.in_turn(contract, state, lambda _, now: planning.revise(now, revision, ticket.id), rule)


def hold_for_question(state: State, iteration: Iteration, message: str) -> list[Event]:
    """A planner or supervisor may give a QUESTION in place of an answer. Empty if it gave none."""
    awaits, ticket = queue.asked_in(state, message), queue.assigned(state, iteration)
    if not awaits:
        return []
    return [Planned(units=(changed(ticket, awaits=awaits),)) if ticket else Planned(memo={"awaits": awaits})]


def _has_current_evidence(state: State, ticket: Unit) -> bool:
    return "evidence" in ticket.facts and ticket.facts.get("tree") == queue.tree_of(state)


def _refer(contract: Contract, state: State, ticket: Unit, text: str, options: str) -> list[Event]:
    *asked, _ = queue.await_answer(contract, state, text, options, f"The planner, on {ticket.id} {ticket.title}")

    def park(contract: Contract, now: State) -> list[Event]:
        question = queue.asked_as(now, text)
        return [Planned(units=(changed(ticket, awaits=question and question.id),))]

    return queue.in_turn(contract, state, lambda *_: asked, park)


def _rework(state: State, ticket: Unit, reason: str) -> list[Event]:
    reworks = number(ticket.facts, "reworks") + 1
    title = ticket.title.removesuffix(f" (rework {reworks - 1})") + f" (rework {reworks})"
    successor = changed(
        Unit(id=next(queue.fresh_ids(state)), title=title, criteria=ticket.criteria, depends_on=ticket.depends_on),
        note=f"Rework of {ticket.id}.",
        rework=reason,
        reworks=reworks,
        green=ticket.facts.get("green"),
        description=ticket.facts.get("description"),
    )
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
