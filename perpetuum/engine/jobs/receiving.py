"""Takes a machine's result in. Until its one record is written, every step may be taken again."""

from collections.abc import Mapping

from perpetuum.core import events as on
from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.jobs import Job
from perpetuum.core.questions import ask, next_id
from perpetuum.core.state import State
from perpetuum.core.transitions import apply_all
from perpetuum.core.turn import Spend
from perpetuum.core.work import Question
from perpetuum.engine import anchoring
from perpetuum.engine.custody import Custody
from perpetuum.engine.jobs import terms
from perpetuum.engine.worktrees import is_gone
from perpetuum.fleet import parcel
from perpetuum.fleet.parcel import Result
from perpetuum.ratchet import laying
from perpetuum.ratchet.objects import news
from perpetuum.ratchet.set_aside import set_aside
from perpetuum.store.loop import Loop
from perpetuum.system.files import listing

TAKEN_IN = r"(results|evidence)/.*|notes/failures\.json|owner/proof\.md"


def receive(slot: Loop, job: Job, files: Mapping[str, bytes]) -> Result:
    turn = slot.state.worker.turn
    assert turn
    try:
        result = parcel.read(Result, files, parcel.RESULT)
        told = result.events
    except ValueError:
        close_without_result(slot, Spend())
        raise CheckoutTrouble(f"The result of iteration {turn.label} came back damaged, and was dropped.") from None
    if is_gone(slot):
        close_without_result(slot, result.spend)
        return result
    custody = Custody(slot, marked=True)
    slot.make_owner_folder()
    parcel.scatter(files, parcel.folders_of(slot, turn.label), TAKEN_IN)
    _lay(custody, job, result.tree, turn.label)
    if result.verdict and (change := result.verdict.change) and slot.state.origin:
        anchoring.pin(custody, slot.state.origin, (change.before, change.after))
    with slot.locked() as state:
        events: list[on.Event] = [on.JobClosed(machine=result.machine, rest=result.rest), on.Spent(spend=result.spend)]
        for event in told:
            events += _as_ours(event, apply_all(state, events, slot.clock.now()))
        if not turn.ended:
            events.append(on.TurnEnded() if result.turn_ended else on.TurnDropped(outage=True))
        holds = job.terms == terms.digest(slot)
        after = apply_all(state, events, slot.clock.now())
        terms.store(slot, result.verdict if holds else None, terms.digest(slot, after))
        slot.record(*events)
    return result


def close_without_result(slot: Loop, spend: Spend) -> None:
    slot.record(on.JobClosed(), on.Spent(spend=spend), *[on.TurnDropped(outage=True)] * slot.state.worker.in_turn)


def _lay(custody: Custody, job: Job, tree: str, label: str) -> None:
    """No agent works in this worktree, so anything new there is someone else's, and is saved first."""
    custody.take_hold()
    checkout, found = custody.checkout, custody.collect(custody.spare_label)
    objects, position = checkout.objects, found.position
    start = objects.git.line("rev-parse", f"{job.order}:tree-0")
    wanted = objects.graft(position.tree, news(objects.diff(start, tree)))
    if found.changes and found.tree not in (job.tree, wanted):
        set_aside(checkout, found, saved := f"{label}-found-{job.id.rpartition('-')[2]}")
        custody.warn(
            f"While another machine had the turn, {listing(objects.diff(job.tree, found.tree))} changed in the "
            f"worktree of worker {custody.loop.slot}. "
            f"To get that back: perpetuum restore {saved} --name {checkout.loop}"
        )
    if found.tree != wanted:
        laying.lay(checkout, position, wanted, label)


def _as_ours(event: on.Event, state: State) -> list[on.Event]:
    """The machine knew neither what other workers have asked meanwhile, nor this worktree's ignored files."""
    match event:
        case on.Asked(question=question):
            return _asked(question, state)
        case on.Measured(standing=standing):
            return [on.Measured(standing=standing.model_copy(update={"guarded": state.worker.measured.guarded}))]
        case on.Steered():
            return [on.Steered(mail=event.mail)]
    return [event]


def _asked(question: Question, state: State) -> list[on.Event]:
    if question.action is None:
        return ask(state, question.text, options=question.options, context=question.context, unit=question.unit)
    is_open = any((each.action, each.item) == (question.action, state.item) for each in state.open_questions)
    fresh = Question(id=next_id(state), text=question.text, action=question.action, unit=question.unit)
    return [] if is_open else [on.Asked(question=fresh)]
