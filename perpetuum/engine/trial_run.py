"""Gates and commits a tree that no checkout holds, in clean copies. It is for the owner's `merge` and `drop`."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from perpetuum.core.commit_message import own_message
from perpetuum.core.contract import Settings
from perpetuum.core.errors import CheckoutTrouble, Refused
from perpetuum.core.position import Trees
from perpetuum.core.work import Assignment, CheckResult, Measurements, Refusal
from perpetuum.engine.announcing import announce
from perpetuum.engine.executors import executor_for
from perpetuum.engine.judge import AgentJudge
from perpetuum.gate import checks, metric
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.gate.commands import quoted
from perpetuum.gate.evaluate import evaluate
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.in_copy import run_each
from perpetuum.gate.outcomes import PASSED, UNLOADABLE, RecordedTests, failing
from perpetuum.liveness import still_holds_checkout, why_dead
from perpetuum.ratchet.advance import Holder, NewCommit, as_worktree, commit_as_owner, holder_of
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.conventions import convention_in
from perpetuum.ratchet.objects import as_changes
from perpetuum.store.catalog import active_loop
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.workspace.copier import Copier
from perpetuum.workspace.worktree import copy_hooks

ON_EACH_ATTEMPT = {"protect": (), "scope": (), "max_files": 0, "min_delta": 0, "target": None}
"""These limit what the agent does in one step, and have been held against each."""
EXCERPT_BYTES = 1500


class TrialRun:
    def __init__(self, loop: Loop, checkout: Checkout, name: str, show: Callable[[str], None]) -> None:
        self.loop, self.checkout, self.evidence, self._show = loop, checkout, loop.evidence(name), show
        self.settings = loop.settings.model_copy(update=ON_EACH_ATTEMPT)
        self.timeout = loop.settings.check_timeout.total_seconds()
        self.stop: Callable[[], bool] = lambda: False

    def measure(self, commit: str, doing: str, tree: str | None = None) -> Measurements:
        """A check that cannot even run there, perhaps for want of a script that came later, counts as red."""
        tree, measured = tree or self.checkout.objects.tree_of(commit), Measurements()
        if not (self.settings.check or self.settings.metric):
            return measured
        with self._copy(commit, tree, doing, "before") as tools:
            verdict = Verdict(Trees(tree, tree, (), commit), measured)
            for step in (checks.baseline, metric.baseline):
                try:
                    verdict = step(verdict, Terms(self.settings, measured, Assignment()), tools)
                except Refused:
                    continue
        red = tuple(CheckResult(command=line, green=False) for line in self.settings.check)
        return verdict.measured.model_copy(update={"checks": verdict.measured.checks or red})

    def gate(self, commit: str, tree: str, before: Measurements, settings: Settings, doing: str) -> Verdict:
        """`tree` as an attempt on top of `commit`, with the final checks of `settings` too."""
        objects, terms = self.checkout.objects, Terms(settings, before, Assignment())
        trees = Trees(objects.tree_of(commit), tree, as_changes(objects.diff(commit, tree)), commit)
        if not (settings.has_checks or settings.metric):
            return Verdict(trees, before)
        with self._copy(commit, tree, doing, "after", trees) as tools:
            verdict = evaluate(trees, terms, tools)
            if verdict.refusal and verdict.refusal.step == "metric" and verdict.measured.metric == before.metric:
                verdict = verdict._replace(refusal=None if before.metric is not None else verdict.refusal)
            if verdict.refusal or not settings.final_check:
                return verdict
            last = run_each(settings.final_check, terms, tools, "final-check", until_red=True)[-1]
        reason, detail = f"the final check {quoted(last.command)} fails", excerpt(last.output, EXCERPT_BYTES)
        return verdict if last.green else verdict._replace(refusal=Refusal(step="checks", reason=reason, detail=detail))

    def commit(self, tree: str, parents: tuple[str, ...], subject: str, body: str, *trailers: str) -> str:
        checkout = self.checkout
        with self._copier().open(parents[0], tree) as (copy, _):
            message = own_message(subject, body, convention_in(checkout.root), *trailers)
            with as_worktree(checkout, copy.root, parents) as there:
                copy_hooks(checkout.root, copy.root)
                return commit_as_owner(there, NewCommit(tree, parents, message, self.settings.signoff), self.timeout)

    def holder_of(self, branch: str) -> Holder | None:
        """Its files are not changed under the agent of another loop."""
        holder = holder_of(self.checkout.git, branch)
        other = active_loop(Place.around(holder.root), self.loop.clock) if holder else None
        if other and other.name != self.loop.name and _is_at_work(other):
            raise CheckoutTrouble(
                f"Loop {other.name} is at work on {branch}. Type: perpetuum pause --name {other.name}"
            )
        return holder

    def failing(self, measured: Measurements) -> set[str]:
        """Each test that fails, and each red check that names none."""
        return {
            name
            for check in measured.checks
            if not check.green
            for name in failing(RecordedTests.of(check, self.loop.folder).tests) or [quoted(check.command)]
        }

    def passing(self, measured: Measurements) -> set[str]:
        return self._with_outcome(PASSED, measured)

    def unloadable(self, measured: Measurements) -> set[str]:
        return self._with_outcome(UNLOADABLE, measured)

    def _with_outcome(self, outcome: str, measured: Measurements) -> set[str]:
        tests = (each for check in measured.checks for each in RecordedTests.of(check, self.loop.folder).tests.items())
        return {name for name, outcomes in tests if set(outcomes) == {outcome}}

    @contextmanager
    def _copy(self, commit: str, tree: str, doing: str, name: str, trees: Trees | None = None) -> Iterator[Tools]:
        copier, evidence = self._copier(), self.evidence / name
        with announce(self.loop, self._show, doing), copier.open(commit, tree) as (copy, executor):
            copy.trees = trees or copy.trees
            judge = AgentJudge(self.loop, evidence, self.stop)
            yield Tools(copy, executor, copier, judge, self.loop.folder, evidence, self.stop)

    def _copier(self) -> Copier:
        listed = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = self.checkout.git.fields(*listed)
        return Copier(self.checkout, executor_for(self.loop), self.loop.settings.copy, ignored=lambda: ignored)


@contextmanager
def trial_run(loop: Loop, home: Place, name: str, show: Callable[[str], None]) -> Iterator[TrialRun]:
    """The copies get their dependencies from the loop's checkout, or from `home` if that is gone."""
    place, folder = loop.place if (loop.place.root / ".git").exists() else home, loop.folder / "trial"
    with sole_trial(loop):
        for left in (folder, loop.evidence(name)):
            shutil.rmtree(left, ignore_errors=True)
        _copy_notes(loop.folder / "ratchet", folder)
        yield TrialRun(loop, Checkout(place.root, place.git_dir, folder, loop.name), name, show)


@contextmanager
def sole_trial(loop: Loop) -> Iterator[None]:
    lock = FileLock(loop.folder / "trial.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise Refused(f"A merge or a drop of loop {loop.name} is under way. Wait until it has finished.") from None
    try:
        yield
    finally:
        lock.release()


def _is_at_work(loop: Loop) -> bool:
    state = loop.state
    is_busy = state.phase == "running" or (state.active and state.worker.at_work)
    return still_holds_checkout(loop, state) or (is_busy and not why_dead(loop, state))


def _copy_notes(ratchet: Path, folder: Path) -> None:
    """On which ignored files are the owner's. A folder of its own keeps these copies apart from a driver's."""
    folder.mkdir()
    for note in (each for each in ratchet.glob("*") if each.is_file() and each.name != "busy"):
        if not note.name.startswith(("index", "snapshot")):
            shutil.copy2(note, folder)
