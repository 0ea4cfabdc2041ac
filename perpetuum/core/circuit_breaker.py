"""Tells a loop that moves from one that only spends. It reads trees and results, never the agent's words."""

from perpetuum.core.contract import Settings
from perpetuum.core.state import State
from perpetuum.core.work import Iteration
from perpetuum.core.worker import WorkerState

NEW_ANGLE_AFTER = 2
TREES_REMEMBERED = 256
MOST_TURNS_WITHOUT_WORKER = 12
_ID_LENGTH = 12


def with_tree(seen: tuple[str, ...], tree: str) -> tuple[str, ...]:
    return seen if tree[:_ID_LENGTH] in seen else (*seen, tree[:_ID_LENGTH])[-TREES_REMEMBERED:]


def count(worker: WorkerState, iteration: Iteration, toward_plateau: bool) -> None:
    """Part of the transition for a concluded iteration."""
    new = iteration.tree[:_ID_LENGTH] not in worker.seen_trees
    if iteration.outcome == "kept" and new:
        failure = worker.intent_measured.failure if worker.intent_measured else ""
        worker.same_failure = worker.same_failure + 1 if failure and failure == worker.measured.failure else 0
        worker.idle = worker.trials_without_gain = 0
    elif toward_plateau and new:
        worker.trials_without_gain += 1
    else:
        worker.idle += 1
        return
    worker.seen_trees = with_tree(worker.seen_trees, iteration.tree)


def note_progress(worker: WorkerState) -> None:
    worker.idle = worker.same_failure = worker.turns_without_worker = 0


def needs_new_angle(state: State) -> bool:
    return state.worker.idle >= NEW_ANGLE_AFTER


def tripped(settings: Settings, state: State) -> str | None:
    if state.worker.turns_without_worker >= MOST_TURNS_WITHOUT_WORKER:
        return f"{state.worker.turns_without_worker} turns of planning and review led to no work."
    if not settings.stall_after:
        return None
    if state.worker.idle >= settings.stall_after:
        return f"No progress in {state.worker.idle} iterations."
    if state.worker.same_failure >= 2 * settings.stall_after:
        return f"Files changed in {state.worker.same_failure} iterations, and the checks still fail in the same way."
    return None
