"""What happens next: a pure function of the contract, the state, the mode's choice and the time."""

from datetime import datetime

from perpetuum.core import circuit_breaker, rate_limiter
from perpetuum.core.contract import Settings
from perpetuum.core.durations import show_duration
from perpetuum.core.events import CycleEnded, Ended, Paused
from perpetuum.core.phases import Wait
from perpetuum.core.state import State
from perpetuum.core.transitions import elapsed
from perpetuum.core.work import Assignment

Decision = Assignment | Wait | Paused | CycleEnded | Ended


def decide(settings: Settings, state: State, choice: Assignment | Ended, now: datetime) -> Decision:
    between_cycles = settings.triggered and state.cycle is None
    # Work that is finished on the last allowed iteration is finished, so the mode speaks before the limits.
    if isinstance(choice, Ended) and not between_cycles:
        if settings.triggered and choice.reason == "completed":
            return CycleEnded(verified=choice.verified, unverified_because=choice.unverified_because)
        return choice
    if ending := _ending(settings, state, now):
        return ending
    if settings.check_in and state.iterations - state.checked_in_at >= settings.check_in:
        return Paused(cause="check_in", why=f"Check-in after {state.iterations} iterations.")
    if state.wait and state.wait.kind != "trigger" and state.wait.until and state.wait.until > now:
        return state.wait
    if between_cycles:
        return Wait(kind="trigger", why="the next trigger")
    if free := rate_limiter.free_at(state.turn_starts, settings.max_per_hour, now):
        return Wait(kind="rate_limit", why=f"the limit of {settings.max_per_hour} turns an hour", until=free)
    return choice


def _ending(settings: Settings, state: State, now: datetime) -> Ended | None:
    if state.stop_after_current:
        return Ended(reason="cancelled", why="Cancelled after the iteration that was under way.")
    if limit := limit_reached(settings, state, now):
        return limit
    if settings.plateau and state.worker.trials_without_gain >= settings.plateau:
        return Ended(reason="plateau", why=f"The metric did not improve in {state.worker.trials_without_gain} trials.")
    if why := circuit_breaker.tripped(settings, state):
        return Ended(reason="stalled", why=why)
    return None


def limit_reached(settings: Settings, state: State, now: datetime) -> Ended | None:
    return next(iter(limits_reached(settings, state, now)), None)


def limits_reached(settings: Settings, state: State, now: datetime) -> list[Ended]:
    iterations = None
    if settings.max_iterations and state.iterations >= settings.max_iterations:
        iterations = Ended(reason="max_iterations", why=f"Reached --max-iterations {settings.max_iterations}.")
    found = (
        iterations,
        out_of_time(settings, state, now),
        _out_of_tokens(settings, state),
        _out_of_money(settings, state),
    )
    return list(filter(None, found))


def out_of_time(settings: Settings, state: State, now: datetime) -> Ended | None:
    if settings.max_time and elapsed(state, now) >= settings.max_time:
        return Ended(reason="max_time", why=f"Reached --max-time {show_duration(settings.max_time)}.")
    return None


def budget_spent(settings: Settings, state: State) -> Ended | None:
    return _out_of_tokens(settings, state) or _out_of_money(settings, state)


def _out_of_tokens(settings: Settings, state: State) -> Ended | None:
    if settings.max_tokens and (state.spend.tokens or 0) >= settings.max_tokens:
        return Ended(reason="max_tokens", why=f"Reached --max-tokens {settings.max_tokens}.")
    return None


def _out_of_money(settings: Settings, state: State) -> Ended | None:
    if settings.max_cost and (state.spend.cost_usd or 0) >= settings.max_cost:
        return Ended(reason="max_cost", why=f"Reached --max-cost {settings.max_cost:g}.")
    return None


def deadline(settings: Settings, state: State, now: datetime) -> datetime | None:
    return now + settings.max_time - elapsed(state, now) if settings.max_time else None
