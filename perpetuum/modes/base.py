"""What a mode must offer. Modes do no I/O: the engine records what they return."""

from typing import Protocol

from perpetuum.core.contract import Contract
from perpetuum.core.events import Ended, Event
from perpetuum.core.state import State
from perpetuum.core.work import Assignment, Iteration, Unit


class Mode(Protocol):
    def prepare(self, contract: Contract, state: State) -> list[Event]:
        """Before each choice: tend the queue, such as by claiming a unit. Empty when all is in order."""

    def choose(self, contract: Contract, state: State) -> Assignment | Ended:
        """The next turn, or why there is none."""

    def review(self, contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
        """Once for each concluded turn: what follows from it and from the agent's final message."""


class SharedMode(Mode, Protocol):
    """One whose items several workers can share."""

    def ready(self, contract: Contract, state: State) -> list[Unit]:
        """The items that may be worked on now, the most urgent first."""

    def work_on(self, contract: Contract, state: State, unit: Unit) -> Assignment: ...

    def give_up(self, contract: Contract, state: State, unit: Unit, obstacle: str) -> list[Event]:
        """Afterwards the item is not ready."""
