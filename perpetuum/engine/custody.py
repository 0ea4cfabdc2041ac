"""Whose the changes in the checkout are. The loop holds it while the agent works, and lets go whenever it stops."""

from collections.abc import Callable
from contextlib import suppress

from perpetuum.core.errors import Dispute, Obstacle, Refused
from perpetuum.core.events import Abandoned, Concluded, Folded, Held, Lost, Measured, Released, SetAside, Warned
from perpetuum.core.position import Position
from perpetuum.core.text import clip, one_line, redact
from perpetuum.core.work import Iteration, Standing
from perpetuum.gate import STEPS
from perpetuum.gate.ignored import Watch
from perpetuum.gate.trial import Trial
from perpetuum.ratchet.ratchet import Attempt, Kept, Ratchet
from perpetuum.spending import count_orphan
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.process import end_marked

ITERATIONS_A_PACK = 500


def ratchet_of(loop: Loop, anywhere: Place | None = None) -> Ratchet:
    """`anywhere` stands in for a checkout that is gone, for a caller that needs only the refs."""
    place = loop.place if anywhere is None or loop.place.root.is_dir() else anywhere
    if not place.root.is_dir():
        raise Obstacle(f"The checkout of loop {loop.name} is gone. Its commits are still on its branch.")
    return Ratchet(place.root, place.git_dir, loop.folder / "ratchet", loop.name)


class Custody:
    def __init__(self, loop: Loop, stop: Callable[[], bool] = lambda: False) -> None:
        self.loop = loop
        self.stop = stop
        self.ratchet = ratchet_of(loop)

    @property
    def position(self) -> Position:
        position = self.loop.state.position
        if position is None:
            raise Obstacle("The journal has lost the loop's baseline. Cancel the loop and start a new one.")
        return position

    @property
    def spare_label(self) -> str:
        """For a tree that no iteration has ruled on."""
        return f"{self.loop.state.iterations}-unfinished-{self.loop.state.turns}"

    def first_baseline(self) -> tuple[Position, Standing]:
        position = self.ratchet.baseline()
        return position, self._measure(self.ratchet.collect(position, "baseline"))

    def take_hold(self) -> None:
        count_orphan(self.loop)
        if self.loop.state.custody == "lost":
            end_marked(self.loop.mark)
        self._recover_intent()
        state = self.loop.state
        if state.disputed:
            self.loop.record(Held(position=self.ratchet.baseline(), owner_changed=True, fresh_start=True))
        elif state.custody != "held":
            hold = self.ratchet.take_hold(self.position, state.released_tree if state.custody == "released" else None)
            unsure = bool(hold.pending) and (state.custody == "lost" or state.unsure)
            edited = state.custody == "released" and Watch(self.loop, self.ratchet).take_hold()
            self.loop.record(Held(position=hold.position, owner_changed=hold.owner_changed or edited, unsure=unsure))
            if state.custody == "lost" and state.position and hold.position.head != state.position.head:
                old, new = ((each.head or "nothing")[:7] for each in (state.position, hold.position))
                moved = f"The branch moved from {old} to {new} when the loop was cut off."
                self.loop.record(Warned(text=f"{moved} That counts as your doing, and has not passed the gate."))
            if state.custody == "lost" and hold.pending:
                files = one_line(", ".join(hold.pending[:20]), 400)
                self.loop.record(Warned(text=f"Changes found after the loop was cut off must pass the gate: {files}"))

    def refresh_standing(self) -> None:
        """Measures again after the owner's changes, but never over an attempt, whose faults it would excuse."""
        if not self.loop.state.standing_stale:
            return
        attempt = self.collect(self.spare_label)
        if not attempt.changes:
            try:
                self.loop.record(Measured(standing=self._measure(attempt)))
            except Refused as refusal:
                raise Obstacle(str(refusal)) from refusal

    def require_restored(self) -> None:
        """Setting an attempt aside cannot undo what it did to protected files that git ignores."""
        state = self.loop.state
        if state.last and state.last.refusal and state.last.refusal.step == "guards" and not state.failed_tree:
            Watch(self.loop, self.ratchet).require_unchanged(state.standing)

    def let_go(self) -> None:
        if self.loop.state.custody == "released" or self.loop.state.disputed or self.loop.state.position is None:
            return
        try:
            self.take_hold()
            attempt = self.ratchet.release(self.position, self.spare_label)
            Watch(self.loop, self.ratchet).let_go()
        except Obstacle:
            self.loop.record(Lost())
            return
        self._fold(attempt)
        self.loop.record(Released(position=attempt.position, tree=attempt.tree))

    def collect(self, label: str) -> Attempt:
        attempt = self.ratchet.collect(self.position, label)
        self._fold(attempt)
        return attempt

    def may_restore(self, attempt: Attempt, reason: str) -> None:
        """Raises unless everything in the attempt is the agent's own, and private."""
        if attempt.held_by:
            raise Dispute(
                f"The attempt failed the gate ({reason}), but {attempt.held_by} already holds its commits, so they "
                "stay. Revert what you do not want. On resuming, whatever is in the checkout counts as yours."
            )
        if self.loop.state.unsure and not self.loop.settings.worktree:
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
                ruled_on = state.last is not None and state.last.tree == attempt.tree
                label = state.last.label if state.last and ruled_on else self.spare_label
                self.ratchet.set_aside(attempt, label)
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
            self.ratchet.pack()

    def _recover_intent(self) -> None:
        """Asks git how far a verdict was carried out before the process died."""
        intent = self.loop.state.intent
        if intent is None:
            return
        if intent.outcome == "set_aside":
            self.ratchet.recover_set_aside(self.position, intent.tree, intent.label)
        if intent.outcome != "kept":
            self.conclude(intent)
        elif kept := self.ratchet.recover_keep(self.position, intent.tree, intent.number):
            self.conclude(intent, kept)
        else:
            self.loop.record(Abandoned())

    def _fold(self, attempt: Attempt) -> None:
        if attempt.messages:
            self.loop.record(Folded(messages=tuple(clip(redact(message), 2000) for message in attempt.messages[-20:])))

    def _measure(self, attempt: Attempt) -> Standing:
        trial = Trial(self.loop, self.ratchet, attempt, "baseline", Standing(), Standing(), self.stop)
        try:
            for step in STEPS:
                step.baseline(trial)
        finally:
            if trial.ran_commands:
                self.ratchet.after_checks(attempt, "baseline")
        return trial.standing
