"""Takes hold of a checkout, and tells the owner's changes from the agent's."""

from collections.abc import Collection
from typing import NamedTuple

from perpetuum.core.position import Position
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.exclusions import Exclusions, changes_ignore_rules
from perpetuum.ratchet.objects import Deltas, news, olds
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system.files import readable


class Hold(NamedTuple):
    position: Position
    owner_changed: bool
    pending: tuple[str, ...]
    """The paths of the unfinished attempt."""


@writes
def baseline(checkout: Checkout) -> Position:
    exclusions = Exclusions(leftovers=Exclusions.load(checkout.folder).leftovers)
    checkout.index.note_flags(exclusions)
    exclusions.save(checkout.folder)
    checkout.index.forget()
    checkout.snapshots.forget()
    staged = checkout.index.tree()
    snapshot = checkout.snapshots.take(staged)
    exclusions.ignored, exclusions.owners = set(snapshot.ignored), set(snapshot.left_out)
    exclusions.told = set(snapshot.dirty_submodules)
    exclusions.save(checkout.folder)
    branch, head = readable(checkout.history.branch()), checkout.history.head()
    position = Position(branch=branch, head=head, tree=snapshot.tree, staged=staged, exact=snapshot.exact)
    pins = checkout.pins()
    if earlier := checkout.history.resolve(f"refs/perpetuum/{checkout.loop}/position"):
        pins.owner(position.tree, position.exact, "At a new baseline", earlier)
    pins.position(position)
    pins.write()
    return position


@writes
def take_hold(checkout: Checkout, old: Position, released: str | None) -> Hold:
    """Go on from the tree that was collected on letting go, or from None after a crash."""
    checkout.history.require_branch_of(old)
    checkout.index.forget()
    head, staged = checkout.history.head(), checkout.index.tree()
    committed = checkout.objects.diff(old.head, head)
    if released is None:
        position, now = _after_crash(checkout, old, staged, committed)
    else:
        position, now = _after_release(checkout, old, staged, committed, released)
    if head != old.head:
        position = position.model_copy(update={"head": head, "gated": None})
    pending = checkout.objects.diff(position.tree, now.tree)

    pins = checkout.pins()
    if released is None and (pending or position != old):
        index = pins.state(staged, None, "The index")
        pins.owner(now.tree, now.exact, "As found after a crash", index, pins.of_position(old))
    pins.position(position, old, pins.state(now.tree, now.exact, "As found when the loop went on"))
    pins.write()
    edited = released is not None and (now.tree != released or staged != old.staged)
    return Hold(position, edited or head != old.head, tuple(map(readable, pending)))


def _after_release(
    checkout: Checkout, old: Position, staged: str, committed: Deltas, released: str
) -> tuple[Position, Snapshot]:
    objects = checkout.objects
    unfinished = objects.diff(old.tree, released)
    with checkout.exclusions() as exclusions:
        checkout.index.note_flags(exclusions)
        exclusions.sparse -= unfinished.keys()  # The agent deleted these, whatever flag it gave them.
        if not changes_ignore_rules(unfinished):
            exclusions.ignored = set()  # The rules on disk are the owner's, who may have changed them.
    tracked = {**objects.diff(old.staged, staged), **committed}
    now = checkout.snapshots.take(released, include={path for path, delta in tracked.items() if delta.new.exists})
    with checkout.exclusions() as exclusions:
        exclusions.ignored |= now.ignored if not changes_ignore_rules(unfinished) else set()
        exclusions.owners |= now.left_out.keys() - exclusions.told
    agents = unfinished.keys() - objects.diff(released, now.tree).keys() - committed.keys()
    # Files outside a sparse checkout change with the commits, without showing on disk.
    unseen = news(committed, exclusions.sparse)
    if unseen:
        now = checkout.snapshots.take(objects.graft(now.tree, unseen))
    tree = objects.graft(now.tree, olds(unfinished, agents))
    exact = _mix_exact(checkout, now.exact, old.exact, agents)
    return old.model_copy(update={"tree": tree, "staged": staged, "exact": exact}), now


def _after_crash(checkout: Checkout, old: Position, staged: str, committed: Deltas) -> tuple[Position, Snapshot]:
    objects = checkout.objects
    now = checkout.snapshots.take(old.tree, include={path for path, delta in committed.items() if delta.new.exists})
    tree = objects.graft(old.tree, news(committed, objects.diff(old.tree, now.tree)))
    pending = objects.diff(tree, now.tree)
    # What is staged of the attempt belongs to the attempt. The rest of the index is taken as the owner's.
    expected = objects.graft(old.staged, news(committed))
    staged = objects.graft(staged, olds(objects.diff(expected, staged), pending))
    exact = _mix_exact(checkout, now.exact, old.exact, pending.keys() - committed.keys())
    exact = _mix_exact(checkout, exact, None, pending.keys() & committed.keys())
    return old.model_copy(update={"tree": tree, "staged": staged, "exact": exact}), now


def _mix_exact(checkout: Checkout, exact: str | None, other: str | None, paths: Collection[str]) -> str | None:
    """`exact`, with these paths as they are in `other`."""
    entries = news(checkout.objects.diff(exact, other), paths)
    return checkout.objects.graft(exact, entries) if entries else exact
