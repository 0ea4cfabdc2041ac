"""Takes hold of a checkout, and tells the owner's changes from the agent's."""

from collections.abc import Collection

from perpetuum.core.position import Position
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.command import readable
from perpetuum.ratchet.objects import Deltas, news, olds
from perpetuum.ratchet.outside import Outside, changes_ignore_rules
from perpetuum.ratchet.results import Hold
from perpetuum.ratchet.snapshot import Snapshot


def baseline(checkout: Checkout) -> Position:
    outside = Outside(leftovers=Outside.load(checkout.folder).leftovers)
    checkout.staging.note_flags(outside)
    outside.save(checkout.folder)
    checkout.staging.forget()
    checkout.camera.forget()
    staged = checkout.staging.tree()
    snapshot = checkout.camera.take(staged)
    outside.ignored, outside.owners = set(snapshot.ignored), set(snapshot.left_out)
    outside.told = set(snapshot.dirty_submodules)
    outside.save(checkout.folder)
    branch, head = readable(checkout.history.branch()), checkout.history.head()
    position = Position(branch=branch, head=head, tree=snapshot.tree, staged=staged, exact=snapshot.exact)
    pins = checkout.pins()
    if earlier := checkout.history.resolve(f"refs/perpetuum/{checkout.loop}/position"):
        pins.owner(position.tree, position.exact, "At a new baseline", earlier)
    pins.position(position)
    pins.write()
    return position


def take_hold(checkout: Checkout, old: Position, released: str | None) -> Hold:
    checkout.history.require_branch_of(old)
    checkout.staging.forget()
    head, staged = checkout.history.head(), checkout.staging.tree()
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
    with checkout.outside() as outside:
        checkout.staging.note_flags(outside)
        outside.sparse -= unfinished.keys()  # The agent deleted these, whatever flag it gave them.
        if not changes_ignore_rules(unfinished):
            outside.ignored = set()  # The rules on disk are the owner's, who may have changed them.
    tracked = {**objects.diff(old.staged, staged), **committed}
    now = checkout.camera.take(released, include={path for path, delta in tracked.items() if delta.new.exists})
    with checkout.outside() as outside:
        outside.ignored |= now.ignored if not changes_ignore_rules(unfinished) else set()
        outside.owners |= now.left_out.keys() - outside.told
    agents = unfinished.keys() - objects.diff(released, now.tree).keys() - committed.keys()
    # Files outside a sparse checkout change with the commits, without showing on disk.
    unseen = news(committed, outside.sparse)
    if unseen:
        now = checkout.camera.take(objects.graft(now.tree, unseen))
    tree = objects.graft(now.tree, olds(unfinished, agents))
    exact = _mix_exact(checkout, now.exact, old.exact, agents)
    return old.model_copy(update={"tree": tree, "staged": staged, "exact": exact}), now


def _after_crash(checkout: Checkout, old: Position, staged: str, committed: Deltas) -> tuple[Position, Snapshot]:
    objects = checkout.objects
    now = checkout.camera.take(old.tree, include={path for path, delta in committed.items() if delta.new.exists})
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
