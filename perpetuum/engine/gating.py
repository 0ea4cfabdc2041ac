"""Puts an attempt, or a plan's finished work, before the gate, and again if the owner's work outdates the verdict."""

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.events import Assured
from perpetuum.core.questions import ask
from perpetuum.core.status_block import Report
from perpetuum.core.work import Assignment, OpenTurn
from perpetuum.engine import anchoring
from perpetuum.engine.baseline import Baseline
from perpetuum.engine.borrowed_dependencies import cut_links
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.outside_faults import OutsideFaults
from perpetuum.gate.base import Verdict
from perpetuum.gate.evaluate import assure_whole, evaluate
from perpetuum.ratchet.handover import is_untouched
from perpetuum.ratchet.nested import holding_agents_edits
from perpetuum.ratchet.submodules import save_new_commits
from perpetuum.system.files import listing, signature
from perpetuum.workspace.in_place import InPlace

TRIES = 3
"""An attempt is gated again when the owner's work outdates the verdict, but not for ever."""


class Gatekeeper:
    def __init__(self, kit: GateKit) -> None:
        self._kit, self.custody, self.outside_faults = kit, kit.custody, OutsideFaults(kit)

    def verdict(self, workspace: InPlace, turn: OpenTurn, report: Report) -> Verdict:
        notes = (*workspace.attempt.notes, *cut_links(self._kit, workspace, is_done=report.claim))
        verdict = self._current_verdict(workspace, turn, report, notes)
        for _ in self.custody.loop.settings.check:
            if not self.outside_faults.lifts(verdict, workspace):
                break
            verdict = self._current_verdict(workspace, turn, report, verdict.notes)
        self.outside_faults.note(verdict, workspace)
        return verdict.noting(*save_new_commits(self.custody.checkout, verdict.trees.changes))

    def _current_verdict(self, workspace: InPlace, turn: OpenTurn, report: Report, notes: tuple[str, ...]) -> Verdict:
        loop = self.custody.loop
        for tries_left in reversed(range(TRIES)):
            Baseline(self._kit).measure_under(workspace.attempt)
            anchoring.follow(self.custody)
            trees, terms = workspace.trees, self._kit.terms(turn.assignment, report)
            reflog = signature(head_log := loop.place.git_dir / "logs/HEAD")
            tools = self._kit.tools(workspace, turn.label)
            verdict = evaluate(trees, terms._replace(gives_way=bool(tries_left)), tools)
            # After a stash and its pop, or a switch and back, all looks the same, but the checks saw other files.
            if disturbed := signature(head_log) != reflog:
                tools.memory.forget()
            notes += verdict.notes
            took_time = terms.judging != "never" or tools.copier.has_opened
            if took_time and not is_untouched(
                self.custody.checkout, workspace.attempt.position, workspace.attempt.tree
            ):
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
        if (verdict.verified or verdict.assurance) and (why := self._nested_edits()):
            assurance = verdict.assurance and verdict.assurance.model_copy(update={"lacking": why})
            return verdict._replace(verified=False, notes=(f"Not verified. {why}", *verdict.notes), assurance=assurance)
        return verdict

    def assure_whole(self, *, has_supervisor: bool) -> None:
        custody, loop = self.custody, self.custody.loop
        anchoring.follow(custody)
        with custody.after_turn(workspace := self._kit.workspace(custody.collect(custody.spare_label))):
            terms, last = self._kit.terms(Assignment(), Report(claim=True)), loop.state.worker.last
            tools = self._kit.tools(
                workspace, last.label if loop.slot and last else str(loop.state.iterations or "baseline")
            )
            found = assure_whole(workspace.trees, terms, tools, judged=has_supervisor or terms.judging != "never")
            loop.record(Assured(assurance=found.model_copy(update={"lacking": self._nested_edits() or found.lacking})))
        custody.take_hold()

    def _nested_edits(self) -> str:
        nested = listing(holding_agents_edits(self.custody.checkout))
        return nested and f"The checks saw the agent's edits inside {nested}, which no commit holds."
