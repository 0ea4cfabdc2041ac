"""Writes a merged tree into a worktree of the loop's own, as an attempt."""

from perpetuum.core.position import Position
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.objects import as_changes, copy_index, news
from perpetuum.ratchet.submodules import follow_pointers


@writes
def lay(checkout: Checkout, position: Position, tree: str, label: str) -> Attempt:
    """The checkout is at `position`. Git writes the files, so its filters and line ends apply."""
    objects, pins = checkout.objects, checkout.pins()
    pins.attempt(label, position, tree, None)
    pins.write()
    checkout.snapshots.take(position.tree)
    with objects.scratch() as index:
        copy_index(checkout.snapshots.index, index)
        checkout.git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", tree, index=index)
    follow_pointers(checkout, news(objects.diff(position.tree, tree)))
    found = checkout.snapshots.take(tree)
    return Attempt(
        found.tree, as_changes(objects.diff(position.tree, found.tree)), position, (), None, (), label, found
    )


@writes
def start_over_at(checkout: Checkout, commit: str) -> None:
    """The caller has saved whatever is not committed."""
    before = checkout.history.head()
    checkout.git.run("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--")
    follow_pointers(checkout, news(checkout.objects.diff(before, commit)))


def leave_branch(checkout: Checkout) -> None:
    """An agent that finds its HEAD detached likes to make a branch. That stays as it is, and so do the files."""
    history = checkout.history
    if history.branch() and not history.unfinished_operation() and (head := history.head()):
        checkout.git.run("update-ref", "--no-deref", "-m", "perpetuum: leave the agent's branch", "HEAD", head)
