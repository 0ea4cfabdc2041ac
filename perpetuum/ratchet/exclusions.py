"""Decides which new files stay outside every snapshot, so that they are never committed and never removed."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from perpetuum.core.patterns import pattern
from perpetuum.system import side_files

MAX_FILE_BYTES = 50 * 1024**2
REPORTS = "perpetuum-reports.json"
DRAFT_NAME = ".perpetuum-restoring"
SECRET_NAME = pattern(r"\.env(\..+)?|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(p12|pfx|ppk|jks|keystore)", re.I)
SAMPLE_NAME = pattern(r"\.env(\..+)?\.(example|sample|template|dist|defaults)", re.I)
# The header alone is not enough: code that parses keys has it too.
PRIVATE_KEY = pattern(
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])+"
    rb"(?:[\w-]+: [^\n]*\n\s*){0,4}[A-Za-z0-9+/]{16}"
)
KEY_SEARCH_BYTES = 256 * 1024
CACHE_TAG = "CACHEDIR.TAG"
DEPENDENCY_FOLDERS = frozenset({"node_modules", "bower_components", "vendor", "Pods", ".bundle", "__pypackages__"})


def is_ours(path: str) -> bool:
    return path.startswith(".perpetuum/") or path.rpartition("/")[2] == DRAFT_NAME


def reports_in(git_dir: Path) -> set[str]:
    """The files that `report --html` wrote in this checkout. Any process may add one, during any turn."""
    return set(side_files.load(git_dir / REPORTS).get("paths", ()))


def note_reports(git_dir: Path, paths: set[str]) -> None:
    if paths != reports_in(git_dir):
        side_files.save(git_dir / REPORTS, paths=paths)


def is_bytecode(path: str) -> bool:
    return "/__pycache__/" in f"/{path}"


def is_dependency_folder(path: Path) -> bool:
    return path.name in DEPENDENCY_FOLDERS or (path / "pyvenv.cfg").exists()


def folders_of_tools(root: Path, untracked: Iterable[str]) -> set[str]:
    """Those that say themselves that they are a cache or an environment, and that no rule ignores."""
    receipts = (CACHE_TAG, ".package-lock.json", ".modules.yaml")
    marked = (path.rpartition("/") for path in untracked if path.endswith((*receipts, "pyvenv.cfg")))
    return {
        f"{folder}/"
        for folder, _, name in marked
        if folder and (name in receipts or (root / folder / "bin/activate").exists())
    }


def listed_as(path: str, listed: Collection[str]) -> str | None:
    """The path, or a folder above it, if either is listed. Folders end in a slash."""
    folders = (path[: at + 1] for at, character in enumerate(path) if character == "/")
    return path if path in listed else next((folder for folder in folders if folder in listed), None)


def is_within(path: str, listed: Collection[str]) -> bool:
    return listed_as(path, listed) is not None


def changes_ignore_rules(paths: Iterable[str]) -> bool:
    return any(path.rpartition("/")[2] == ".gitignore" for path in paths)


def reason_to_leave_out(file: Path) -> str | None:
    """Why a new file must not be committed, if there is a reason."""
    found = file.lstat()
    if stat.S_ISDIR(found.st_mode):
        return "a git repository of its own"
    if not stat.S_ISREG(found.st_mode):
        return None
    if found.st_size > MAX_FILE_BYTES:
        return f"over {MAX_FILE_BYTES // 1024**2} MB"
    if SECRET_NAME.fullmatch(file.name) and not SAMPLE_NAME.fullmatch(file.name):
        return "looks like a secret"
    if not os.access(file, os.R_OK):
        return "cannot be read"
    with file.open("rb") as content:
        return "looks like a secret" if PRIVATE_KEY.search(content.read(KEY_SEARCH_BYTES)) else None


def fingerprint(file: Path) -> str:
    mode = file.lstat().st_mode
    if stat.S_ISREG(mode) and os.access(file, os.R_OK):
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256")
    else:
        digest = hashlib.sha256(os.fsencode(file.readlink()) if stat.S_ISLNK(mode) else b"")
    return f"{digest.hexdigest()} {mode:o}"


@dataclass
class Exclusions:
    """What the loop has learned about the checkout, beyond the trees."""

    ignored: set[str] = field(default_factory=set)
    """Ignored under rules that were the owner's, or that passed the gate."""
    leftovers: set[str] = field(default_factory=set)
    """Made by a check."""
    owners: set[str] = field(default_factory=set)
    """Left out while they were the owner's. They stay out, even once they shrink or lose their key."""
    told: set[str] = field(default_factory=set)
    """Paths that a note has already named."""
    sparse: set[str] = field(default_factory=set)
    """Tracked, and missing from the disk on purpose."""
    skip_worktree: set[str] = field(default_factory=set)
    assume_unchanged: set[str] = field(default_factory=set)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**{name: set(paths) for name, paths in side_files.load(folder / "outside.json").items()})

    def save(self, folder: Path) -> None:
        if self != self.load(folder):
            side_files.save(folder / "outside.json", **vars(self))

    def excludes(self, path: str) -> bool:
        return self.bars(path) or is_within(path, self.ignored)

    def bars(self, path: str) -> bool:
        """Whatever the ignore rules say or said."""
        return path in self.leftovers or path in self.owners or is_ours(path) or is_bytecode(path)

    def add_ignored(self, root: Path, ignored: Collection[str]) -> None:
        self.ignored = {path for path in self.ignored.difference(ignored) if os.path.lexists(root / path)}
        self.ignored.update(ignored)
