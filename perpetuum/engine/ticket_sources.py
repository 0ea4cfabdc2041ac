"""What `--tickets` names, and how all its open tickets are read."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Protocol

from perpetuum.core.contract import Settings
from perpetuum.core.durations import show_duration
from perpetuum.core.errors import ForgeTrouble, Interrupted, Refused
from perpetuum.core.text import one_line
from perpetuum.core.tickets import Ticket
from perpetuum.execution import tokens
from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.forges.base import Forge
from perpetuum.forges.table import FORGES, open_forge
from perpetuum.onboarding.blockers import stated_blockers
from perpetuum.onboarding.json_fields import parse_values
from perpetuum.onboarding.ticket_json import read_tickets
from perpetuum.steering.disk import decode
from perpetuum.steering.markdown import Trouble
from perpetuum.system.clock import Clock
from perpetuum.system.files import read_tail

OUTPUT_BYTES = 50_000_000
TIMEOUT = timedelta(minutes=2)


class Source(Protocol):
    def read(self) -> list[Ticket]:
        """Every open ticket with its open blockers, or ForgeTrouble. Never a part of them."""


def parts_of(source: str) -> tuple[str, str]:
    kind, _, rest = (part.strip() for part in source.partition(":"))
    if kind.lower() not in (*FORGES, "command") or not rest:
        raise Refused(
            f"--tickets takes github:LABEL, gitea:LABEL or command:CMD, and {one_line(source, 80)!r} is none of them."
        )
    return kind.lower(), rest


def open_source(
    settings: Settings, root: Path, clock: Clock, stop: Callable[[], bool] = lambda: False, tags: tuple[str, ...] = ()
) -> Source:
    """Asks nothing of the tracker yet."""
    kind, rest = parts_of(settings.tickets or "")
    if kind == "command":
        return Printed(rest, root / (settings.dir or ""), stop, tags)
    forge = open_forge(root, kind, clock=clock, stop=stop)
    if not forge.address.token:
        raise ForgeTrouble(f"There is no token for {forge.url}. {forge.address.token_advice}")
    return Labelled(forge, rest)


@dataclass
class Labelled:
    forge: Forge
    label: str

    def read(self) -> list[Ticket]:
        return _with_stated_blockers(self.forge.tickets(self.label), cache(self._may_be_open))

    def _may_be_open(self, key: str) -> bool:
        """A repository that is closed to us holds up the ticket that names it, and not the whole reading."""
        try:
            return self.forge.is_open(key)
        except ForgeTrouble as trouble:
            if trouble.passing or key.startswith("#"):
                raise
            return True


@dataclass
class Printed:
    command: str
    folder: Path
    stop: Callable[[], bool]
    tags: tuple[str, ...]

    def read(self) -> list[Ticket]:
        try:
            listed = read_tickets(parse_values(decode(self._output())))
        except Trouble as trouble:
            where = f", line {trouble.line}" if trouble.line else ""
            raise ForgeTrouble(one_line(f"The command's output{where}: {trouble}.", 600)) from None
        shown_open = {key for each in listed for key in each.open_blockers}
        return _with_stated_blockers([each.ticket for each in listed if not each.closed], shown_open.__contains__)

    def _output(self) -> bytes:
        with tempfile.TemporaryDirectory(prefix="perpetuum-tickets-") as scratch:
            output, errors, seconds = Path(scratch, "output"), Path(scratch, "errors"), TIMEOUT.total_seconds()
            command = Command(self.command, self.folder, output, seconds, errors, env=tokens.withheld(), stop=self.stop)
            finished = LocalExecutor(*self.tags).run(command)
            if finished.cut == "stopped":
                raise Interrupted
            if finished.cut == "timeout":
                raise ForgeTrouble(f"The command ran for more than {show_duration(TIMEOUT)}.")
            if output.stat().st_size > OUTPUT_BYTES:
                raise ForgeTrouble(f"The command printed more than {OUTPUT_BYTES:,} bytes.")
            if not finished.ok:
                said = one_line(read_tail(errors, 6000) or read_tail(output, 6000), 300) or "it printed nothing"
                raise ForgeTrouble(f"The command failed with exit status {finished.status}: {said.rstrip('.')}.")
            return output.read_bytes()


def _with_stated_blockers(tickets: list[Ticket], is_open: Callable[[str], bool]) -> list[Ticket]:
    """`is_open` is asked about those that are not listed."""
    keys = {ticket.key for ticket in tickets}

    def blockers(ticket: Ticket) -> tuple[str, ...]:
        named = dict.fromkeys((*ticket.blocked_by, *stated_blockers(ticket, keys)))
        return tuple(key for key in named if key in keys or is_open(key))

    return [ticket.model_copy(update={"blocked_by": blockers(ticket)}) for ticket in tickets]
