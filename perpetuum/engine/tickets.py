"""Keeps the plan in step with `--tickets`. A loop without that option pays for nothing here."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from perpetuum.core.errors import ForgeTrouble
from perpetuum.core.events import Warned
from perpetuum.core.phases import Wait
from perpetuum.core.record import Record
from perpetuum.core.text import one_line
from perpetuum.store import bodies
from perpetuum.store.loop import Loop
from perpetuum.system.files import write_atomically

if TYPE_CHECKING:
    from perpetuum.core.tickets import Ticket
    from perpetuum.engine.ticket_sources import Source

FILE = "tickets.json"
RETRY = timedelta(minutes=1)
LONGEST_PAUSE = timedelta(hours=2)
"""A retry that lies further off than this shows that the clock was set back."""

_sources: "WeakKeyDictionary[Loop, Source]" = WeakKeyDictionary()
"""A forge remembers its answers and its rate limit."""


class LastReading(Record):
    """On disk, because each `tick` is a new process."""

    home: str = "."
    """The git directory of the checkout that the loop was started from."""
    cycle: int | None = None
    """None: the loop was continued since."""
    at: datetime | None = None
    told: tuple[str, ...] = ()
    trouble: str = ""
    retry_at: datetime | None = None
    rate_limited: bool = False


def refresh_if_due(loop: Loop, stop: Callable[[], bool] = lambda: False) -> None:
    """Cheap unless it is due. Call it without the journal's lock. Raises Interrupted if the loop stops meanwhile."""
    if not (loop.settings.tickets and _is_due(loop, last := _last(loop))):
        return
    try:
        tickets = _source(loop, last.home, stop).read()
        if loop.contract.destination:
            from perpetuum.engine.pulls.in_review import holding_those_in_review

            tickets = holding_those_in_review(tickets, loop.place.sibling(".").root, loop.contract, loop.clock, stop)
        take_in(loop, tickets, last.home)
    except ForgeTrouble as fault:
        retry_at = fault.retry_at or loop.clock.now() + min(RETRY, loop.settings.poll)
        failure = {"trouble": one_line(str(fault), 500), "retry_at": retry_at, "rate_limited": bool(fault.retry_at)}
        _save(loop, last.model_copy(update=failure))
        if not last.trouble:
            text = f"The tickets cannot be read, so the plan stays as it is until they can. {failure['trouble']}"
            loop.record(Warned(text=text))


def take_in(loop: Loop, tickets: "list[Ticket]", home: str) -> None:
    from perpetuum.onboarding.ticket_units import intake

    last = _last(loop)
    with loop.locked() as state:
        found = intake(state.plan, tickets)
        bodies.store(loop.folder, found.bodies)
        loop.record(*[Warned(text="The tickets can be read again.")] * bool(last.trouble), *found.events(last.told))
    cycle = None if loop.settings.triggered and not state.cycle else state.cycles
    _save(loop, LastReading(home=home, cycle=cycle, at=loop.clock.now(), told=found.troubles))


def awaited(loop: Loop) -> Wait | None:
    """Neither a loop nor a cycle may end for want of work while its tickets are still unread."""
    if not (loop.settings.tickets and _at_work(loop)) or (last := _last(loop)).cycle == loop.state.cycles:
        return None
    return Wait(kind="tickets", why=f"the tickets. {last.trouble}".strip(), until=last.retry_at or loop.clock.now())


def trouble(loop: Loop) -> str:
    """Why the last reading failed; empty if it did not."""
    return _last(loop).trouble if loop.settings.tickets else ""


def forget_reading(loop: Loop) -> None:
    """A loop that is continued reads them again: at once, unless the tracker has asked for a pause."""
    if (loop.folder / FILE).exists():
        last = _last(loop)
        _save(loop, last.model_copy(update={"cycle": None, "retry_at": last.retry_at if last.rate_limited else None}))


def _at_work(loop: Loop) -> bool:
    return loop.state.active and bool(loop.state.cycle or not loop.settings.triggered)


def _is_due(loop: Loop, last: LastReading) -> bool:
    settings, now = loop.settings, loop.clock.now()
    if not _at_work(loop) or (last.retry_at and now < last.retry_at <= now + LONGEST_PAUSE):
        return False
    if last.cycle != loop.state.cycles or last.at is None:
        return True
    return settings.triggered and not last.at <= now < last.at + settings.poll


def _source(loop: Loop, home: str, stop: Callable[[], bool]) -> "Source":
    from perpetuum.engine.ticket_sources import open_source

    if loop not in _sources:
        own = loop.in_slot(0)  # A copy, or the entry would keep its own key alive.
        # The owner's checkout has the scripts that a command names, and no agent edits them there.
        root = root if (root := loop.place.sibling(home).root).is_dir() else loop.place.root
        _sources[loop] = open_source(
            loop.settings, root, loop.clock, lambda: stop() or not own.state.active, (loop.poll_tag,)
        )
    return _sources[loop]


def _last(loop: Loop) -> LastReading:
    with suppress(OSError, ValueError):
        return LastReading.model_validate_json((loop.folder / FILE).read_bytes())
    return LastReading()


def _save(loop: Loop, reading: LastReading) -> None:
    write_atomically(loop.folder / FILE, reading.model_dump_json())
