"""--cron: in the machine's time zone. A fixed time that daylight saving skips or repeats runs once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from cronsim import CronSim, CronSimError
from tzlocal import get_localzone

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.store.loop import Loop
from perpetuum.triggers.base import Firing, Trigger

CORRECTION = timedelta(hours=3)
"""A clock set back by less repeats nothing. One set back by more was wrong, and the schedule starts afresh."""
NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@dataclass
class Cron(Trigger):
    expression: str
    start: datetime
    zone: tzinfo
    name: str = "cron"

    def due(self, mark: str | None, now: datetime) -> Firing | None:
        time = self.next_look(mark, now)
        if time is None or time > now:
            return None
        # The mark is the latest time that has come, which makes one run of all that were missed.
        latest = next(self._times(now, reverse=True), time)
        while (following := self.after(latest)) and following <= now:
            latest = following
        return Firing(latest.isoformat())

    def next_look(self, mark: str | None, now: datetime) -> datetime | None:
        last = datetime.fromisoformat(mark) if mark else self.start
        return now if last - now > CORRECTION else self.after(last)

    def after(self, moment: datetime) -> datetime | None:
        return next((time for time in self._times(moment) if time > moment), None)

    def _times(self, moment: datetime, reverse: bool = False) -> Iterator[datetime]:
        expression = NICKNAMES.get(self.expression.strip().lower(), self.expression)
        # In UTC, because two times of one zone compare by the wall clock.
        return (time.astimezone(UTC) for time in CronSim(expression, moment.astimezone(self.zone), reverse=reverse))


def validate(settings: Settings) -> None:
    advice = 'Write minute, hour, day, month and weekday, in quotes: --cron "0 3 * * 1-5"'
    start = datetime(2000, 1, 1, tzinfo=UTC)
    try:
        first = Cron(settings.cron or "", start, _local_zone()).after(start)
    except (CronSimError, ValueError) as error:
        raise Refused(f"--cron {settings.cron!r} is not a schedule: {error}. {advice}") from error
    if first is None:
        raise Refused(f"--cron {settings.cron!r} never comes. {advice}")


@contextmanager
def opened(loop: Loop, stop: Callable[[], bool]) -> Iterator[Trigger]:
    yield Cron(loop.settings.cron or "", loop.contract.created_at, _local_zone())


def _local_zone() -> tzinfo:
    try:
        return get_localzone()
    except (LookupError, ValueError) as error:
        raise Refused("--cron cannot tell this machine's time zone. Name it, as in: export TZ=Europe/Paris") from error
