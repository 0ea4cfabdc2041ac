"""Lands finished items on the loop's branch, which moves only to a tree that has passed the gate."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from perpetuum.core import events as on
from perpetuum.core.assurance import DeclaredChange
from perpetuum.core.errors import CheckoutTrouble, Obstacle
from perpetuum.core.file_kinds import names_dependencies
from perpetuum.core.items import Arrival, ItemWork, Merge
from perpetuum.core.origin import Origin
from perpetuum.core.phases import Wait
from perpetuum.core.status_block import Report
from perpetuum.core.text import one_line
from perpetuum.core.work import Assignment, OpenTurn, Refusal
from perpetuum.engine import anchoring
from perpetuum.engine.baseline import Baseline
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.gating import Gatekeeper
from perpetuum.engine.machine import Machine
from perpetuum.gate import gains
from perpetuum.gate.base import Terms, Verdict
from perpetuum.gate.checks import DETAIL_BYTES
from perpetuum.gate.claim.clean_run import first_worse
from perpetuum.gate.commands import quoted
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.owners.declaration import TESTS_STORED
from perpetuum.modes.table import shared_mode
from perpetuum.parallel.taking_up import with_declared_changes
from perpetuum.ratchet import item_branches, laying
from perpetuum.ratchet.combine import combine
from perpetuum.ratchet.objects import news, olds
from perpetuum.ratchet.set_aside import set_aside
from perpetuum.store.loop import Loop
from perpetuum.system.files import listing, readable
from perpetuum.workspace.in_place import InPlace

MOST_TIMES_RED = 3


class Stacked(NamedTuple):
    item: str
    work: ItemWork
    tree: str
    """The branch's tip with this item, and with those before it in the batch."""


@dataclass
class LandingKit(GateKit):
    """Each item has been judged, and held to --max-files iteration by iteration."""

    origin: Origin | None = None
    changes: list[DeclaredChange] = field(default_factory=list)

    def terms(self, assignment: Assignment, report: Report) -> Terms:
        terms = super().terms(assignment, report)
        return terms._replace(
            settings=terms.settings.model_copy(update={"max_files": 0}),
            judging="never",
            origin=self.origin or terms.origin,
            declared=" ".join(change.reason for change in self.changes),
            open_changes=(),
            declined_changes=(),
        )


class MergeQueue:
    """An `Outlet`."""

    def __init__(self, kit: GateKit) -> None:
        self._kit = LandingKit(kit.custody, kit.stop, kit.show)
        self._custody, self._loop, self._objects = kit.custody, kit.custody.loop, kit.custody.checkout.objects

    def start_for(self, slot: Loop) -> str:
        return self._custody.position.head or ""

    def objection(self, gatekeeper: Gatekeeper) -> str:
        return ""

    def conclude(self) -> bool:
        return False

    def wait(self) -> Wait | None:
        return None

    def has_work(self) -> bool:
        return bool(self._loop.state.finished_items)

    def work(self) -> None:
        """Whatever has piled up is one batch, after the halves of one that failed.

        An item that declares a change to the tests goes alone.
        """
        state = self._loop.state
        halves = ([item for item in half if item in state.finished_items] for half in state.halves)
        waiting = next(filter(None, halves), state.finished_items)
        plain = [item for item in waiting if not self._declared_by([item])]
        try:
            self._land(plain if waiting[:1] == plain[:1] else waiting[:1])
        finally:
            self._custody.let_go()

    def _land(self, items: Sequence[str]) -> None:
        self._custody.set_unfinished_aside()
        Baseline(self._kit).take_up()
        if not (batch := self._stack([item for item in items if item in self._loop.state.finished_items])):
            return
        if (refusal := self._try(batch)) is None:
            return
        if len(batch) == 1:
            self._send_back(batch[0].item, refusal)
            return
        self._loop.record(on.Bisected(items=tuple(each.item for each in batch), reason=refusal.reason))

    def _stack(self, items: Sequence[str]) -> list[Stacked]:
        """One that conflicts only with another of the batch waits, since that one may not land."""
        batch, tip = list[Stacked](), self._custody.position.head or ""
        for item in items:
            work = self._loop.state.items[item]
            tree, conflicts = combine(self._objects, work.base, batch[-1].tree if batch else tip, work.head)
            if not conflicts:
                batch.append(Stacked(item, work, tree))
            elif not batch:
                refusal = Refusal(
                    step="merge", reason=one_line(f"it conflicts with the branch in {listing(conflicts)}")
                )
                self._send_back(item, refusal, tuple(map(readable, conflicts)))
        return batch

    def _try(self, batch: list[Stacked]) -> Refusal | None:
        """None: it has landed, or something came between and it is still in the queue."""
        loop, position, items = self._loop, self._custody.position, tuple(each.item for each in batch)
        tree, label = self._with_uncommitted(batch), f"{batch[-1].work.iteration}-landing-{len(batch)}"
        loop.record(on.Merging(merge=Merge(items=items, tree=tree, label=label)))
        workspace = self._kit.workspace(laying.lay(self._custody.checkout, position, tree, label))
        try:
            verdict = self._verdict(workspace, batch)
            if not verdict.refusal and verdict.trees.head == position.head:
                self._move_branch(batch, verdict, workspace)
            return verdict.refusal
        finally:
            if (merge := loop.state.merge) and not merge.arrivals:
                self._take_back(workspace)

    def _with_uncommitted(self, batch: list[Stacked]) -> str:
        """Of the loop's worktree: such as a plan file that every worktree was given, or an edit of the owner's."""
        objects, position = self._objects, self._custody.position
        changed = objects.diff(position.head, batch[-1].tree)
        touched = changed.keys() & self._custody.checkout.owners_work(position).keys()
        if at_risk := [p for p in touched if all(p in objects.diff(each.work.start, position.tree) for each in batch)]:
            raise CheckoutTrouble(
                f"Finished work changes {listing(at_risk)}, where {self._loop.place.root} has uncommitted changes. "
                "Commit or undo those."
            )
        return objects.graft(position.tree, news(changed))

    def _verdict(self, workspace: InPlace, batch: list[Stacked]) -> Verdict:
        loop, kit, attempt = self._loop, self._kit, workspace.attempt
        kit.origin, kit.changes = None, self._declared_by([each.item for each in batch])
        if kit.changes and (origin := loop.state.origin):
            seen = loop.state.model_copy(update={"item": batch[0].item})
            kit.origin = origin.model_copy(update={"tests": with_declared_changes(self._objects, origin.tests, seen)})
        if loop.state.merge and attempt.tree != loop.state.merge.tree:
            unwritten = listing(self._objects.diff(attempt.tree, loop.state.merge.tree))
            return self._refused(workspace, f"{unwritten} could not be written in the loop's worktree")
        if self._changes_dependencies(workspace) and (fault := Machine(kit, workspace).set_up_afresh()):
            return self._refused(workspace, fault)
        turn = OpenTurn(assignment=Assignment(), label=attempt.label, started_at=loop.clock.now())
        verdict = Gatekeeper(kit).verdict(workspace, turn, Report())
        known = {test for change in kit.changes for test in change.tests}
        if verdict.change and len(known) < TESTS_STORED and (more := set(verdict.change.tests) - known):
            return self._refused(workspace, f"it changes more of the owner's tests than it declared: {listing(more)}")
        lost = (gains.lost(each.work.gains, verdict.measured, loop.folder) for each in batch)
        refusal = verdict.refusal or next(filter(None, lost), None)
        return verdict._replace(refusal=refusal or self._without_owners_edits(workspace, verdict, batch[0].work))

    def _without_owners_edits(self, workspace: InPlace, verdict: Verdict, work: ItemWork) -> Refusal | None:
        """What lies uncommitted in the loop's worktree is on no tip. What every worktree is given may stay."""
        objects, position, terms = self._objects, workspace.attempt.position, self._kit.terms(Assignment(), Report())
        uncommitted, given = objects.diff(position.head, position.tree), objects.diff(work.base, work.start)
        edits = uncommitted.keys() - given.keys() - objects.diff(position.tree, verdict.trees.tree).keys()
        if not (edits and terms.can_copy):
            return None
        tree, tools = (
            objects.graft(verdict.trees.tree, olds(uncommitted, edits)),
            self._kit.tools(workspace, workspace.attempt.label),
        )
        if (run := first_worse(tree, position.head, verdict.measured, terms, tools)) is None:
            return None
        reason = f"{quoted(run.command)} passes only with {listing(edits)}, which the branch does not have"
        return Refusal(step="checks", reason=one_line(reason, 240), detail=excerpt(run.output, DETAIL_BYTES))

    def _refused(self, workspace: InPlace, reason: str) -> Verdict:
        refusal = Refusal(step="merge", reason=one_line(reason, 240), detail=reason)
        return Verdict(workspace.trees, self._loop.state.worker.measured, refusal)

    def _move_branch(self, batch: list[Stacked], verdict: Verdict, workspace: InPlace) -> None:
        loop, checkout, position = self._loop, self._custody.checkout, workspace.attempt.position
        # What a check has brought up to date, such as a lock file, goes with the last commit.
        last = self._objects.graft(
            self._objects.tree_of(position.head or ""), news(self._objects.diff(position.tree, verdict.trees.tree))
        )
        arrivals, parent = list[Arrival](), position.head or ""
        for (item, work, _), tree in zip(batch, [*(each.tree for each in batch[:-1]), last], strict=True):
            if self._objects.diff(parent, tree):
                parent = item_branches.commit_on(checkout.git, parent, tree, work.message)
                arrivals.append(Arrival(item=item, commit=parent, iteration=work.iteration))
        if self._kit.origin:
            anchoring.pin(self._custody, self._kit.origin)
        with loop.locked() as state:
            if not (state.active and state.merge and set(state.merge.items) <= set(state.finished_items)):
                return
            passed = {"tree": verdict.trees.tree, "measured": verdict.measured, "origin": self._kit.origin}
            merge = state.merge.model_copy(update={**passed, "arrivals": tuple(arrivals)})
            loop.record(on.Merging(merge=merge))
        if not arrivals:
            self._custody.record_landing(merge, position)
            return
        try:
            with checkout.writing():
                checkout.history.move(position.head, parent, f"land {', '.join(merge.items)}")
        finally:
            self._custody.finish_merge()
        self._custody.warn(*verdict.notes)

    def _take_back(self, workspace: InPlace) -> None:
        with suppress(Obstacle):  # Then the next hold on the worktree does it.
            self._custody.record_holds(workspace)
            set_aside(self._custody.checkout, workspace.attempt, workspace.attempt.label)
            self._loop.record(on.Abandoned())
            if self._changes_dependencies(workspace):
                workspace = self._kit.workspace(self._custody.collect(self._custody.spare_label))
                self._custody.warn(*filter(None, [Machine(self._kit, workspace).set_up_afresh()]))

    def _send_back(self, item: str, refusal: Refusal, clashes: tuple[str, ...] = ()) -> None:
        loop = self._loop
        with loop.locked():
            loop.record(on.SentBack(item=item, refusal=refusal, clashes=clashes))
            state = loop.state
            unit = next((unit for unit in state.plan.units if unit.id == item and unit.open), None)
            if unit and state.items[item].times_red >= MOST_TIMES_RED:
                why = f"it passes in its own worktree, but {MOST_TIMES_RED} times not on the branch: {refusal.reason}"
                loop.record(*shared_mode(loop.settings.mode).give_up(loop.contract, state, unit, why))

    def _changes_dependencies(self, workspace: InPlace) -> bool:
        return bool(self._loop.settings.setup) and any(names_dependencies(c.path) for c in workspace.attempt.changes)

    def _declared_by(self, items: Sequence[str]) -> list[DeclaredChange]:
        standing = (each for each in self._loop.state.questions if each.granted or each.answer is None)
        return [each.change for each in standing if each.change and each.item in items]
