"""Everything that can happen to a loop. The journal stores each under its class's name, so none is ever renamed."""

from datetime import datetime
from typing import NamedTuple

from pydantic import Field

from perpetuum.core.assurance import Assurance
from perpetuum.core.items import Arrival, Carry, Merge
from perpetuum.core.jobs import Job, Rest, Whereabouts
from perpetuum.core.origin import Origin
from perpetuum.core.phases import Cycle, Driver, PauseCause, Reason, Wait
from perpetuum.core.position import Position
from perpetuum.core.pull_requests import WHOLE, PullRequest
from perpetuum.core.record import Record
from perpetuum.core.turn import Absence, OpenCall, Spend
from perpetuum.core.undoing import Drop, iterations_named
from perpetuum.core.work import Iteration, Measurements, OpenTurn, Question, Refusal, Unit


class Event(Record):
    pass


class Entry(NamedTuple):
    at: datetime
    event: Event
    slot: int = 0
    """Which of several workers it happened to. 0 is the loop itself, in its own checkout."""


class Bound(Event):
    """A session or runner takes the loop, and revives it if it had ended."""

    driver: Driver
    cursor: str = ""


class Configured(Event):
    changes: dict[str, str]


class Paused(Event):
    cause: PauseCause
    why: str


class Resumed(Event):
    pass


class StopRequested(Event):
    pass


class Ended(Event):
    reason: Reason
    why: str
    verified: bool = False
    unverified_because: str = ""
    lacks_only_approval: bool = False


class Waited(Event):
    wait: Wait


class Woke(Event):
    lasting_tasks: tuple[str, ...] = ()


class Heartbeat(Event):
    """Only time has passed, or the clock has jumped."""


class Measured(Event):
    standing: Measurements


class Anchored(Event):
    """The origin is taken afresh, or has followed the first so many moves."""

    origin: Origin
    moves: int = 0
    afresh: bool = False


class Assured(Event):
    """The gate has examined a plan's finished work as a whole."""

    assurance: Assurance


class Compacted(Event):
    """The session has lost what it was told."""


class Held(Event):
    """From here on, changes to the checkout are the agent's."""

    position: Position
    owner_changed: bool = False
    unsure: bool = False
    fresh_start: bool = False
    """Everything in the checkout is the owner's, an unfinished attempt included."""
    tangled: tuple[str, ...] = ()
    """Files of the attempt in which the owner's lines cannot be told from the agent's."""
    suspect: tuple[str, ...] = ()
    """Files in which a commit of someone else's may hold the agent's ungated work."""


class Released(Event):
    """From here on, changes to the checkout are the owner's."""

    position: Position
    tree: str


class Lost(Event):
    """The loop stopped without letting go, so nobody can tell whose the changes are."""


class Folded(Event):
    """The agent's own commits became part of its attempt."""

    messages: tuple[str, ...]


class TurnStarted(Event):
    turn: OpenTurn


class TurnEnded(Event):
    pass


class TurnDropped(Event):
    """The turn only waited, or an outage cut it off. It is no iteration."""

    outage: bool = False


class Called(Event):
    call: OpenCall


class Unavailable(Event):
    """`agent` and `stand_in` are written as for --fallback. With no stand-in, the loop has to wait."""

    agent: str
    absence: Absence
    stand_in: str = ""

    @property
    def notes(self) -> list[str]:
        """For the morning."""
        outage = self.absence.outage
        broken = [f"--fallback {self.agent} could not work: {outage.message}"] * (not outage.passes)
        return broken + [f"{self.stand_in} stood in for {self.agent} ({outage.words})."] * bool(self.stand_in)


class Returned(Event):
    agent: str


class Spent(Event):
    """With a cursor it is a session's. Without, it closes the open call."""

    spend: Spend
    cursor: str | None = None


class Intended(Event):
    iteration: Iteration
    position: Position
    standing: Measurements


class Abandoned(Event):
    """The intent was not carried out."""


class Concluded(Event):
    iteration: Iteration
    position: Position
    toward_plateau: bool = False


class SetAside(Event):
    """An ending put an attempt aside that had not passed the gate."""

    label: str


class Planned(Event):
    units: tuple[Unit, ...] = ()
    """New or changed units, by id."""
    order: tuple[str, ...] = ()
    """Ids that move to the front, in this order."""
    memo: dict[str, str] = Field(default_factory=dict)
    progress: bool = False
    """A unit was closed on evidence."""


class Reviewed(Event):
    """The mode has drawn its conclusions from the last turn."""


class Asked(Event):
    question: Question


class Answered(Event):
    id: str
    text: str
    granted: bool = False
    withdrawn: bool = False


class ConsentUsed(Event):
    id: str


class Steered(Event):
    mail: tuple[str, ...] = ()
    directions: tuple[str, ...] | None = None
    """All that stand from now on; None leaves them."""
    owner_files: dict[str, str] = Field(default_factory=dict)


class Warned(Event):
    text: str


class CycleStarted(Event):
    cycle: Cycle
    mark: str
    """What its trigger needs to know next time."""


class CycleEnded(Event):
    verified: bool = False
    unverified_because: str = ""


class Pruned(Event):
    before: int
    """The attempts and evidence of earlier iterations are gone."""


class Assigned(Event):
    """A free slot takes an item."""

    item: str
    follows: str = ""
    """An item that it reworks, and whose work it takes over."""


class Placed(Event):
    """A slot's worktree was made, or with no `git_dir` removed."""

    git_dir: str = ""


class Begun(Event):
    """A slot's worktree is ready for its item."""

    base: str
    start: str


class Carried(Event):
    carry: Carry


class Finished(Event):
    """The mode has closed the slot's item. With no `closing`, that does not stand after all."""

    closing: Unit | None = None
    gains: dict[str, tuple[str, ...]] = Field(default_factory=dict)


class Left(Event):
    """A slot is free again. What it has kept stays on the item's branch."""

    message: str = ""
    given_up: bool = False


class JobSent(Event):
    """Recorded before anything leaves this machine."""

    job: Job


class JobSeen(Event):
    seen: Whereabouts
    news: str = ""
    """For the owner, unless another slot has told them already."""


class JobClosed(Event):
    """Its result is in the same record, so it counts once. With no `machine`, it was called back without one."""

    machine: str = ""
    rest: Rest | None = None


class Merging(Event):
    """Recorded before the files are written, and again before the branch moves."""

    merge: Merge


class Landed(Event):
    """With several arrivals, only the last one's tree has been through the gate."""

    arrivals: tuple[Arrival, ...]
    position: Position


class Bisected(Event):
    """A batch failed the gate, so each half of it is tried."""

    items: tuple[str, ...]
    reason: str


class SentBack(Event):
    """A finished item goes back to a worker."""

    item: str
    refusal: Refusal
    clashes: tuple[str, ...] = ()


class DropRequested(Event):
    drop: Drop


class DropRefused(Event):
    iteration: int
    why: str


class Undone(Event):
    """Kept iterations are no longer on the branch. With no `drop`, the owner has done that by hand."""

    iterations: tuple[int, ...]
    summary: str
    said: tuple[str, ...] = ()
    """Those of their summaries and decisions that the state still lists."""
    drop: Drop | None = None
    leaves_work: bool = False
    measured: Measurements | None = None
    item: str = ""
    commit: str = ""
    """For an item that has not landed: it, and the revert that is now its last commit."""

    @property
    def what(self) -> str:
        named = iterations_named(self.iterations)
        return f"you dropped {named}" if self.drop else f"the branch has lost {named}"


class Restored(Event):
    """Iterations that were undone are on the branch again."""

    iterations: tuple[int, ...]


class HandedOver(Event):
    """Work was pushed, and is in a pull request. With no `pull`, the item had nothing to push."""

    item: str = WHOLE
    pull: PullRequest | None = None
    closing: Unit | None = None
    """None if the owner has reopened the item meanwhile."""
    is_update: bool = False


class PullChanged(Event):
    item: str = WHOLE
    pull: PullRequest
    news: str = ""
    """For the owner."""


EVENTS: dict[str, type[Event]] = {kind.__name__: kind for kind in Event.__subclasses__()}
