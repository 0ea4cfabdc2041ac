"""Turns whatever the agent did into one attempt on top of the position."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.position import Change, Position
from perpetuum.ratchet import turn_times
from perpetuum.ratchet.authorship import logged
from perpetuum.ratchet.base import find_base, moved_on, subjects, touched_by
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.exclusions import changes_ignore_rules
from perpetuum.ratchet.history import Commit, Published
from perpetuum.ratchet.nested import edited_since_last_look
from perpetuum.ratchet.objects import as_changes, empty_tree, news
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system.files import listing, readable


class Attempt(NamedTuple):
    tree: str
    """A snapshot of the working tree."""
    changes: tuple[Change, ...]
    """From `position.tree`. Bytes of a name that are not UTF-8 are escaped."""
    position: Position
    """As given, or moved on to commits that must not be rewritten."""
    messages: tuple[str, ...]
    """Of the agent's own commits, which were just folded away. Oldest first."""
    held_by: str | None
    """The remote, tag or branch that holds the commits that `position` took in."""
    notes: tuple[str, ...]
    """For the owner."""
    label: str
    snapshot: Snapshot
    base_moved: bool = False
    """`position` has taken in commits of others."""
    nested: tuple[str, ...] = ()
    """Repositories inside the checkout in which the turn changed something."""
    suspect: tuple[str, ...] = ()
    """Files in which those commits may hold the agent's work."""


@writes
def collect(checkout: Checkout, recorded: Position, label: str, *, marked: bool = False) -> Attempt:
    """Snapshot and pin the turn's work. The agent's commits and the index go back to the position; the files stay.

    `marked`: the agent ran under `AGENT_NAME`, so that a plain commit of the owner's can be told from its own.
    """
    objects, history, pins = checkout.objects, checkout.history, checkout.pins()
    turn_times.note(checkout.folder, at_work=False)
    history.require_branch_of(recorded)
    tip, staged = history.head(), checkout.index.tree()
    snapshot = checkout.snapshots.take(recorded.tree)
    given, notes, suspect = _take_in_others(checkout, recorded, tip, snapshot, marked)
    if given != recorded:
        snapshot = checkout.snapshots.take(given.tree)
    commits = history.commits(given.head, tip)
    published = _to_adopt(checkout, given, commits)
    position = _adopt(checkout, given, published.commit) if published else given
    if position != recorded:
        pins.position(position, recorded)
        pins.owner(recorded.tree, recorded.exact, "Before the base moved", pins.of_position(recorded))
    if not marked and tip != position.head and (folded := logged(checkout, [tip], position.head)):
        pins.owner(snapshot.tree, snapshot.exact, "Before commits that may be the owner's were folded", tip)
        notes.append(
            f"Folded into the attempt: {subjects(folded)}. To get it back: git branch saved-{tip:.7} {tip:.12}"
        )
    if (snapshot.tree, snapshot.exact, tip, staged) != (recorded.tree, recorded.exact, recorded.head, recorded.staged):
        index = pins.state(staged, None, "The index after the turn") if staged != given.staged else None
        pins.attempt(label, position, snapshot.tree, snapshot.exact, tip if tip != position.head else None, index)
        pins.write()
    checkout.index.put(news(objects.diff(staged, position.staged)))
    history.move(tip, position.head, "fold the agent's commits into its attempt")
    nested = edited_since_last_look(checkout, snapshot, in_a_turn=True)
    notes += _notes(checkout, snapshot, nested)
    deltas = objects.diff(position.tree, snapshot.tree)
    owners = checkout.owners_work(position) if deltas else {}
    wiped = {
        path: delta
        for path, delta in deltas.items()
        if path in owners and delta.new == owners[path].old and not _gave_way(checkout.root, path)
    }
    # A move is an edit, so the owner's version is committed first instead of entering the agent's commit.
    for path in wiped.keys() & objects.moves(position.tree, snapshot.tree).keys() if wiped else ():
        del wiped[path]
    if wiped:
        checkout.undo(wiped, position.exact)
        snapshot = checkout.snapshots.take(position.tree)
        deltas = objects.diff(position.tree, snapshot.tree)
        pins.attempt(label, position, snapshot.tree, snapshot.exact)
        pins.write()
        notes.append(f"Something in the turn wiped your uncommitted work in {listing(wiped)}. It was put back.")
    with checkout.exclusions() as exclusions:
        if not changes_ignore_rules(deltas):
            exclusions.add_ignored(checkout.root, snapshot.ignored)
        elif hidden := [path for path in snapshot.ignored if not exclusions.excludes(path)]:
            notes.append(f"The attempt changes .gitignore. Seen by the checks, not committed: {listing(hidden)}.")
    messages = tuple(commit.message for commit in commits)
    held_by = published.holder if published else None
    changes, moved = as_changes(deltas), given != recorded
    return Attempt(
        snapshot.tree,
        changes,
        position,
        messages,
        held_by,
        tuple(notes),
        label,
        snapshot,
        moved,
        tuple(nested),
        suspect,
    )


def _take_in_others(
    checkout: Checkout, position: Position, tip: str | None, now: Snapshot, marked: bool
) -> tuple[Position, list[str], tuple[str, ...]]:
    if tip == position.head or (base := find_base(checkout, position, tip, marked=marked)).head == position.head:
        return position, [], ()
    others, moved, diff = base.arrivals.others, moved_on(checkout, position, base, now), checkout.objects.diff
    note = f"Taken as someone else's, so left on the branch and not gated: {subjects(others)}."
    touched = touched_by(checkout, base.arrivals.homemade)
    suspect = tuple(map(readable, sorted(touched.intersection(diff(position.tree, moved.tree)))))
    return moved, [note] if others else [], suspect


def _gave_way(root: Path, path: str) -> bool:
    """A folder took the file's place, or a file its folder's. That is an edit, to keep or set aside like any other."""
    file, folders = root / path, [root / folder for folder in Path(path).parents[:-1]]
    return (file.is_dir() and not file.is_symlink()) or any(each.is_file() or each.is_symlink() for each in folders)


def _to_adopt(checkout: Checkout, position: Position, commits: list[Commit]) -> Published | None:
    published = checkout.history.published(commits)
    if published is None or commits[0].parent == position.head:
        return published
    # The agent jumped to another line of history. Going back rewrites nothing, unless this branch was pushed there.
    name = position.branch.removeprefix("refs/heads")
    return published if name and published.holder.endswith(name) else None


def _adopt(checkout: Checkout, position: Position, commit: str) -> Position:
    """Move the head but not the tree: what the commits changed still has to pass the gate."""
    objects = checkout.objects
    staged = objects.graft(position.staged, news(objects.diff(position.head, commit)))
    gated = position.gated or (
        checkout.git.line("rev-parse", f"{position.head}^{{tree}}") if position.head else empty_tree(commit)
    )
    return position.model_copy(update={"head": commit, "staged": staged, "gated": gated})


def _notes(checkout: Checkout, snapshot: Snapshot, nested: Iterable[str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    with checkout.exclusions() as exclusions:
        for path, reason in snapshot.left_out.items():
            if path not in exclusions.told:
                by_reason.setdefault(reason, []).append(path)
        edited = [path for path in nested if f"{path}/" in exclusions.told or f"{path}/" not in snapshot.left_out]
        exclusions.told = set(snapshot.left_out)
    notes = [f"Left on disk and not committed ({reason}): {listing(paths)}." for reason, paths in by_reason.items()]
    if edited:
        kind = "submodule" if set(edited) <= set(snapshot.dirty_submodules) else "nested repository"
        notes.append(f"Files changed inside the {kind} {listing(edited)}. That is neither committed nor undone.")
    return notes
