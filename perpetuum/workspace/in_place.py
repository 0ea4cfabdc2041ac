"""The checkout that the agent worked in: the owner's, or the loop's worktree. The owner may be at work there too."""

from collections.abc import Collection, Mapping
from functools import partial

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.position import Trees
from perpetuum.ratchet import handover, leftovers
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.handover import Hold
from perpetuum.ratchet.tidying import after_commands, everything
from perpetuum.system.files import listing, readable
from perpetuum.workspace.ignored import IgnoredWatch
from perpetuum.workspace.protection import Protection
from perpetuum.workspace.updates import Updates
from perpetuum.workspace.witness import CopyWitness


class InPlace:
    """A `Workspace`."""

    def __init__(self, checkout: Checkout, attempt: Attempt, ignored: IgnoredWatch, witness: CopyWitness) -> None:
        self.root, self.ignored = checkout.root, ignored
        self.attempt = attempt
        """What lies on disk, as far as we have looked."""
        self.holds: list[Hold] = []
        """What was taken in of the owner's, for the engine to record."""
        self._checkout, self._witness = checkout, witness

    @property
    def trees(self) -> Trees:
        attempt = self.attempt
        return Trees(attempt.position.tree, attempt.tree, attempt.changes, attempt.position.head)

    def patch(self, trees: Trees, limit: int) -> str:
        return self._checkout.patch(trees.base, trees.tree, limit)

    def tidy(
        self, ran: Mapping[str, bool] | None, joining: Collection[str] = (), *, takes_updates: bool = False
    ) -> tuple[Trees, tuple[str, ...]]:
        updates = Updates(self._checkout, self.attempt, self._witness.settings) if takes_updates else None
        witness = everything if ran is None else partial(self._witness.blame, self.attempt, ran, updates)
        tidied = after_commands(self._checkout, self.attempt, witness, joining=joining, may_reformat=ran is not None)
        attempt = self.attempt = tidied.attempt
        if tidied.tangled:
            pending = tuple(change.path for change in attempt.changes)
            self.holds.append(Hold(attempt.position, False, pending, attempt.snapshot, tidied.tangled))
        if tidied.others:
            self.take_in_owners_changes()
            self._require_protected_unchanged(attempt)
        return self.trees, attempt.notes

    def rewritten_leftovers(self) -> list[str]:
        return leftovers.written_by_the_agent(self._checkout, self.attempt)

    def admit(self, paths: Collection[str]) -> Trees:
        if paths:
            self.attempt = leftovers.admit(self._checkout, self.attempt, paths)
        return self.trees

    def take_in_owners_changes(self) -> None:
        """Whatever differs from the attempt as we last saw it."""
        self.holds.append(hold := handover.take_hold(self._checkout, self.attempt.position, self.attempt.tree))
        self.attempt = handover.attempt_after(self._checkout, self.attempt, hold)

    def _require_protected_unchanged(self, before: Attempt) -> None:
        """The checks run the agent's code, which may do here what it does not do in a copy."""
        objects, now, protection = self._checkout.objects, self.attempt, Protection(self._witness.settings, self.root)
        edited = (
            objects.diff(before.tree, now.tree).keys() - objects.diff(before.position.head, now.position.head).keys()
        )
        if paths := [path for path in edited if protection.protects(readable(path))]:
            raise CheckoutTrouble(
                f"Protected files changed while the checks ran: {listing(paths)}. If that was not you, undo it."
            )
