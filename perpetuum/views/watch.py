"""Every loop on this machine, read again only where something may have changed. Both boards show this."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from perpetuum.core.errors import Refused
from perpetuum.core.work import Unit
from perpetuum.store.catalog import loops_in
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.store.register import lasting, registered_places
from perpetuum.system.clock import Clock
from perpetuum.system.files import signature
from perpetuum.views import evidence
from perpetuum.views.history import LoggedTurn
from perpetuum.views.overview import Need, Overview

IN_FULL_AT_ONCE = 5
"""Reading a loop in full may take git. The rest wait for the next scan, and are shown from their journal meanwhile."""
FRESH_FOR = timedelta(seconds=30)
"""An ended loop's branch and checkout can change with no word in its journal."""
MOST_UNITS = 200
COLUMNS = {"Pending": "pending", "Active": "active", "Done": "done", "Failed": "failed", "Dropped": "skipped"}


@dataclass(frozen=True)
class Reading:
    home: Place
    view: Overview
    offset: int
    """The view knows at least this much of the journal."""
    files: list[int]
    in_full_at: datetime | None

    @cached_property
    def key(self) -> str:
        return key_of(self.view.loop.folder)

    @cached_property
    def needs(self) -> list[Need]:
        """Without the bare news of a stop that the owner asked for, or set a limit for."""
        view, state = self.view, self.view.state
        is_wanted = (state.reason or "").startswith("max_") or state.pause_cause in ("owner", "flag")
        return [each for each in view.needs if not (is_wanted and each.command == view.go_on)]

    @cached_property
    def rank(self) -> tuple[bool, bool, bool, bool, float, str]:
        """Nothing in it moves while a loop just works, so lists keep their order."""
        view = self.view
        asks = bool(view.state.open_questions) and not view.damage
        newest_first = 0 if view.damage else -view.contract.created_at.timestamp()
        return not asks, not self.needs, not view.active, view.phase == "ended", newest_first, str(view.loop.folder)


def key_of(folder: Path) -> str:
    """Names a loop and its repository in an address."""
    return hashlib.sha256(bytes(folder)).hexdigest()[:16]


def read(home: Place, name: str, clock: Clock, *, in_full: bool = True) -> Reading:
    """Never fails. The loop is opened anew, since a later one may have taken the name."""
    loop = Loop(home, name, clock)
    files = _files_of(loop)
    try:
        offset = loop.journal.current().offset
        view = Overview(loop, home=home, read_files=in_full, ask_git=in_full)
        _ = view.needs, view.label, view.sentence  # What can fail does so here, and not halfway through a list.
    except Exception as fault:
        offset, view = 0, Overview(loop, home=home, damage=f"Loop {name} cannot be read: {fault}")
    return Reading(home, view, offset, files, clock.now() if in_full else None)


def plan_columns(view: Overview) -> dict[str, list[Unit]]:
    return {title: [unit for unit in view.state.plan.units if unit.status == COLUMNS[title]] for title in COLUMNS}


def particulars(view: Overview, logged: LoggedTurn) -> list[tuple[str, str]]:
    """With the commands that the gate named, as they work from any folder."""
    fields = evidence.particulars(view, logged)
    return [(heading, view.advice(text) if heading in ("Verdict", "Notes") else text) for heading, text in fields]


def _files_of(loop: Loop) -> list[int]:
    with suppress(OSError):
        return signature(loop.journal.path) + signature(loop.folder / "contract.json")
    return []


class Watch:
    def __init__(self, folder: Path, clock: Clock) -> None:
        """The repository around `folder` is watched even if no loop has run in it yet."""
        self.clock, self._here = clock, list[Place]()
        self.readings: dict[str, Reading] = {}
        """By key, and those that need the owner first."""
        with suppress(Refused):
            self._here.append(lasting(Place.around(folder)))

    @property
    def is_behind(self) -> bool:
        return any(each.in_full_at is None for each in self.readings.values())

    def loops(self) -> Iterator[tuple[Place, Loop]]:
        for place in {each.common_dir: each for each in (*self._here, *registered_places())}.values():
            with suppress(OSError):  # The repository went away this moment.
                yield from ((place, loop) for loop in loops_in(place, self.clock))

    def scan(self) -> None:
        found = sorted((self._current(home, loop) for home, loop in self.loops()), key=lambda each: each.rank)
        now = self.clock.now()
        due = [each for each in found if each.in_full_at is None]
        due += sorted(
            (each for each in found if each.in_full_at and abs(now - each.in_full_at) > FRESH_FOR),
            key=lambda each: each.in_full_at or now,
        )
        readings = {each.key: each for each in found}
        readings |= {each.key: read(each.home, each.view.name, self.clock) for each in due[:IN_FULL_AT_ONCE]}
        self.readings = dict(sorted(readings.items(), key=lambda pair: pair[1].rank))

    def _current(self, home: Place, loop: Loop) -> Reading:
        known = self.readings.get(key_of(loop.folder))
        if known is None or known.home != home:
            return read(home, loop.name, self.clock, in_full=False)
        # A process can die, and time passes in a turn, with no change to any file.
        if known.files != _files_of(loop) or known.view.active or known.view.pausing:
            return read(home, loop.name, self.clock, in_full=known.in_full_at is not None)
        return known
