"""What the gate needs of the place where a tree lies."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from perpetuum.core.contract import Settings
from perpetuum.core.position import Trees
from perpetuum.core.work import Measurements
from perpetuum.workspace.ignored import IgnoredWatch


def working_folder(root: Path, settings: Settings) -> Path:
    """Where the agent and the owner's commands run, in the checkout or copy at `root`."""
    if not settings.dir:
        return root
    if root.is_dir():
        with suppress(OSError):  # Git keeps no empty folder, and a new package starts as one.
            (root / settings.dir).mkdir(parents=True, exist_ok=True)
    return root / settings.dir


class Unwatched:
    """For a place whose ignored files are nobody's."""

    def baseline(self) -> dict[str, str]:
        return {}

    def changed(self, measured: Measurements) -> list[str]:
        return []

    def after_commands(self, measured: Measurements, *, at_baseline: bool) -> None:
        return None


class Workspace(Protocol):
    root: Path

    @property
    def ignored(self) -> IgnoredWatch | Unwatched: ...

    def patch(self, trees: Trees, limit: int) -> str: ...

    def tidy(self, ran: Mapping[str, bool] | None, *, takes_updates: bool = False) -> tuple[Trees, tuple[str, ...]]:
        """Sorts out what has changed on disk. Returns the attempt as it is now, and notes for the owner.

        `ran` has each command that ran, and whether it passed. None stands for an agent that was to change nothing.
        With `takes_updates`, the lock files, sources and snapshots that they brought up to date join the attempt.
        """

    def rewritten_leftovers(self) -> list[str]:
        """Files that a check once left behind, and that were last written during a turn."""

    def admit(self, paths: Collection[str]) -> Trees:
        """Takes such files into the attempt."""
