"""Whether anything is really driving a loop. A journal cannot record the death of its writer."""

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.decide import limits_reached
from perpetuum.core.durations import show_duration
from perpetuum.core.errors import PerpetuumError
from perpetuum.core.phases import Driver
from perpetuum.core.state import State
from perpetuum.core.text import one_line
from perpetuum.core.turn import Outage
from perpetuum.execution.process import started_at
from perpetuum.hosts.table import command_prefix, session_for, transcript_for
from perpetuum.store.loop import Loop

LIMITS = {"max_iterations": "N", "max_time": "DURATION", "max_tokens": "N", "max_cost": "USD"}
WAKER_GRACE = timedelta(seconds=10)
HANDOVER_GRACE = timedelta(minutes=1)
TRANSCRIPT_LAG = timedelta(seconds=3)
"""A host may show as idle before its transcript says why."""


class StoppedTurn(NamedTuple):
    """A session's turn that ended with no Stop hook, or against one."""

    at: datetime
    why: str
    interrupted: bool = False
    outage: Outage | None = None


def process_lives(driver: Driver | None) -> bool:
    if driver is None or driver.pid is None:
        return driver is not None and driver.kind == "session"
    started = started_at(driver.pid)
    return started is not None and driver.pid_started is not None and abs(started - driver.pid_started) < 1


def in_a_turn(loop: Loop, state: State) -> bool:
    """Whether a session's agent may still be changing files, whatever the loop has been told meanwhile."""
    if not (state.in_session and state.worker.at_work):
        return False
    return process_lives(state.driver) and not expired(loop, state) and not stopped_turn(loop, state)


def expired(loop: Loop, state: State) -> bool:
    """A session's binding lapses after --session-expiry with no record and no growth of its transcript."""
    expiry, driver = loop.settings.session_expiry, state.driver
    if not expiry or driver is None or driver.kind != "session" or state.active_at is None:
        return False
    since = (loop.clock.now() - expiry).timestamp()
    until = state.wait.until if state.phase == "waiting" and state.wait else None
    if max(state.active_at, until or state.active_at).timestamp() >= since:
        return False
    transcript = Path(driver.transcript) if state.active and driver.transcript else None
    # Resuming a session that was killed writes to its transcript too.
    return not (transcript and transcript.exists() and transcript.stat().st_mtime >= since and process_lives(driver))


def why_dead(loop: Loop, state: State) -> str | None:
    """For a loop that the journal shows as running or waiting: why it is not, if it is not."""
    driver = state.driver
    if not state.active or driver is None or (driver.kind == "tick" and state.phase == "waiting"):
        return None
    if driver.kind != "session":
        return None if process_lives(driver) else f"Its runner (process {driver.pid}) is gone."
    now, stopped = loop.clock.now(), stopped_turn(loop, state)
    if not process_lives(driver):
        return f"{stopped.why if stopped else ''} Its session (process {driver.pid}) is gone.".lstrip()
    if expired(loop, state):
        return f"Its session has been silent for over {show_duration(loop.settings.session_expiry)}."
    if stopped:  # Unless the owner stopped it, the waker of an interactive session is about to try again.
        return stopped.why if stopped.interrupted or now - stopped.at > WAKER_GRACE else None
    due = max(filter(None, [state.active_at, state.wait.until if state.wait else None]), default=now)
    if not state.worker.ownership.with_agent and now - due > HANDOVER_GRACE:
        return "Its session has not taken it up again."
    return None


def stopped_turn(loop: Loop, state: State) -> StoppedTurn | None:
    """For a turn that the journal shows as under way or at the gate."""
    driver, since, now = state.driver, state.turn_since, loop.clock.now()
    if driver is None or driver.transcript is None or since is None:
        return None
    tail = transcript_for(driver.host).tail(Path(driver.transcript), now)
    if tail.stopped_at and tail.stopped_at > since:
        if tail.outage:
            why = f"Its turn ended in an error: {one_line(tail.outage.message).rstrip('.')}."
        elif tail.interrupted:
            why = "Its turn was interrupted."
        elif tail.capped:
            why = "The host allows no more turns in a row without a tool call."
        else:
            why = "The host ended its turn without the Stop hook."
        return StoppedTurn(tail.stopped_at, why, tail.interrupted, tail.outage)
    if state.worker.in_turn and state.phase != "waiting":
        idle = session_for(driver.host).idle_since(Path(driver.transcript), driver.pid)
        if idle and since < idle < now - TRANSCRIPT_LAG:
            return StoppedTurn(idle, "Its turn was interrupted, or the host no longer runs perpetuum's hooks.", True)
    return None


def how_to_go_on(loop: Loop, state: State) -> str | None:
    """What to type for a loop that is paused, dead or ended; None if it has completed."""
    if state.reason == "completed":
        return None
    driver = state.driver
    prefix = command_prefix(driver)
    if state.phase != "ended" and process_lives(driver) and not expired(loop, state):
        return f"{prefix}resume" if state.in_session else f"perpetuum resume --name {loop.name}"
    limits = "".join(f" --{key.replace('_', '-')} {LIMITS[key]}" for key in limits_in_the_way(loop, state))
    return f"{prefix}{'loop' if state.in_session else 'run'} --name {loop.name}{limits}"


def limits_in_the_way(loop: Loop, state: State) -> list[str]:
    """The settings that have to be raised before an ended loop goes on, whatever it was that ended it."""
    reasons = {state.reason}
    with suppress(PerpetuumError):  # Without a contract, only the ending is known.
        if state.phase == "ended":
            reasons |= {each.reason for each in limits_reached(loop.settings, state, loop.clock.now())}
    return [key for key in LIMITS if key in reasons]


def checkout_gone(loop: Loop) -> str:
    """What to tell the owner, if it is. A loop with --worktree makes its own anew."""
    if loop.settings.worktree or loop.place.root.is_dir():
        return ""
    position = loop.state.worker.position
    branch = position.branch.removeprefix("refs/heads/") if position else ""
    where = f"the branch {branch}" if branch else "its branch"
    return f"The checkout of loop {loop.name} is gone, so it cannot go on. Its commits are still on {where}."


def still_holds_checkout(loop: Loop, state: State) -> bool:
    """For a loop that has been told to stop: a turn or a gate of some worker is still running."""
    if state.active or state.worker.disputed or not any(each.ownership.with_agent for each in state.workers):
        return False
    driver = state.driver
    return process_lives(driver) and not expired(loop, state) and not stopped_turn(loop, state)
