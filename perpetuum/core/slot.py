"""The state of one of several workers. The engine sees it in the place of the loop's own worker."""

from pydantic import BaseModel, Field

from perpetuum.core.assurance import Assurance
from perpetuum.core.items import Carry
from perpetuum.core.jobs import Job
from perpetuum.core.origin import Move, Origin
from perpetuum.core.ownership import Ownership
from perpetuum.core.phases import Wait
from perpetuum.core.turn import Spend
from perpetuum.core.worker import WorkerState

OWN_PARTS = ("worker", "origin", "origin_is_stale", "moves", "assurance", "mail", "item")
"""The fields of the state that each slot has for itself. All others are shared."""


class Slot(BaseModel):
    item: str = ""
    """Empty while it is free."""
    git_dir: str = ""
    """Of its worktree, relative to the common one. Empty while it has none."""
    base: str = ""
    start: str = ""
    """The commit and the working tree that it began the item on. Empty while the worktree is being made ready."""
    reserved: int = 0
    """The number of its next iteration, which counts against --max-iterations from the turn's start."""
    wait: Wait | None = None
    """One that concerns no other worker."""
    crashes: int = 0
    carry: Carry = Carry()
    has_kept: bool = False
    owed_a_turn: bool = False
    """The owner has said something about its item that no brief has carried yet."""
    job: Job | None = None
    """With --fleet: its turn or its gate, while that is away."""

    worker: WorkerState = Field(default_factory=lambda: WorkerState(ownership=Ownership.RELEASED))
    origin: Origin | None = None
    origin_is_stale: bool = False
    moves: tuple[Move, ...] = ()
    assurance: Assurance | None = None
    mail: tuple[str, ...] = ()

    @property
    def allowance(self) -> Spend | None:
        """What its call or its job may spend. None if it has neither."""
        spender = self.worker.call or self.job
        return spender.allowance if spender else None

    @property
    def is_clean(self) -> bool:
        """Its last turn was gated, and nothing of it is left uncommitted."""
        worker = self.worker
        left = worker.turn or worker.failed_tree or self.carry.head or self.reserved
        return worker.ownership.with_agent and not left
