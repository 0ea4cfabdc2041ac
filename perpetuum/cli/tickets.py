"""`--tickets` at the start of a loop."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from perpetuum.cli.context import Context
from perpetuum.core.contract import SETTINGS_FILE, Contract
from perpetuum.core.errors import ForgeTrouble, PerpetuumError, Refused
from perpetuum.core.state import State
from perpetuum.core.text import count_of, redact
from perpetuum.core.tickets import IN_REVIEW, Ticket
from perpetuum.core.transitions import apply_all
from perpetuum.engine.pulls.in_review import holding_those_in_review
from perpetuum.engine.ticket_sources import open_source, parts_of
from perpetuum.modes import queue
from perpetuum.onboarding.ticket_units import intake
from perpetuum.store import catalog


class Rehearsal(NamedTuple):
    tickets: list[Ticket] | None
    state: State
    bodies: dict[str, str]
    note: str


def task_for(source: str) -> str:
    """It names no command, since agents see it."""
    kind, label = parts_of(source)
    return "Do the open tickets." if kind == "command" else f"Do the open issues with the label {label}."


def name_for(source: str) -> str:
    kind, label = parts_of(source)
    return "tickets" if kind == "command" else f"tickets {label}"


def before_a_start(context: Context, contract: Contract, *, is_new: bool) -> list[Ticket] | None:
    """A loop that goes on reads them itself. It waits for a tracker that is down, but not for a token."""
    settings, root = contract.settings, context.place.root
    with _refusing():
        source = open_source(settings, root, context.clock)
        tickets = holding_those_in_review(source.read(), root, contract, context.clock) if is_new else None
    if tickets == [] and not settings.triggered:
        kind, label = parts_of(settings.tickets or "")
        found = "The command lists no open ticket" if kind == "command" else f"No open issue has the label {label!r}"
        raise Refused(f"{found}, so nothing was started. To wait for some, add a trigger such as: --every 10m")
    return tickets


def rehearsal(context: Context, contract: Contract, state: State) -> Rehearsal:
    """A dry run is how people look at a stranger's perpetuum.toml, so it runs no command from there."""
    is_command = parts_of(contract.settings.tickets or "")[0] == "command"
    if is_command and contract.sources.get("tickets", "").endswith(SETTINGS_FILE):
        return Rehearsal(None, state, {}, "")
    with _refusing():
        tickets = open_source(contract.settings, context.place.root, context.clock).read()
    found = intake(state.plan, tickets)
    note = " ".join(("the tickets were read, and nothing else was run or started.", *found.troubles[:5]))
    return Rehearsal(tickets, apply_all(state, found.events(), context.clock.now()), found.bodies, note)


def banner_rows(context: Context, contract: Contract, tickets: list[Ticket] | None) -> list[tuple[str, str]]:
    kind, rest = parts_of(contract.settings.tickets or "")
    source = "a command" if kind == "command" else f"{kind}:{rest}"
    found = "From" if tickets is None else f"{count_of(len(tickets), 'open ticket')} from"
    rows = [("Tickets", f"{found} {source}. Whoever can edit one can give the agent work.")]
    due = {each.key for each in tickets or () if not "".join(each.blocked_by).startswith(IN_REVIEW)}
    rows += (("Tickets", line) for line in _done_before(context, contract, due))
    if kind == "command":
        rows.append(("Runs", f"{rest}  (--tickets, from {contract.sources.get('tickets', 'the contract')})"))
    return rows


def _done_before(context: Context, contract: Contract, keys: set[str]) -> Iterator[str]:
    for loop in catalog.loops_in(context.place, context.clock) if keys else ():
        with suppress(PerpetuumError):
            same = loop.state.plan.units if loop.settings.tickets == contract.settings.tickets else ()
            if done := queue.names(unit.id for unit in same if unit.status == "done" and unit.ticket in keys):
                yield f"Warning: loop {loop.name} has done {done}. Close those tickets, or they are done again."


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ForgeTrouble as trouble:
        raise Refused(redact(f"The tickets cannot be read, so nothing was started. {trouble}")) from None
