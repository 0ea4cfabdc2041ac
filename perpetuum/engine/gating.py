"""Hands the gate what it needs of a loop, and keeps the measurements of the last good tree up to date."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import ge
from pathlib import Path

from perpetuum.core.errors import CheckoutTrouble, Obstacle, Refused
from perpetuum.core.events import Assured, Measured
from perpetuum.core.origin import Origin
from perpetuum.core.position import Position
from perpetuum.core.questions import ask
from perpetuum.core.status_block import Report
from perpetuum.core.work import Assignment, CheckResult, Measurements, OpenTurn
from perpetuum.engine import anchoring
from perpetuum.engine.announcing import announce
from perpetuum.engine.custody import Custody
from perpetuum.engine.judge import AgentJudge
from perpetuum.execution.local import LocalExecutor
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.gate.claim.clean_run import copy_fault
from perpetuum.gate.evaluate import assure_whole, evaluate, measure_baseline
from perpetuum.gate.laundering import require_protected_intact, require_tests_intact
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.handover import is_untouched
from perpetuum.ratchet.nested import holding_agents_edits
from perpetuum.store.loop import OWNER_FOLDER, Loop
from perpetuum.system.files import listing, signature
from perpetuum.workspace.base import Workspace
from perpetuum.workspace.copier import Copier
from perpetuum.workspace.in_place import InPlace
from perpetuum.workspace.witness import CopyWitness

TRIES = 3
"""An attempt is gated again when the owner's work outdates the verdict, but not for ever."""


def proof_file(loop: Loop) -> str:
    return f"{OWNER_FOLDER}/{loop.name}/proof.md"


def hidden_output(loop: Loop) -> Path:
    from platformdirs import user_state_path

    return user_state_path("perpetuum") / "hidden" / f"{loop.name}-{loop.tag}"


@dataclass
class Gatekeeper:
    custody: Custody
    stop: Callable[[], bool] = lambda: False
    show: Callable[[str], None] = lambda line: None
    """For a line of progress. Another thread calls it."""

    def workspace(self, attempt: Attempt) -> InPlace:
        loop, checkout = self.custody.loop, self.custody.checkout
        witness = CopyWitness(self._copier(), loop.settings, loop.evidence(attempt.label), self.stop)
        return InPlace(checkout, attempt, self.custody.ignored, witness)

    def verdict(self, workspace: InPlace, turn: OpenTurn, report: Report) -> Verdict:
        loop, notes = self.custody.loop, workspace.attempt.notes
        for tries_left in reversed(range(TRIES)):
            self._require_protected_intact()
            self._measure_base_in_copy(workspace.attempt)
            anchoring.follow(self.custody)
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
        if verdict.change and loop.state.origin:
            anchoring.pin(self.custody, loop.state.origin, (verdict.change.before, verdict.change.after))
        if (verdict.verified or verdict.assurance) and (nested := holding_agents_edits(self.custody.checkout)):
            why = f"Not verified: the checks saw the agent's edits inside {listing(nested)}, which no commit holds."
            assurance = verdict.assurance and verdict.assurance.model_copy(update={"lacking": why})
            return verdict._replace(verified=False, notes=(why, *verdict.notes), assurance=assurance)
        return verdict

    def measure(self, workspace: InPlace) -> Measured:
        """Of a checkout that holds no attempt."""
        terms = Terms(self.custody.loop.settings, Measurements(), Assignment())
        return Measured(standing=measure_baseline(workspace.trees, terms, self._tools(workspace, "baseline")).measured)

    def take_origin(self) -> None:
        loop, position = self.custody.loop, self.custody.position
        origin = Origin(code=position.tree, tests=position.tree, measured=loop.state.worker.measured)
        anchoring.anchor(self.custody, origin)

    def try_a_copy(self, workspace: InPlace) -> None:
        """Early, so that the owner can put it right before they leave."""
        loop, position = self.custody.loop, self.custody.position
        if (origin := loop.state.origin) is None:
            return
        terms, tools = Terms(loop.settings, Measurements(), Assignment()), self._tools(workspace, "baseline")
        try:
            fault = copy_fault(position.tree, position.head, loop.state.worker.measured, terms, tools)
        except CheckoutTrouble as trouble:
            fault = str(trouble)
        if fault != origin.copy_fault:
            anchoring.anchor(self.custody, origin.model_copy(update={"copy_fault": fault}))
            self.custody.warn(fault or "The checks now work in a clean copy.")

    def assure_whole(self, *, judged: bool) -> None:
        custody, loop = self.custody, self.custody.loop
        anchoring.follow(custody)
        with custody.after_turn(workspace := self.workspace(custody.collect(custody.spare_label))):
            terms = self._under_the_rules(Terms(loop.settings, loop.state.worker.measured, Assignment(), claim=True))
            tools = self._tools(workspace, str(loop.state.iterations or "baseline"))
            loop.record(Assured(assurance=assure_whole(workspace.trees, terms, tools, judged=judged)))
        custody.take_hold()

    def begin_cycle_if_new(self) -> None:
        state = self.custody.loop.state
        if state.origin and state.origin_is_stale and not state.worker.measured_is_stale:
            if state.worker.measured.lineage:
                self.custody.loop.record(Measured(standing=state.worker.measured.model_copy(update={"lineage": None})))
            anchoring.begin_cycle(self.custody)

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
                if (origin := custody.loop.state.origin) and origin.copy_fault:
                    self.try_a_copy(workspace)
            custody.take_hold()

    def _terms(self, turn: OpenTurn, report: Report) -> Terms:
        loop = self.custody.loop
        worker, driver = loop.state.worker, loop.state.driver
        judging = loop.settings.judging(driver.kind if driver else "session")
        referred = bool(worker.last and worker.last.referred)
        terms = Terms(
            loop.settings, worker.measured, turn.assignment, report.claim, judging, referred, proof_file(loop)
        )
        before_repair = worker.last.declared if worker.last and worker.failed_tree else ""
        return self._under_the_rules(terms._replace(declared=report.test_changes or before_repair))

    def _under_the_rules(self, terms: Terms) -> Terms:
        state = self.custody.loop.state
        if state.origin is None:
            return terms._replace(declared="")
        return terms._replace(
            origin=state.origin,
            open_changes=tuple(each.change for each in state.open_questions if each.change),
            declined_changes=state.declined_changes,
            assured=state.assurance,
            objection=state.worker.objection,
        )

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
        loop = self.custody.loop
        with (
            suppress(Refused, CheckoutTrouble, OSError),
            self._copier().open(position.head, position.tree, position.exact) as (copy, executor),
        ):
            tools = self._tools(copy, "baseline")._replace(executor=executor)
            return measure_baseline(copy.trees, Terms(loop.settings, Measurements(), Assignment()), tools).measured
        return None

    def _record(self, measured: Measurements) -> None:
        loop = self.custody.loop
        before, now = loop.state.worker.measured.tests, measured.tests
        if loop.state.worker.suspect:
            require_tests_intact(loop.state.worker.measured, measured, loop.settings, loop.folder)
        anchoring.follow(self.custody, measured)
        loop.record(Measured(standing=measured.model_copy(update={"lineage": loop.state.worker.measured.lineage})))
        if before and now and now[1] < before[1]:
            self.custody.warn(f"After changes that count as yours, {now[1]:,} tests run. Before, {before[1]:,} did.")

    def _require_protected_intact(self) -> None:
        loop = self.custody.loop
        require_protected_intact(loop.state.worker.suspect, loop.settings, loop.place.root)

    def _tools(self, workspace: Workspace, label: str) -> Tools:
        loop, evidence = self.custody.loop, self.custody.loop.evidence(label)
        judge = AgentJudge(loop, evidence, self.stop)
        copier = self._copier()
        if isinstance(workspace, InPlace):
            copier.ignored = lambda: {*workspace.attempt.snapshot.ignored, *workspace.attempt.snapshot.left_out}
        tools = Tools(workspace, copier.in_place, copier, judge, loop.folder, evidence, self.stop)
        private = hidden_output(loop) if loop.settings.hidden else None
        return tools._replace(announce=partial(announce, loop, self.show), private=private)

    def _copier(self) -> Copier:
        loop, origin = self.custody.loop, self.custody.loop.state.origin
        return Copier(
            self.custody.checkout, LocalExecutor(loop.tag), loop.settings.copy, origin.code if origin else None
        )


def _no_worse(now: Measurements, before: Measurements) -> bool:
    def figures(check: CheckResult) -> tuple[int, ...]:
        return check.green, check.passed or 0, check.total or 0, (check.passed or 0) - (check.total or 0)

    known = {check.command: figures(check) for check in before.checks}
    return all(check.command in known and all(map(ge, figures(check), known[check.command])) for check in now.checks)
