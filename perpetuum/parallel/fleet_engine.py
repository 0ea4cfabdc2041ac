"""A slot's engine whose turns and gates run on other machines. Commits and all decisions stay here."""

from dataclasses import dataclass

from perpetuum.core import events as on
from perpetuum.core import sharing
from perpetuum.core.decide import out_of_time
from perpetuum.core.errors import CheckoutTrouble, Dispute, Interrupted
from perpetuum.core.file_kinds import names_dependencies
from perpetuum.core.jobs import Whereabouts
from perpetuum.core.status_block import Report
from perpetuum.core.work import OpenTurn
from perpetuum.engine import anchoring
from perpetuum.engine.baseline import Baseline
from perpetuum.engine.gating import TRIES, Gatekeeper
from perpetuum.engine.iteration import Work
from perpetuum.engine.jobs import terms
from perpetuum.engine.jobs.sending import send
from perpetuum.engine.jobs.watching import Watch
from perpetuum.engine.machine import Machine
from perpetuum.fleet.parcel import Result
from perpetuum.gate.base import Verdict
from perpetuum.parallel.item_engine import ItemEngine
from perpetuum.workspace.in_place import InPlace


@dataclass(kw_only=True)
class FleetEngine(ItemEngine):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.gatekeeper = FleetGatekeeper(self)

    def iterate(self) -> Work | None:
        """It hands no brief to its caller. A job may be one that an earlier runner has sent."""
        if not self.loop.job and self.loop.state.worker.in_turn:  # A fault came before it was sent.
            self.loop.record(on.TurnDropped(outage=True))
        if self.loop.job:
            self.await_job()
        elif not self.loop.settings.fleet:
            raise Interrupted
        elif super().iterate():
            self.run_job()
        return None

    def run_job(self) -> Result | None:
        send(self.custody, lambda: self._is_unwanted(Whereabouts()))
        return self.await_job()

    def await_job(self) -> Result | None:
        job, was_in_turn = self.loop.job, self.loop.state.worker.in_turn
        assert job
        if (result := Watch(self.loop, job).see_through(self._is_unwanted)) is None or not self.loop.state.item:
            raise Interrupted
        if result.is_dispute:
            raise Dispute(result.obstacle)
        if was_in_turn and result.outage and result.outage.crash and not self._is_the_machines_fault(result):
            self._record_outage(result.outage)
        if not self._stopped():
            self._install_what_changed(job.tree, result.tree)
        return result

    def _is_unwanted(self, seen: Whereabouts) -> bool:
        """A pause lets a machine finish what it has begun."""
        loop, state = self.loop, self.loop.state
        is_elsewhere = loop.job and (loop.job.server, loop.job.remote or None) != (
            loop.settings.fleet,
            loop.settings.fleet_remote,
        )
        if self.is_cut_short() or is_elsewhere or not loop.settings.fleet:
            return True
        is_last = state.stop_after_current and state.worker.in_turn
        is_held_back = not state.active or self.wanted_back() or is_last
        is_on_its_way = seen.stage in ("working", "gate") and not seen.trouble
        return bool(out_of_time(loop.settings, state, loop.clock.now())) or (is_held_back and not is_on_its_way)

    def _is_the_machines_fault(self, result: Result) -> bool:
        """It crashes again and again while another does not, and would use up the tries of item after item."""
        is_habit = result.rest is not None and result.rest.in_a_row > 1
        return is_habit and any(rest is None for rest in self.loop.state.machines.values())

    def _install_what_changed(self, old: str, new: str) -> None:
        """The owner's commit hooks run here."""
        turn, changed = self.loop.state.worker.turn, self.custody.checkout.objects.diff(old, new)
        if turn and self.loop.settings.setup and any(map(names_dependencies, changed)):
            workspace = self.kit.workspace(self.custody.collect(turn.label))
            self.custody.warn(*filter(None, [Machine(self.kit, workspace).set_up()]))


class FleetGatekeeper(Gatekeeper):
    """A verdict comes back with its turn. If there is none, or it no longer holds, the gate is sent off alone."""

    def __init__(self, engine: FleetEngine) -> None:
        super().__init__(engine.kit)
        self._engine = engine

    def verdict(self, workspace: InPlace, turn: OpenTurn, report: Report) -> Verdict:
        slot, outdated = self.custody.loop, 0
        while True:
            Baseline(self._kit).measure_under(workspace.attempt)
            anchoring.follow(self.custody)
            if verdict := terms.verdict_on(slot, workspace.trees):
                return verdict.noting(*workspace.attempt.notes)
            if outdated == TRIES:
                raise CheckoutTrouble("The attempt or its terms keep changing while it is at the gate.")
            if sharing.gate_must_wait(slot.settings, slot.state, slot.slot, slot.clock.now()):
                raise Interrupted
            try:
                result = self._engine.run_job()
            finally:
                workspace.attempt = self.custody.collect(turn.label)
            if result and result.obstacle:
                raise CheckoutTrouble(f"On {result.machine}: {result.obstacle}")
            outdated += bool(result and result.verdict)
