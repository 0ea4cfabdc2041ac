"""What the three files have in common: how each is read against what it held before."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from perpetuum.core.events import Event
from perpetuum.core.state import State
from perpetuum.core.transitions import apply_all
from perpetuum.modes.table import MODES
from perpetuum.steering.document import Document

Seen = dict[str, str]
"""What one revision of a file is known to hold, in that file's own terms."""


@dataclass
class Reading:
    state: State
    """With `events` applied."""
    mode: str
    now: datetime
    base: Seen = field(default_factory=dict)
    processed: list[str] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    seen: Seen = field(default_factory=dict)
    """The base for whoever saves this revision again."""
    written: Seen = field(default_factory=dict)
    """The base for the revision that replaces it."""
    problems: list[tuple[int, str]] = field(default_factory=list)
    """By line: what stays in the file."""
    undone: list[tuple[int, str]] = field(default_factory=list)
    """By line: edits that the file may not make, and that the rewrite takes back."""

    @property
    def frozen(self) -> bool:
        return MODES[self.mode].frozen_plan

    def record(self, *events: Event) -> None:
        self.events += events
        self.state = apply_all(self.state, events, self.now)


class OwnerFile(Protocol):
    NAME: str
    OPEN: str
    CLOSED: str

    def shown(self, state: State) -> object:
        """The part of the state that the file depends on."""

    def revise(self, document: Document, reading: Reading) -> None:
        """Records the owner's edits in `reading`, then edits `document` to match the state."""
