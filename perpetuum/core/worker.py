"""One worker's part of the state: its checkout, its turn, its attempt, and whether it gets anywhere."""

from typing import Literal

from pydantic import BaseModel, Field

from perpetuum.core.ownership import Ownership
from perpetuum.core.position import Position
from perpetuum.core.turn import OpenCall
from perpetuum.core.work import Iteration, Measurements, OpenTurn


class WorkerState(BaseModel):
    ownership: Ownership = Ownership.HELD
    position: Position | None = None
    released_tree: str | None = None
    disputed: bool = False
    """The owner was asked to sort the checkout out, so what they leave in it is theirs."""
    measured: Measurements = Field(default_factory=Measurements)
    measured_at: Position | None = None
    measured_is_stale: bool = False
    """The owner has changed the tree or the checks since."""
    suspect: tuple[str, ...] = ()
    """Files among those changes that may hold the agent's ungated work."""

    turn: OpenTurn | None = None
    call: OpenCall | None = None
    cursor: str = ""
    """How far the session's transcript has been counted."""
    briefed: bool = False
    """This session has been told the rules."""
    waits_in_a_row: int = 0
    lasting_tasks: tuple[str, ...] = ()
    """Background tasks, such as servers, that are not waited for again."""

    failed_tree: str | None = None
    """The attempt that waits for repair."""
    repairs_used: int = 0
    repair_changed_nothing: bool = False
    agent_messages: tuple[str, ...] = ()
    """Of the agent's own commits in this attempt."""
    unsure: bool = False
    """The attempt holds changes from a crash, which may be the owner's."""
    tangled: tuple[str, ...] = ()
    """Files of the attempt that hold lines of the owner's too."""
    intent: Iteration | None = None
    """The verdict that is being carried out."""
    intent_measured: Measurements | None = None
    last: Iteration | None = None
    unreviewed: bool = False
    """The mode has yet to see `last`."""
    objection: str = ""
    """The judge's latest, until a claim stands."""
    gaps: str = ""
    """What the judge found missing in the last claim."""
    remarks: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    """In a slot: the summaries of what it has kept for its item."""
    touched: tuple[str, ...] = ()
    """By the last kept attempt."""
    claim: Literal["confirmed", "blocked"] | None = None

    idle: int = 0
    same_failure: int = 0
    trials_without_gain: int = 0
    turns_without_worker: int = 0
    seen_trees: tuple[str, ...] = ()
    failed_angles: tuple[str, ...] = ()

    @property
    def in_turn(self) -> bool:
        return self.turn is not None and not self.turn.ended

    @property
    def awaits_gate(self) -> bool:
        return self.turn is not None and self.turn.ended

    @property
    def at_work(self) -> bool:
        """The agent may be changing files, even if the loop has been paused or cancelled meanwhile."""
        return self.in_turn and self.ownership.with_agent

    @property
    def holds_between_turns(self) -> bool:
        """True only while a driver is at the gate, or after it was killed there."""
        return not self.in_turn and self.ownership.with_agent
