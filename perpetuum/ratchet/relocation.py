"""Follows ignored files when their folder moves. They are never committed, and go back if the move is set aside."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any, Self

from perpetuum.ratchet.exclusions import is_bytecode, is_ours, is_within
from perpetuum.ratchet.git import Git, join_paths
from perpetuum.system import side_files
from perpetuum.system.files import signature

Identity = list[Any]


@dataclass
class Relocations:
    """Paths are as `git status` gives them: a folder ends in a slash."""

    known: dict[str, Identity] = field(default_factory=dict)
    """What is outside the snapshots, as it was when the turn began."""
    moved: list[str] = field(default_factory=list)
    """Where such files or their copies have gone, whether or not git ignores them there."""
    origins: dict[str, str] = field(default_factory=dict)
    """Where those that the attempt moved came from."""
    owners: list[str] = field(default_factory=list)
    """Those that did not appear in a turn or under a check."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**side_files.load(folder / "relocations.json"))

    def save(self, folder: Path) -> None:
        if self != self.load(folder):
            side_files.save(folder / "relocations.json", **vars(self))

    def survey(self, root: Path, outside: Iterable[str]) -> None:
        self.moved, self.owners = ([p for p in each if os.path.lexists(root / p)] for each in (self.moved, self.owners))
        paths = (path for path in {*outside, *self.moved} if not is_bytecode(path) and not is_ours(path))
        self.known = {path: identity for path in paths if (identity := _identity(root, path))}

    def follow(self, git: Git, deleted: Collection[str], untracked: Collection[str], ignored: Collection[str]) -> None:
        root, folders = git.root, _moved_folders(git.root, deleted, untracked)
        gone = [path for path in self.known if path not in ignored and not os.path.lexists(root / path)]
        above = {path[: at + 1] for path in untracked for at, each in enumerate(path) if each == "/"} if gone else ()
        newcomers = [path for path in (*untracked, *ignored, *above) if path not in self.known] if gone else []
        by_inode = {identity[0]: path for path in newcomers if (identity := _identity(root, path))}
        for old in gone:
            along = (new + old.removeprefix(was) for was, new in folders if old.startswith(was))
            heir = by_inode.get(self.known[old][0])
            renamed = heir if heir and _is_same(root, old, self.known[old], heir) else None
            if new := renamed or next((path for path in along if os.path.lexists(root / path)), None):
                self._note_move(root, old, new)
        strangers = [path for path in untracked if not is_within(path, self.moved)]
        for old, new in _ignored_before(git, folders, strangers, deleted).items():
            self._note_move(root, old, new)
        self.moved += [path for path in self._copies(root, strangers) if path not in self.moved]

    def move_back(self, git: Git, tree: str) -> list[str]:
        """Returns those that had to stay where they are. `tree` is what the checkout goes back to."""
        root, stayed = git.root, []
        for path, origin in list(self.origins.items()):
            now, before = root / path, root / origin
            in_tree = [git.ask("cat-file", "-e", f"{tree}:{_folder(each)}") is not None for each in (path, origin)]
            if not os.path.lexists(now) or in_tree == [True, False]:  # The move is part of `tree`, so the owner's.
                continue
            if os.path.lexists(before) or any(each.is_file() for each in before.parents):
                stayed.append(path)
                continue
            before.parent.mkdir(parents=True, exist_ok=True)
            now.rename(before)
            with suppress(OSError):
                os.removedirs(now.parent)
            self._note_move(root, path, origin)
        self.origins = {}
        return stayed

    def _note_move(self, root: Path, old: str, new: str) -> None:
        origin = self.origins.pop(old, old)
        self.known.pop(old, None)
        self.known[new] = _identity(root, new)
        self.moved = [*(path for path in self.moved if path not in (old, new)), new]
        self.owners = [new if path == old else path for path in self.owners]
        self.origins |= {} if origin == new else {new: origin}

    def _copies(self, root: Path, untracked: Iterable[str]) -> Iterator[str]:
        by_name = defaultdict(list)
        for path in self.known:
            by_name[Path(path).name].append(root / _folder(path))
        for path in untracked:
            parts, file = Path(path).parts, root / path
            twins = (folder.joinpath(*parts[at:]) for at, name in enumerate(parts) for folder in by_name.get(name, ()))
            others = (twin for twin in twins if twin != file and twin.is_file() and file.is_file())
            if any(twin.stat().st_size and filecmp.cmp(twin, file, shallow=False) for twin in others):
                yield path


def _identity(root: Path, path: str) -> Identity:
    """A file's inode, size and time; a folder's inode, and the name and inode of one thing in it."""
    with suppress(OSError):
        found = (root / path).lstat()
        if not path.endswith("/"):
            return [found.st_ino, found.st_size, found.st_mtime_ns]
        with os.scandir(root / path) as inside:
            return next(([found.st_ino, each.name, each.inode()] for each in inside), [found.st_ino, "", 0])
    return []


def _is_same(root: Path, old: str, identity: Identity, new: str) -> bool:
    """A new file may get the inode of a deleted one."""
    if old.endswith("/") != new.endswith("/"):
        return False
    if old.endswith("/"):
        return signature(root / new / identity[1])[:1] == identity[2:]
    return Path(old).name == Path(new).name or _identity(root, new) == identity


def _folder(path: str) -> str:
    return path.rstrip("/").rpartition("/")[0]


def _moved_folders(root: Path, deleted: Iterable[str], untracked: Iterable[str]) -> set[tuple[str, str]]:
    """Old and new names, each with its slash, going by the files of git's that left one and came to the other."""
    by_name, found = defaultdict(list), set()
    for path in untracked:
        by_name[Path(path).name].append(Path(path).parts)
    for old in (Path(path).parts for path in deleted):
        for new in by_name[old[-1]][:20]:
            shared = len(list(takewhile(bool, map(eq, old[:0:-1], new[::-1]))))
            was, now = ("".join(f"{part}/" for part in parts[: len(parts) - shared]) for parts in (old, new))
            if shared and not os.path.lexists(root / was):
                found.add((was, now))
    return found


def _ignored_before(
    git: Git, folders: set[tuple[str, str]], paths: list[str], tracked: Collection[str]
) -> dict[str, str]:
    """Files that came with a folder, and that git ignored under its old name, by that name."""
    before = {was + path.removeprefix(now): path for was, now in folders for path in paths if path.startswith(now)}
    asked = join_paths(path for path in before if path not in tracked)
    answer = git.ask("check-ignore", "--no-index", "-z", "--stdin", stdin=asked) if asked else None
    return {path: before[path] for path in (answer or "").split("\0") if path in before}
