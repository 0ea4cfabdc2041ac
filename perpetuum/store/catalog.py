"""Finds the loops of a repository."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count

from filelock import FileLock, Timeout

from perpetuum.core.contract import Contract
from perpetuum.core.errors import Refused
from perpetuum.core.patterns import pattern
from perpetuum.core.text import printable
from perpetuum.store.journal import JOURNAL
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import Clock

NAME = pattern(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")


def loops_in(place: Place, clock: Clock) -> list[Loop]:
    """Of every checkout of the repository, the latest first."""
    journals = sorted(place.loops_dir.glob(f"*/{JOURNAL}"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
    return [Loop(place, journal.parent.name, clock) for journal in journals]


def exists(place: Place, name: str) -> bool:
    return bool(NAME.fullmatch(name)) and (place.loops_dir / name / JOURNAL).exists()


def active_loop(place: Place, clock: Clock) -> Loop | None:
    name = place.claimed_by()
    return Loop(place, name, clock) if name and exists(place, name) else None


def find_loop(place: Place, clock: Clock, name: str | None = None) -> Loop:
    """The named loop, else the checkout's active one (which a session's own always is), else the latest."""
    if name is not None:
        if exists(place, name):
            return Loop(place, name, clock)
        known = ", ".join(loop.name for loop in loops_in(place, clock)) or "none"
        raise Refused(f"There is no loop named {name!r}. This repository has: {known}.")
    if loop := active_loop(place, clock) or next(iter(loops_in(place, clock)), None):
        return loop
    raise Refused('There is no loop in this repository yet. Start one: perpetuum run "TASK" --check "COMMAND"')


def latest_unfinished(place: Place, clock: Clock) -> Loop | None:
    active = active_loop(place, clock)
    too_new = None
    for loop in filter(None, (active, *loops_in(place, clock))):
        try:
            if loop.state.reason != "completed":
                return loop
        except Refused as error:
            if loop is active:
                raise
            too_new = error
    if too_new:
        raise too_new
    return None


def free_name(place: Place, task: str) -> str:
    stem = "-".join(re.findall(r"[a-z0-9]+", printable(task[:200]).lower())[:4])[:32].strip("-") or "loop"
    name, number = stem, 1
    while exists(place, name):
        number += 1
        name = f"{stem}-{number}"
    return name


@contextmanager
def claim_name(place: Place, contract: Contract) -> Iterator[str]:
    """Keeps the name from other starts until the loop exists. One that the owner did not choose gives way."""
    place.loops_dir.mkdir(exist_ok=True)
    for name in chain([contract.name], (f"{contract.name}-{number}" for number in count(2))):
        lock = FileLock(place.loops_dir / f".{name}.lock")
        with suppress(Timeout):
            lock.acquire(timeout=0)
        try:
            if lock.is_locked and not exists(place, name):
                yield name
                return
        finally:
            lock.release()
        if contract.settings.name:
            raise Refused(f"A loop named {name} exists already. To continue it, give no task; else another --name.")
