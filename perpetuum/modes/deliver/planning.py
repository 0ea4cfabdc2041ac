"""The planner cuts a stage into tickets, and may revise them as work teaches more."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from pydantic import Field

from perpetuum.core.contract import Contract
from perpetuum.core.events import Event, Planned
from perpetuum.core.plan import title_key
from perpetuum.core.questions import ask
from perpetuum.core.state import State
from perpetuum.core.work import Assignment, Iteration, Unit
from perpetuum.modes import answers, queue
from perpetuum.modes.answers import Proposal, Unusable
from perpetuum.modes.deliver import stages
from perpetuum.modes.deliver.stages import Delivery
from perpetuum.modes.typed import Facts

MOST_TICKETS = 100


class Revision(answers.Asking):
    tickets: tuple[Proposal, ...] = Field(default=(), max_length=MOST_TICKETS)
    drop: answers.Sentences = ()
    goal: object = None


class TicketList(Revision):
    tickets: tuple[Proposal, ...] = Field(max_length=MOST_TICKETS)


def assignment(contract: Contract, state: State) -> Assignment:
    facts = stages.facts(contract, state)
    facts |= {
        "gaps": Delivery.of(state).gaps,
        "done": queue.unit_lines(queue.with_status(state, "done")),
        "open": queue.unit_lines(unit for unit in state.plan.units if unit.open),
        "fault": fault(state.plan.units),
    }
    return Assignment(role="planner", prompt="deliver_plan", facts=facts)


def review(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    plan = answers.read(TicketList, message)
    if plan.question and not plan.tickets:
        return queue.await_answer(contract, state, plan.question, plan.choices, "Planning")
    return [*revise(state, plan), Delivery(step="work").noted()]


def revise(state: State, revision: Revision, settled: str = "") -> list[Event]:
    """Raises unless the whole revision is sound. `settled` is a ticket that is being ruled on, and stays as it is."""
    if revision.goal is not None:
        raise Unusable('the goal is frozen. Leave "goal" out, and change only the tickets')
    changeable = {unit.id: unit for unit in state.plan.units if unit.open and unit.id != settled}
    if unknown := [key for key in revision.drop if key not in changeable]:
        raise Unusable(f"{unknown[0]} cannot be dropped: it is not an open ticket")
    units = _tickets(state, revision.tickets, changeable)
    units += [queue.closed(changeable[key], "skipped", "Dropped by the planner.") for key in revision.drop]
    if problem := fault(list({unit.id: unit for unit in (*state.plan.units, *units)}.values())):
        raise Unusable(problem)
    asked = ask(state, revision.question, options=revision.choices, context="Planning") if revision.question else []
    return [*asked, *([Planned(units=tuple(units))] if units else [])]


def fault(units: Sequence[Unit]) -> str:
    """Why the open tickets can never all be started. Empty if they can."""
    known, graph = {unit.id for unit in units}, {unit.id: unit.depends_on for unit in units if unit.open}
    rejected = {unit.id for unit in units if unit.status == "failed"}
    for key, dependencies in graph.items():
        if unknown := [each for each in dependencies if each not in known]:
            return f"{key} depends on {unknown[0]}, which is no ticket"
        if stale := rejected.intersection(dependencies):
            return f"{key} depends on {min(stale)}, which was rejected. Name its rework instead"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        titles = {unit.id: unit.title for unit in units}
        return f"the dependencies form a cycle: {queue.names(titles[key] for key in error.args[1])}"
    return ""


def _tickets(state: State, items: Sequence[Proposal], changeable: dict[str, Unit]) -> list[Unit]:
    """An open ticket's id or title revises that ticket. Any other id is a label that holds only within the answer."""
    by_title, ids = {title_key(unit.title): unit.id for unit in changeable.values()}, queue.fresh_ids(state)
    known, labels, keys = {unit.id for unit in state.plan.units}, dict[str, str](), list[str]()
    for item in items:
        key = item.id if item.id in changeable else by_title.get(title_key(item.title)) or next(ids)
        if key in keys or item.id in labels:
            raise Unusable(f"it lists {item.id or item.title} twice")
        by_title[title_key(item.title)] = key
        labels |= {item.id: key} if item.id else {}
        keys.append(key)
    units = []
    for key, item in zip(keys, items, strict=True):
        if unknown := [each for each in item.depends_on if each not in labels and each not in known]:
            raise Unusable(f"{item.id or item.title} depends on {unknown[0]}, which is no ticket")
        unit = changeable.get(key) or Unit(id=key, title=item.title)
        dependencies = tuple(dict.fromkeys(labels.get(each, each) for each in item.depends_on))
        update = {"title": item.title, "criteria": item.criteria or unit.criteria, "depends_on": dependencies}
        units.append(Facts(evidence="").onto(item.described.onto(unit.model_copy(update=update))))
    return units
