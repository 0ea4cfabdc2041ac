"""Hands the gate what it needs of a loop, and keeps the measurements of the last good tree up to date."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from operator import ge

from perpetuum.core.errors import CheckoutTrouble, Obstacle, Refused
from perpetuum.core.events import Measured
from perpetuum.core.position import Position
from perpetuum.core.questions import ask
from perpetuum.core.status_block import Report
from perpetuum.core.work import Assignment, CheckResult, Measurements, OpenTurn
from perpetuum.engine.custody import Custody
from perpetuum.engine.judge import AgentJudge
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.redirected import RedirectedExecutor
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.gate.evaluate import evaluate, measure_baseline
from perpetuum.gate.laundering import require_protected_intact, require_tests_intact
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.handover import is_untouched
from perpetuum.ratchet.nested import holding_agents_edits
from perpetuum.store.loop import OWNER_FOLDER, Loop
from perpetuum.system.files import listing, signature
from perpetuum.workspace.base import Workspace
from perpetuum.workspace.clean_copy import clean_copy
from perpetuum.workspace.in_place import InPlace
from perpetuum.workspace.witness import CopyWitness

TRIES = 3
"""An attempt is gated again when the owner's work outdates the verdict, but not for ever."""


def proof_file(loop: Loop) -> str:
    return f"{OWNER_FOLDER}/{loop.name}/proof.md"


@dataclass
class Gatekeeper:
    custody: Custody
    stop: Callable[[], bool] = lambda: False

    def workspace(self, attempt: Attempt) -> InPlace:
        loop, checkout = self.custody.loop, self.custody.checkout
        witness = CopyWitness(checkout, loop.settings, LocalExecutor(loop.tag), loop.evidence(attempt.label), self.stop)
        return InPlace(checkout, attempt, self.custody.ignored, witness)

    def verdict(self, workspace: InPlace, turn: OpenTurn, report: Report) -> Verdict:
        loop, notes = self.custody.loop, workspace.attempt.notes
        for tries_left in reversed(range(TRIES)):
            self._require_protected_intact()
            self._measure_base_in_copy(workspace.attempt)
            trees, terms = workspace.trees, self._terms(turn, report)._replace(gives_way=bool(tries_left))
            reflog = signature(head_log := loop.place.git_dir / "logs/HEAD")
            verdict = evaluate(trees, terms, self._tools(workspace, turn.label))
            # After a stash and its pop, or a switch and back, all looks the same, but the checks saw other files.
            disturbed = signature(head_log) != reflog
            notes += verdict.notes
            changed_since = terms.judging != "never" and not is_untouched(
                self.custody.checkout, workspace.attempt.position, workspace.attempt.tree
            )
            if changed_since:
                workspace.take_in_owners_changes()
            self.custody.record_holds(workspace)
            same, gave_way = workspace.attempt.changes == verdict.trees.changes, verdict.is_outdated_since(trees)
            verdict = verdict._replace(trees=workspace.trees, notes=notes)
            if same and not (tries_left and (disturbed or gave_way or verdict.is_outdated_since(trees))):
                break
        else:
            raise CheckoutTrouble("The attempt's files keep changing while it is at the gate. Finish your edits.")
        if asked := verdict.referral:
            with loop.locked() as state:
                loop.record(
                    *ask(state, asked.text, options=asked.options, context=asked.context, unit=turn.assignment.unit)
                )
        if verdict.verified and (nested := holding_agents_edits(self.custody.checkout)):
            why = f"Not verified: the checks saw the agent's edits inside {listing(nested)}, which no commit holds."
            return verdict._replace(verified=False, notes=(why, *verdict.notes))
        return verdict

    def measure(self, workspace: InPlace) -> Measured:
        """Of a checkout that holds no attempt."""
        terms = Terms(self.custody.loop.settings, Measurements(), Assignment())
        return Measured(standing=measure_baseline(workspace.trees, terms, self._tools(workspace, "baseline")).measured)

    def measure_again_if_stale(self) -> None:
        """After the owner's changes, but never over an attempt, whose faults it would excuse."""
        custody = self.custody
        if not custody.loop.state.worker.measured_is_stale:
            return
        self._require_protected_intact()
        attempt = custody.collect(custody.spare_label)
        custody.warn(*attempt.notes)
        if not attempt.changes:
            with custody.after_turn(workspace := self.workspace(attempt._replace(label="baseline"))):
                try:
                    self._record(self.measure(workspace).standing)
                except Refused as refusal:
                    raise Obstacle(str(refusal)) from refusal
            custody.take_hold()

    def _terms(self, turn: OpenTurn, report: Report) -> Terms:
        loop = self.custody.loop
        worker, driver = loop.state.worker, loop.state.driver
        judging = loop.settings.judging(driver.kind if driver else "session")
        referred = bool(worker.last and worker.last.referred)
        return Terms(loop.settings, worker.measured, turn.assignment, report.claim, judging, referred, proof_file(loop))

    def _measure_base_in_copy(self, attempt: Attempt) -> None:
        """Or the attempt would answer for what others have changed under it."""
        loop = self.custody.loop
        settings, before = loop.settings, loop.state.worker.measured
        if not loop.state.worker.measured_is_stale or not (settings.check or settings.metric):
            return
        now = None if settings.no_clean_copy else self._measured_in_copy(attempt.position)
        # A copy that lacks something, or sees the attempt through some link, would excuse the attempt's faults.
        if now and not _no_worse(now, before):
            earlier = loop.state.worker.measured_at
            control = earlier and self._measured_in_copy(earlier)
            now = now if control and _no_worse(control, before) else None
        if now:
            self._record(now.model_copy(update={"guarded": before.guarded}))

    def _measured_in_copy(self, position: Position) -> Measurements | None:
        loop, checkout = self.custody.loop, self.custody.checkout
        with (
            suppress(Refused, CheckoutTrouble, OSError),
            clean_copy(checkout, position.head, position.tree, position.exact) as copy,
        ):
            executor = RedirectedExecutor(LocalExecutor(loop.tag), checkout.root, copy.root)
            tools = self._tools(copy, "baseline")._replace(executor=executor)
            return measure_baseline(copy.trees, Terms(loop.settings, Measurements(), Assignment()), tools).measured
        return None

    def _record(self, measured: Measurements) -> None:
        loop = self.custody.loop
        before, now = loop.state.worker.measured.tests, measured.tests
        if loop.state.worker.suspect:
            require_tests_intact(loop.state.worker.measured, measured, loop.settings, loop.folder)
        loop.record(Measured(standing=measured))
        if before and now and now[1] < before[1]:
            self.custody.warn(f"After changes that count as yours, {now[1]:,} tests run. Before, {before[1]:,} did.")

    def _require_protected_intact(self) -> None:
        loop = self.custody.loop
        require_protected_intact(loop.state.worker.suspect, loop.settings, loop.place.root)

    def _tools(self, workspace: Workspace, label: str) -> Tools:
        loop, evidence = self.custody.loop, self.custody.loop.evidence(label)
        judge = AgentJudge(loop, evidence, self.stop)
        return Tools(workspace, LocalExecutor(loop.tag), judge, loop.folder, evidence, self.stop)


def _no_worse(now: Measurements, before: Measurements) -> bool:
    def figures(check: CheckResult) -> tuple[int, ...]:
        return check.green, check.passed or 0, check.total or 0, (check.passed or 0) - (check.total or 0)

    known = {check.command: figures(check) for check in before.checks}
    return all(check.command in known and all(map(ge, figures(check), known[check.command])) for check in now.checks)
