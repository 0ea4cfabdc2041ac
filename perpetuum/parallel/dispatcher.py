"""The loop's own engine, where items are worked in slots: it hands them out, and plans or ends when none is left."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from perpetuum.core import events as on
from perpetuum.core import sharing
from perpetuum.core.decide import Decision, decide
from perpetuum.core.errors import Interrupted, Obstacle
from perpetuum.core.items import ItemWork
from perpetuum.core.state import State
from perpetuum.core.work import Assignment, Unit
from perpetuum.engine import slots, worktrees
from perpetuum.engine.baseline import Baseline
from perpetuum.engine.custody import checkout_of
from perpetuum.engine.flags import read_flags
from perpetuum.engine.iteration import Engine, Work
from perpetuum.engine.spending import count_orphan
from perpetuum.execution.process import end_tagged
from perpetuum.modes import queue
from perpetuum.modes.table import shared_mode
from perpetuum.modes.typed import Facts
from perpetuum.parallel import taking_up
from perpetuum.parallel.item_engine import ItemEngine
from perpetuum.parallel.merge_queue import MergeQueue
from perpetuum.parallel.outlet import Outlet
from perpetuum.store.loop import Loop
from perpetuum.system.installation import require_extra

LOOK_SECONDS = 0.2
OWNERS_FILES_SECONDS = 1
OUTLET = 0
"""Its thread's key, beside the slots' numbers."""


@dataclass(kw_only=True)
class Dispatcher(Engine):
    take_turn: Callable[[Engine, Work], None]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.custody.shares_tag = True
        self.outlet = self._outlet()
        self._threads: dict[int, threading.Thread] = {}
        self._roster = threading.Lock()
        """Held while threads are started, so that what an ending one leaves to do is never overlooked."""
        self._thread_ended = threading.Event()
        self._held_up: dict[int, Obstacle] = {}
        self._fault: BaseException | None = None

    def next_work(self) -> Work | None:
        self._recover()
        return super().next_work()

    def _outlet(self) -> Outlet:
        if not self.loop.settings.hands_over_items:
            return MergeQueue(self.kit)
        from perpetuum.parallel.handing_over import HandingOver

        return HandingOver(self.loop, self._stopped)

    def _whole_is_unseen(self) -> bool:
        return not self.outlet.conclude() and super()._whole_is_unseen()

    def _recover(self) -> None:
        """Before any thread runs, since clearing up after a kill removes lock files that the slots share."""
        everyone = (self.loop, *self.loop.slots)
        if any(each.state.worker.ownership.unknown or each.state.worker.call for each in everyone):
            for each in everyone:
                count_orphan(each)
            end_tagged(self.loop.tag)
        for each in everyone:
            with suppress(Obstacle):  # Whoever next uses the worktree meets that too.
                checkout_of(each, anywhere=self.loop.place).recover()

    def _decide(self) -> Decision:
        loop = self.loop
        while not loop.state.worker.awaits_gate and (loop.state.cycle or not loop.settings.triggered):
            self._work_off()
            if decision := self._with_items_left() if self._has_items_left() else self._with_no_item_left():
                return decision
            time.sleep(LOOK_SECONDS)  # The owner has just changed something.
        return super()._decide()

    def _has_items_left(self) -> bool:
        state = self.loop.state
        return bool(state.busy_slots or self._ready(state) or self.outlet.has_work() or self.outlet.wait())

    def _with_no_item_left(self) -> Decision | None:
        decision = super()._decide()
        return None if isinstance(decision, Assignment) and decision.unit else decision

    def _with_items_left(self) -> Decision | None:
        """What holds them up."""
        settings, state, now = self.loop.settings, self.loop.state, self.loop.clock.now()
        if not isinstance(decision := decide(settings, state, Assignment(), now), Assignment):
            return decision
        own = (slot.wait for slot in state.busy_slots.values() if sharing.is_running(slot.wait, now))
        if waits := [wait for wait in (*own, self.outlet.wait()) if wait]:
            return min(waits, key=lambda wait: wait.until or now).model_copy(update={"kind": "agent", "crash": False})
        return None if state.busy_slots else sharing.stalled(settings, state)

    def _work_off(self) -> None:
        """Returns when no thread runs and none may start."""
        self._choose()
        if self._ready(self.loop.state) or self.loop.state.busy_slots:
            Baseline(self.kit).take_up()
            self.custody.let_go()
        looked = time.monotonic()
        try:
            while self._start_threads():
                if self._thread_ended.wait(LOOK_SECONDS):
                    self._thread_ended.clear()
                read_flags(self.loop)
                if time.monotonic() - looked > OWNERS_FILES_SECONDS:
                    self._choose()
                    looked = time.monotonic()
                if self.loop.unpublished:
                    self.publish()
        except BaseException as fault:
            self._fault = fault
        for thread in list(self._threads.values()):
            thread.join()
        if fault_met := self._fault:
            self._fault = None
            raise fault_met
        held_up, self._held_up = self._held_up, {}
        self._require_active()
        if held_up:
            raise next(iter(held_up.values()))

    def _start_threads(self) -> bool:
        """Whether any is running."""
        loop, settings = self.loop, self.loop.settings
        with self._roster, loop.locked() as state:
            now = loop.clock.now()
            if self._stopped() or self._fault:
                return bool(self._threads)
            if state.wait and not sharing.is_running(state.wait, now) and self._threads:
                loop.record(on.Woke())
            if OUTLET not in self._threads and self._owner_has_news():
                self._start(OUTLET, self._follow_owner_at_the_tip)
            if OUTLET not in self._threads and self.outlet.has_work():
                self._start(OUTLET, self.outlet.work)
            for number in state.busy_slots.keys() - self._threads.keys():
                has_room = number not in self._held_up and len(self._threads.keys() - {OUTLET}) < settings.workers
                if has_room and sharing.has_something_to_do(settings, state, number, now):
                    self._start_slot(number)
            while (free := self._free_slot()) and (ready := self._ready(loop.state)):
                self._assign(free, ready[0])
                self._start_slot(free)
            return bool(self._threads)

    def _follow_owner_at_the_tip(self) -> None:
        """An item that is opened again has to begin on a tip without its work."""
        try:
            self._follow_owner(Baseline(self.kit).take_up)
        finally:
            self.custody.let_go()

    def _free_slot(self) -> int | None:
        """If one more item may be begun. A worktree is not made for a turn that no limit leaves room for."""
        state, settings = self.loop.state, self.loop.settings
        taken = state.busy_slots.keys() | self._threads.keys() - {OUTLET}
        if len(taken) >= settings.workers or sharing.stalled(settings, state):
            return None
        number = next(number for number in range(1, len(taken) + 2) if number not in taken)
        return number if sharing.may_begin_item(settings, state, number, self.loop.clock.now()) else None

    def _ready(self, state: State) -> list[Unit]:
        """Two that are in conflict over one file take turns, or the second would be sent back again."""
        under_way = {*(slot.item for slot in state.slots.values()), *state.finished_items} - {""}
        under_way |= set(state.merge.items if state.merge else ())
        under_way |= {drop.item for drop in state.drops if drop.item}
        contested = {path for item in under_way for path in state.items.get(item, ItemWork()).clashes}
        return [
            unit
            for unit in shared_mode(self.loop.settings.mode).ready(self.loop.contract, state)
            if under_way.isdisjoint((unit.id, Facts.of(unit).follows))
            if unit.id not in state.items or contested.isdisjoint(state.items[unit.id].clashes)
        ]

    def _assign(self, number: int, unit: Unit) -> None:
        loop = self.loop
        # A commit of an earlier round shows nothing until the work has passed the gate on today's tip.
        claimed = Facts(commit="").onto(queue.claimed(loop.settings, loop.state, unit))
        loop.in_slot(number).record(
            on.Assigned(item=unit.id, follows=Facts.of(unit).follows), on.Planned(units=(claimed,))
        )

    def _start_slot(self, number: int) -> None:
        if self.loop.state.wait and not sharing.in_outage(self.loop.state, self.loop.clock.now()):
            self.loop.record(on.Woke())
        self._start(number, lambda: self._work_in(self.loop.in_slot(number)))

    def _work_in(self, slot: Loop) -> None:
        if not any(unit.id == slot.state.item and unit.open for unit in slot.state.plan.units) or (
            slot.state.slots[slot.slot].base and worktrees.is_gone(slot)
        ):
            slots.leave(slot)
            return
        if not slot.state.slots[slot.slot].base:
            taking_up.begin(slot, self.outlet.start_for(slot), self.show_progress, self._stopped)
        engine = _kind_of_engine(slot)(
            slot,
            self.tell,
            halted=self.halted,
            wanted_back=lambda: self._fault is not None,
            marks_agent=True,
            show_progress=self.show_progress,
            outlet=self.outlet,
        )
        while work := engine.next_work():
            self.take_turn(engine, work)

    def _hold_up(self, key: int, obstacle: Obstacle) -> None:
        """One worker stays where it is while the others go on. A second one shows that the cause is not its item."""
        with self._roster, self.loop.locked() as state:
            if key == OUTLET or self._held_up:
                self._held_up.clear()
                if state.active:
                    self._meet(obstacle)
            elif state.active:
                self._held_up[key] = obstacle
                if len(state.busy_slots) > 1 or self._ready(state):
                    self.custody.warn(f"{state.slots[key].item} is held up, and the others go on. {obstacle}")

    def _start(self, key: int, job: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                job()
            except Interrupted:
                pass
            except Obstacle as obstacle:
                self._hold_up(key, obstacle)
            except BaseException as fault:
                self._fault = self._fault or fault
                with suppress(Exception):
                    self.loop.in_slot(key).record(on.Lost())
            finally:
                with self._roster:
                    del self._threads[key]
                self._thread_ended.set()

        self._threads[key] = threading.Thread(target=guarded, name=f"slot-{key}", daemon=True)
        self._threads[key].start()


def _kind_of_engine(slot: Loop) -> type[ItemEngine]:
    if not (slot.settings.fleet or slot.job):
        return ItemEngine
    require_extra("fleet")
    from perpetuum.parallel.fleet_engine import FleetEngine

    return FleetEngine
