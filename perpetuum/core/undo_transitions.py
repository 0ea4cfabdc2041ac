"""What it does to the state when the owner moves the branch, or takes kept work off it."""

from perpetuum.core import events as on
from perpetuum.core.items import ItemWork
from perpetuum.core.state import State

REPORTED_DONE = "The agent reported the work done."
HAD_COMPLETED = "It had completed, but"


def change(state: State, event: on.Event, before: State) -> None:
    """`state` and its worker are copies."""
    match event:
        case on.Held() if not state.item and (old := before.worker.position):
            state.branch_moves += old.head != event.position.head
        case on.Concluded() if not state.item and event.iteration.commit:
            state.last_commit = event.iteration.commit
        case on.Landed() if event.arrivals:
            state.last_commit = event.arrivals[-1].commit
        case on.DropRequested(drop=drop):
            state.drops = (*(each for each in state.drops if each.iteration != drop.iteration), drop)
        case on.DropRefused():
            state.drops = tuple(each for each in state.drops if each.iteration != event.iteration)
        case on.Undone():
            _forget(state, event)
            _withdraw_claims(state, event)
        case on.Restored():
            state.undoings += 1
            is_all_back = not any(unit.open for unit in state.plan.units)
            if state.reason == "blocked" and state.why.startswith(HAD_COMPLETED) and is_all_back:
                state.reason, state.why = "completed", REPORTED_DONE
                state.unverified_because = "Since it ended, some of its work has left the branch and come back."


def _forget(state: State, undone: on.Undone) -> None:
    state.undoings += 1
    state.drops = tuple(each for each in state.drops if each.iteration not in undone.iterations)
    state.done = tuple(each for each in state.done if each not in undone.said)
    state.decisions = tuple(each for each in state.decisions if each not in undone.said)
    if undone.measured:
        figures = {"checks": undone.measured.checks, "metric": undone.measured.metric}
        state.worker.measured, state.worker.measured_is_stale = state.worker.measured.model_copy(update=figures), True
    if work := state.items.get(undone.item):
        work = ItemWork(base=work.base, head=undone.commit, start=work.start, iteration=work.iteration, mail=work.mail)
        state.items = state.items | {undone.item: work}


def _withdraw_claims(state: State, undone: on.Undone) -> None:
    """They were made of a tree that had this work."""
    worker = state.worker
    if undone.item:
        return
    worker.remarks, worker.touched = (), ()
    if undone.drop:  # The judge is shown these too.
        worker.failed_angles = (*worker.failed_angles[-4:], f"{undone.summary}: the owner dropped it")
    worker.claim, state.assurance, state.lacks_only_approval = None, None, False
    if worker.last and worker.last.number in undone.iterations and worker.last.counts:
        worker.last, worker.unreviewed = None, False
    elif worker.last:
        worker.last = worker.last.model_copy(update={"confirmed": False, "next": ""})
    if state.reason == "completed":
        state.verified, state.unverified_because = False, f"Since it ended, {undone.what}."
        state.why = REPORTED_DONE
        if undone.leaves_work:
            state.reason, state.unverified_because = "blocked", ""
            state.why = f"{HAD_COMPLETED} {undone.what}. Continuing gives that back to the agent."
