"""Whether anything is really driving a loop. A journal cannot record the death of its writer."""

from datetime import timedelta
from pathlib import Path

from perpetuum.core.durations import show_duration
from perpetuum.core.state import Driver, State
from perpetuum.core.text import one_line
from perpetuum.hosts.registry import session_for, transcript_for
from perpetuum.store.loop import Loop
from perpetuum.system.process import started_at

WAKER_GRACE = timedelta(seconds=10)
HANDOVER_GRACE = timedelta(minutes=1)


def process_lives(driver: Driver | None) -> bool:
    if driver is None or driver.pid is None:
        return driver is not None and driver.kind == "session"
    started = started_at(driver.pid)
    return started is not None and driver.pid_started is not None and abs(started - driver.pid_started) < 1


def in_a_turn(loop: Loop, state: State) -> bool:
    """Whether a session's agent may still be changing files, whatever the loop has been told meanwhile."""
    driver = state.driver
    if driver is None or driver.kind != "session" or state.custody != "held" or not state.in_turn:
        return False
    return process_lives(driver) and not expired(loop, state) and not _why_session_idles(loop, state, driver)


def expired(loop: Loop, state: State) -> bool:
    """A session's binding lapses after --session-expiry with no record and no growth of its transcript."""
    expiry, driver = loop.settings.session_expiry, state.driver
    if not expiry or driver is None or driver.kind != "session" or state.active_at is None:
        return False
    moments = [state.active_at.timestamp()]
    if state.phase == "waiting" and state.wait and state.wait.until:
        moments.append(state.wait.until.timestamp())
    if state.active and driver.transcript and Path(driver.transcript).exists():
        moments.append(Path(driver.transcript).stat().st_mtime)
    return loop.clock.now().timestamp() - max(moments) > expiry.total_seconds()


def why_dead(loop: Loop, state: State) -> str | None:
    """For a loop that the journal shows as running or waiting: why it is not, if it is not."""
    driver = state.driver
    if not state.active or driver is None or (driver.kind == "tick" and state.phase == "waiting"):
        return None
    if not process_lives(driver):
        return f"Its {'session' if driver.kind == 'session' else 'runner'} (process {driver.pid}) is gone."
    if driver.kind != "session":
        return None
    if expired(loop, state):
        return f"Its session has been silent for over {show_duration(loop.settings.session_expiry)}."
    return _why_session_idles(loop, state, driver)


def _why_session_idles(loop: Loop, state: State, driver: Driver) -> str | None:
    now = loop.clock.now()
    if state.turn_since:
        tail = transcript_for(driver.host).tail(Path(driver.transcript) if driver.transcript else None, now)
        if not tail.stopped_since(state.turn_since):
            return None
        if tail.interrupted:
            return "Its turn was interrupted."
        why = (
            f"Its turn ended in an error: {one_line(tail.outage.message)}"
            if tail.outage
            else "The host ended its turn."
        )
        # The waker of an interactive session is about to try again.
        return why if tail.stopped_at and now - tail.stopped_at > WAKER_GRACE else None
    due = max(filter(None, [state.active_at, state.wait.until if state.wait else None]), default=now)
    if state.custody == "released" and now - due > HANDOVER_GRACE:
        return "Its session has not taken it up again."
    return None


def how_to_go_on(loop: Loop, state: State) -> str | None:
    """What to type for a loop that is paused, dead or ended; None if it has completed."""
    if state.reason == "completed":
        return None
    driver = state.driver
    in_session = driver is not None and driver.kind == "session"
    prefix = session_for(driver.host).prefix if driver and in_session else "perpetuum "
    if state.phase != "ended" and process_lives(driver) and not expired(loop, state):
        return f"{prefix}resume" if in_session else f"perpetuum resume --name {loop.name}"
    higher = {"max_iterations": "N", "max_time": "DURATION", "max_tokens": "N", "max_cost": "USD"}
    limit = f" --{state.reason.replace('_', '-')} {higher[state.reason]}" if state.reason in higher else ""
    return f"{prefix}{'loop' if in_session else 'run'} --name {loop.name}{limit}"
