"""How several workers share one set of limits: pure functions of the loop's whole state."""

from datetime import datetime

from perpetuum.core import rate_limiter
from perpetuum.core.contract import Settings
from perpetuum.core.decide import budget_spent, out_of_time
from perpetuum.core.events import Ended
from perpetuum.core.phases import Wait
from perpetuum.core.slot import Slot
from perpetuum.core.state import State
from perpetuum.core.turn import Spend

FEWEST_GIVEN_UP = 5
TURNS_ALLOWED_FOR = 2
"""A call's share of the budget covers at least so many average turns, while that much is left."""


def may_start_turn(settings: Settings, state: State, slot: int, now: datetime) -> bool:
    own, others = state.slots.get(slot, Slot()), [each for key, each in state.slots.items() if key != slot]
    # One that holds a number from a turn that was dropped only has to wait for those that are using theirs.
    promised = state.iterations + sum(bool(each.reserved and (each.worker.turn or not own.reserved)) for each in others)
    at_work = sum(each.worker.turn is not None for each in others)
    return not (
        not state.active
        or state.stop_after_current
        or 0 < settings.max_iterations <= promised
        or 0 < settings.check_in <= promised - state.checked_in_at
        or out_of_time(settings, state, now)
        or budget_spent(settings, state)
        or (at_work and not _budget_covers(at_work + 1, settings, state))
        or in_outage(state, now)
        or rate_limiter.free_at(state.turn_starts, settings.max_per_hour, now)
        or is_running(own.wait, now)
    )


def may_begin_item(settings: Settings, state: State, slot: int, now: datetime) -> bool:
    """As if each slot that is about to start a turn had done so."""
    about_to = sum(not (each.reserved or each.worker.last) for each in state.busy_slots.values())
    return may_start_turn(settings, state.model_copy(update={"iterations": state.iterations + about_to}), slot, now)


def has_something_to_do(settings: Settings, state: State, slot: int, now: datetime) -> bool:
    """For a slot that has an item. Only a turn needs room under the limits."""
    own = state.slots[slot]
    unit = next((unit for unit in state.plan.units if unit.id == own.item and unit.open), None)
    if unit is None or own.job or own.worker.intent or own.worker.unreviewed or state.items[own.item].closing:
        return True
    if own.worker.awaits_gate:
        return not gate_must_wait(settings, state, slot, now)
    return (state.parked(unit) and not own.worker.failed_tree) or may_start_turn(settings, state, slot, now)


def gate_must_wait(settings: Settings, state: State, slot: int, now: datetime) -> bool:
    """While the judge cannot be asked."""
    judge_is_out = in_outage(state, now) or budget_spent(settings, state) or out_of_time(settings, state, now)
    return is_running(state.slots[slot].wait, now) or (settings.judging("runner") != "never" and bool(judge_is_out))


def in_outage(state: State, now: datetime) -> bool:
    return state.wait is not None and state.wait.kind == "outage" and is_running(state.wait, now)


def is_running(wait: Wait | None, now: datetime) -> bool:
    return wait is not None and wait.until is not None and wait.until > now


def next_number(seen: State) -> int:
    """Of the next iteration of the worker who sees the state so."""
    if not seen.item:
        return seen.iterations + 1
    own = next(slot for slot in seen.slots.values() if slot.item == seen.item)
    return own.reserved or min(seen.spare_numbers, default=seen.numbered + 1)


def stalled(settings: Settings, state: State) -> Ended | None:
    """One item that gets nowhere ends nothing. An agent that gets nowhere with any does."""
    if settings.stall_after and state.given_up_in_a_row >= max(settings.stall_after, FEWEST_GIVEN_UP):
        return Ended(reason="stalled", why=f"{state.given_up_in_a_row} items in a row were given up.")
    return None


def allowance(settings: Settings, state: State, slot: int) -> Spend:
    """What one call may spend, so that all that run at once stay within the budget."""
    calls = [given for key, each in state.slots.items() if key != slot and (given := each.allowance)]
    sharers = max(settings.workers - len(calls), 1) if slot else 1

    def share(most: float, spent: float, promised: float) -> float:
        left = most - spent - promised
        return min(left, max(left / sharers, TURNS_ALLOWED_FOR * spent / state.turns if state.turns else 0))

    tokens = share(settings.max_tokens, state.spend.tokens or 0, sum(each.tokens or 0 for each in calls))
    cost = share(settings.max_cost, state.spend.cost_usd or 0, sum(each.cost_usd or 0 for each in calls))
    return Spend(
        tokens=int(-(-tokens // 1)) if settings.max_tokens else None, cost_usd=cost if settings.max_cost else None
    )


def _budget_covers(turns: int, settings: Settings, state: State) -> bool:
    """Near its end fewer work at once, or each would be cut off halfway."""
    budgets = ((settings.max_tokens, state.spend.tokens or 0), (settings.max_cost, state.spend.cost_usd or 0))
    return not state.turns or all(most - spent >= turns * spent / state.turns for most, spent in budgets if most)
