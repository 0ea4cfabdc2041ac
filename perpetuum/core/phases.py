"""The phases of a loop, why it is in one, and who drives it."""

from datetime import datetime
from typing import Literal

from perpetuum.core.record import Part, Record

Phase = Literal["running", "waiting", "paused", "ended"]
Reason = Literal[
    "completed",
    "plateau",
    "error",
    "max_iterations",
    "max_time",
    "max_tokens",
    "max_cost",
    "stalled",
    "blocked",
    "cancelled",
]
PauseCause = Literal["owner", "flag", "interrupt", "closed", "check_in", "obstacle", "disputed", "outage", "fault"]

EXIT_STATUS: dict[Reason, int] = {
    "completed": 0,
    "plateau": 0,
    "error": 1,
    "max_iterations": 3,
    "max_time": 3,
    "max_tokens": 3,
    "max_cost": 3,
    "stalled": 4,
    "blocked": 5,
    "cancelled": 130,
}


class Driver(Part):
    """The one session or runner that a loop belongs to."""

    kind: Literal["session", "runner", "tick"]
    host: str
    session: str = ""
    transcript: str | None = None
    pid: int | None = None
    pid_started: float | None = None


class Wait(Record):
    kind: Literal["agent", "background", "rate_limit", "outage", "trigger", "tickets"]
    why: str
    until: datetime | None = None
    tasks: tuple[str, ...] = ()
    """The ids of the background tasks."""
    crash: bool = False
    """The outage is the agent's own failure, which waiting does not cure."""


class Cycle(Record):
    trigger: str
    payload: str | None = None
    """The evidence file of the event or the poll's output, relative to the loop's folder."""
