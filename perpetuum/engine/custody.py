"""Whose the changes in the checkout are. The loop holds it while the agent works, and lets go whenever it stops."""

from contextlib import suppress

from perpetuum.core.errors import Dispute, Obstacle
from perpetuum.core.events import Abandoned, Concluded, Folded, Held, Lost, Released, SetAside, Warned
from perpetuum.core.position import Position
from perpetuum.core.text import clip, one_line, redact
from perpetuum.core.work import Iteration
from perpetuum.engine.spending import count_orphan
from perpetuum.execution.process import end_tagged
from perpetuum.ratchet import handover
from perpetuum.ratchet.attempt import Attempt, collect
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.commit import Kept, recover_keep
from perpetuum.ratchet.pack import pack_loose_objects
from perpetuum.ratchet.set_aside import recover_set_aside, set_aside
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.workspace.ignored import IgnoredWatch

ITERATIONS_A_PACK = 500


def checkout_of(loop: Loop, anywhere: Place | None = None) -> Checkout:
    """`anywhere` stands in for a checkout that is gone, for a caller that needs only the refs."""
    place = loop.place if anywhere is None or loop.place.root.is_dir() else anywhere
    if not place.root.is_dir():
        raise Obstacle(f"The checkout of loop {loop.name} is gone. Its commits are still on its branch.")
    return Checkout(place.root, place.git_dir, loop.folder / "ratchet", loop.name)


class Custody:
    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.checkout = checkout_of(loop)

    @property
    def position(self) -> Position:
        position = self.loop.state.worker.position
        if position is None:
            raise Obstacle("The journal has lost the loop's baseline. Cancel the loop and start a new one.")
        return position

    @property
    def spare_label(self) -> str:
        """For a tree that no iteration has ruled on."""
        return f"{self.loop.state.iterations}-unfinished-{self.loop.state.turns}"

    @property
    def ignored(self) -> IgnoredWatch:
        return IgnoredWatch(self.loop.settings, self.checkout, self.loop.folder)

    def take_hold(self) -> None:
        count_orphan(self.loop)
        if self.loop.state.worker.ownership.unknown:
            end_tagged(self.loop.tag)
        self._recover_intent()
        state = self.loop.state
        if state.worker.disputed:
            self.loop.record(Held(position=handover.baseline(self.checkout), owner_changed=True, fresh_start=True))
        elif not state.worker.ownership.with_agent:
            hold = handover.take_hold(
                self.checkout, self.position, state.worker.released_tree if state.worker.ownership.with_owner else None
            )
            unsure = bool(hold.pending) and (state.worker.ownership.unknown or state.worker.unsure)
            edited = state.worker.ownership.with_owner and self.ignored.take_hold()
            self.loop.record(Held(position=hold.position, owner_changed=hold.owner_changed or edited, unsure=unsure))
            if (
                state.worker.ownership.unknown
                and state.worker.position
                and hold.position.head != state.worker.position.head
            ):
                old, new = ((each.head or "nothing")[:7] for each in (state.worker.position, hold.position))
                moved = f"The branch moved from {old} to {new} when the loop was cut off."
                self.loop.record(Warned(text=f"{moved} That counts as your doing, and has not passed the gate."))
            if state.worker.ownership.unknown and hold.pending:
                files = one_line(", ".join(hold.pending[:20]), 400)
                self.loop.record(Warned(text=f"Changes found after the loop was cut off must pass the gate: {files}"))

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
            attempt = collect(self.checkout, self.position, self.spare_label)
            self.ignored.let_go()
        except Obstacle:
            self.loop.record(Lost())
            return
        self._fold(attempt)
        self.loop.record(Released(position=attempt.position, tree=attempt.tree))

    def collect(self, label: str) -> Attempt:
        attempt = collect(self.checkout, self.position, label)
        self._fold(attempt)
        return attempt

    def may_restore(self, attempt: Attempt, reason: str) -> None:
        """Raises unless everything in the attempt is the agent's own, and private."""
        if attempt.held_by:
            raise Dispute(
                f"The attempt failed the gate ({reason}), but {attempt.held_by} already holds its commits, so they "
                "stay. Revert what you do not want. On resuming, whatever is in the checkout counts as yours."
            )
        if self.loop.state.worker.unsure and not self.loop.settings.worktree:
            files = one_line(", ".join(change.path for change in attempt.changes[:20]), 400)
            raise Dispute(
                f"Changes from when the loop was cut off failed the gate ({reason}). They may be yours, so they "
                f"stay: {files}. Undo what you do not want. On resuming, whatever is in the checkout counts as yours."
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
                set_aside(self.checkout, attempt, label)
                self.loop.record(SetAside(label=label))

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

    def _recover_intent(self) -> None:
        """Asks git how far a verdict was carried out before the process died."""
        intent = self.loop.state.worker.intent
        if intent is None:
            return
        if intent.outcome == "set_aside":
            recover_set_aside(self.checkout, self.position, intent.tree, intent.label)
        if intent.outcome != "kept":
            self.conclude(intent)
        elif kept := recover_keep(self.checkout, self.position, intent.tree, intent.number):
            self.conclude(intent, kept)
        else:
            self.loop.record(Abandoned())

    def _fold(self, attempt: Attempt) -> None:
        if attempt.messages:
            self.loop.record(Folded(messages=tuple(clip(redact(message), 2000) for message in attempt.messages[-20:])))
