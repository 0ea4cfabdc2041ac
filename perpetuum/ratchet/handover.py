"""Takes hold of a checkout, and tells the owner's changes from the agent's."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from perpetuum.core.position import Position
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.authorship import note_reflog
from perpetuum.ratchet.base import carry_gated, find_base, mix_exact, touched_by
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.exclusions import Exclusions, changes_ignore_rules, is_bytecode
from perpetuum.ratchet.merge import merge
from perpetuum.ratchet.nested import edited_since_last_look, forget_edits
from perpetuum.ratchet.objects import Deltas, as_changes, news, olds
from perpetuum.ratchet.relocation import Relocations
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system.files import readable


class Hold(NamedTuple):
    position: Position
    owner_changed: bool
    pending: tuple[str, ...]
    """The paths of the unfinished attempt."""
    found: Snapshot
    tangled: frozenset[str] = frozenset()
    """Those in which the owner's lines cannot be told from the agent's."""
    swept: frozenset[str] = frozenset()
    """Paths in which a commit of the owner's holds ungated changes of the agent's, or after a crash may."""


@writes
def baseline(checkout: Checkout) -> Position:
    exclusions = Exclusions(leftovers=Exclusions.load(checkout.folder).leftovers)
    checkout.index.note_flags(exclusions)
    exclusions.save(checkout.folder)
    checkout.index.forget()
    checkout.snapshots.forget()
    of_any_loop = map(Relocations.load, checkout.folder.parents[1].glob(f"*/{checkout.folder.name}"))
    Relocations(moved=sorted({path for each in of_any_loop for path in each.moved})).save(checkout.folder)
    staged = checkout.index.tree()
    snapshot = checkout.snapshots.take(staged)
    exclusions.ignored, exclusions.owners = set(snapshot.ignored), set(snapshot.left_out)
    exclusions.save(checkout.folder)
    branch, head = readable(checkout.history.branch()), checkout.history.head()
    position = Position(branch=branch, head=head, tree=snapshot.tree, staged=staged, exact=snapshot.exact)
    pins = checkout.pins()
    if not checkout.slot and (earlier := checkout.history.resolve(f"refs/perpetuum/{checkout.loop}/position")):
        pins.owner(position.tree, position.exact, "At a new baseline", earlier)
    pins.position(position)
    pins.write()
    forget_edits(checkout)
    _note_surroundings(checkout, snapshot, owners=snapshot.ignored)
    return position


@writes
def take_hold(checkout: Checkout, old: Position, released: str | None) -> Hold:
    """Go on from the tree that was collected on letting go, or from None after a crash."""
    checkout.history.require_branch_of(old)
    checkout.index.forget()
    tip, staged = checkout.history.head(), checkout.index.tree()
    seen, origins = Exclusions.load(checkout.folder).ignored, Relocations.load(checkout.folder).origins
    tangled = swept = frozenset[str]()
    if released is None:
        base = find_base(checkout, old, tip, marked=True) if tip != old.head else None
        head, gated = (base.head, base.gated) if base else (tip, old.gated)
        committed = checkout.objects.diff(old.gated or old.head, gated or head)
        position, now = _after_crash(checkout, old, staged, committed)
        swept = (
            frozenset(map(readable, touched_by(checkout, base.arrivals.homemade) & committed.keys())) if base else swept
        )
    else:
        head, gated = tip, carry_gated(checkout, old, tip)
        position, now, tangled, swept = _after_release(checkout, old, staged, tip, released)
        _keep_origins(checkout, origins)
    position = position.model_copy(update={"head": head, "gated": gated})
    pending = checkout.objects.diff(position.tree, now.tree)

    pins = checkout.pins()
    if released is None and (pending or position != old):
        index = pins.state(staged, None, "The index")
        pins.owner(now.tree, now.exact, "As found after a crash", index, pins.of_position(old))
    pins.position(position, old, pins.state(now.tree, now.exact, "As found when the loop went on"))
    pins.write()
    _note_surroundings(checkout, now, owners=now.ignored - seen, reflog=head == tip)
    edited = released is not None and (now.tree != released or staged != old.staged)
    return Hold(position, edited or head != old.head, tuple(map(readable, pending)), now, tangled, swept)


@writes
def is_untouched(checkout: Checkout, position: Position, tree: str) -> bool:
    """Whether the checkout is as the loop left it. If so, whatever happens from here on is news."""
    history = checkout.history
    if history.unfinished_operation() or (readable(history.branch()), history.head()) != (
        position.branch,
        position.head,
    ):
        return False
    origins = Relocations.load(checkout.folder).origins
    now = checkout.snapshots.take(tree)
    _keep_origins(checkout, origins)
    if now.tree != tree or checkout.index.tree() != position.staged:
        return False
    _note_surroundings(checkout, now)
    return True


@writes
def attempt_after(checkout: Checkout, attempt: Attempt, hold: Hold) -> Attempt:
    """What remains of an attempt once the owner's changes are part of its position."""
    now, pins = hold.found, checkout.pins()
    if hold.pending:
        pins.attempt(attempt.label, hold.position, now.tree, now.exact)
        pins.write()
    changes = as_changes(checkout.objects.diff(hold.position.tree, now.tree))
    return attempt._replace(tree=now.tree, changes=changes, position=hold.position, snapshot=now)


def _note_surroundings(checkout: Checkout, now: Snapshot, owners: Iterable[str] = (), reflog: bool = True) -> None:
    """What no tree holds, and what a turn is compared with all the same."""
    relocations = Relocations.load(checkout.folder)
    relocations.owners = sorted({*relocations.owners, *(path for path in owners if not is_bytecode(path))})
    relocations.survey(checkout.root, {*now.ignored, *Exclusions.load(checkout.folder).owners})
    relocations.save(checkout.folder)
    edited_since_last_look(checkout, now)
    if reflog:
        note_reflog(checkout)


def _keep_origins(checkout: Checkout, before: Mapping[str, str]) -> None:
    """What the owner has moved since is not ours to move back."""
    relocations = Relocations.load(checkout.folder)
    relocations.origins = {path: origin for path, origin in relocations.origins.items() if path in before}
    relocations.save(checkout.folder)


def _after_release(
    checkout: Checkout, old: Position, staged: str, head: str | None, released: str
) -> tuple[Position, Snapshot, frozenset[str], frozenset[str]]:
    objects = checkout.objects
    unfinished, committed = objects.diff(old.tree, released), objects.diff(old.head, head)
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
    # Files outside a sparse checkout change with the commits, without showing on disk.
    unseen = news(committed, exclusions.sparse)
    if unseen:
        now = checkout.snapshots.take(objects.graft(now.tree, unseen))
    tree, tangled = merge(objects, released, old.tree, now.tree) if unfinished else (now.tree, set())
    swept: set[str] = set()
    if unfinished and committed:
        without_agent, clashes = merge(objects, released, old.tree, head)
        swept = committed.keys() & (clashes | objects.diff(head, without_agent).keys())
    # The bytes on disk of a file that git converts cannot be rebuilt from merged lines.
    tangled |= (
        objects.diff(old.tree, tree).keys() & objects.diff(tree, now.tree).keys() & objects.entries(now.exact).keys()
    )
    tangled -= swept
    tree = objects.graft(
        tree, {**olds(objects.diff(old.tree, tree), tangled), **news(objects.diff(tree, now.tree), swept)}
    )
    pending = objects.diff(tree, now.tree).keys()
    exact = mix_exact(checkout, now.exact, old.exact, pending)
    exact = mix_exact(checkout, exact, None, pending & objects.diff(old.tree, tree).keys())
    position = old.model_copy(update={"tree": tree, "staged": staged, "exact": exact})
    return position, now, frozenset(map(readable, tangled)), frozenset(map(readable, swept))


def _after_crash(checkout: Checkout, old: Position, staged: str, committed: Deltas) -> tuple[Position, Snapshot]:
    objects = checkout.objects
    now = checkout.snapshots.take(old.tree, include={path for path, delta in committed.items() if delta.new.exists})
    tree = objects.graft(old.tree, news(committed, objects.diff(old.tree, now.tree)))
    pending = objects.diff(tree, now.tree)
    # What is staged of the attempt belongs to the attempt. The rest of the index is taken as the owner's.
    expected = objects.graft(old.staged, news(committed))
    staged = objects.graft(staged, olds(objects.diff(expected, staged), pending))
    exact = mix_exact(checkout, now.exact, old.exact, pending.keys() - committed.keys())
    exact = mix_exact(checkout, exact, None, pending.keys() & committed.keys())
    return old.model_copy(update={"tree": tree, "staged": staged, "exact": exact}), now
