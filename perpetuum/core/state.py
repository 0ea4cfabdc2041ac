"""Where a loop stands. It is derived from the journal, and its size does not grow with the iterations."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from perpetuum.core.position import Position
from perpetuum.core.record import Record
from perpetuum.core.turn import Spend
from perpetuum.core.work import Assignment, Iteration, Question, Standing, Unit

Phase = Literal["running", "waiting", "paused", "ended"]
Reason = Literal[
    "completed",
    "plateau",
    "error",
    "max_iterations",
    "max_time",
    "max_tokens",
    "max_cost",
    "stalled",
    "blocked",
    "cancelled",
]
PauseCause = Literal["owner", "flag", "interrupt", "closed", "check_in", "obstacle", "disputed", "outage", "fault"]

EXIT_STATUS: dict[Reason, int] = {
    "completed": 0,
    "plateau": 0,
    "error": 1,
    "max_iterations": 3,
    "max_time": 3,
    "max_tokens": 3,
    "max_cost": 3,
    "stalled": 4,
    "blocked": 5,
    "cancelled": 130,
}


class Driver(Record):
    """The one session or runner that a loop belongs to."""

    kind: Literal["session", "runner", "tick"]
    host: str
    session: str = ""
    transcript: str | None = None
    pid: int | None = None
    pid_started: float | None = None


class Wait(Record):
    kind: Literal["agent", "background", "rate_limit", "outage", "trigger"]
    why: str
    until: datetime | None = None
    tasks: tuple[str, ...] = ()
    """The ids of the background tasks."""
    crash: bool = False
    """The outage is the agent's own failure, which waiting does not cure."""


class OpenTurn(Record):
    assignment: Assignment
    label: str
    started_at: datetime
    mail: int = 0
    """How many of the loop's messages its brief carried."""
    ended: bool = False
    """The agent has stopped, and the gate has yet to rule."""


class OpenCall(Record):
    """An agent process whose spend is not counted yet."""

    host: str
    evidence: str
    """The folder of its output, relative to the loop's."""


class Cycle(Record):
    trigger: str
    payload: str | None = None
    """The evidence file of the event or the poll's output, relative to the loop's folder."""


class State(BaseModel):
    """Only `transitions` assigns to it, and always to a copy."""

    model_config = ConfigDict(defer_build=True)

    phase: Phase = "paused"
    reason: Reason | None = None
    pause_cause: PauseCause | None = None
    why: str = ""
    """The pause or the ending, in words."""
    verified: bool = False
    wait: Wait | None = None
    stop_after_current: bool = False
    driver: Driver | None = None
    taken_up_at: datetime | None = None
    """When the driver was bound, or last came back from a wait."""
    active_at: datetime | None = None
    damaged_lines: int = 0
    revivals: int = 0
    """How often the owner has continued the loop after an ending. A mode then tries again what it gave up."""

    iterations: int = 0
    kept: int = 0
    rejected: int = 0
    turns: int = 0
    elapsed: timedelta = timedelta(0)
    spend: Spend = Field(default_factory=lambda: Spend())
    cursor: str = ""
    """How far the session's transcript has been counted."""
    call: OpenCall | None = None
    checked_in_at: int = 0

    position: Position | None = None
    standing: Standing = Field(default_factory=lambda: Standing())
    first_standing: Standing | None = None
    standing_stale: bool = False
    """The owner has changed the tree since it was measured."""
    custody: Literal["held", "released", "lost"] = "held"
    """Whose the changes to the checkout are: the agent's, the owner's, or nobody can tell."""
    released_tree: str | None = None
    disputed: bool = False
    """The owner was asked to sort the checkout out, so what they leave in it is theirs."""
    unsure: bool = False
    """The attempt holds changes from a crash, which may be the owner's."""

    turn: OpenTurn | None = None
    intent: Iteration | None = None
    """The verdict that is being carried out."""
    intent_standing: Standing | None = None
    last: Iteration | None = None
    unreviewed: bool = False
    """The mode has yet to see `last`."""
    claim: Literal["confirmed", "blocked"] | None = None
    failed_tree: str | None = None
    """The attempt that waits for repair."""
    repairs_used: int = 0
    agent_messages: tuple[str, ...] = ()
    """Of the agent's own commits in this attempt."""
    briefed: bool = False
    """This session has been told the rules."""

    idle: int = 0
    same_failure: int = 0
    trials_without_gain: int = 0
    turns_without_worker: int = 0
    seen_trees: tuple[str, ...] = ()
    turn_starts: tuple[float, ...] = ()
    waits_in_a_row: int = 0
    outages_in_a_row: int = 0
    crashing: bool = False
    """Those outages are crashes."""
    lasting_tasks: tuple[str, ...] = ()
    """Background tasks, such as servers, that are not waited for again."""

    done: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    failed_angles: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    units: tuple[Unit, ...] = ()
    memo: dict[str, str] = Field(default_factory=dict)
    """The mode's own records. Each cycle starts with none."""
    questions: tuple[Question, ...] = ()
    questions_asked: int = 0
    mail: tuple[str, ...] = ()
    """What the next brief carries once."""
    directions: tuple[str, ...] = ()
    """What every brief carries, until the owner withdraws it."""
    owner_files: dict[str, str] = Field(default_factory=dict)
    """What was last read from each of the owner's files."""

    cycle: Cycle | None = None
    cycles: int = 0
    trigger_marks: dict[str, str] = Field(default_factory=dict)

    @property
    def active(self) -> bool:
        return self.phase in ("running", "waiting")

    @property
    def in_session(self) -> bool:
        return self.driver is not None and self.driver.kind == "session"

    @property
    def in_turn(self) -> bool:
        return self.turn is not None and not self.turn.ended

    @property
    def turn_since(self) -> datetime | None:
        """From when on this driver has had the turn that is under way or at the gate."""
        if self.turn is None or self.custody != "held":
            return None
        return max(self.turn.started_at, self.taken_up_at or self.turn.started_at)

    @property
    def standing_by(self) -> bool:
        """A runner stays through a pause that the owner asked for. After any other, `resume` starts a new one."""
        by_runner = self.driver is not None and self.driver.kind == "runner"
        return by_runner and self.pause_cause in ("owner", "flag", "check_in")

    @property
    def open_questions(self) -> tuple[Question, ...]:
        return tuple(question for question in self.questions if question.answer is None)

    def outages_before(self, *, crash: bool) -> int:
        """Crashes are counted apart, or the first one after a bad hour at the API would end the loop."""
        return self.outages_in_a_row if crash == self.crashing else 0

    def parked(self, unit: Unit) -> bool:
        return any(question.unit == unit.id for question in self.open_questions)

    def belongs_to(self, session: str) -> bool:
        return bool(session) and self.driver is not None and self.driver.session == session
