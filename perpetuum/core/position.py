"""Where a checkout stands, as git object ids."""

from typing import NamedTuple

from perpetuum.core.record import Part


class Position(Part):
    """The last good state of a checkout: what a bad attempt is restored to."""

    branch: str
    """The full name of the checked-out ref; empty when HEAD is detached."""
    head: str | None
    """None before the first commit."""
    tree: str
    """The working tree, the owner's uncommitted files included."""
    staged: str
    """The owner's index."""
    exact: str | None = None
    """A tree of the bytes on disk, for those files that git converts when it stores them."""
    gated: str | None = None
    """What `head` held before it took in published commits of the agent's that have not passed the gate."""


class Change(NamedTuple):
    """One path that differs between two trees. A rename is a deletion and an addition."""

    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str

    @property
    def added(self) -> bool:
        return self.old_mode == "000000"

    @property
    def deleted(self) -> bool:
        return self.new_mode == "000000"


class Trees(NamedTuple):
    """An attempt, as the gate sees it."""

    base: str
    tree: str
    changes: tuple[Change, ...]
    head: str | None = None
