"""Builds the gate's arguments from a loop, which the gate itself never sees."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from perpetuum import __version__
from perpetuum.core.status_block import Report
from perpetuum.core.work import Assignment
from perpetuum.engine.announcing import announce
from perpetuum.engine.custody import Custody
from perpetuum.engine.executors import executor_for
from perpetuum.engine.judge import AgentJudge
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.environment import Environment
from perpetuum.gate.memory import Memory
from perpetuum.ratchet.attempt import Attempt
from perpetuum.store.loop import OWNER_FOLDER, Loop
from perpetuum.workspace.base import Workspace
from perpetuum.workspace.copier import Copier
from perpetuum.workspace.in_place import InPlace
from perpetuum.workspace.witness import CopyWitness


def proof_file(loop: Loop) -> str:
    return f"{OWNER_FOLDER}/{loop.name}/proof.md"


@dataclass
class GateKit:
    custody: Custody
    stop: Callable[[], bool] = lambda: False
    show: Callable[[str], None] = lambda line: None
    """For a line of progress. Another thread calls it."""

    def workspace(self, attempt: Attempt) -> InPlace:
        loop = self.custody.loop
        witness = CopyWitness(self.copier(), loop.settings, loop.evidence(attempt.label), self.stop)
        return InPlace(self.custody.checkout, attempt, self.custody.ignored, witness)

    def terms(self, assignment: Assignment, report: Report) -> Terms:
        loop, state = self.custody.loop, self.custody.loop.state
        worker, judging = state.worker, loop.settings.judging(state.driver.kind if state.driver else "session")
        referred = bool(worker.last and worker.last.referred)
        terms = Terms(loop.settings, worker.measured, assignment, report.claim, judging, referred, proof_file(loop))
        if loop.slot:
            step = worker.last.refusal.step if worker.last and worker.last.refusal else ""
            terms = terms._replace(carried=state.slots[loop.slot].carry, refused_for=step)
        if state.origin is None:
            return terms
        return terms._replace(
            origin=state.origin,
            declared=report.test_changes or (worker.last.declared if worker.last and worker.failed_tree else ""),
            open_changes=tuple(each.change for each in state.open_changes if each.change),
            declined_changes=state.declined_changes,
            assured=state.assurance,
            objection=worker.objection,
        )

    def tools(self, workspace: Workspace, label: str) -> Tools:
        loop, evidence, copier = self.custody.loop, self.custody.loop.evidence(label), self.copier()
        if isinstance(workspace, InPlace):
            copier.ignored = lambda: {*workspace.attempt.snapshot.ignored, *workspace.attempt.snapshot.left_out}
        judge, private = AgentJudge(loop, evidence, self.stop), _hidden_output(loop) if loop.settings.hidden else None
        announcing = partial(announce, loop, self.show)
        tools = Tools(workspace, copier.in_place, copier, judge, loop.folder, evidence, self.stop, announcing, private)
        return tools._replace(memory=self._memory(workspace, label))

    def _memory(self, workspace: Workspace, label: str) -> Memory:
        """A trigger says that something outside has happened, so nothing is remembered from one cycle to the next."""
        loop, checkout = self.custody.loop, self.custody.checkout
        if not isinstance(workspace, InPlace):
            return Memory()
        circumstances = f"{__version__} {loop.state.cycles} {bool(loop.state.cycle)} {loop.settings!r}"
        return Memory(loop.private, label, circumstances, lambda: Environment.of(checkout, workspace.attempt.snapshot))

    def copier(self) -> Copier:
        loop, origin = self.custody.loop, self.custody.loop.state.origin
        return Copier(self.custody.checkout, executor_for(loop), loop.settings.copy, origin.code if origin else None)


def _hidden_output(loop: Loop) -> Path:
    from perpetuum.engine.confinement import hidden_logs

    return hidden_logs() / f"{loop.name}-{loop.tag}"
