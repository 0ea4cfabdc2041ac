"""What a trigger must offer."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import NamedTuple


class Firing(NamedTuple):
    mark: str
    """Stored with the start of the cycle, in one record, and handed back from then on."""
    payload: str | None = None
    """Untrusted text for the brief."""


class Trigger(ABC):
    """`mark` is that of this trigger's last firing that got a cycle, or None before the first."""

    name: str
    trouble = ""
    """Why its last look failed; empty if it did not."""

    @abstractmethod
    def due(self, mark: str | None, now: datetime) -> Firing | None:
        """Asking again, even after a crash, gives the same firing until its mark is handed back."""

    def next_look(self, mark: str | None, now: datetime) -> datetime | None:
        """When to ask `due` again; None if only `has_news` can tell."""
        return None

    def has_news(self, mark: str | None) -> bool:
        """Cheap enough to ask several times a second while waiting."""
        return False
