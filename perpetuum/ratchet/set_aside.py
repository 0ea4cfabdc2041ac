"""Pins a failed attempt and takes the working tree back to the position."""

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.position import Position
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.exclusions import DRAFT_NAME, changes_ignore_rules, is_within
from perpetuum.ratchet.objects import Deltas
from perpetuum.ratchet.pins import read_attempt, way_back
from perpetuum.ratchet.relocation import Relocations
from perpetuum.ratchet.restore import differences
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system.files import listing


@writes
def set_aside(checkout: Checkout, attempt: Attempt, label: str) -> list[str]:
    """Returns notes for the owner."""
    return _restore(checkout, attempt.position, attempt.snapshot, label, recovering=False)


def _restore(checkout: Checkout, position: Position, attempt: Snapshot, label: str, *, recovering: bool) -> list[str]:
    objects = checkout.objects
    checkout.history.require_branch_of(position)
    deltas = differences(objects, Snapshot(position.tree, position.exact), attempt)
    now = checkout.snapshots.take(attempt.tree, include=deltas)
    changed_since = deltas.keys() & differences(objects, attempt, now).keys()
    if (head := checkout.history.head()) != position.head:
        changed_since |= deltas.keys() & objects.diff(position.head, head).keys()
    pins = checkout.pins()
    if deltas:
        pins.attempt(label, position, attempt.tree, attempt.exact, set_aside=True)
        pins.write()
    if changed_since and not recovering:
        raise CheckoutTrouble(
            f"{listing(changed_since)} changed after the attempt was checked, so nothing was restored. "
            "Look at the change."
        )
    relocations = Relocations.load(checkout.folder)
    stayed = relocations.move_back(checkout.git, position.tree)
    relocations.save(checkout.folder)
    notes = [f"Not moved back, as something else has its old name: {listing(stayed)}."] if stayed else []
    checkout.undo({path: delta for path, delta in deltas.items() if path not in changed_since}, position.exact)
    _unstage_intents(checkout, deltas)

    after = checkout.snapshots.take(position.tree)
    # Files that only the attempt's own ignore rules hid are part of it too.
    appeared = objects.diff(position.tree, after.tree) if changes_ignore_rules(deltas) else {}
    if hidden := {
        path: delta for path, delta in appeared.items() if not delta.old.exists and is_within(path, now.ignored)
    }:
        unveiled = pins.state(after.tree, after.exact, "Files that the attempt ignored")
        pins.attempt(label, position, attempt.tree, attempt.exact, unveiled, set_aside=True)
        pins.write()
        checkout.undo(hidden, None)
        checkout.snapshots.take(position.tree)
        notes.append(f"Set aside with its .gitignore: {listing(hidden)}. To undo that: {way_back(unveiled, hidden)}")
    return notes


@writes
def recover_set_aside(checkout: Checkout, position: Position, tree: str, label: str) -> list[str]:
    """Finish a `set_aside` that was cut short, leaving alone any file that changed since."""
    for path in checkout.objects.diff(position.tree, tree):
        if (draft := (checkout.root / path).with_name(DRAFT_NAME)).is_symlink() or draft.exists():
            draft.unlink()
    pinned = read_attempt(checkout.git, checkout.loop, label)
    exact = pinned.exact if pinned and pinned.tree == tree else checkout.snapshots.take(tree).exact
    return _restore(checkout, position, Snapshot(tree, exact), label, recovering=True)


def _unstage_intents(checkout: Checkout, deltas: Deltas) -> None:
    """No tree shows the agent's `git add -N`, so such an entry would outlive its file."""
    added = {path: delta.old for path, delta in deltas.items() if not delta.old.exists}
    if listed := added and added.keys() & checkout.index.tags().keys():
        staged = checkout.objects.entries(checkout.index.tree())
        checkout.index.put({path: added[path] for path in listed if path not in staged})
