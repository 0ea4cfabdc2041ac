"""Finds what has become of commits on a branch that was rebased, squashed, reset or reverted."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from perpetuum.ratchet.combine import combine
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.objects import Objects, empty_tree

MERGED_TRAILER = "Perpetuum-Merged"
"""On a squash: the last commit that it stands for."""
MOST_MERGES = 200
"""Each takes several processes, and only a commit that was squashed by hand needs one."""
MOST_COMPARED = 200
"""Of the latest commits, in search of a revert that does not say so."""
_REVERTS = re.compile(r"This reverts commit\s+([0-9a-f]{7,64})")


class Logged(NamedTuple):
    id: str
    tree: str
    parents: tuple[str, ...]
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def reverts(self) -> list[str]:
        return _REVERTS.findall(self.message)

    def trailers(self, key: str) -> list[str]:
        """Also those of the messages that were squashed into this one."""
        return re.findall(rf"^[ \t]*{key}: (\S+)$", self.message, re.MULTILINE)

    @property
    def marks(self) -> list[tuple[str, str]]:
        """Each loop and iteration that it says it holds."""
        return re.findall(r"^[ \t]*Perpetuum-Loop: (\S+)\s+Perpetuum-Iteration: (\d+)$", self.message, re.MULTILINE)


def log(git: Git, tips: Collection[str], without: Collection[str] = (), *, walk: bool = True) -> list[Logged]:
    """Oldest first. A commit that git no longer has is passed over."""
    if not tips:
        return []
    order = ("--topo-order", "--reverse") if walk else ("--no-walk=unsorted",)
    revisions = _lines((*tips, *(f"^{each}" for each in without)))
    shape = "--format=%x00%H%x00%T%x00%P%x00%B%x00"
    output = git.run("rev-list", *order, shape, "--ignore-missing", "--stdin", stdin=revisions)
    fields = output.decode(errors="replace").split("\0")
    return [
        Logged(commit, tree, tuple(parents.split()), message.strip())
        for commit, tree, parents, message in zip(*(fields[at::5] for at in (1, 2, 3, 4)), strict=True)
    ]


def successors(objects: Objects, commits: Sequence[str], tip: str) -> dict[str, str]:
    """For each of `commits`, oldest first, the commit under `tip` that holds its change. One with none is left out."""
    git = objects.git
    if not (olds := log(git, commits, walk=False)):
        return {}
    under = log(git, [tip], olds[0].parents[:1])
    left_behind = {each.id for each in log(git, [old.id for old in olds], [tip])}
    found = {old.id: old.id for old in olds if old.id not in left_behind}
    if left_behind:
        strays = [old for old in olds if old.id in left_behind]
        candidates = [each for each in under if each.id not in found and len(each.parents) < 2]
        found |= _Search(objects, strays, candidates).run()
    undone = reverted(git, under)
    return {old: new for old, new in found.items() if not any(id.startswith(undone) for id in (old, new))}


def reverted(git: Git, commits: Sequence[Logged]) -> tuple[str, ...]:
    """The starts of the ids that `commits` revert. A revert that was itself reverted does not count."""
    undone: tuple[str, ...] = ()
    unsaid = unsaid_reverts(git, commits)
    for commit in reversed(commits):
        if not commit.id.startswith(undone):
            undone += (*commit.reverts, *filter(None, [unsaid.get(commit.id)]))
    return undone


def unsaid_reverts(git: Git, commits: Sequence[Logged]) -> dict[str, str]:
    """Those that no loop made and that take back just what an earlier commit did, each with that commit."""
    others = [each for each in commits if len(each.parents) == 1 and not (each.marks or each.reverts)][-MOST_COMPARED:]
    paths = {min(each) for each in _paths_of(git, others).values()}
    if not (paths := {path for path in paths if "\n" not in path}):
        return {}
    options = ("--topo-order", "--no-merges", f"--max-count={2 * MOST_COMPARED}", "--stdin")
    nearby = git.line("--literal-pathspecs", "rev-list", *options, stdin=_lines([commits[-1].id, "--", *paths])).split()
    backwards, latest, found = dict(_patch_ids(git, (each.id for each in others), "-R")), dict[str, str](), {}
    for commit, patch in _patch_ids(git, reversed(nearby)):
        if earlier := latest.get(backwards.get(commit, "")):
            found[commit] = earlier
        latest[patch] = commit
    return found


class _Search:
    """From the surest sign to the dearest."""

    def __init__(self, objects: Objects, strays: Sequence[Logged], candidates: Sequence[Logged]) -> None:
        self._objects, self._git, self._strays, self._candidates = objects, objects.git, strays, candidates
        self._found: dict[str, str] = {}
        self._merges_left = MOST_MERGES

    def run(self) -> dict[str, str]:
        for sign in (self._by_trailers, self._by_squash, self._by_patch, self._by_content):
            if self._missing and self._candidates:
                self._found = dict(sign()) | self._found
        return self._found

    @property
    def _missing(self) -> list[Logged]:
        return [each for each in self._strays if each.id not in self._found]

    def _by_trailers(self) -> Iterator[tuple[str, str]]:
        """With the summary, since a later loop may have had the same name."""
        marked: dict[tuple[str, str], list[Logged]] = {}
        for each in self._candidates:
            for mark in each.marks:
                marked.setdefault(mark, []).append(each)
        for old in self._missing:
            for new in marked.get(old.marks[-1], []) if old.marks else ():
                is_named = old.subject in new.message
                if self._paths(old) & self._paths(new) or (is_named and not self._was_left_out(old, new)):
                    yield old.id, new.id

    def _was_left_out(self, old: Logged, squash: Logged) -> bool:
        """A squash keeps each message, even that of a commit whose files were left out of it."""
        others = (each for each in self._strays if each != old and not set(each.marks).isdisjoint(squash.marks))
        written_over = {path for paths in _paths_of(self._git, list(others)).values() for path in paths}
        return len(squash.marks) > 1 and not self._paths(old) <= written_over

    def _by_squash(self) -> Iterator[tuple[str, str]]:
        """A commit with the very files of an old one holds all that led up to that one."""
        by_tree, missing = {each.tree: each.id for each in self._missing}, {each.id for each in self._missing}
        for new in reversed(self._candidates):
            lasts = [*new.trailers(MERGED_TRAILER), *filter(None, [by_tree.get(new.tree)])]
            yield from ((old.id, new.id) for old in log(self._git, lasts, [new.id]) if old.id in missing)

    def _by_patch(self) -> Iterator[tuple[str, str]]:
        taken = set(self._found.values())
        news = {
            patch: new for new, patch in _patch_ids(self._git, (c.id for c in self._candidates if c.id not in taken))
        }
        if news:
            olds = _patch_ids(self._git, (each.id for each in self._missing))
            yield from ((old, news[patch]) for old, patch in olds if patch in news)

    def _by_content(self) -> Iterator[tuple[str, str]]:
        """Newest first: lines that a later commit of the same squash wrote over count as squashed with it."""
        touching, mere_copies = dict[str, list[Logged]](), self._mere_copies()
        for new, paths in _paths_of(
            self._git, [each for each in self._candidates if each.id not in mere_copies]
        ).items():
            for path in paths:
                touching.setdefault(path, []).append(new)
        squashed: dict[str, str] = {}
        for old, paths in reversed(_paths_of(self._git, self._missing).items()):
            if not (paths and paths <= touching.keys()):
                continue
            for new in (each for each in touching[min(paths)] if self._merges_left > 0):
                self._merges_left -= 1
                parent = next(iter(old.parents), empty_tree(old.id))
                tree, conflicts = combine(self._objects, parent, new.id, old.id)
                if all(squashed.get(path) == new.id for path in (*conflicts, *self._objects.diff(new.tree, tree))):
                    squashed |= dict.fromkeys(paths, new.id)
                    yield old.id, new.id
                    break

    def _mere_copies(self) -> set[str]:
        """Nothing was squashed into a commit that has the same patch as before."""
        patches = dict(_patch_ids(self._git, {*self._found, *self._found.values()}))
        return {new for old, new in self._found.items() if patches.get(old) == patches.get(new)}

    def _paths(self, commit: Logged) -> set[str]:
        return set(self._objects.diff(next(iter(commit.parents), None), commit.id))


def a_path_of_each(git: Git, commits: Collection[str]) -> tuple[str, ...]:
    """Whatever brings one of these commits back touches one of these paths."""
    return tuple(sorted({min(paths) for paths in _paths_of(git, log(git, commits, walk=False)).values()}))


def _paths_of(git: Git, commits: Sequence[Logged]) -> dict[Logged, set[str]]:
    by_id, paths = {each.id: each for each in commits}, dict[Logged, set[str]]()
    options = ("--stdin", "-r", "-z", "--root", "--no-renames", "--name-only")
    for field in git.fields("diff-tree", *options, stdin=_lines(by_id)) if commits else ():
        if field in by_id:
            current = paths[by_id[field]] = set()
        else:
            current.add(field)
    return paths


def _patch_ids(git: Git, commits: Iterable[str], *more: str) -> list[tuple[str, str]]:
    """Each commit that changes anything, with the id of its patch."""
    options = ("--stdin", "-p", "-U0", "--root", "--full-index", "--no-prefix", "--no-ext-diff", "--no-textconv")
    patches = git.run("diff-tree", *options, *more, stdin=lines) if (lines := _lines(commits)) else b""
    pairs = git.line("patch-id", "--stable", stdin=patches).split() if patches else []
    return list(zip(pairs[1::2], pairs[::2], strict=True))


def _lines(words: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{each}\n" for each in words))
