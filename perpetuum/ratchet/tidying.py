"""Sorts out what changed on disk while commands ran. Only what is shown to be their doing is undone."""

from collections.abc import Callable, Collection, Set
from dataclasses import replace
from typing import NamedTuple

from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.exclusions import changes_ignore_rules, reason_to_leave_out
from perpetuum.ratchet.objects import as_changes, news
from perpetuum.ratchet.pins import way_back
from perpetuum.ratchet.restore import differences
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system.files import listing, readable


class Blame(NamedTuple):
    certain: Set[str]
    """Paths that the commands changed or made."""
    possible: Set[str] = frozenset()
    """Paths of which nobody can tell."""
    updates: Set[str] = frozenset()
    """Those of `certain` that join the attempt."""


Witness = Callable[[Set[str], Set[str]], Blame]
"""Is asked about the paths that changed, and those that are new."""


class Tidied(NamedTuple):
    attempt: Attempt
    """With what the commands did to its files, and with only the new notes."""
    others: bool
    """Something else has changed too: files, or the branch."""
    tangled: frozenset[str]
    """Files of the attempt that may now hold the owner's lines."""


@writes
def after_commands(
    checkout: Checkout, attempt: Attempt, witness: Witness, *, joining: Collection[str] = (), may_reformat: bool = True
) -> Tidied:
    """`joining` becomes part of the attempt whatever the witness says."""
    objects, position, before, pins = checkout.objects, attempt.position, attempt.snapshot, checkout.pins()
    own = {*objects.diff(position.tree, attempt.tree), *joining}

    def look() -> tuple[Snapshot, set[str], set[str]]:
        checkout.history.require_branch_of(position)
        now = checkout.snapshots.take(attempt.tree, include=own, admit_new=False)
        committed = objects.diff(position.head, checkout.history.head()).keys()
        changed = differences(objects, before, now).keys() - committed - set(joining)
        return now, changed, set(now.unsorted - before.left_out.keys() - committed)

    (now, changed, new), blame = look(), Blame(set())
    if changed or new:
        blame, asked = witness(changed, new), now
        now, changed, new = look()  # Asking takes time, and the owner may have saved again.
        again = differences(objects, asked, now).keys()
        blame = Blame(blame.certain - again, blame.possible | (again & blame.certain), blame.updates - again)
    notes = []
    if updates := (blame.updates & (changed | new)) - own:
        own |= updates
        now, changed, new = look()
        notes.append(f"Brought up to date by the checks, and so part of the attempt: {listing(updates)}.")
    notes += _leave_out(checkout, attempt, now, new & blame.certain, new & blame.possible)
    allowed = own if may_reformat else set()
    if stray := {
        path: delta
        for path, delta in differences(objects, before, now).items()
        if path in (changed & blame.certain) - allowed
    }:
        saved = pins.owner(now.tree, now.exact, "Before files that changed during the checks were put back")
        pins.write()
        checkout.undo(stray, before.exact)
        notes.append(
            f"Changed during the checks, and put back: {listing(stray)}. To undo that: {way_back(saved, stray)}"
        )
        now = checkout.snapshots.take(attempt.tree, include=own, admit_new=False)
    tangled = changed & blame.possible & allowed
    if tangled:
        notes.append(f"If you saved {listing(tangled)} while the checks ran, your lines are part of this attempt.")
    owners = (changed | new) - blame.certain - tangled - (new & blame.possible)
    others = bool(owners) or checkout.history.head() != position.head
    taken = replace(now, left_out=before.left_out)
    if others:
        joined = {*joining, *tangled, *(changed & blame.certain & allowed)}
        taken = replace(before, tree=objects.graft(attempt.tree, news(objects.diff(attempt.tree, now.tree), joined)))
    if (taken.tree, taken.exact) != (before.tree, before.exact):
        pins.attempt(attempt.label, position, taken.tree, taken.exact)
        pins.write()
    changes = as_changes(objects.diff(position.tree, taken.tree))
    tidied = attempt._replace(tree=taken.tree, changes=changes, notes=tuple(notes), snapshot=taken)
    return Tidied(tidied, others, frozenset(map(readable, tangled)))


def everything(changed: Set[str], new: Set[str]) -> Blame:
    """The witness for an agent's turn that was to change nothing."""
    return Blame(changed | new)


def _leave_out(checkout: Checkout, attempt: Attempt, now: Snapshot, made: Set[str], unclear: Set[str]) -> list[str]:
    notes = [f"The checks left {listing(made)} behind. That is not committed."] if made else []
    if savable := [path for path in unclear if not reason_to_leave_out(checkout.root / path)]:
        pins, with_them = checkout.pins(), checkout.snapshots.take(now.tree, include=savable, admit_new=False)
        saved = pins.owner(with_them.tree, with_them.exact, "Files that appeared during the checks")
        pins.write()
        notes.append(
            f"Appeared during the checks, and not committed: {listing(savable)}. If lost: {way_back(saved, savable)}"
        )
    with checkout.exclusions() as exclusions:
        exclusions.leftovers |= made | unclear
        if not changes_ignore_rules(change.path for change in attempt.changes):
            exclusions.add_ignored(checkout.root, now.ignored)
    return notes
