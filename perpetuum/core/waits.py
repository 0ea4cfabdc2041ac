"""How long to wait: after an outage, by its class, and when the agent asks to."""

import random
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo

from perpetuum.core.durations import parse_duration
from perpetuum.core.events import Ended, Paused, Waited
from perpetuum.core.jobs import Rest
from perpetuum.core.phases import Wait
from perpetuum.core.text import one_line
from perpetuum.core.turn import Outage

MOST_CRASHES = 3
DEFAULT_WAIT = timedelta(minutes=5)
LONGEST_WAIT = timedelta(days=31)
RESET_MARGIN = timedelta(seconds=2)
_BACK_OFF = {  # The first and the longest wait, in seconds.
    "usage_limit": (60, 1800),
    "spend_limit": (3600, 6 * 3600),
    "overload": (1, 300),
    "network": (1, 300),
    "context": (1, 60),
    "crash": (1, 60),
}


def after_outage(outage: Outage, earlier: int, now: datetime) -> Waited | Paused | Ended:
    """`earlier` is how many outages came straight before this one."""
    message = one_line(outage.message, 300)
    if outage.kind in ("auth", "billing"):
        cure = "Log in to the host again" if outage.kind == "auth" else "Settle the account's billing"
        return Ended(reason="error", why=f"{message} {cure}.")
    if outage.crash and earlier + 1 >= MOST_CRASHES:
        return Ended(reason="error", why=f"The agent failed {earlier + 1} times in a row: {message}")
    until = now + _back_off(*_BACK_OFF[outage.kind], earlier)
    if reset := stated_reset(outage, now):
        # A stated time is a hint. If it proves wrong again and again, the probes still grow rarer.
        until = max(reset, now + _back_off(*_BACK_OFF["overload"], earlier))
    why = f"{outage.words}: {message}"
    return Waited(wait=Wait(kind="outage", why=why, until=until, crash=outage.crash))


def rest_after(outage: Outage, earlier: Rest | None, now: datetime) -> Rest:
    """For one machine of a fleet. No outage is for good there: its owner may log in again at any time."""
    before = earlier.in_a_row - (earlier.until > now) if earlier else 0
    like = outage.kind if outage.passes else "overload" if outage.crash else "usage_limit"
    until = stated_reset(outage, now) or now + _back_off(*_BACK_OFF[like], before)
    why = f"{outage.words}: {one_line(outage.message, 300)}"
    return Rest(why=why, until=until, in_a_row=before + 1, needs_owner=not (outage.passes or outage.crash))


def stated_reset(outage: Outage, now: datetime) -> datetime | None:
    """Just after it, if it can be believed."""
    at = outage.resets_at
    return at + RESET_MARGIN if at and now < at < now + LONGEST_WAIT else None


def _back_off(first: float, longest: float, earlier: int) -> timedelta:
    """The count of tries is in the journal, since each may be made by another process."""
    return timedelta(seconds=min(first * 2 ** min(earlier, 20), longest) + random.uniform(0, first))


def asked_wait(text: str, earlier: int, now: datetime, zone: tzinfo) -> Waited:
    """For STATUS: WAITING. `earlier` is how many turns in a row have only waited."""
    asked = min(_length(text, now.astimezone(zone)), LONGEST_WAIT)
    floor = _back_off(15, 3600, earlier - 1) if earlier else timedelta(0)
    return Waited(wait=Wait(kind="agent", why=f"the agent asked for {text or 'a wait'}", until=now + max(asked, floor)))


def _length(text: str, now: datetime) -> timedelta:
    from dateutil import parser

    text = text.lower().removeprefix("until ").removeprefix("for ").removeprefix("in ").strip(" .")
    with suppress(ValueError):
        return parse_duration(text)
    with suppress(ValueError, OverflowError):
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        moment = parser.parse(text.upper(), default=midnight)
        undated = parser.parse(text.upper(), default=midnight + timedelta(days=1))
        # Timestamps, since subtracting within one zone ignores a change of daylight saving.
        return timedelta(seconds=max(0, (moment if moment > now else undated).timestamp() - now.timestamp()))
    return DEFAULT_WAIT


class Deferred(Exception):
    """The judge cannot rule now. The attempt is held, and the worker is not to blame."""

    def __init__(self, cause: Outage | Ended) -> None:
        self.cause = cause
