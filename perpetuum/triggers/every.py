"""--every: at once, then at each multiple of the interval since the loop began."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.store.loop import Loop
from perpetuum.triggers.base import Firing, Trigger


@dataclass
class Every(Trigger):
    interval: timedelta
    start: datetime
    at_once: bool = True
    name: str = "every"

    def due(self, mark: str | None, now: datetime) -> Firing | None:
        return Firing(self._slot(now).isoformat()) if self.next_look(mark, now) <= now else None

    def next_look(self, mark: str | None, now: datetime) -> datetime:
        last = datetime.fromisoformat(mark) if mark else None if self.at_once else self.start
        if last is None or last - now > self.interval:  # The clock was set back, perhaps by years.
            return now
        return self._slot(last) + self.interval

    def _slot(self, moment: datetime) -> datetime:
        return moment - (moment - self.start) % self.interval


def validate(settings: Settings) -> None:
    if settings.every <= timedelta(0):
        raise Refused("--every needs a duration above zero, such as 30m.")


@contextmanager
def opened(loop: Loop, stop: Callable[[], bool]) -> Iterator[Trigger]:
    settings = loop.settings
    yield Every(settings.every, loop.contract.created_at, at_once=not (settings.when or settings.webhook))
