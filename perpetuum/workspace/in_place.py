"""The checkout that the agent worked in: the owner's, or the loop's worktree."""

from perpetuum.core.position import Trees
from perpetuum.ratchet.attempt import Attempt, after_checks
from perpetuum.ratchet.checkout import Checkout
from perpetuum.workspace.ignored import IgnoredWatch


class InPlace:
    def __init__(self, checkout: Checkout, attempt: Attempt, ignored: IgnoredWatch) -> None:
        self.root, self.ignored = checkout.root, ignored
        self.attempt = attempt
        """What lies on disk."""
        self._checkout = checkout

    @property
    def trees(self) -> Trees:
        return Trees(self.attempt.position.tree, self.attempt.tree, self.attempt.changes)

    def patch(self, trees: Trees, limit: int) -> str:
        return self._checkout.patch(trees.base, trees.tree, limit)

    def tidy(self, *, may_reformat: bool = True) -> tuple[Trees, tuple[str, ...]]:
        self.attempt = after_checks(self._checkout, self.attempt, may_reformat=may_reformat)
        return self.trees, self.attempt.notes
