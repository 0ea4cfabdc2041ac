"""Whose the changes in the checkout are. The loop holds it while the agent works, and lets go whenever it stops."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count

from perpetuum.core.errors import Dispute, Interrupted, Obstacle
from perpetuum.core.events import (
    Abandoned,
    Concluded,
    Event,
    Folded,
    Held,
    Landed,
    Lost,
    Released,
    SetAside,
    Steered,
    Warned,
)
from perpetuum.core.items import Merge
from perpetuum.core.position import Position
from perpetuum.core.text import clip, one_line, redact
from perpetuum.core.waits import Deferred
from perpetuum.core.work import Iteration
from perpetuum.engine.notices import notice
from perpetuum.engine.spending import count_orphan
from perpetuum.execution.process import end_tagged
from perpetuum.ratchet import handover
from perpetuum.ratchet.attempt import Attempt, collect
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.commit import Kept, recover_keep
from perpetuum.ratchet.handover import Hold
from perpetuum.ratchet.pack import pack_loose_objects
from perpetuum.ratchet.pins import read_attempt
from perpetuum.ratchet.repository import drop_attempts
from perpetuum.ratchet.set_aside import recover_set_aside, set_aside
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.files import listing
from perpetuum.workspace.ignored import IgnoredWatch
from perpetuum.workspace.in_place import InPlace

ITERATIONS_A_PACK = 500
NOTE_BYTES = 600


def checkout_of(loop: Loop, anywhere: Place | None = None) -> Checkout:
    """`anywhere` stands in for a checkout that is gone, for a caller that needs only the refs."""
    place = loop.place if anywhere is None or loop.place.root.is_dir() else anywhere
    if not place.root.is_dir():
        raise Obstacle(f"The checkout of loop {loop.name} is gone. Its commits are still on its branch.")
    return Checkout(place.root, place.git_dir, loop.private / "ratchet", loop.name, loop.slot)


class Custody:
    def __init__(self, loop: Loop, *, marked: bool = False) -> None:
        """`marked`: the agent's git runs under `AGENT_NAME`."""
        self.loop, self._marked = loop, marked
        self.checkout = checkout_of(loop)
        self.shares_tag = False
        """Processes with the loop's tag may be those of its slots, at work right now."""

    @property
    def position(self) -> Position:
        position = self.loop.state.worker.position
        if position is None:
            raise Obstacle("The journal has lost the loop's baseline. Cancel the loop and start a new one.")
        return position

    @property
    def spare_label(self) -> str:
        """For a tree that no iteration has ruled on. A slot may set aside one of each item, with no turn counted."""
        first = self.loop.own_label(f"{self.loop.state.iterations}-unfinished-{self.loop.state.turns}")
        labels = chain([first], (f"{first}-{number}" for number in count(2)))
        return next(label for label in labels if not (self.loop.slot and self._holds_set_aside(label)))

    def _holds_set_aside(self, label: str) -> bool:
        earlier = read_attempt(self.checkout.git, self.loop.name, label)
        return earlier is not None and earlier.set_aside

    @property
    def ignored(self) -> IgnoredWatch:
        return IgnoredWatch(self.loop.settings, self.checkout, self.loop.private)

    def take_hold(self) -> None:
        count_orphan(self.loop)
        if self.loop.state.worker.ownership.unknown and not self.shares_tag:
            end_tagged(self.loop.tag)
        self._recover_intent()
        self.finish_merge()
        worker = self.loop.state.worker
        if worker.disputed:
            self.loop.record(Held(position=handover.baseline(self.checkout), owner_changed=True, fresh_start=True))
        elif worker.ownership.with_owner:
            hold = handover.take_hold(self.checkout, self.position, worker.released_tree)
            self._record_hold(hold._replace(owner_changed=self.ignored.take_hold() or hold.owner_changed))
        elif worker.ownership.unknown:
            old, hold = self.position.head, handover.take_hold(self.checkout, self.position, None)
            self._record_hold(hold, after_crash=True)
            if hold.position.head != old:
                was, now = ((each or "nothing")[:7] for each in (old, hold.position.head))
                moved = f"The branch moved from {was} to {now} when the loop was cut off."
                self.warn(f"{moved} That counts as your doing, and has not passed the gate.")
            if hold.pending:
                self.warn(f"Changes found after the loop was cut off must pass the gate: {listing(hold.pending, 20)}")

    def record_holds(self, workspace: InPlace) -> None:
        while workspace.holds:
            self._record_hold(workspace.holds.pop(0))

    @contextmanager
    def after_turn(self, workspace: InPlace) -> Iterator[None]:
        """No agent is at work meanwhile, so what changes that is not our doing is the owner's, however this ends."""
        last = self.loop.state.worker.last
        try:
            yield
        except (Interrupted, Obstacle, Deferred):
            self._hand_back(workspace, last, look=False)
            raise
        self._hand_back(workspace, last, look=True)

    def warn(self, *notes: str) -> None:
        self.loop.record(*(Warned(text=one_line(note, NOTE_BYTES)) for note in notes))

    def notice(self, prompt: str, **values: str) -> str:
        return notice(self.loop, prompt, **values)

    def require_restored(self) -> None:
        """Setting an attempt aside cannot undo what it did to protected files that git ignores."""
        state = self.loop.state
        if (
            state.worker.last
            and state.worker.last.refusal
            and state.worker.last.refusal.step == "guards"
            and not state.worker.failed_tree
        ):
            self.ignored.require_unchanged(state.worker.measured)

    def let_go(self) -> None:
        if (
            self.loop.state.worker.ownership.with_owner
            or self.loop.state.worker.disputed
            or self.loop.state.worker.position is None
        ):
            return
        try:
            self.take_hold()
            attempt = collect(self.checkout, self.position, self.spare_label, marked=self._marked)
            self.ignored.let_go()
        except Obstacle:
            self.loop.record(Lost())
            return
        self._record_collected(attempt)
        self.warn(*attempt.notes)
        self.loop.record(Released(position=attempt.position, tree=attempt.tree))

    def collect(self, label: str) -> Attempt:
        attempt = collect(self.checkout, self.position, label, marked=self._marked)
        self._record_collected(attempt)
        return attempt

    def may_restore(self, attempt: Attempt, reason: str) -> None:
        """Raises unless everything in the attempt is the agent's own, and private."""
        worker, paths = self.loop.state.worker, [change.path for change in attempt.changes]
        if attempt.held_by or attempt.position.gated:
            holder = attempt.held_by or "a remote, a tag, another branch or a later commit"
            raise Dispute(
                f"The attempt failed the gate ({reason}), but {holder} already holds its commits, so they "
                "stay. Revert what you do not want. On resuming, whatever is in the checkout counts as yours."
            )
        if worker.unsure and not self.loop.settings.worktree:
            doubt = f"Changes from when the loop was cut off failed the gate ({reason}). They may be yours"
        elif worker.tangled:  # Whichever paths the attempt has now: those lines may have moved.
            doubt = f"The attempt failed the gate ({reason}). Some lines in {listing(worker.tangled)} may be yours"
        else:
            return
        raise Dispute(
            f"{doubt}, so they stay: {one_line(', '.join(paths[:20]), 400)}. Undo what you do not want. "
            "On resuming, whatever is in the checkout counts as yours."
        )

    def set_unfinished_aside(self) -> None:
        """Before an ending at a limit. What cannot safely be restored stays as it is."""
        with suppress(Obstacle):
            self.take_hold()
            state, attempt = self.loop.state, self.collect(self.spare_label)
            if attempt.changes:
                self.may_restore(attempt, "")
                ruled_on = state.worker.last is not None and state.worker.last.tree == attempt.tree
                label = state.worker.last.label if state.worker.last and ruled_on else self.spare_label
                notes = set_aside(self.checkout, attempt, label)
                self.loop.record(SetAside(label=label))
                taken = listing((change.path for change in attempt.changes), 12)
                self.warn(*attempt.notes, f"Taken back with the unfinished attempt: {taken}.", *notes)

    def conclude(self, iteration: Iteration, kept: Kept | None = None) -> None:
        if kept:
            note = f"Your uncommitted version of {', '.join(kept.owner_paths[:5])} was committed first, as yours."
            notes = (*iteration.notes, one_line(note, 400)) if kept.owner_commit else iteration.notes
            iteration = iteration.model_copy(
                update={"commit": kept.commit, "owner_commit": kept.owner_commit, "notes": notes}
            )
        no_gain = iteration.refusal is not None and iteration.refusal.step == "metric" and iteration.metric is not None
        self.loop.record(
            Concluded(
                iteration=iteration,
                position=kept.position if kept else self.position,
                toward_plateau=no_gain and bool(self.loop.settings.plateau),
            )
        )
        if iteration.counts and iteration.number % ITERATIONS_A_PACK == 0:
            pack_loose_objects(self.checkout)

    def finish_merge(self) -> None:
        """Asks git whether the branch has moved to the items that lie in the worktree. If not, they are taken out."""
        if self.loop.slot or (merge := self.loop.state.merge) is None:
            return
        last = merge.arrivals[-1].iteration if merge.arrivals else None
        if last and (kept := recover_keep(self.checkout, self.position, merge.tree, last)):
            self.record_landing(merge, kept.position)
        else:
            self.warn(*recover_set_aside(self.checkout, self.position, merge.tree, merge.label))
            self.loop.record(Abandoned())

    def record_landing(self, merge: Merge, position: Position) -> None:
        from perpetuum.ratchet import item_branches

        for item in merge.items:
            item_branches.delete(self.checkout, item, self.loop.state.items[item].head)
        with self.checkout.writing():
            drop_attempts(self.checkout, [merge.label])
        self.loop.record(Landed(arrivals=merge.arrivals, position=position))

    def _recover_intent(self) -> None:
        """Asks git how far a verdict was carried out before the process died."""
        intent = self.loop.state.worker.intent
        if intent is None:
            return
        if intent.outcome == "set_aside":
            self.warn(*recover_set_aside(self.checkout, self.position, intent.tree, intent.label))
        if intent.outcome != "kept":
            self.conclude(intent)
        elif kept := recover_keep(self.checkout, self.position, intent.tree, intent.number):
            self.conclude(intent, kept)
        else:
            self.loop.record(Abandoned())

    def _record_collected(self, attempt: Attempt) -> None:
        worker, events = self.loop.state.worker, list[Event]()
        if attempt.base_moved:
            events.append(
                Held(
                    position=attempt.position,
                    owner_changed=True,
                    unsure=worker.unsure,
                    tangled=worker.tangled,
                    suspect=attempt.suspect,
                )
            )
        if attempt.messages:
            events.append(Folded(messages=tuple(clip(redact(message), 2000) for message in attempt.messages[-20:])))
        if attempt.nested:
            events.append(Steered(mail=(self.notice("nested", folders=one_line(listing(attempt.nested))),)))
        self.loop.record(*events)

    def _record_hold(self, hold: Hold, *, after_crash: bool = False) -> None:
        worker = self.loop.state.worker
        unsure = bool(hold.pending) and (after_crash or worker.unsure)
        tangled = tuple(sorted(hold.tangled.union(worker.tangled))) if hold.pending else ()
        changed, suspect = hold.owner_changed, tuple(sorted(hold.swept))
        self.loop.record(
            Held(position=hold.position, owner_changed=changed, unsure=unsure, tangled=tangled, suspect=suspect)
        )
        if hold.swept and not after_crash:
            self.warn(f"Your commit holds changes of the agent's that have not passed the gate: {listing(hold.swept)}.")

    def _hand_back(self, workspace: InPlace, last_before: Iteration | None, *, look: bool) -> None:
        """Records the tree that we last saw or made, unless the checkout still has it."""
        try:
            if cut_short := self.loop.state.worker.intent is not None:
                self._recover_intent()
            if cut_short and self.loop.state.worker.last == last_before:
                with suppress(Obstacle):
                    workspace.tidy({})  # A commit hook may have been at the files.
            self.record_holds(workspace)
            state, position, tree = self.loop.state, workspace.attempt.position, workspace.attempt.tree
            if state.worker.last != last_before and state.worker.failed_tree is None:
                position, tree = self.position, self.position.tree
            untouched = look and handover.is_untouched(self.checkout, position, tree)
        except Obstacle:
            self.loop.record(Lost())
            return
        if not untouched and self.loop.state.worker.ownership.with_agent:
            self.ignored.let_go()
            self.loop.record(Released(position=position, tree=tree))
