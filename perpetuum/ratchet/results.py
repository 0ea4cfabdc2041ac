"""What the ratchet hands back."""

from dataclasses import dataclass, field

from perpetuum.core.position import Change, Position
from perpetuum.ratchet.snapshot import Snapshot


@dataclass(frozen=True)
class Attempt:
    tree: str
    """A snapshot of the working tree."""
    changes: tuple[Change, ...]
    """From `position.tree`. Bytes of a name that are not UTF-8 are escaped."""
    position: Position
    """As given, or moved on to commits that must not be rewritten."""
    messages: tuple[str, ...] = ()
    """Of the agent's own commits, which were just folded away. Oldest first."""
    held_by: str | None = None
    """The remote, tag or branch that holds the commits that `position` took in."""
    notes: tuple[str, ...] = ()
    """For the owner."""
    label: str = field(default="", compare=False)
    taken: Snapshot | None = field(default=None, compare=False, repr=False)

    @property
    def snapshot(self) -> Snapshot:
        return self.taken or Snapshot(self.tree, self.position.exact if self.tree == self.position.tree else None)


@dataclass(frozen=True)
class Kept:
    position: Position
    commit: str
    owner_commit: str | None
    owner_paths: tuple[str, ...]


@dataclass(frozen=True)
class Hold:
    position: Position
    owner_changed: bool
    pending: tuple[str, ...]
    """The paths of the unfinished attempt."""


class CommitRefused(Exception):
    """A commit hook said no, in these words. It counts as a failed check; nothing was committed."""


class Rewritten(Exception):
    """A commit hook changed the attempt. Nothing is committed, and the new content is in the working tree."""
