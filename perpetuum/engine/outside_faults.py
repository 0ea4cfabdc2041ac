"""Keeps the agent from being blamed for a check that the machine has broken, such as by an expired token."""

from collections.abc import Callable
from functools import partial

from perpetuum.core.errors import Obstacle
from perpetuum.core.events import Measured, Steered
from perpetuum.core.text import one_line
from perpetuum.engine.failures import Failures
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.machine import Machine
from perpetuum.gate.base import Verdict
from perpetuum.gate.commands import quoted
from perpetuum.gate.last_good import Decay
from perpetuum.gate.outcomes import RecordedTests, failing
from perpetuum.store.loop import OWNER_FOLDER
from perpetuum.system.files import listing
from perpetuum.workspace.in_place import InPlace


class OutsideFaults:
    def __init__(self, kit: GateKit) -> None:
        self._kit, self._custody, self._loop = kit, kit.custody, kit.custody.loop

    def lifts(self, verdict: Verdict, workspace: InPlace) -> bool:
        """Whether the attempt should go through the gate again. Raises if the loop cannot go on."""
        failures, machine = Failures.load(self._loop.private), Machine(self._kit, workspace)
        if verdict.refusal and f"{OWNER_FOLDER}/" in verdict.refusal.detail:
            self._require_blind_to_our_folder(verdict, machine)
        repeated = {line: tests for line, tests in verdict.broken.items() if failures.repeats(line, tests)}
        if not repeated or failures.is_settled or not machine.can_be_tried_in_a_copy:
            return False
        command, tests = next(iter(repeated.items()))
        failed = next((check for check in verdict.measured.checks if check.command == command), None)
        trial = partial(machine.decay_in_a_copy, command, tests)
        if (decay := trial()) and (machine.is_whole_in_a_copy or (failed and decay.shows_in(failed))):
            self._cure_or_excuse(decay, trial, machine, failures)
            return True
        failures.is_settled = machine.is_whole_in_a_copy
        failures.save(self._loop.private)
        return False

    def note(self, verdict: Verdict, workspace: InPlace) -> None:
        """Of the verdict that stands."""
        failures, folder = Failures.load(self._loop.private), self._loop.private
        if not (verdict.trees.changes or verdict.broken):
            return
        repeated = any(failures.repeats(line, tests) for line, tests in verdict.broken.items())
        if not repeated:
            failures.is_settled, failures.set_aside = False, ""
        machine = Machine(self._kit, workspace)
        installed = bool(verdict.refusal) and machine.has_new_dependencies
        failures.has_touched = bool(verdict.broken) and (installed or machine.has_edited_owners_files)
        failures.broken = {line: list(tests) for line, tests in verdict.broken.items()}
        failures.setup_is_due = installed and machine.may_set_up
        failures.trial_is_due = failures.has_touched or (repeated and not failures.is_settled)
        failures.save(folder)

    def after_landing(self) -> None:
        """What an attempt has installed stays when the attempt is set aside."""
        failures, worker = Failures.load(self._loop.private), self._loop.state.worker
        if not (worker.last and worker.last.outcome == "set_aside") or worker.failed_tree:
            return
        if failures.setup_is_due:
            self._custody.take_hold()
            with self._custody.after_turn(workspace := self._last_good()):
                fault = Machine(self._kit, workspace).set_up()
            self._custody.warn(fault or "That attempt had changed the dependencies, so --setup has run again.")
        failures.setup_is_due, failures.is_settled, failures.set_aside = False, False, worker.last.label
        failures.save(self._loop.private)

    def before_a_turn(self) -> None:
        """The loop holds the checkout. Raises if a turn would be wasted."""
        if Failures.load(self._loop.private).setup_is_due:  # A pause or a crash came between.
            self.after_landing()
            self._custody.take_hold()
        failures, worker = Failures.load(self._loop.private), self._loop.state.worker
        if worker.failed_tree or not worker.last:
            return
        if failures.trial_is_due:
            self._try_in_place(failures)
        if worker.last.claimed and worker.last.doubt and failures.paused_for_claim != worker.last.label:
            self._pause_if_only_excused_fail(failures, worker.last.label)

    def _require_blind_to_our_folder(self, verdict: Verdict, machine: Machine) -> None:
        """The folder is not yet there at the baseline, and never in a copy."""
        for command in verdict.broken:
            if machine.can_be_tried_in_a_copy and machine.attempt_passes_in_a_copy(command):
                raise Obstacle(
                    f"{quoted(command)} fails on perpetuum's own files. Have it leave out {OWNER_FOLDER}/, "
                    "then type `perpetuum resume`."
                )

    def _try_in_place(self, failures: Failures) -> None:
        workspace = self._last_good()
        if workspace.attempt.changes:
            return
        machine = Machine(self._kit, workspace)
        with self._custody.after_turn(workspace):
            for command, tests in failures.broken.items():
                trial = partial(machine.decay_in_place, command, tests)
                if command in self._loop.settings.check and (decay := trial()):
                    self._cure_or_excuse(decay, trial, machine, failures)
        self._custody.take_hold()
        failures.trial_is_due = False
        failures.save(self._loop.private)

    def _cure_or_excuse(
        self, decay: Decay, trial: Callable[[], Decay | None], machine: Machine, failures: Failures
    ) -> None:
        if not machine.may_set_up:
            self._go_on_without(decay, failures, "")
            return
        fault = machine.set_up()
        if still := trial():
            self._go_on_without(still, failures, fault or "Running --setup again did not help.")
        else:
            self._custody.warn(f"On the last good tree too, {decay.what}. Running --setup again has cured that.")

    def _go_on_without(self, decay: Decay, failures: Failures, of_setup: str) -> None:
        loop, measured = self._loop, self._loop.state.worker.measured
        found = f"On the last good tree too, {decay.what}, so the cause is outside the agent's work: {decay.cause}"
        label = failures.set_aside
        earlier = label and f"To get back what was set aside for it: perpetuum restore {label}"
        if label and failures.has_touched:
            found = f"On the last good tree too, {decay.what}: {decay.cause}"
            earlier = f"Attempt {label} changed dependencies or ignored files, and setting it aside did not undo that."
        if not decay.can_be_spared:
            hint = "" if loop.settings.setup else "If a dependency is at fault, --setup lets the loop repair that."
            cure = "Put that right, then type `perpetuum resume`."
            raise Obstacle(" ".join(filter(None, (f"{found.rstrip('.')}.", of_setup, hint, cure, earlier))))
        result = decay.without_them(loop.folder)
        checks = tuple(result if check.command == result.command else check for check in measured.checks)
        mail = self._custody.notice("excused", tests=one_line(listing(decay.tests), 400))
        failures.excused[result.command] = sorted({*failures.excused.get(result.command, ()), *decay.tests})
        failures.save(loop.private)
        loop.record(Measured(standing=measured.model_copy(update={"checks": checks})), Steered(mail=(mail,)))
        self._custody.warn(found, *filter(None, (of_setup, f"The loop goes on without that. {earlier}".strip())))

    def _pause_if_only_excused_fail(self, failures: Failures, label: str) -> None:
        """Once for each claim, so that the owner may leave it to the agent after all."""
        measured = self._loop.state.worker.measured
        if not (failures.excused and (red := [check for check in measured.checks if not check.green])):
            return
        failed = {check.command: failing(RecordedTests.of(check, self._loop.folder).tests) for check in red}
        if all(tests and set(tests) <= set(failures.excused.get(line, ())) for line, tests in failed.items()):
            failures.paused_for_claim = label
            failures.save(self._loop.private)
            names = one_line(listing(name for tests in failed.values() for name in tests), 400)
            raise Obstacle(
                f"The agent reports the work done. All that still fails is what broke outside its work: {names}. "
                "Put that right, then type `perpetuum resume`."
            )

    def _last_good(self) -> InPlace:
        attempt = self._custody.collect(self._custody.spare_label)
        self._custody.warn(*attempt.notes)
        return self._kit.workspace(attempt)
