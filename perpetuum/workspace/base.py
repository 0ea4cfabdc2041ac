"""What the gate needs of the place where a tree lies."""

from pathlib import Path
from typing import Protocol

from perpetuum.core.position import Trees
from perpetuum.workspace.ignored import IgnoredWatch


class Workspace(Protocol):
    root: Path
    ignored: IgnoredWatch

    def patch(self, trees: Trees, limit: int) -> str: ...

    def tidy(self, *, may_reformat: bool = True) -> tuple[Trees, tuple[str, ...]]:
        """Sorts out what commands have done to the files. Returns the attempt as it is now, and notes for the owner."""
