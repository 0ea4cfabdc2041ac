"""Notices edits inside submodules and nested repositories, which no snapshot holds."""

import zlib
from pathlib import Path

from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.exclusions import Exclusions
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system import side_files
from perpetuum.system.files import signature


def edited_since_last_look(checkout: Checkout, snapshot: Snapshot) -> list[str]:
    file = checkout.folder / "nested.json"
    outside = (*snapshot.left_out, *Exclusions.load(checkout.folder).owners)
    apart = {path[:-1] for path in outside if path.endswith("/") and (checkout.root / path / ".git").exists()}
    now = {path: _fingerprint(checkout.root / path, path in apart) for path in {*apart, *snapshot.dirty_submodules}}
    before = side_files.load(file).get("repositories", {})
    if now != before:
        side_files.save(file, repositories=now)
    return sorted(path for path in now if now[path] != before.get(path))


def _fingerprint(root: Path, with_head: bool) -> int:
    """A submodule's commit is part of the snapshot."""
    git = Git(root)
    status = git.ask("--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames") or ""
    files = [(line, signature(root / line[3:])) for line in status.split("\0") if line]
    return zlib.crc32(ascii((files, with_head and git.ask("rev-parse", "--verify", "HEAD"))).encode())
