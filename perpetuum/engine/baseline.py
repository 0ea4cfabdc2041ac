"""Keeps the measurements of the last good tree up to date."""

import re
from contextlib import suppress
from operator import ge

from perpetuum.core.errors import CheckoutTrouble, Obstacle, Refused
from perpetuum.core.events import Held, Measured
from perpetuum.core.origin import Origin
from perpetuum.core.position import Position
from perpetuum.core.work import Assignment, CheckResult, Measurements
from perpetuum.engine import anchoring, instructions
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.inheriting import inherit_unapproved_changes
from perpetuum.engine.owners_environment import OwnersEnvironment
from perpetuum.execution.base import Command
from perpetuum.gate.base import Terms
from perpetuum.gate.evaluate import measure_baseline
from perpetuum.gate.laundering import require_protected_intact, require_tests_intact
from perpetuum.ratchet.attempt import Attempt, collect
from perpetuum.ratchet.handover import is_untouched
from perpetuum.system.files import listing
from perpetuum.workspace.in_place import InPlace
from perpetuum.workspace.surroundings import matching_nothing


class Baseline:
    def __init__(self, kit: GateKit) -> None:
        self._kit, self._custody, self._loop = kit, kit.custody, kit.custody.loop

    def measure_first(self, position: Position, owners: OwnersEnvironment | None) -> None:
        """`owners` is for a new worktree."""
        custody, loop = self._custody, self._loop
        workspace = self._kit.workspace(collect(custody.checkout, position, "baseline"))
        self._require_final_checks_exist()
        try:
            measured = self._measure(workspace)
        except Refused as refusal:
            raise (owners.explain(refusal, self._terms) if owners else refusal) from None
        if owners:
            owners.require_no_better(measured, self._terms)
        loop.record(Held(position=position), Measured(standing=measured))
        if loop.contract.four_rules:
            instructions.store(loop)
            if unmatched := listing(matching_nothing(loop.place.root, loop.settings.copy)):
                custody.warn(f"--copy matches no ignored file: {unmatched}. Write it as in .gitignore.")
            anchoring.anchor(custody, Origin(code=position.tree, tests=position.tree, measured=measured))
            inherit_unapproved_changes(custody)
            self._try_a_copy(workspace, position)
        custody.record_holds(workspace)

    def take_up(self) -> None:
        """Takes hold of the checkout, and catches up with what the owner has done to it."""
        self._custody.take_hold()
        self.measure_again_if_stale()
        anchoring.take_afresh_if_due(self._custody)

    def measure_here(self) -> Measurements:
        """For a slot that begins on a tree of which nothing is known."""
        custody = self._custody
        workspace = self._kit.workspace(collect(custody.checkout, custody.position, "baseline"))
        try:
            measured = self._measure(workspace)
        except Refused as refusal:
            raise Obstacle(str(refusal)) from refusal
        custody.record_holds(workspace)
        return measured

    def measure_again_if_stale(self) -> None:
        """After the owner's changes, but never over an attempt, whose faults it would excuse."""
        custody, loop = self._custody, self._loop
        if not loop.state.worker.measured_is_stale:
            return
        require_protected_intact(loop.state.worker.suspect, loop.settings, loop.place.root)
        attempt = custody.collect(custody.spare_label)
        custody.warn(*attempt.notes)
        if not attempt.changes:
            with custody.after_turn(workspace := self._kit.workspace(attempt._replace(label="baseline"))):
                try:
                    self._record(self._measure(workspace))
                except Refused as refusal:
                    raise Obstacle(str(refusal)) from refusal
                if loop.state.origin and loop.state.origin.copy_fault:
                    self._try_a_copy(workspace, attempt.position)
            custody.take_hold()

    def measure_under(self, attempt: Attempt) -> None:
        """In a copy, or the attempt would answer for what others have changed under it."""
        loop = self._loop
        require_protected_intact(loop.state.worker.suspect, loop.settings, loop.place.root)
        settings, before = loop.settings, loop.state.worker.measured
        if not loop.state.worker.measured_is_stale or not (settings.check or settings.metric):
            return
        now = None if settings.no_clean_copy else self._measured_in_copy(attempt.position)
        # A copy that lacks something, or sees the attempt through some link, would excuse the attempt's faults.
        if now and not no_worse(now, before):
            earlier = loop.state.worker.measured_at
            control = earlier and self._measured_in_copy(earlier)
            now = now if control and no_worse(control, before) else None
        if now:
            self._record(now.model_copy(update={"guarded": before.guarded}))

    def _measure(self, workspace: InPlace) -> Measurements:
        return measure_baseline(workspace.trees, self._terms, self._kit.tools(workspace, "baseline")).measured

    def _measured_in_copy(self, position: Position) -> Measurements | None:
        with (
            suppress(Refused, CheckoutTrouble, OSError),
            self._kit.copier().open(position.head, position.tree, position.exact) as (copy, executor),
        ):
            tools = self._kit.tools(copy, "baseline")._replace(executor=executor)
            return measure_baseline(copy.trees, self._terms, tools).measured
        return None

    def _require_final_checks_exist(self) -> None:
        """They first run at the end, which is too late to hear of a typing mistake."""
        executor, output = self._kit.copier().executor, self._loop.evidence("baseline") / "final-check.log"
        for line in self._loop.settings.final_check:
            if program := re.match(r"\s*([\w-]+)(?:\s|$)", line):
                if not executor.run(Command(f"command -v {program[1]}", self._loop.place.root, output, 60)).ok:
                    raise Refused(
                        f"--final-check names {program[1]}, which was not found. Install it, or correct that."
                    )
                output.unlink()

    def _try_a_copy(self, workspace: InPlace, position: Position) -> None:
        """Early, so that the owner can put it right before they leave."""
        from perpetuum.gate.claim.clean_run import copy_fault

        state, tools = self._loop.state, self._kit.tools(workspace, "baseline")
        try:
            fault = copy_fault(position.tree, position.head, state.worker.measured, self._terms, tools)
        except CheckoutTrouble as trouble:
            fault = str(trouble)
        if state.origin and fault != state.origin.copy_fault:
            anchoring.anchor(self._custody, state.origin.model_copy(update={"copy_fault": fault}))
            self._custody.warn(fault or "The checks now work in a clean copy.")
        if tools.copier.has_opened and not is_untouched(
            self._custody.checkout, workspace.attempt.position, workspace.attempt.tree
        ):
            workspace.take_in_owners_changes()

    @property
    def _terms(self) -> Terms:
        return Terms(self._loop.settings, Measurements(), Assignment())

    def _record(self, measured: Measurements) -> None:
        loop = self._loop
        before, now = loop.state.worker.measured.tests, measured.tests
        if loop.state.worker.suspect:
            require_tests_intact(loop.state.worker.measured, measured, loop.settings, loop.folder)
        anchoring.follow(self._custody, measured)
        loop.record(Measured(standing=measured.model_copy(update={"lineage": loop.state.worker.measured.lineage})))
        if before and now and now[1] < before[1]:
            self._custody.warn(f"After changes that count as yours, {now[1]:,} tests run. Before, {before[1]:,} did.")


def no_worse(now: Measurements, before: Measurements) -> bool:
    def figures(check: CheckResult) -> tuple[int, ...]:
        return check.green, check.passed or 0, check.total or 0, (check.passed or 0) - (check.total or 0)

    known = {check.command: figures(check) for check in before.checks}
    return all(check.command in known and all(map(ge, figures(check), known[check.command])) for check in now.checks)
