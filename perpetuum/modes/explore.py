"""Planning and working turns alternate: planning refills the plan, and each working turn takes one item of it."""

from pydantic import Field

from perpetuum.core.contract import Contract
from perpetuum.core.events import Ended, Event, Planned, Warned
from perpetuum.core.plan import new_units, title_key
from perpetuum.core.questions import ask
from perpetuum.core.state import State
from perpetuum.core.status_block import read_report
from perpetuum.core.text import count_of, one_line
from perpetuum.core.work import Assignment, Iteration, Unit
from perpetuum.modes import answers, items, queue
from perpetuum.modes.answers import Proposal, Unusable
from perpetuum.modes.queue import closed
from perpetuum.modes.typed import Facts, ModeState

EMPTY_ROUNDS = 2
"""So many planning turns in a row that add nothing end the work."""
BARREN_ROUNDS = 5
"""So many that lead to no kept change do too."""
MOST_ITEMS = 50


class Exploration(ModeState):
    empty: int = 0
    """Planning turns in a row that added nothing."""
    rounds: int = 0
    """Planning turns on `tree`."""
    tree: str = ""


class Gaps(answers.Asking):
    items: tuple[Proposal, ...] = Field(max_length=MOST_ITEMS)


def prepare(contract: Contract, state: State) -> list[Event]:
    return queue.in_turn(contract, state, _start, _notice_change, _add_shortfall, _claim)


def choose(contract: Contract, state: State) -> Assignment | Ended:
    if unit := queue.active(state):
        return work_on(contract, state, unit)
    if ending := answers.given_up(state):
        return Ended(reason="completed", why=ending.why) if contract.settings.triggered else ending
    if _planned_out(state):
        return _ending(contract, state)
    skipped = queue.with_status(state, "skipped")
    facts = {
        "done": queue.unit_lines(queue.with_status(state, "done")),
        "skipped": queue.unit_lines((unit for unit in skipped if not unit.ticked), 600),
        "ticked": queue.unit_lines((unit for unit in skipped if unit.ticked), 600),
        "given_up": queue.unit_lines(queue.with_status(state, "failed"), notes=True),
        "again": str(Exploration.of(state).empty or ""),
        "answers": queue.answers_for(state),
        "problem": Exploration.of(state).problem,
    }
    return Assignment(role="planner", prompt="explore_plan", facts=facts)


def review(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    if iteration.counts:
        unit = queue.assigned(state, iteration)
        return [*answers.understood(state), *items.review(contract, state, unit, iteration, message)] if unit else []
    try:
        gaps = _read_gaps(message)
    except Unusable as why:
        # A session's agent falls back on the block that it ends every other turn with.
        if not (queue.asked_in(state, message) or _claims_no_gap(contract, state, message)):
            last_try = Exploration.of(state).misread + 1 == answers.MOST_MISREAD
            told = [Warned(text=one_line(f"Planning gave no usable answer: {why}.", 400))] if last_try else []
            return [*answers.misread(state, why), *told]
        gaps = Gaps(items=())
    return queue.in_turn(
        contract,
        state,
        lambda _, now: ask(now, gaps.question, options=gaps.choices, context="Planning") if gaps.question else [],
        lambda _, now: [*answers.understood(now), _refill(now, gaps, message)],
    )


def ready(contract: Contract, state: State) -> list[Unit]:
    return queue.startable(state)


def work_on(contract: Contract, state: State, unit: Unit) -> Assignment:
    return items.assignment(state, unit, "explore_work")


def give_up(contract: Contract, state: State, unit: Unit, obstacle: str) -> list[Event]:
    return items.given_up(unit, obstacle)


def _start(contract: Contract, state: State) -> list[Event]:
    start = queue.starting(state)
    if start is None:
        return []
    return [start, Exploration(empty=0, rounds=0).noted(*items.to_try_again(state))]


def _notice_change(contract: Contract, state: State) -> list[Event]:
    """What planning failed to find on one tree says nothing of the next, nor of what an answer opens up."""
    own = Exploration.of(state)
    if own.awaits and not queue.is_open(state, own.awaits):
        return [Exploration(awaits="", empty=0, rounds=0).noted()]
    if own.rounds and own.tree != queue.tree_of(state):
        return [Exploration(empty=0, rounds=0).noted()]
    return []


def _add_shortfall(contract: Contract, state: State) -> list[Event]:
    title = queue.shortfall_of_branch(contract.settings, state)
    if not title or not _planned_out(state) or any(unit.open for unit in state.plan.units):
        return []
    earlier = next((unit for unit in state.plan.units if unit.title == title), None)
    if earlier and earlier.status != "done":
        return []
    unit = earlier or Unit(id=next(queue.fresh_ids(state)), title=title)
    return [Planned(units=(Facts(green=True).onto(unit.now("pending", "")),))]


def _claim(contract: Contract, state: State) -> list[Event]:
    # An item is small, so unlike a ticket it gives way at once to what the owner has put first.
    return queue.claim(contract.settings, state, queue.startable(state)[:1])


def _planned_out(state: State) -> bool:
    nothing_new = Exploration.of(state).empty >= EMPTY_ROUNDS and not state.mail
    return nothing_new or Exploration.of(state).rounds >= BARREN_ROUNDS


def _ending(contract: Contract, state: State) -> Ended:
    settings, failed = contract.settings, queue.with_status(state, "failed")
    waiting = queue.waiting_on(state, (unit for unit in state.plan.units if unit.open)) or Exploration.of(state).awaits
    missing = queue.shortfall_of_branch(settings, state)
    if settings.triggered and (waiting or failed or missing):
        return Ended(reason="completed", why="Nothing more can be done in this cycle.")
    if waiting:
        return Ended(reason="blocked", why=f"All that is left needs an answer to {waiting}.")
    if failed:
        return Ended(reason="blocked", why=items.no_headway(failed))
    if missing:
        return Ended(reason="blocked", why=f"The plan is empty, but completion needs a skipped item: {missing}")
    if Exploration.of(state).empty < EMPTY_ROUNDS and not settings.triggered:
        return Ended(reason="stalled", why=f"{BARREN_ROUNDS} rounds of planning led to no change.")
    done = count_of(len(queue.with_status(state, "done")), "item")
    return Ended(reason="completed", why=f"{done} done, and planning finds no more.", verified=queue.measured(settings))


def _claims_no_gap(contract: Contract, state: State, message: str) -> bool:
    """A claim says so. So does a mere status block, from a planner that has been asked again for its list."""
    report = read_report(message, contract.settings.completion_promise)
    return "{" not in message and (
        report.claim or (report.status == "IN_PROGRESS" and bool(Exploration.of(state).misread))
    )


def _read_gaps(message: str) -> Gaps:
    try:
        return answers.read(Gaps, message)
    except Unusable:
        titles = [] if '"items"' in message else _list_items(message)
        if not titles:
            raise
    if len(titles) > MOST_ITEMS:
        raise Unusable(f"it lists more than {MOST_ITEMS} items")
    return Gaps(items=tuple(Proposal(title=title) for title in titles if not title.lower().startswith("[x]")))


def _list_items(message: str) -> list[str]:
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().parse(message)
    firsts = (
        text.content
        for item, text in zip(tokens, tokens[2:], strict=False)
        if item.type == "list_item_open" and item.level == 1 and text.type == "inline"
    )
    return [title for text in firsts if (title := one_line(text.removeprefix("[ ]"), 500))]


def _refill(state: State, gaps: Gaps, message: str) -> Planned:
    known = {title_key(unit.title): unit for unit in state.plan.units}
    proposed = {title_key(item.title): item for item in gaps.items}
    failed = {unit.id: unit for unit in queue.with_status(state, "failed")}
    listed = (item.described.onto(Unit(id="", title=item.title, criteria=item.criteria)) for item in gaps.items)
    units = list(new_units(state.plan, listed))
    successors = {}
    for unit in tuple(units):
        if replaced := failed.pop(proposed[title_key(unit.title)].replaces, None):
            units.append(closed(replaced, "skipped", f"Replaced by {unit.id}. {replaced.note}"))
            successors[replaced.id] = unit.id
    units += queue.redirected(state, successors)
    for key, item in proposed.items():
        if (old := known.get(key)) and _may_come_back(state, old):
            criteria = item.criteria or old.criteria
            units.append(item.described.onto(closed(old.model_copy(update={"criteria": criteria}), "pending", "")))
    question, own = queue.asked_as(state, gaps.question), Exploration.of(state)
    awaits = question.id if question else queue.asked_in(state, message) or own.awaits
    empty = 0 if units else own.empty + 1
    return Exploration(empty=empty, rounds=own.rounds + 1, tree=queue.tree_of(state), awaits=awaits).noted(*units)


def _may_come_back(state: State, unit: Unit) -> bool:
    """A chore comes due again in a later cycle, and a tick is only somebody's word."""
    if unit.status == "done":
        return Facts.of(unit).cycle < state.cycles
    return unit.status == "skipped" and unit.ticked
