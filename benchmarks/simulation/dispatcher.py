"""The real dispatcher, which decides which slot starts what and when. Its threads and its waiting are replaced."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from benchmarks.simulation.item_engine import SimulatedEngine
from benchmarks.simulation.memory_loop import MemoryLoop
from benchmarks.simulation.merge_queue import SimulatedQueue
from benchmarks.simulation.world import World
from perpetuum.core import events as on
from perpetuum.core import rate_limiter
from perpetuum.core.errors import Interrupted
from perpetuum.core.work import Unit
from perpetuum.parallel.dispatcher import LOOK_SECONDS, OUTLET, Dispatcher
from perpetuum.parallel.outlet import Outlet
from perpetuum.store.loop import Loop


@dataclass(kw_only=True)
class SimulatedDispatcher(Dispatcher):
    loop: MemoryLoop
    world: World

    def __post_init__(self) -> None:
        super().__post_init__()
        self.items_added = 0
        self._kept: dict[str, int] = {}
        self._looks_due: set[float] = set()

    @property
    def slots_at_work(self) -> set[int]:
        return self._threads.keys() - {OUTLET}

    @property
    def queue_is_at_work(self) -> bool:
        return OUTLET in self._threads

    def look(self) -> None:
        """The real one also looks five times a second. Those looks that could start nothing are left out."""
        self._fill_plan()
        self._start_threads()
        now = self.loop.clock.now()
        if free := rate_limiter.free_at(self.loop.state.turn_starts, self.loop.settings.max_per_hour, now):
            self._look_in((free - now).total_seconds() + LOOK_SECONDS)

    def _look_in(self, after: float) -> None:
        timeline = self.world.timeline
        if (moment := round(timeline.seconds + after, 3)) in self._looks_due:
            return

        def look() -> None:
            self._looks_due.remove(moment)
            self.look()

        self._looks_due.add(moment)
        timeline.start(look, after)

    def _fill_plan(self) -> None:
        """As from a tracker with no end of independent tickets."""
        if room := self.world.given.open_items - sum(unit.open for unit in self.loop.state.plan.units):
            self.loop.journal.forget_closed_items()
            numbers = range(self.items_added + 1, self.items_added + room + 1)
            self.loop.record(on.Planned(units=tuple(Unit(id=f"P{each}", title=f"Item {each}") for each in numbers)))
            self.items_added += room

    def _outlet(self) -> Outlet:
        return SimulatedQueue(self.loop, self.world)

    def _owner_has_news(self) -> bool:
        return False

    def _work_in(self, slot: Loop) -> None:
        SimulatedEngine(slot, self.tell, outlet=self.outlet, world=self.world, kept=self._kept).work()

    def _start(self, key: int, job: Callable[[], None]) -> None:
        def run() -> None:
            with suppress(Interrupted):
                job()
            del self._threads[key]
            self._look_in(0)

        self._threads[key] = self.world.timeline.start(run)
