"""Reads, compares and builds trees, without touching the working tree or the owner's index."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.position import Change
from perpetuum.ratchet.git import Git, join_paths
from perpetuum.system.files import readable

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
NO_MODE = "000000"


class TreeEntry(NamedTuple):
    mode: str
    blob: str

    @property
    def exists(self) -> bool:
        return self.mode != NO_MODE


class Delta(NamedTuple):
    old: TreeEntry
    new: TreeEntry


Deltas = Mapping[str, Delta]


def absent(like: str) -> TreeEntry:
    return TreeEntry(NO_MODE, "0" * len(like))


def hasher(kind: str, size: int, like: str) -> "hashlib._Hash":
    """Starts the hash of an object, in the algorithm that made the id `like`."""
    return hashlib.new("sha1" if len(like) == 40 else "sha256", f"{kind} {size}\0".encode(), usedforsecurity=False)


def empty_tree(like: str) -> str:
    return hasher("tree", 0, like).hexdigest()


def olds(deltas: Deltas, paths: Collection[str] | None = None) -> dict[str, TreeEntry]:
    return {path: delta.old for path, delta in deltas.items() if paths is None or path in paths}


def news(deltas: Deltas, paths: Collection[str] | None = None) -> dict[str, TreeEntry]:
    return {path: delta.new for path, delta in deltas.items() if paths is None or path in paths}


def as_changes(deltas: Deltas) -> tuple[Change, ...]:
    return tuple(
        Change(path=readable(path), old_mode=old.mode, new_mode=new.mode, old_blob=old.blob, new_blob=new.blob)
        for path, (old, new) in deltas.items()
    )


def copy_index(source: Path, target: Path) -> None:
    """Git rereads files that are no older than the index, so a copy must not look newer than its source."""
    if source.exists():
        before = source.stat()
        shutil.copyfile(source, target)
        os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))


class Objects:
    def __init__(self, git: Git, folder: Path) -> None:
        self.git = git
        self.scratch_folder = folder / "scratch"
        self._latest_commit = ("", "")
        self._compare = lru_cache(maxsize=8)(self._diff_tree)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """The path of a file that does not exist yet, in a folder that is removed afterwards."""
        self.scratch_folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.scratch_folder, ignore_cleanup_errors=True) as folder:
            yield Path(folder, "index")

    def note_commit(self, commit: str, tree: str) -> None:
        """Spares the next iteration a process."""
        self._latest_commit = (commit, tree)

    def moves(self, old: str, new: str) -> dict[str, str]:
        """Where each file has gone that git takes for renamed, edited or not."""
        fields = self.git.fields("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", old, new, "--")
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def diff(self, old: str | None, new: str | None) -> Deltas:
        """Compare two commits or trees. None is the empty tree."""
        commit, tree = self._latest_commit
        old, new = (tree if side == commit else side for side in (old, new))
        if old == new:
            return {}
        nothing = empty_tree(old or new or "")
        return self._compare(old or nothing, new or nothing)

    def _diff_tree(self, old: str, new: str) -> Deltas:
        fields = self.git.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new, "--")
        deltas = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = header[1:].split()
            deltas[path] = Delta(TreeEntry(old_mode, old_blob), TreeEntry(new_mode, new_blob))
        return deltas

    def entries(self, tree: str | None) -> dict[str, TreeEntry]:
        return news(self.diff(None, tree))

    def put(self, index: Path, entries: Mapping[str, TreeEntry]) -> None:
        if entries:
            removals_first = sorted(entries.items(), key=lambda item: item[1].exists)
            lines = join_paths(f"{mode} {blob}\t{path}" for path, (mode, blob) in removals_first)
            self.git.run("update-index", "-z", "--index-info", index=index, stdin=lines)

    def write_tree(self, index: Path) -> str:
        return self.git.line("write-tree", index=index)

    def graft(self, tree: str | None, entries: Mapping[str, TreeEntry]) -> str:
        """`tree` with some entries replaced, added or removed."""
        if tree and not entries:
            return tree
        with self.scratch() as index:
            if tree:
                self.git.run("read-tree", tree, index=index)
            self.put(index, entries)
            return self.write_tree(index)

    def store(self, kind: str, files: Collection[Path]) -> list[str]:
        """Store the files' bytes as they are, and return their ids."""
        quoted = ('"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(file)) + '"\n' for file in files)
        options = ("-t", kind, "-w", "--no-filters", "--stdin-paths")
        return self.git.line("hash-object", *options, stdin="".join(quoted).encode()).split() if files else []

    def store_bytes(self, content: bytes) -> str:
        return self.git.line("hash-object", "-w", "--no-filters", "--stdin", stdin=content)

    def read(self, names: Collection[str], most_bytes: int) -> dict[str, bytes]:
        """The content of each blob, named by its id or as `TREE:PATH`. One that is missing or larger is left out."""
        found, asked = dict[str, bytes](), [name for name in names if "\n" not in name]
        if not asked:
            return {}
        with self.git.stream("cat-file", "--batch", stdin=b"".join(os.fsencode(f"{n}\n") for n in asked)) as output:
            for name in asked:
                *described, size = output.readline().split()
                if size.isdigit():
                    content = output.read(int(size) + 1)[:-1]
                    found |= {name: content} if described[1] == b"blob" and len(content) <= most_bytes else {}
        return found

    def tree_of(self, commit: str) -> str:
        return self.git.line("rev-parse", f"{commit}^{{tree}}")

    def attributes(self, paths: Collection[str], index: Path | None = None) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        if paths:
            fields = self.git.fields("check-attr", "-z", "--all", "--stdin", index=index, stdin=join_paths(paths))
            for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
                found.setdefault(path, {})[name] = value
        return found

    def in_lfs(self, paths: Collection[str]) -> set[str]:
        return {path for path, found in self.attributes(paths).items() if found.get("filter") == "lfs"}
