"""The engine in one slot: the same iterations, on one item, until that is finished or cannot go on."""

from dataclasses import dataclass
from typing import NoReturn

from perpetuum.core import circuit_breaker, sharing
from perpetuum.core import events as on
from perpetuum.core.errors import Dispute, Interrupted, Obstacle
from perpetuum.core.phases import Wait
from perpetuum.core.state import State
from perpetuum.core.text import one_line
from perpetuum.core.turn import Outage
from perpetuum.core.waits import after_outage
from perpetuum.core.work import Assignment, Unit
from perpetuum.engine import reports, slots, worktrees
from perpetuum.engine.flags import read_flags
from perpetuum.engine.iteration import Engine
from perpetuum.gate.gains import gains
from perpetuum.modes import queue
from perpetuum.modes.table import shared_mode
from perpetuum.modes.typed import Facts
from perpetuum.parallel.objections import declined_change, objection
from perpetuum.parallel.outlet import Outlet
from perpetuum.parallel.taking_up import carry_earlier_work
from perpetuum.ratchet import laying


@dataclass(kw_only=True)
class ItemEngine(Engine):
    """It never waits and never ends the loop: it stops, and the dispatcher starts it again when it may go on."""

    outlet: Outlet

    def is_cut_short(self) -> bool:
        return self.halted() or self._unit is None

    def end(self, ending: on.Ended) -> NoReturn:
        if ending.reason == "error":
            self.loop.record(ending)
        raise Interrupted

    def let_go(self) -> None:
        if self.loop.state.item and not worktrees.is_gone(self.loop):
            self.custody.let_go()

    def publish(self) -> None:
        """The dispatcher speaks for all."""

    @property
    def _unit(self) -> Unit | None:
        """None once the owner has closed it."""
        state = self.loop.state
        return next((unit for unit in state.plan.units if unit.id == state.item and unit.open), None)

    def _look_after_checkout(self) -> None:
        if worktrees.is_gone(self.loop) or (self._unit is None and not self.loop.state.worker.unreviewed):
            self._leave()
        laying.leave_branch(self.custody.checkout)

    def _require_active(self) -> None:
        read_flags(self.loop.whole)
        if self._stopped():
            raise Interrupted

    def _meet(self, obstacle: Obstacle) -> None:
        """What the agent has done to its worktree costs its item. The dispatcher hears of anything else."""
        if worktrees.is_gone(self.loop):
            slots.leave(self.loop)
        elif isinstance(obstacle, Dispute) or self.custody.checkout.history.unfinished_operation():
            self._give_up(str(obstacle).partition(". ")[0])
            slots.leave(self.loop, given_up=True)
        else:
            self.let_go()
            raise obstacle

    def _stop(self) -> None:
        self.let_go()

    def _is_waiting_out(self) -> bool:
        return sharing.gate_must_wait(self.loop.settings, self.loop.state, self.loop.slot, self.loop.clock.now())

    def _decide(self) -> Assignment:
        loop, mode = self.loop, shared_mode(self.loop.settings.mode)
        slots.save_branch(loop)
        self._review()
        if loop.state.items[loop.state.item].closing and not self._is_objected_to():
            self._leave()
        state, unit = loop.state, self._unit
        if unit is None:
            self._leave(given_up=any(each.id == state.item for each in queue.with_status(state, "failed")))
        if not state.worker.failed_tree and (queue.parked(state, unit) or unit.id in (d.item for d in state.drops)):
            self._leave()
        if why := self._why_stuck(state):
            self._give_up(why)
            self._leave(given_up=True)
        if state.worker.awaits_gate or not self._may_begin(state):
            raise Interrupted
        if state.worker.failed_tree and state.worker.last:
            return state.worker.last.assignment
        if declined := declined_change(self.custody):
            unit = Facts(obstacle=declined, prove=False).onto(unit)
        return mode.work_on(loop.contract, loop.state, unit)

    def _review(self) -> None:
        """The mode takes its item for done. The plan shows that only once it has landed."""
        loop = self.loop
        with loop.locked() as state:
            if not (state.worker.unreviewed and (last := state.worker.last)):
                return
            events = reports.review(loop, shared_mode(loop.settings.mode), last)
            for at, event in enumerate(events.copy()):
                units = event.units if isinstance(event, on.Planned) else ()
                if closing := next((unit for unit in units if (unit.id, unit.status) == (state.item, "done")), None):
                    still_open = queue.after_try(self._unit or closing, last)
                    events[at] = event.model_copy(
                        update={"units": tuple(still_open if u is closing else u for u in units)}
                    )
                    events.append(on.Finished(closing=closing, gains=self._gains(state)))
            loop.record(*events, on.Reviewed())

    def _gains(self, state: State) -> dict[str, tuple[str, ...]]:
        start = state.origin.measured if state.origin else state.worker.measured
        return gains(start, state.worker.measured, self.loop.folder, state.items[state.item].gains)

    def _is_objected_to(self) -> bool:
        why = objection(self.custody) or self.outlet.objection(self.gatekeeper)
        if why and (unit := self._unit):
            facts = Facts(
                obstacle=one_line(why, 1500),
                objections=Facts.of(unit).objections + 1,
                evidence="",
                tries=0,
                prove=False,
            )
            self.loop.record(on.Planned(units=(facts.onto(unit),)), on.Finished())
            if facts.objections % queue.MOST_TRIES == 0:
                self._give_up(why)
        return bool(why)

    def _why_stuck(self, state: State) -> str | None:
        settings, own = self.loop.settings, state.slots[self.loop.slot]
        if own.wait and own.wait.crash and own.wait.until is None:
            return own.wait.why
        if settings.plateau and state.worker.trials_without_gain >= settings.plateau:
            return f"The metric did not improve in {state.worker.trials_without_gain} trials."
        return circuit_breaker.tripped(settings, state)

    def _give_up(self, why: str) -> None:
        loop = self.loop
        with loop.locked() as state:
            if unit := self._unit:
                loop.record(*shared_mode(loop.settings.mode).give_up(loop.contract, state, unit, why))

    def _leave(self, *, given_up: bool = False) -> NoReturn:
        slots.leave(self.loop, given_up=given_up)
        raise Interrupted

    def _wake(self) -> None:
        if self.loop.state.slots[self.loop.slot].wait:
            self.loop.record(on.Woke())

    def _get_ready(self) -> None:
        super()._get_ready()
        carry_earlier_work(self.kit)

    def _may_begin(self, state: State) -> bool:
        return sharing.may_start_turn(self.loop.settings, state, self.loop.slot, self.loop.clock.now())

    def _after(self, outage: Outage) -> on.Event:
        """A crash concerns this item alone. All workers meet the same usage limit, which counts once."""
        state, now = self.loop.state, self.loop.clock.now()
        if not outage.crash:
            is_known = sharing.in_outage(state, now) and outage.kind not in ("auth", "billing")
            return on.Heartbeat() if is_known else super()._after(outage)
        event = after_outage(outage, state.slots[self.loop.slot].crashes, now)
        return on.Waited(wait=Wait(kind="outage", why=event.why, crash=True)) if isinstance(event, on.Ended) else event
