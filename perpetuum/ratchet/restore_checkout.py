"""Writes the files of a checkout whose folder was deleted."""

from perpetuum.core.position import Position
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.git import join_paths


@writes
def restore_checkout(checkout: Checkout, position: Position, tree: str) -> None:
    """To `tree`, unless the branch has moved on from `position`. A file that is there stays."""
    git, unmoved = checkout.git, checkout.history.head() == position.head
    checkout.snapshots.forget()
    git.run("read-tree", position.staged if unmoved else "HEAD")
    with checkout.objects.scratch() as index:
        git.run("read-tree", tree if unmoved else "HEAD", index=index)
        missing = join_paths(git.fields("ls-files", "-z", "--deleted", index=index))
        if missing:
            git.run("checkout-index", "-z", "--stdin", index=index, stdin=missing)
