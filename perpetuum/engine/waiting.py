"""Waits that cost no model call, notice the owner at once and honour --max-time."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from perpetuum.core.decide import deadline
from perpetuum.core.events import CycleStarted, Heartbeat, Waited
from perpetuum.core.phases import Cycle, Wait
from perpetuum.core.transitions import CLOCK_SLACK
from perpetuum.engine.flags import flags_changed
from perpetuum.store.loop import Loop
from perpetuum.system.files import write_atomically
from perpetuum.triggers.base import Trigger

LONGEST_SLEEP = timedelta(hours=1)
"""So much of --max-time can be forgotten when a waiting process is killed."""


def sleep_until(loop: Loop, until: datetime | None, wake: Callable[[], bool]) -> None:
    """Returns at `until`, or sooner if anything happens that could change the decision."""
    state, started = loop.state, loop.clock.now()
    end = min(filter(None, [until, deadline(loop.settings, state, started), started + LONGEST_SLEEP]))

    def clock_jumped() -> bool:
        return not started - CLOCK_SLACK <= loop.clock.now() <= end + CLOCK_SLACK

    loop.clock.sleep(
        (end - started).total_seconds(),
        lambda: loop.state is not state or flags_changed(loop) or wake() or clock_jumped(),
    )
    if state.active_at and not -CLOCK_SLACK < loop.clock.now() - state.active_at < LONGEST_SLEEP:
        loop.record(Heartbeat())


def start_cycle_if_due(loop: Loop, triggers: Sequence[Trigger]) -> bool:
    for trigger in triggers:
        state = loop.state
        if firing := trigger.due(state.trigger_marks.get(trigger.name), loop.clock.now()):
            payload = None
            if firing.payload is not None:
                payload = f"evidence/{state.iterations + 1}-event-{state.cycles + 1}/event.txt"
                write_atomically(loop.folder / payload, firing.payload, durable=True)
            loop.record(CycleStarted(cycle=Cycle(trigger=trigger.name, payload=payload), mark=firing.mark))
            return True
    return False


def next_look(loop: Loop, triggers: Sequence[Trigger]) -> datetime | None:
    marks, now = loop.state.trigger_marks, loop.clock.now()
    return min(filter(None, (trigger.next_look(marks.get(trigger.name), now) for trigger in triggers)), default=None)


def announce(loop: Loop, wait: Wait) -> None:
    if loop.state.wait != wait or loop.state.phase == "running":
        loop.record(Waited(wait=wait))
