"""Tells a loop that moves from one that only spends. It reads trees and results, never the agent's words."""

from perpetuum.core.contract import Settings
from perpetuum.core.state import State
from perpetuum.core.work import Iteration

NEW_ANGLE_AFTER = 2
TREES_REMEMBERED = 256
MOST_TURNS_WITHOUT_WORKER = 12
_ID_LENGTH = 12


def with_tree(seen: tuple[str, ...], tree: str) -> tuple[str, ...]:
    return seen if tree[:_ID_LENGTH] in seen else (*seen, tree[:_ID_LENGTH])[-TREES_REMEMBERED:]


def count(state: State, iteration: Iteration, toward_plateau: bool) -> None:
    """Part of the transition for a concluded iteration."""
    new = iteration.tree[:_ID_LENGTH] not in state.seen_trees
    if iteration.outcome == "kept" and new:
        failure = state.intent_standing.failure if state.intent_standing else ""
        state.same_failure = state.same_failure + 1 if failure and failure == state.standing.failure else 0
        state.idle = state.trials_without_gain = 0
    elif toward_plateau and new:
        state.trials_without_gain += 1
    else:
        state.idle += 1
        return
    state.seen_trees = with_tree(state.seen_trees, iteration.tree)


def needs_new_angle(state: State) -> bool:
    return state.idle >= NEW_ANGLE_AFTER


def tripped(settings: Settings, state: State) -> str | None:
    if state.turns_without_worker >= MOST_TURNS_WITHOUT_WORKER:
        return f"{state.turns_without_worker} turns of planning and review led to no work."
    if not settings.stall_after:
        return None
    if state.idle >= settings.stall_after:
        return f"No progress in {state.idle} iterations."
    if state.same_failure >= 2 * settings.stall_after:
        return f"Files changed in {state.same_failure} iterations, and the checks still fail in the same way."
    return None
