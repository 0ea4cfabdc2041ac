"""A loop whose events go through the real transitions, and never reach the disk."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from perpetuum.core import events as on
from perpetuum.core import ownership, transitions
from perpetuum.core.contract import Contract
from perpetuum.core.record import FIRST_FORMAT
from perpetuum.core.state import State
from perpetuum.store.journal import Journal
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.store.state_file import StateFile
from perpetuum.system.clock import Clock


class CachingState(State):
    """The merge queue asks for `finished_items` once for each item, which would be most of the simulation's time."""

    latest: ClassVar[tuple[State, list[str]] | None] = None

    @property
    def finished_items(self) -> list[str]:
        if (latest := CachingState.latest) is None or latest[0] is not self:
            CachingState.latest = latest = self, super().finished_items
        return latest[1]


class MemoryJournal(Journal):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.counts = Counter[str]()
        """Of the events by name, of the writes, and of the items that were tried or have landed."""
        self.landed: list[str] = []
        self._file = StateFile(folder / "state.json", CachingState())

    def current(self) -> StateFile:
        return self._file

    def append(self, entries: Sequence[on.Entry], stored_format: int = FIRST_FORMAT) -> None:
        self.counts["writes"] += 1
        for entry in entries:
            ownership.require_allowed(self._file.state.seen_from(entry.slot).worker.ownership, entry.event)
            self._file.state = transitions.apply(self._file.state, entry)
            self._count(entry.event)

    def forget_closed_items(self) -> None:
        """Nothing depends on them, and with a real plan's growth a longer run would take ever longer."""
        state = self._file.state
        in_slots = {slot.item for slot in state.slots.values()}
        units = {unit.id: unit for unit in state.plan.units if unit.open or unit.id in in_slots}
        plan = state.plan.model_copy(update={"units": tuple(units.values())})
        items = {item: work for item, work in state.items.items() if item in units}
        self._file.state = state.model_copy(update={"plan": plan, "items": items})

    def _count(self, event: on.Event) -> None:
        self.counts[type(event).__name__] += 1
        match event:
            case on.Merging(merge=merge) if not merge.arrivals:
                self.counts.update(batches=1, batched=len(merge.items))
            case on.Landed(arrivals=arrivals):
                self.landed += (arrival.item for arrival in arrivals)
                self.counts["landed"] += len(arrivals)
            case on.Planned(units=units):
                self.counts["given_up"] += sum(unit.status == "failed" for unit in units)


class LoopWithoutWorktrees(Loop):
    @property
    def place(self) -> Place:
        return self._found_from


class MemoryLoop(LoopWithoutWorktrees):
    journal: MemoryJournal

    def __init__(self, folder: Path, contract: Contract, clock: Clock) -> None:
        """`folder` stays empty. The product's code only looks for files there."""
        super().__init__(Place(folder, folder, folder), contract.name, clock)
        self.journal, self._given = MemoryJournal(self.folder), contract

    @property
    def contract(self) -> Contract:
        return self._given

    @contextmanager
    def locked(self) -> Iterator[State]:
        """Only one job runs at a time."""
        yield self.state

    def record(self, *events: on.Event) -> None:
        if events:
            self.journal.append([on.Entry(self.clock.now(), event, self.slot) for event in events])
