"""Carries a verdict out. The intent is recorded first, so that after a crash git can tell how far it got."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from perpetuum.core.commit_message import commit_message, subject
from perpetuum.core.errors import Interrupted
from perpetuum.core.events import Abandoned, Intended
from perpetuum.core.status_block import Report
from perpetuum.core.text import clip, one_line
from perpetuum.core.work import FILES_NAMED, UNSPOKEN, Iteration, OpenTurn, Refusal
from perpetuum.engine.custody import NOTE_BYTES, Custody
from perpetuum.engine.hook_refusals import refusal_or_pause
from perpetuum.engine.repairs import as_first_told
from perpetuum.gate.base import Verdict
from perpetuum.ratchet.commit import CommitRefused, Kept, Rewritten, keep, pre_commit_line
from perpetuum.ratchet.conventions import convention_in
from perpetuum.ratchet.hook_watch import HookWatch
from perpetuum.ratchet.set_aside import set_aside
from perpetuum.workspace.in_place import InPlace


class Landing(NamedTuple):
    custody: Custody
    workspace: InPlace
    turn: OpenTurn
    report: Report
    halted: Callable[[], bool]

    def commit(self, verdict: Verdict, gate: Callable[[], Verdict]) -> Verdict:
        """The owner's commit hooks have the last word. What they rewrite goes through the gate again, once."""
        loop, checkout, workspace = self.custody.loop, self.custody.checkout, self.workspace
        convention = convention_in(checkout.root, checkout.folder)
        for _ in range(2):
            iteration = self._intend(verdict)
            repair = self.report.summary if self._as_first_told(verdict).summary != self.report.summary else ""
            told = (*loop.state.worker.agent_messages, *[f"Repaired: {repair}"] * bool(repair))
            message = commit_message(loop.name, iteration, told, convention)
            try:
                kept = self._keep(message)
            except CommitRefused as refused:
                self._after_hooks()
                refusal = refusal_or_pause(self.custody, self.turn.label, message, refused)
                verdict = verdict._replace(trees=workspace.trees).noting(*workspace.attempt.notes)
                return _refused(verdict, refusal.reason, refusal.detail)
            except Rewritten as rewritten:
                self._after_hooks(rewritten.staged)
                if not workspace.attempt.changes:
                    return _refused(verdict._replace(trees=workspace.trees), "a commit hook undid the change")
                again = gate()
                verdict = again._replace(notes=(*verdict.notes, *again.notes))
                if not verdict.keeps:
                    return verdict if verdict.refusal else _refused(verdict, "a commit hook undid the change")
            else:
                self.custody.conclude(iteration, kept)
                return verdict
        return _refused(verdict, "a commit hook changes the files every time it runs")

    def withhold(self, verdict: Verdict) -> None:
        """For an attempt that goes to repair, is set aside, or changed nothing."""
        aside = verdict.refusal if self._iteration(verdict).outcome == "set_aside" else None
        if aside:
            self.custody.may_restore(self.workspace.attempt, aside.reason)
        iteration = self._intend(verdict)
        notes = set_aside(self.custody.checkout, self.workspace.attempt, self.turn.label) if aside else ()
        self.custody.conclude(iteration)
        self.custody.warn(*notes)

    def _keep(self, message: str) -> Kept:
        loop, checkout, attempt = self.custody.loop, self.custody.checkout, self.workspace.attempt
        watch = HookWatch(checkout, attempt)

        def cancelled() -> bool:
            """A pause lets the commit finish, or the gate would have to run again."""
            watch.look()
            return loop.state.phase == "ended" or self.halted()

        timeout = loop.settings.check_timeout.total_seconds()
        try:
            return keep(checkout, attempt, message, timeout, cancelled, signoff=loop.settings.signoff)
        finally:
            self.custody.warn(*watch.save_what_was_undone())

    def _after_hooks(self, staged: Collection[str] = ()) -> None:
        self.custody.loop.record(Abandoned())
        self.workspace.tidy({pre_commit_line(self.custody.checkout): bool(staged)}, joining=staged)
        self.custody.record_holds(self.workspace)

    def _intend(self, verdict: Verdict) -> Iteration:
        loop, iteration = self.custody.loop, self._iteration(verdict)
        with loop.locked() as state:
            if not state.active:
                raise Interrupted
            loop.record(
                Intended(iteration=iteration, position=self.workspace.attempt.position, standing=verdict.measured)
            )
        return iteration

    def _as_first_told(self, verdict: Verdict) -> Report:
        return as_first_told(self.report, self.custody.loop.state.worker, verdict.trees, self.custody.checkout.objects)

    def _iteration(self, verdict: Verdict) -> Iteration:
        state, report, turn = self.custody.loop.state, self._as_first_told(verdict), self.turn
        changes, refusal, by_worker = verdict.trees.changes, verdict.refusal, turn.assignment.role == "worker"
        blocked = by_worker and (report.status == "BLOCKED" or verdict.needs_owner)
        repairs_left = state.worker.repairs_used < self.custody.loop.settings.repairs
        repairable = refusal and refusal.repairable and repairs_left and not blocked
        number = int(turn.label) if by_worker and state.item else state.iterations + by_worker
        measured = verdict.ran_commands and (refusal is None or refusal.step != "checks")
        not_run = {each.command for each in state.worker.measured.checks if each.total is not None and refusal}
        not_run -= {each.command for each in verdict.measured.checks}
        notes = (*[UNSPOKEN] * (report.claim_is_inferred and verdict.claimed), *verdict.notes)
        return Iteration(
            number=number,
            label=turn.label,
            assignment=turn.assignment,
            started_at=turn.started_at,
            outcome="unchanged" if not changes else "kept" if not refusal else "repair" if repairable else "set_aside",
            tree=verdict.trees.tree,
            files=tuple(one_line(change.path) for change in changes[:FILES_NAMED]),
            summary=subject(report.summary, state.worker.agent_messages, number) if changes else report.summary,
            decisions=report.decisions,
            next=report.next,
            claimed=verdict.claimed,
            confirmed=verdict.claimed and not refusal and not verdict.doubt,
            verified=verdict.verified,
            doubt=clip(verdict.doubt, 2500),
            referred=bool(verdict.doubt and verdict.referral),
            proof=verdict.proof,
            blocked=blocked,
            refusal=refusal,
            tests_before=state.worker.measured.tests,
            tests=None if not_run else verdict.measured.tests,
            metric=verdict.measured.metric if measured else None,
            declared=verdict.declared,
            objection=verdict.objection,
            remark=verdict.remark,
            change=None if refusal else verdict.change,
            withdrawn=() if refusal else verdict.withdrawn,
            judge_approved=verdict.judge_approved and not refusal,
            assurance=None if refusal else verdict.assurance,
            notes=tuple(dict.fromkeys(one_line(note, NOTE_BYTES) for note in notes)),
        )


def _refused(verdict: Verdict, reason: str, detail: str = "") -> Verdict:
    return verdict._replace(refusal=Refusal(step="commit", reason=reason, detail=detail), verified=False, doubt="")
