"""Notices edits inside submodules and nested repositories, which no snapshot holds."""

import zlib
from pathlib import Path

from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.exclusions import Exclusions
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system import side_files
from perpetuum.system.files import signature

RECORD = "nested.json"


def edited_since_last_look(checkout: Checkout, snapshot: Snapshot, *, in_a_turn: bool = False) -> list[str]:
    outside = (*snapshot.left_out, *Exclusions.load(checkout.folder).owners)
    apart = {path[:-1] for path in outside if path.endswith("/") and (checkout.root / path / ".git").exists()}
    now = {path: _fingerprint(checkout.root / path, path in apart) for path in {*apart, *snapshot.dirty_submodules}}
    record = side_files.load(checkout.folder / RECORD)
    before, original = record.get("repositories", {}), record.get("before_the_agent", {})
    edited = sorted(path for path in now if now[path] != before.get(path))
    original = {path: before.get(path) for path in edited if in_a_turn} | original
    if now != before:
        differing = {path: was for path, was in original.items() if path in now and now[path] != was}
        side_files.save(checkout.folder / RECORD, repositories=now, before_the_agent=differing)
    return edited


def holding_agents_edits(checkout: Checkout) -> list[str]:
    return sorted(side_files.load(checkout.folder / RECORD).get("before_the_agent", ()))


def forget_edits(checkout: Checkout) -> None:
    (checkout.folder / RECORD).unlink(missing_ok=True)


def _fingerprint(root: Path, with_head: bool) -> int:
    """A submodule's commit is part of the snapshot."""
    git = Git(root)
    status = git.ask("--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames") or ""
    files = [(line, signature(root / line[3:])) for line in status.split("\0") if line]
    return zlib.crc32(ascii((files, with_head and git.ask("rev-parse", "--verify", "HEAD"))).encode())
