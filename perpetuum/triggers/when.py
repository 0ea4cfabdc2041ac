"""--when: a command whose output, when there is any and it is new, starts a cycle."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from perpetuum.core.contract import Settings
from perpetuum.core.durations import show_duration
from perpetuum.core.errors import Obstacle, Refused
from perpetuum.core.events import Warned
from perpetuum.core.record import Record
from perpetuum.core.text import count_of, one_line
from perpetuum.execution import tokens
from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.process import end_tagged
from perpetuum.store.loop import Loop
from perpetuum.system.files import read_tail, write_atomically
from perpetuum.triggers.base import Firing, Trigger
from perpetuum.workspace.base import working_folder

OUTPUT_BYTES = 1024**2
MOST_FAILURES = 5
PATIENCE = timedelta(hours=6)
"""A command that has worked before may just be offline."""
NOT_A_COMMAND = (126, 127)
DEFAULT_TIMEOUT = timedelta(minutes=10)


class Health(Record):
    """On disk, because each `tick` polls only once."""

    has_worked: bool = False
    failures: int = 0
    failing_since: datetime | None = None


class When(Trigger):
    name = "when"

    def __init__(self, loop: Loop, stop: Callable[[], bool]) -> None:
        self._loop, self._stop = loop, stop
        self._command, self._interval = loop.settings.when or "", loop.settings.poll
        self._output = loop.folder / "when" / "output"
        self._errors = self._output.with_name("errors")
        self._health_file = self._output.with_name("health.json")
        self._polled_at: datetime | None = None
        self._found: Firing | None = None

    def due(self, mark: str | None, now: datetime) -> Firing | None:
        if not self.has_news(mark) and self.next_look(mark, now) <= now:
            self._poll()
        return self._found if self.has_news(mark) else None

    def next_look(self, mark: str | None, now: datetime) -> datetime:
        if self._polled_at is None:
            return now
        self._polled_at = min(self._polled_at, now)  # The clock may have been set back.
        return self._polled_at + self._interval

    def has_news(self, mark: str | None) -> bool:
        return self._found is not None and self._found.mark != mark

    def _poll(self) -> None:
        timeout = self._loop.settings.check_timeout or DEFAULT_TIMEOUT
        place, stop = self._loop.place, lambda: self._stop() or self._too_long()
        folder = working_folder(place.root, self._loop.settings)
        try:
            poll = Command(self._command, folder, self._output, timeout.total_seconds(), self._errors, stop=stop)
            finished = LocalExecutor(self._loop.poll_tag).run(poll._replace(env=tokens.withheld()))
            self._polled_at = self._loop.clock.now()
            if self._too_long():
                self._fail(f"it printed more than {OUTPUT_BYTES:,} bytes")
            elif finished.cut == "timeout":
                self._fail(f"it ran for more than {show_duration(timeout)}")
            elif finished.ok:
                self._succeed()
                text = read_tail(self._output, OUTPUT_BYTES).strip()
                self._found = Firing(hashlib.sha256(text.encode()).hexdigest()[:32], text) if text else None
            elif finished.cut != "stopped":
                said = one_line(read_tail(self._errors, 2000) or read_tail(self._output, 2000), 300)
                silent = "it printed nothing; if that means no news, end the command with `|| true`"
                self._fail(f"exit status {finished.status}: {said or silent}", finished.status in NOT_A_COMMAND)
        finally:
            self._output.unlink(missing_ok=True)
            self._errors.unlink(missing_ok=True)

    def _too_long(self) -> bool:
        return self._output.stat().st_size > OUTPUT_BYTES

    def _health(self) -> Health:
        with suppress(OSError, ValueError):
            return Health.model_validate_json(self._health_file.read_bytes())
        return Health()

    def _succeed(self) -> None:
        self.trouble, before, well = "", self._health(), Health(has_worked=True)
        if before != well:
            write_atomically(self._health_file, well.model_dump_json())
        if before.failures:
            self._loop.record(Warned(text="--when works again."))

    def _fail(self, why: str, not_a_command: bool = False) -> None:
        before, now = self._health(), self._loop.clock.now()
        failures, since = before.failures + 1, before.failing_since or now
        if before.has_worked:
            hopeless = failures >= MOST_FAILURES and now - since >= PATIENCE
        else:
            hopeless = failures >= MOST_FAILURES or not_a_command
        if hopeless:
            self._health_file.unlink(missing_ok=True)
            self._polled_at = None
            raise Obstacle(f"--when failed {count_of(failures, 'time')} in a row ({why}). Fix it.")
        health = Health(has_worked=before.has_worked, failures=failures, failing_since=since)
        write_atomically(self._health_file, health.model_dump_json())
        self.trouble = f"--when failed ({why})."
        if failures == 1:
            self._loop.record(Warned(text=f"{self.trouble} It is tried again at each poll."))


def validate(settings: Settings) -> None:
    if settings.poll <= timedelta(0):
        raise Refused("--poll needs a duration above zero, such as 5m.")


@contextmanager
def opened(loop: Loop, stop: Callable[[], bool]) -> Iterator[Trigger]:
    end_tagged(loop.poll_tag)  # A killed runner may have left one.
    yield When(loop, stop)
