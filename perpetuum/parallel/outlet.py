"""Where finished items go."""

from typing import Protocol

from perpetuum.core.phases import Wait
from perpetuum.engine.gating import Gatekeeper
from perpetuum.store.loop import Loop


class Outlet(Protocol):
    def start_for(self, slot: Loop) -> str:
        """The commit that the slot's item is begun on. The slot's thread calls it."""

    def objection(self, gatekeeper: Gatekeeper) -> str:
        """Why an item that its mode has closed is not finished after all. The gatekeeper is its slot's."""

    def has_work(self) -> bool:
        """Asked several times a second."""

    def work(self) -> None:
        """Takes finished items on. It has a thread of its own, and the loop's own worktree to itself."""

    def conclude(self) -> bool:
        """Before a verified ending. True: it has recorded what that rests on, in place of the loop's branch."""

    def wait(self) -> Wait | None:
        """What the loop has to wait for before it may end."""
