"""Turns the working tree into a git tree, through an index of our own that the agent's flags cannot reach."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perpetuum.ratchet.exclusions import (
    Exclusions,
    folders_of_tools,
    is_bytecode,
    is_ours,
    is_within,
    listed_as,
    reason_to_leave_out,
    reports_in,
)
from perpetuum.ratchet.git import GitFailed, join_paths
from perpetuum.ratchet.links import reason_against_link
from perpetuum.ratchet.objects import EXECUTABLE, FILE, Objects, TreeEntry, absent, copy_index, hasher, news
from perpetuum.ratchet.relocation import Relocations
from perpetuum.system import side_files
from perpetuum.system.files import signature

CONVERTING = {"text", "eol", "crlf", "filter", "ident", "working-tree-encoding"}
STATUS = ("--porcelain=v2", "-z", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules=none")


@dataclass(frozen=True)
class Snapshot:
    tree: str
    exact: str | None
    ignored: frozenset[str] = frozenset()
    left_out: Mapping[str, str] = field(default_factory=dict)
    """New paths that are not in the tree, each with the reason."""
    dirty_submodules: tuple[str, ...] = ()
    unsorted: frozenset[str] = frozenset()
    """New paths, where none was to be admitted."""


@dataclass
class _Status:
    modified: dict[str, TreeEntry] = field(default_factory=dict)
    deleted: dict[str, str] = field(default_factory=dict)
    untracked: list[str] = field(default_factory=list)
    ignored: set[str] = field(default_factory=set)
    dirty_submodules: list[str] = field(default_factory=list)


class Snapshotter:
    def __init__(self, objects: Objects, owners_index: Path, folder: Path) -> None:
        self._objects = objects
        self._git = objects.git
        self._root = objects.git.root
        self._owners_index = owners_index
        self._folder = folder
        self.index = folder / "index"
        self._cache = folder / "snapshot.json"

    @staticmethod
    def latest(folder: Path) -> str | None:
        return side_files.load(folder / "snapshot.json").get("tree")

    def forget(self) -> None:
        self._cache.unlink(missing_ok=True)

    def holds(self, tree: str) -> bool:
        return side_files.load(self._cache).get("tree") == tree and self.index.exists()

    def take(self, base: str, *, include: Collection[str] = (), admit_new: bool = True) -> Snapshot:
        """Every path of `base` and `include` as it is on disk, ignored or not, and the new files that may enter."""
        known = side_files.load(self._cache) if self.index.exists() else {}
        if known:
            # What we remember may be damaged or pruned, and a file may vanish while we read it.
            with suppress(GitFailed, FileNotFoundError):
                return self._take(base, include, admit_new, known)
        return self._take(base, include, admit_new, {})

    def files_outside(self) -> Iterator[str]:
        """Of the latest snapshot."""
        for path in self._git.fields("ls-files", "-z", "--others", index=self.index if self.index.exists() else None):
            if not path.endswith("/"):
                yield path
                continue
            for folder, folders, files in os.walk(self._root / path):  # Git does not look inside a nested repository.
                folders[:] = [name for name in folders if name != ".git"]
                yield from (Path(folder, name).relative_to(self._root).as_posix() for name in files)

    def _take(self, base: str, include: Collection[str], admit_new: bool, known: dict[str, Any]) -> Snapshot:
        exclusions = Exclusions.load(self._folder)
        if known.get("tree") != base:
            self.forget()
        suspects = self._reseat(known["tree"], base) if known else self._rebuild(base)
        status = self._status()
        admitted, left_out, unsorted = self._sort_new(status, exclusions, include, admit_new)
        deleted = {path: absent(base) for path in status.deleted if path not in exclusions.sparse}
        tree = base
        if deleted or admitted or status.modified:
            self.forget()
            self._objects.put(self.index, deleted)
            if paths := join_paths([*status.modified, *admitted]):
                options = ("--add", "--remove", "--replace", "-z", "--stdin")
                self._git.run("update-index", *options, index=self.index, stdin=paths)
            tree = self._objects.write_tree(self.index)
        suspects |= status.modified | news(self._objects.diff(base, tree))
        converted = self._converted(known.get("converted", {}), suspects)
        exact = known.get("exact") if converted == known.get("converted") else self._exact_tree(converted)
        if not self._cache.exists() or converted != known.get("converted"):
            side_files.save(self._cache, tree=tree, exact=exact, converted=converted)
        return Snapshot(tree, exact, frozenset(status.ignored), left_out, tuple(status.dirty_submodules), unsorted)

    def _reseat(self, last: str, base: str) -> dict[str, TreeEntry]:
        entries = news(self._objects.diff(last, base))
        self._objects.put(self.index, entries)
        return entries

    def _rebuild(self, base: str) -> dict[str, TreeEntry]:
        """Start from the owner's index, whose timestamps spare us reading every file. Returns what git may convert."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self.index.unlink(missing_ok=True)
        copy_index(self._owners_index, self.index)
        self._git.run("read-tree", "--reset", "-i", "--no-recurse-submodules", base, index=self.index)
        entries = self._objects.entries(base)
        flagged = [line[2:] for line in self._git.fields("ls-files", "-z", "-v", index=self.index) if line[0] != "H"]
        self._objects.put(self.index, {path: entries[path] for path in flagged})
        if self._git.ask("config", "--type=bool-or-str", "core.autocrlf") not in (None, "false"):
            return entries
        attributes = self._objects.attributes(entries, self.index)
        return {path: entries[path] for path, found in attributes.items() if not CONVERTING.isdisjoint(found)}

    def _status(self) -> _Status:
        status, reports = _Status(), reports_in(self._owners_index.parent)
        for line in self._git.fields("status", *STATUS, index=self.index):
            if line[0] == "?":
                status.untracked += [] if line[2:] in reports else [line[2:]]
            elif line[0] == "!":
                status.ignored.add(line[2:])
            elif line[0] == "1":
                _, state, submodule, _, mode, _, _, blob, path = line.split(" ", 8)
                if submodule[2:] != "..":
                    status.dirty_submodules.append(path)
                if state[1] == "." or is_ours(path) or path in reports:
                    continue
                if state[1] == "D":
                    status.deleted[path] = blob
                else:
                    status.modified[path] = TreeEntry(mode, blob)
        return status

    def _sort_new(
        self, status: _Status, exclusions: Exclusions, include: Collection[str], admit_new: bool
    ) -> tuple[list[str], dict[str, str], frozenset[str]]:
        relocations = Relocations.load(self._folder)
        strangers = [path for path in status.untracked if path not in include and not is_bytecode(path)]
        relocations.follow(self._git, status.deleted, strangers, status.ignored)
        relocations.save(self._folder)
        admitted = [path for path in include if is_within(path, status.ignored) and not is_ours(path)]
        left_out, unsorted, moved = {}, set(), set(relocations.moved)
        once_ignored = {path: entry for path in strangers if (entry := listed_as(path, exclusions.ignored))}
        owners = {entry for path, entry in once_ignored.items() if is_within(path, relocations.owners)}
        wanted = self._let_in(set(once_ignored.values()) - owners)
        of_tools = folders_of_tools(self._root, status.untracked)
        for path in status.untracked:
            name = path.removesuffix("/")
            if name in include and not is_ours(path):
                admitted.append(name)
            elif exclusions.bars(path):
                continue
            elif path in once_ignored and once_ignored[path] not in wanted:
                left_out[once_ignored[path]] = "git ignored it before the rules changed"
            elif of_tools and (folder := listed_as(path, of_tools)):
                left_out[folder] = "a tool's own folder: add it to .gitignore"
            elif is_within(path, moved):
                left_out[path] = "git ignored it where it lay before: add it to .gitignore"
            elif not admit_new:
                unsorted.add(path)
            elif reason := self._reason_against(path, status):
                left_out[path] = reason
            else:
                admitted.append(name)
        return admitted, left_out, frozenset(unsorted)

    def _reason_against(self, path: str, status: _Status) -> str | None:
        if (self._root / path).is_symlink():
            return reason_against_link(self._objects, path)
        reason = reason_to_leave_out(self._root / path)
        return reason if reason and not self._is_known(path, status) else None

    def _let_in(self, once_ignored: Collection[str]) -> set[str]:
        """Those that a `!` line now names. That a rule is gone may be an accident, and says nothing."""
        if not once_ignored:
            return set()
        paths = {entry.removesuffix("/"): entry for entry in once_ignored}
        answer = self._git.ask("check-ignore", "--no-index", "-v", "-z", "--stdin", stdin=join_paths(paths))
        fields = (answer or "").split("\0")
        return {paths[path] for rule, path in zip(fields[2::4], fields[3::4], strict=True) if rule.startswith("!")}

    def _is_known(self, path: str, status: _Status) -> bool:
        """A declared submodule, or a file that git held already in another folder, such as a key for tests."""
        if not path.endswith("/"):
            namesakes = (blob for old, blob in status.deleted.items() if Path(old).name == Path(path).name)
            return os.access(self._root / path, os.R_OK) and any(not self._differs(path, blob) for blob in namesakes)
        declared = self._git.ask("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$") or ""
        return f"\n{path[:-1]}\0" in declared and bool(self._git.ask("-C", path, "rev-parse", "--verify", "HEAD"))

    def _converted(self, known: dict[str, Any], suspects: dict[str, TreeEntry]) -> dict[str, Any]:
        """For each file whose bytes differ from its blob: its signature, its entry and a blob of its bytes."""
        converted = {}
        for path, record in known.items():
            if path not in suspects and record[0] == signature(self._root / path):
                converted[path] = record
            else:
                suspects.setdefault(path, TreeEntry(*record[1]))
        differing = {
            path: signature(self._root / path)
            for path, entry in suspects.items()
            if entry.mode in (FILE, EXECUTABLE) and self._differs(path, entry.blob)
        }
        for path in self._objects.in_lfs(differing):
            del differing[path]
        blobs = self._objects.store("blob", [Path(path) for path in differing])
        for (path, seen), blob in zip(differing.items(), blobs, strict=True):
            converted[path] = [seen, list(suspects[path]), blob]
        return converted

    def _differs(self, path: str, blob: str) -> bool:
        file = self._root / path
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as content:
            size = os.fstat(content.fileno()).st_size
            return hashlib.file_digest(content, lambda: hasher("blob", size, blob)).hexdigest() != blob

    def _exact_tree(self, converted: dict[str, Any]) -> str | None:
        entries = {path: TreeEntry(FILE, record[2]) for path, record in converted.items()}
        return self._objects.graft(None, entries) if entries else None
