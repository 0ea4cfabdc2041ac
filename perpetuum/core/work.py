"""The pieces of work: what a turn is asked to do, what it measured and how it came out."""

from datetime import datetime
from operator import not_
from typing import Literal

from pydantic import Field

from perpetuum.core.assurance import Assurance, DeclaredChange
from perpetuum.core.record import Part, Record
from perpetuum.core.turn import Role

FILES_NAMED = 12
GAPS_FOUND = "the judge found gaps: "
UNSPOKEN = "With the checks green, a turn that changed nothing and gave no status was taken as a claim."
UnitStatus = Literal["pending", "active", "done", "skipped", "failed"]


class Unit(Part):
    """One item of the plan: a step, an acceptance criterion or a ticket."""

    id: str
    title: str
    status: UnitStatus = "pending"
    criteria: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    note: str = ""
    """Why it stands as it does: its evidence, or what went wrong."""
    facts: dict[str, str] = Field(default_factory=dict)
    """As stored; `modes/typed.py` gives them their type."""
    ticked: bool = Field(default=False, exclude_if=not_)
    """It was closed by a tick in plan.md, which may be the agent's."""
    for_checks: bool = Field(default=False, exclude_if=not_)
    """The criterion that stands for the owner's checks and target."""
    ticket: str = Field(default="", exclude_if=not_)
    """The key of the tracker's ticket that it stands for, such as #12 or ENG-7."""
    url: str = Field(default="", exclude_if=not_)
    """Of that ticket."""
    body: str = Field(default="", exclude_if=not_)
    """The name under which `store/bodies.py` keeps its long text."""
    held_by: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """Open tickets that block it and are no part of the plan."""

    @property
    def untrusted(self) -> bool:
        """Its words may be a stranger's."""
        return bool(self.ticket or self.body)

    @property
    def open(self) -> bool:
        return self.status in ("pending", "active")

    def now(self, status: UnitStatus, note: str, *, ticked: bool = False) -> "Unit":
        return self.model_copy(update={"status": status, "note": note, "ticked": ticked})


class Assignment(Part):
    """What the next turn is for. Only a worker's turn is an iteration; any other may not change files."""

    role: Role = "worker"
    prompt: str | None = None
    """The name of a prompt that the brief includes."""
    unit: str | None = None
    goal: str | None = None
    """What the judge holds a claim against, where that is less than the whole task."""
    judge_claims: bool = True
    """False where the mode has a claim reviewed in a turn of its own."""
    proof: bool = False
    """A claim needs a fresh evidence file."""
    read_only: bool = False
    """For a worker: it may run anything, but whatever it changes is set aside."""
    facts: dict[str, str] = Field(default_factory=dict)
    """Values for the prompt."""


class CheckResult(Part):
    command: str
    green: bool
    results: str | None = None
    """The evidence file of each test's outcome, relative to the loop's folder."""
    passed: int | None = None
    total: int | None = None
    excerpt: str = ""
    """Of a red check: what the brief shows."""
    fingerprint: str = ""
    """Of a red check: equal whenever the failure is the same."""


class Measurements(Part):
    """What the gate measured on one tree."""

    checks: tuple[CheckResult, ...] = ()
    metric: float | None = None
    guarded: dict[str, str] = Field(default_factory=dict)
    """What a guard must find unchanged."""
    lineage: str | None = None
    """The file that says which tests the agent wrote or renamed, relative to the loop's folder."""

    @property
    def green(self) -> bool:
        return all(check.green for check in self.checks)

    @property
    def tests(self) -> tuple[int, int] | None:
        """Passed and total, over the checks that report each test."""
        counted = [check for check in self.checks if check.total is not None]
        if not counted:
            return None
        return sum(check.passed or 0 for check in counted), sum(check.total or 0 for check in counted)

    @property
    def failure(self) -> str:
        return " ".join(check.fingerprint for check in self.checks if not check.green)


class Refusal(Part):
    """Why the gate did not keep an attempt."""

    step: str
    reason: str
    """One line."""
    detail: str = ""
    """A bounded excerpt for the next brief."""
    repairable: bool = True


class Iteration(Part):
    """One turn that reached the gate. A planner's or judge's turn has the number of the iteration before it."""

    number: int
    label: str
    """Names its evidence folder and its ref: "7" for iteration 7, "7-planner-9" for another role's turn."""
    assignment: Assignment = Field(default_factory=Assignment)
    started_at: datetime
    outcome: Literal["kept", "unchanged", "repair", "set_aside"]
    tree: str
    files: tuple[str, ...] = ()
    """The first few of the paths that changed."""
    summary: str = ""
    decisions: str = ""
    next: str = ""
    claimed: bool = False
    confirmed: bool = False
    """The claim stood: nothing that code or the judge can see speaks against it."""
    verified: bool = False
    """A check, a metric or a judge was there to confirm it."""
    doubt: str = ""
    """Why a claim did not stand."""
    referred: bool = False
    """The judge put the claim to the owner."""
    proof: str = ""
    """The start of the evidence file that the assignment asked for; empty if none was written."""
    blocked: bool = False
    refusal: Refusal | None = None
    tests_before: tuple[int, int] | None = None
    tests: tuple[int, int] | None = None
    metric: float | None = None
    commit: str | None = None
    owner_commit: str | None = None
    notes: tuple[str, ...] = ()
    declared: str = ""
    """Why the agent says that the owner's tests had to change."""
    change: DeclaredChange | None = None
    withdrawn: tuple[str, ...] = ()
    """Earlier declared changes that this attempt undid, each by its `after`."""
    judge_approved: bool = False
    """The judge was shown the open declared changes, and approved them."""
    objection: str = ""
    """What the judge held against the attempt or the claim."""
    remark: str = ""
    """What the judge said of a change that it accepted."""
    assurance: Assurance | None = None

    @property
    def counts(self) -> bool:
        return self.assignment.role == "worker"


class Question(Record):
    id: str
    text: str
    options: str = ""
    context: str = ""
    unit: str | None = None
    """The unit that is parked until the answer comes."""
    item: str | None = None
    """The item in whose slot it was asked, and to which the answer goes."""
    action: str | None = None
    """For a request for consent: the one command that a yes allows."""
    approval: bool = False
    """Like consent, it is given only by a command."""
    change: DeclaredChange | None = None
    answer: str | None = None
    granted: bool = False
    """Consent is given and not yet used, or the change is approved."""
    used: bool = False
    """The consent is used up, or the change was withdrawn."""

    @property
    def takes_yes_or_no(self) -> bool:
        return self.action is not None or self.change is not None


class OpenTurn(Part):
    assignment: Assignment
    label: str
    started_at: datetime
    mail: int = 0
    """How many of the loop's messages its brief carried."""
    ended: bool = False
    """The agent has stopped, and the gate has yet to rule."""
