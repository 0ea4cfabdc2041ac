"""`merge`: the loop's kept work goes onto the branch that it started from, once the two pass the gate together."""

from collections.abc import Callable
from shlex import quote
from typing import NamedTuple

from perpetuum.core.errors import CheckoutTrouble, PerpetuumError, Refused
from perpetuum.core.items import Carry
from perpetuum.core.text import count_of, one_line
from perpetuum.core.work import Measurements, Refusal
from perpetuum.engine.control import settle
from perpetuum.engine.trial_run import TrialRun, trial_run
from perpetuum.gate.commands import quoted
from perpetuum.gate.markers import with_markers
from perpetuum.gate.objections import named
from perpetuum.liveness import how_to_go_on, still_holds_checkout
from perpetuum.ratchet.advance import advance, holder_of, require_way_clear
from perpetuum.ratchet.combine import combine
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.item_branches import is_ancestor
from perpetuum.ratchet.successors import MERGED_TRAILER, Logged, log, reverted, successors
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.files import listing, readable
from perpetuum.workspace.starting_branch import starting_branch

TRIES = 3
"""The gate runs again if the target moves meanwhile, but not for ever."""
SUBJECTS_LISTED = 40


class NotMerged(PerpetuumError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Nothing was merged. {cause}")


def merge(loop: Loop, home: Place, show: Callable[[str], None], *, squash: bool) -> str:
    """Returns what to tell the owner. The only step that changes anything of theirs is the last."""
    position = loop.state.worker.position
    if position is None:
        raise Refused(f"Loop {loop.name} has not run yet, so there is nothing to merge.")
    branch = position.branch.removeprefix("refs/heads/")
    if not (loop.settings.worktree or loop.settings.branch):
        return f"Loop {loop.name} worked on {branch or 'your checkout'} itself, so there is nothing to merge."
    if loop.settings.pr and loop.settings.in_slots and not loop.state.last_commit:
        return f"The items of loop {loop.name} go out as pull requests, one each. Merge them there."
    _require_at_rest(loop)
    _require_tests_settled(loop)
    if (target := starting_branch(home.root, loop.contract)) is None:
        raise Refused(f"There is no telling which branch loop {loop.name} started from. Type: git merge {branch}")
    with trial_run(loop, home, "merge", show) as trial:
        merger = _Merger(trial, home, branch, target, _tip(trial, branch), squash)
        try:
            for _ in range(TRIES):
                if said := merger.attempt():
                    return said
        except CheckoutTrouble as trouble:
            raise NotMerged(f"{trouble}\nThen type the command again.") from None
    raise NotMerged(f"{target} keeps moving while the checks run. Type the command again when it is at rest.")


def _require_at_rest(loop: Loop) -> None:
    state = loop.state
    if state.active:
        raise Refused(
            f"Loop {loop.name} is still {state.phase}. To merge what it has kept so far, "
            f"first type: perpetuum pause --name {loop.name}"
        )
    if still_holds_checkout(loop, state):
        raise Refused(f"The last turn of loop {loop.name} is still running. Type the command again once it is over.")
    if loop.place.git_dir.is_dir():
        settle(loop)


def _require_tests_settled(loop: Loop) -> None:
    """Merging would make the agent's version of the tests the owner's."""
    state = loop.state
    if asked := [each for each in state.unapproved_changes if each.item not in state.items]:
        raise Refused(
            f"Nothing was merged: a change to your tests awaits your approval. `perpetuum status` shows it. "
            f"To approve it: perpetuum answer {asked[0].id} yes --name {loop.name}"
        )
    declined = [each for each in state.asked_changes if each.change in state.declined_changes]
    if not state.verified and (asked := [each for each in declined if each.item not in state.items]):
        raise Refused(
            f"Nothing was merged: the branch still has the change to your tests that you declined in {asked[0].id}. "
            f"To have it put back: {how_to_go_on(loop, state) or 'perpetuum drop N'}"
        )


def _tip(trial: TrialRun, branch: str) -> str:
    """If the branch was deleted, where the loop left it."""
    worker = trial.loop.state.worker
    last = worker.position.head if worker.position else None
    tip = trial.checkout.history.resolve(f"refs/heads/{branch}") or last
    if tip is None:
        raise Refused(f"{branch} has no commit, so there is nothing to merge.")
    if (tip != last and not worker.ownership.with_owner) or (worker.position and worker.position.gated):
        raise Refused(
            f"{branch} may hold commits of the agent's that have not passed the gate. "
            f"To have them ruled on: {how_to_go_on(trial.loop, trial.loop.state) or f'git log {branch}'}"
        )
    return tip


class _Merger(NamedTuple):
    trial: TrialRun
    home: Place
    branch: str
    target: str
    tip: str
    squash: bool

    def attempt(self) -> str | None:
        """None if the target has moved meanwhile."""
        trial, objects, target = self.trial, self.trial.checkout.objects, self.target
        onto = objects.git.line("rev-parse", f"refs/heads/{target}")
        base = self._base(onto)
        commits = log(objects.git, [self.tip], [onto, base])
        tree, conflicts = combine(objects, base, onto, self.tip) if commits else (objects.tree_of(onto), ())
        if (not objects.diff(onto, tree) and not conflicts) or self._has_all(onto, commits):
            return self._nothing_new(onto)
        if conflicts:
            files = listing(map(readable, conflicts), 10)
            raise NotMerged(f"{self.branch} conflicts with {target} in {files}.\n{self._cure('resolve that')}")
        if holder := trial.holder_of(target):
            require_way_clear(objects, holder, onto, tree)
        self._require_no_markers(onto, tree)
        tested = self._gate(onto, tree, commits)
        commit = self._commit(onto, tree, commits)
        holder = trial.holder_of(target)
        if not advance(trial.checkout, target, onto, commit, f"merge {self.branch}", trial.timeout):
            return None
        way_back = f"{self.home.git_in(holder.root)} reset --keep" if holder else f"git branch --force {quote(target)}"
        return (
            f"Merged {count_of(len(commits), 'commit')} of {self.branch} into {target}"
            f"{' as one' if self.squash else ''}, which is now at {commit[:7]}. {tested}{self._left_out()}\n"
            f"To undo it: {way_back} {onto[:12]}"
        )

    def _base(self, onto: str) -> str:
        """After a squash, git itself does not know how far the branch has been merged."""
        git = self.trial.checkout.git
        if (base := git.ask("merge-base", onto, self.tip)) is None:
            raise NotMerged(f"{self.branch} and {self.target} have no commit in common.")
        undone = reverted(git, later := log(git, [onto], [self.tip]))
        for merged in (
            last for each in later if not each.id.startswith(undone) for last in each.trailers(MERGED_TRAILER)
        ):
            if is_ancestor(git, base, merged) and is_ancestor(git, merged, self.tip):
                base = merged
        return base

    def _has_all(self, onto: str, commits: list[Logged]) -> bool:
        """By a rebase or a squash of the owner's, on which they may have built since."""
        ids = [each.id for each in commits]
        return len(successors(self.trial.checkout.objects, ids, onto)) == len(ids)

    def _nothing_new(self, onto: str) -> str:
        loop = self.trial.loop
        if not loop.state.kept:
            return f"Loop {loop.name} has kept nothing, so there is nothing to merge."
        git = self.trial.checkout.git
        undone = log(git, reverted(git, log(git, [onto], [self.tip])), walk=False)
        ours = [
            each.id[:7]
            for each in undone
            if loop.name in each.trailers("Perpetuum-Loop") and not each.trailers(MERGED_TRAILER)
        ]
        since = (
            f" But {self.target} has reverted {listing(ours, 5)}. To have that again, revert the revert."
            if ours
            else ""
        )
        return f"{self.branch} is already merged into {self.target}.{since}{self._left_out()}"

    def _left_out(self) -> str:
        items = [item for item, work in self.trial.loop.state.items.items() if work.head]
        return f" Not included, because it has not landed: {listing(items, 10)}." if items else ""

    def _gate(self, onto: str, tree: str, commits: list[Logged]) -> str:
        trial, state = self.trial, self.trial.loop.state
        before = trial.measure(onto, f"running the checks on {self.target}")
        # The owner may have let tests go: by approving that, or with a commit of their own.
        may_go = any(each.change for each in state.questions) or not all(each.marks for each in commits)
        settings = trial.settings.model_copy(update={"allow_test_removal": True} if may_go else {})
        before = before.model_copy(update={"lineage": state.worker.measured.lineage})
        verdict = trial.gate(onto, tree, before, settings, "running the checks on the two together")
        merged = verdict.measured
        if refusal := verdict.refusal or self._undoes_the_loops_gains(merged) or self._brings_failures(before, merged):
            raise NotMerged(
                f"On top of {self.target}, {refusal.reason}.\n{refusal.detail}".rstrip()
                + f"\nThe whole output is in {trial.evidence}. {self._cure('put that right')}"
            )
        if not (settings.has_checks or settings.metric):
            return "The loop has no check, so nothing tested the result."
        red = trial.failing(merged)
        return f"Nothing broke, but this fails as before: {listing(red, 3)}." if red else "The result passed the gate."

    def _undoes_the_loops_gains(self, merged: Measurements) -> Refusal | None:
        """What fails on the target too is the target's own affair, unless the loop had put it right."""
        trial, state = self.trial, self.trial.loop.state
        own, red = state.worker.measured, trial.failing(merged)
        gains = trial.passing(own) | {quoted(check.command) for check in own.checks if check.green}
        copy_works = not (trial.settings.no_clean_copy or (state.origin and state.origin.copy_fault))
        if state.first_measured and copy_works:
            gains -= trial.passing(state.first_measured)
        if not (lost := sorted(red & gains)):
            return None
        reason = named(lost, f"fails, though it passes on {self.branch}", f"fail, though they pass on {self.branch}")
        return Refusal(step="checks", reason=reason, detail=next(c.excerpt for c in merged.checks if not c.green))

    def _brings_failures(self, before: Measurements, merged: Measurements) -> Refusal | None:
        """The gate lets an attempt add a failing test. Only a check that is red on the target already may get one."""
        trial, own = self.trial, self.trial.loop.state.worker.measured
        for check in (check for check in merged.checks if not check.green):
            then, ours, now = (_only(check.command, each) for each in (before, own, merged))
            known = trial.failing(then)
            if known:
                known |= trial.failing(ours) - trial.unloadable(ours)
            if new := sorted(trial.failing(now) - known):
                return Refusal(step="checks", reason=named(new, "fails", "fail"), detail=check.excerpt)
        return None

    def _require_no_markers(self, onto: str, tree: str) -> None:
        """The owner may have committed a conflict on the loop's branch."""
        theirs = Carry(head=self.trial.loop.state.last_commit)
        if left := with_markers(self.trial.checkout.objects, onto, tree, theirs):
            files = listing(map(readable, left), 10)
            raise NotMerged(f"{self.branch} has conflict markers in {files}. Remove them there, and commit.")

    def _commit(self, onto: str, tree: str, commits: list[Logged]) -> str:
        git, loop = self.trial.checkout.git, self.trial.loop
        if not self.squash and is_ancestor(git, onto, self.tip) and not _wants_merge_commits(git):
            return self.tip
        subjects = [f"- {each.subject}" for each in commits if len(each.parents) < 2]
        if len(subjects) > SUBJECTS_LISTED:
            subjects[SUBJECTS_LISTED:] = [f"- and {len(subjects) - SUBJECTS_LISTED:,} more"]
        body, ours = "\n".join(subjects), f"Perpetuum-Loop: {loop.name}"
        if self.squash:
            subject = one_line(loop.contract.task.strip().partition("\n")[0].lstrip("# "), 200) or loop.name
            return self.trial.commit(tree, (onto,), subject, body, ours, f"{MERGED_TRAILER}: {self.tip}")
        return self.trial.commit(tree, (onto, self.tip), f"Merge branch '{self.branch}'", body, ours)

    def _cure(self, what: str) -> str:
        holder = holder_of(self.trial.checkout.git, self.branch)
        where = f"In {holder.root}, type" if holder else f"Type `git switch {self.branch}` and"
        return f"{where} `git merge {self.target}`, {what} and commit. Then type the command again."


def _only(command: str, measured: Measurements) -> Measurements:
    return Measurements(checks=tuple(check for check in measured.checks if check.command == command))


def _wants_merge_commits(git: Git) -> bool:
    return git.ask("config", "--type=bool", "merge.ff") == "false"
