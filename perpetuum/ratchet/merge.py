"""Three-way merges that tell one person's lines from another's. Unlike git's, neighbouring lines do not conflict."""

import re
from typing import NamedTuple

from perpetuum.core.patterns import pattern
from perpetuum.ratchet.objects import EXECUTABLE, FILE, NO_MODE, Objects, TreeEntry

_HUNK = pattern(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_DIFF = ("diff", "-U0", "--inter-hunk-context=0", "--diff-algorithm=myers", "--no-ext-diff", "--no-textconv")


class Merged(NamedTuple):
    tree: str
    conflicts: set[str]
    """These paths are as in `theirs`."""


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: list[bytes]


def merge(objects: Objects, base: str | None, ours: str | None, theirs: str | None) -> Merged:
    """`theirs`, with what `ours` changed. Lines of ours that they have written over are theirs. Takes commits too."""
    their_changes, entries, conflicts = objects.diff(base, theirs), dict[str, TreeEntry](), set()
    our_changes = objects.diff(base, ours)
    left = any(not their_changes[path].new.exists for path in our_changes.keys() & their_changes.keys())
    moved_to = objects.moves(base, theirs) if left and base and theirs else {}
    for origin, (old, our) in our_changes.items():
        path = moved_to.get(origin, origin)
        their = their_changes[path].new if path in their_changes else old
        if their == old:
            entries[path] = our
        elif their.exists and their != our:
            merged = _merge_file(objects, old, our, their)
            conflicts |= set() if merged else {path}
            entries[path] = merged or their
    return Merged(objects.graft(theirs and objects.tree_of(theirs), entries), conflicts)


def _merge_file(objects: Objects, old: TreeEntry, our: TreeEntry, their: TreeEntry) -> TreeEntry | None:
    if not {old.mode, our.mode, their.mode} <= {FILE, EXECUTABLE, NO_MODE}:
        return None
    mode, empty = our.mode if their.mode == old.mode else their.mode, objects.store_bytes(b"")
    base, ours, theirs = (entry.blob if entry.exists else empty for entry in (old, our, their))
    our_hunks, their_hunks = _hunks(objects, base, ours), _hunks(objects, base, theirs)
    if our_hunks is None or their_hunks is None:
        return None
    standing = [hunk for hunk in our_hunks if not any(_replaces(other, hunk) for other in their_hunks)]
    if not standing:
        return TreeEntry(mode if our.exists else their.mode, theirs)
    if not (old.exists and our.exists) or any(_overlap(hunk, other) for hunk in standing for other in their_hunks):
        return None
    lines = _lines(objects, base)
    for hunk in sorted((*standing, *their_hunks), key=lambda hunk: hunk[:2])[::-1]:
        lines[hunk.start : hunk.end] = hunk.lines
    whole = all(line.endswith(b"\n") for line in lines[:-1])
    return TreeEntry(mode, objects.store_bytes(b"".join(lines))) if whole else None


def _replaces(theirs: _Hunk, ours: _Hunk) -> bool:
    """They made our change too, or wrote over all of it. Lines that only we add cannot have been written over."""
    if not theirs.start <= ours.start <= ours.end <= theirs.end:
        return False
    size = len(ours.lines)
    return size <= ours.end - ours.start or any(
        theirs.lines[at : at + size] == ours.lines for at in range(len(theirs.lines))
    )


def _overlap(first: _Hunk, second: _Hunk) -> bool:
    return first.start < second.end and second.start < first.end


def _hunks(objects: Objects, old: str, new: str) -> list[_Hunk] | None:
    """None for what is not text."""
    if old == new:
        return []
    lines, hunks = _lines(objects, new), []
    for numbers in _HUNK.findall(objects.git.run(*_DIFF, old, new)):
        start, removed, at, added = (int(number or 1) for number in numbers)
        start -= bool(removed)  # Git counts from 1, and puts an empty range after the line that it names.
        hunks.append(_Hunk(start, start + removed, lines[at - 1 : at - 1 + added] if added else []))
    return hunks or None


def _lines(objects: Objects, blob: str) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", objects.git.run("cat-file", "blob", blob))
