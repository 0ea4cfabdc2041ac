"""Where a loop stands. It is derived from the journal, and its size does not grow with the iterations."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from perpetuum.core.assurance import Assurance, DeclaredChange
from perpetuum.core.contract import Settings
from perpetuum.core.items import ItemWork, Merge
from perpetuum.core.jobs import Rest
from perpetuum.core.origin import Move, Origin
from perpetuum.core.phases import Cycle, Driver, PauseCause, Phase, Reason, Wait
from perpetuum.core.plan import PlanState
from perpetuum.core.pull_requests import WHOLE, PullRequest
from perpetuum.core.slot import OWN_PARTS, Slot
from perpetuum.core.turn import Absence, Spend
from perpetuum.core.undoing import Drop
from perpetuum.core.work import Measurements, Question, Unit
from perpetuum.core.worker import WorkerState


class State(BaseModel):
    """The loop's own part, with the plan and the worker. Only `transitions` assigns to it, and always to a copy."""

    plan: PlanState = Field(default_factory=PlanState)
    worker: WorkerState = Field(default_factory=WorkerState)

    slots: dict[int, Slot] = Field(default_factory=dict)
    """With several workers, `worker` only lands, plans and supervises."""
    item: str = ""
    """That of the slot through whose eyes this state is seen."""
    items: dict[str, ItemWork] = Field(default_factory=dict)
    merge: Merge | None = None
    halves: tuple[tuple[str, ...], ...] = ()
    """Of the batches that failed, those that are still to be tried."""
    pulls: dict[str, PullRequest] = Field(default_factory=dict)
    """By item."""
    numbered: int = 0
    spare_numbers: tuple[int, ...] = ()
    """The highest number that a slot has reserved for an iteration, and those that were given back."""
    given_up_in_a_row: int = 0
    machines: dict[str, Rest | None] = Field(default_factory=dict)
    """Those of a fleet that have had a job, each with the rest that its last one led to."""

    phase: Phase = "paused"
    reason: Reason | None = None
    pause_cause: PauseCause | None = None
    why: str = ""
    """The pause or the ending, in words."""
    verified: bool = False
    unverified_because: str = ""
    """Of the ending, or of the last cycle."""
    lacks_only_approval: bool = False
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
    spend: Spend = Field(default_factory=Spend)
    checked_in_at: int = 0
    turn_starts: tuple[float, ...] = ()
    outages_in_a_row: int = 0
    crashing: bool = False
    """Those outages are crashes."""
    absent: dict[str, Absence] = Field(default_factory=dict)
    """With --fallback, each host or model whose last call met an outage."""

    origin: Origin | None = None
    origin_is_stale: bool = False
    """A new cycle has begun since."""
    moves: tuple[Move, ...] = ()
    assurance: Assurance | None = None

    start_commit: str = ""
    last_commit: str = ""
    branch_moves: int = 0
    undoings: int = 0
    """The loop's latest commit on its branch, how often others have moved that, and how often work has left it."""
    drops: tuple[Drop, ...] = ()

    first_measured: Measurements | None = None
    done: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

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

    def seen_from(self, slot: int) -> "State":
        if not slot:
            return self
        own = self.slots.get(slot) or Slot()
        return self.model_copy(update={part: getattr(own, part) for part in OWN_PARTS})

    @property
    def workers(self) -> list[WorkerState]:
        return [self.worker, *(slot.worker for slot in self.busy_slots.values())]

    @property
    def busy_slots(self) -> dict[int, Slot]:
        return {number: slot for number, slot in self.slots.items() if slot.item}

    @property
    def finished_items(self) -> list[str]:
        """The merge queue. An item that the owner has closed meanwhile has left it."""
        still_open = {unit.id for unit in self.plan.units if unit.open} if self.items else set()
        in_slots = {slot.item for slot in self.slots.values()}
        return [item for item, work in self.items.items() if work.closing and item in still_open - in_slots]

    @property
    def reserved_iterations(self) -> int:
        return sum(bool(slot.reserved) for slot in self.slots.values())

    @property
    def due_drops(self) -> list[Drop]:
        """One waits for the turn or the repair that is under way, and for the worker that has its item."""
        held = {slot.item for slot in self.busy_slots.values()} if self.drops else ()
        is_free = not (self.worker.turn or self.worker.failed_tree)
        return [drop for drop in self.drops if is_free and drop.item not in held]

    @property
    def active(self) -> bool:
        return self.phase in ("running", "waiting")

    @property
    def in_session(self) -> bool:
        return self.driver is not None and self.driver.kind == "session"

    @property
    def guards_agent(self) -> bool:
        return self.active or self.worker.at_work

    @property
    def turn_since(self) -> datetime | None:
        """From when on this driver has had the turn that is under way or at the gate."""
        turn = self.worker.turn
        if turn is None or not self.worker.ownership.with_agent:
            return None
        return max(turn.started_at, self.taken_up_at or turn.started_at)

    @property
    def standing_by(self) -> bool:
        """A runner stays through a pause that the owner asked for. After any other, `resume` starts a new one."""
        by_runner = self.driver is not None and self.driver.kind == "runner"
        return by_runner and self.pause_cause in ("owner", "flag", "check_in")

    @property
    def open_questions(self) -> tuple[Question, ...]:
        return tuple(question for question in self.questions if question.answer is None)

    @property
    def asked_changes(self) -> tuple[Question, ...]:
        """About the owner's tests. A slot answers only for those of its own item."""
        return tuple(each for each in self.questions if each.change and self.item in ("", each.item))

    @property
    def open_changes(self) -> tuple[Question, ...]:
        return tuple(each for each in self.asked_changes if each.answer is None)

    @property
    def unapproved_changes(self) -> tuple[Question, ...]:
        return tuple(each for each in self.open_changes if each.change and not each.change.judge_approved)

    @property
    def declined_changes(self) -> tuple[DeclaredChange, ...]:
        """Unless a later change to the same tests has taken their place."""
        declined: list[DeclaredChange] = []
        for each in self.asked_changes:
            if each.change and not each.used:
                is_declined = each.answer is not None and not each.granted
                kept = (old for old in declined if is_declined or set(old.tests).isdisjoint(each.change.tests))
                declined = [*kept, *[each.change] * is_declined]
        return tuple(declined)

    @property
    def progress_mark(self) -> str:
        """Changes with each kept iteration and each ending."""
        return f"{self.kept} {self.revivals} {self.reason}"

    def owes_pull_request(self, settings: Settings) -> bool:
        """With --pr, the loop or a cycle has ended with kept work that its one pull request does not show yet."""
        is_over = self.reason != "cancelled" if self.reason else bool(self.cycles and not self.cycle)
        is_told = WHOLE in self.pulls and self.pulls[WHOLE].told == self.progress_mark
        return settings.pr and not settings.hands_over_items and is_over and self.kept > 0 and not is_told

    def outages_before(self, *, crash: bool) -> int:
        """Crashes are counted apart, or the first one after a bad hour at the API would end the loop."""
        return self.outages_in_a_row if crash == self.crashing else 0

    def parked(self, unit: Unit) -> bool:
        return any(question.unit == unit.id for question in self.open_questions)

    def belongs_to(self, session: str) -> bool:
        return bool(session) and self.driver is not None and self.driver.session == session
