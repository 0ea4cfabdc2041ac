"""Turns whatever the agent and the checks did into one attempt on top of the position."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.position import Change, Position
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.exclusions import changes_ignore_rules
from perpetuum.ratchet.history import Commit, Published
from perpetuum.ratchet.objects import as_changes, empty_tree, news
from perpetuum.ratchet.restore import differences
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system.files import listing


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


@writes
def collect(checkout: Checkout, given: Position, label: str) -> Attempt:
    """Snapshot and pin the turn's work. The branch and the index go back to the position; the files stay."""
    objects, history = checkout.objects, checkout.history
    history.require_branch_of(given)
    tip, staged = history.head(), checkout.index.tree()
    snapshot = checkout.snapshots.take(given.tree)
    commits = history.commits(given.head, tip)
    published = _to_adopt(checkout, given, commits)
    position = _adopt(checkout, given, published.commit) if published else given

    pins = checkout.pins()
    if published:
        pins.position(position, given)
        pins.owner(given.tree, given.exact, "Before published commits were taken in", pins.of_position(given))
    if (snapshot.tree, snapshot.exact, tip, staged) != (given.tree, given.exact, given.head, given.staged):
        index = pins.state(staged, None, "The index after the turn") if staged != given.staged else None
        pins.attempt(label, position, snapshot.tree, snapshot.exact, tip if tip != position.head else None, index)
        pins.write()
    checkout.index.put(news(objects.diff(staged, position.staged)))
    history.move(tip, position.head, "fold the agent's commits into its attempt")

    notes = _notes(checkout, snapshot)
    deltas = objects.diff(position.tree, snapshot.tree)
    owners = checkout.owners_work(position) if deltas else {}
    wiped = {
        path: delta
        for path, delta in deltas.items()
        if path in owners and delta.new == owners[path].old and not _gave_way(checkout.root, path)
    }
    for path in wiped.keys() & _moved(checkout, position.tree, snapshot.tree) if wiped else ():
        del wiped[path]
    if wiped:
        checkout.undo(wiped, position.exact)
        snapshot = checkout.snapshots.take(position.tree)
        deltas = objects.diff(position.tree, snapshot.tree)
        pins.attempt(label, position, snapshot.tree, snapshot.exact)
        pins.write()
        notes.append(f"The agent wiped your uncommitted work in {listing(wiped)}. It was put back.")
    with checkout.exclusions() as exclusions:
        if not changes_ignore_rules(deltas):
            exclusions.add_ignored(checkout.root, snapshot.ignored)
        elif hidden := [path for path in snapshot.ignored if not exclusions.excludes(path)]:
            notes.append(f"The attempt changes .gitignore. Seen by the checks, not committed: {listing(hidden)}.")
    messages = tuple(commit.message for commit in commits)
    held_by = published.holder if published else None
    return Attempt(snapshot.tree, as_changes(deltas), position, messages, held_by, tuple(notes), label, snapshot)


@writes
def after_checks(checkout: Checkout, attempt: Attempt, *, may_reformat: bool = True) -> Attempt:
    """Sort out what the checks did to the files. A new tree has to pass the gate again. Only new notes return."""
    objects, position, before = checkout.objects, attempt.position, attempt.snapshot
    checkout.history.require_branch_of(position)
    own = objects.diff(position.tree, attempt.tree)
    now = checkout.snapshots.take(attempt.tree, include=own, admit_new=False)
    notes = []
    with checkout.exclusions() as exclusions:
        made = now.left_out.keys() - before.left_out.keys()
        exclusions.leftovers |= made
        if not changes_ignore_rules(own):
            exclusions.add_ignored(checkout.root, now.ignored)
    if made:
        notes.append(f"The checks left {listing(made)} behind. Such files are never committed.")

    pins = checkout.pins()
    allowed = own if may_reformat else {}
    if stray := {path: delta for path, delta in differences(objects, before, now).items() if path not in allowed}:
        # The owner may have made this edit while the checks ran, so it is pinned for good.
        pins.owner(now.tree, now.exact, "Before files that changed during the checks were put back")
        pins.write()
        checkout.undo(stray, before.exact)
        now = checkout.snapshots.take(attempt.tree, include=own, admit_new=False)
        notes.append(
            f"Changed during the checks, and put back: {listing(stray)}. "
            f"The changed version is in refs/perpetuum/{checkout.loop}/owner."
        )
    if (now.tree, now.exact) != (before.tree, before.exact):
        pins.attempt(attempt.label, position, now.tree, now.exact)
        pins.write()
    changes = as_changes(objects.diff(position.tree, now.tree))
    taken = replace(now, left_out=before.left_out)
    return attempt._replace(tree=now.tree, changes=changes, notes=tuple(notes), snapshot=taken)


def _moved(checkout: Checkout, old: str, new: str) -> list[str]:
    """A move is an edit, so the owner's version is committed first instead of entering the agent's commit."""
    return checkout.git.fields("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", old, new, "--")[1::3]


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


def _notes(checkout: Checkout, snapshot: Snapshot) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    with checkout.exclusions() as exclusions:
        for path, reason in snapshot.left_out.items():
            if path not in exclusions.told:
                by_reason.setdefault(reason, []).append(path)
        submodules = set(snapshot.dirty_submodules) - exclusions.told
        exclusions.told = {*snapshot.left_out, *snapshot.dirty_submodules}
    notes = [f"Left on disk and not committed ({reason}): {listing(paths)}." for reason, paths in by_reason.items()]
    if submodules:
        notes.append(f"Uncommitted work inside the submodule {listing(submodules)} is neither committed nor undone.")
    return notes
