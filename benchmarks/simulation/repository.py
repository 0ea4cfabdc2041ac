"""Stands in for git. A version is a commit and its tree in one, and adds one item's work to its parent."""

from collections.abc import Iterator
from typing import NamedTuple

from perpetuum.core.position import Position
from perpetuum.ratchet.combine import Combined


class Edit(NamedTuple):
    path: str
    """Two edits of one path conflict."""
    is_red: bool = False
    """It passes in its own worktree, and fails on the branch."""


class Repository:
    ROOT = "0" * 40

    def __init__(self) -> None:
        self._versions: dict[str, tuple[str, Edit]] = {}

    def add(self, parent: str, edit: Edit) -> str:
        # As long as git's ids, for the size of state.json, and distinct in the first digits, which the state keeps.
        version = f"{len(self._versions) + 1:012x}".ljust(len(self.ROOT), "0")
        self._versions[version] = parent, edit
        return version

    def edits(self, base: str, version: str) -> Iterator[Edit]:
        while version != base:
            version, edit = self._versions[version]
            yield edit

    def combine(self, base: str, ours: str, theirs: str) -> Combined:
        _, edit = self._versions[theirs]
        if any(each.path == edit.path for each in self.edits(base, ours)):
            return Combined(ours, (edit.path,))
        return Combined(self.add(ours, edit))


def position_at(version: str) -> Position:
    return Position(branch="", head=version, tree=version, staged=version)
