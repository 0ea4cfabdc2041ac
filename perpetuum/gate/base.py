"""What the gate is given, and what it returns."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from perpetuum.core.assurance import Assurance, DeclaredChange
from perpetuum.core.contract import Settings
from perpetuum.core.items import Carry
from perpetuum.core.origin import Origin
from perpetuum.core.position import Trees
from perpetuum.core.work import Assignment, Measurements, Refusal
from perpetuum.execution.base import Executor
from perpetuum.gate.memory import Memory
from perpetuum.ratchet.objects import Objects
from perpetuum.workspace.base import Workspace
from perpetuum.workspace.copier import Copier


class Terms(NamedTuple):
    """What an attempt is held against."""

    settings: Settings
    before: Measurements
    """Of the last good tree."""
    assignment: Assignment
    claim: bool = False
    """The agent says that it is done."""
    judging: str = "never"
    referred_before: bool = False
    """The judge put the last claim to the owner."""
    proof_file: str = ""
    gives_way: bool = False
    """Return at once if the owner's work outdates the verdict: the caller will ask again."""
    origin: Origin | None = None
    """None for a loop from before the four rules."""
    declared: str = ""
    """Why the agent says that the owner's tests had to change."""
    open_changes: tuple[DeclaredChange, ...] = ()
    declined_changes: tuple[DeclaredChange, ...] = ()
    assured: Assurance | None = None
    """What came of the last claim."""
    objection: str = ""
    """The judge's latest."""
    afresh: bool = False
    """No earlier result stands in for a run: the point is whether the machine has changed."""
    carried: Carry = Carry()
    refused_for: str = ""
    """The step that refused the turn before."""

    @property
    def can_copy(self) -> bool:
        return self.origin is not None and not (self.settings.no_clean_copy or self.origin.copy_fault)


class Referral(NamedTuple):
    """A question of the judge's for the owner."""

    text: str
    options: str
    context: str


class Verdict(NamedTuple):
    trees: Trees
    """As they are now: a check may have reformatted the attempt."""
    measured: Measurements
    refusal: Refusal | None = None
    ran_commands: bool = False
    broken: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """Each check that refused because it now fails, with the tests that do, if it names any."""
    notes: tuple[str, ...] = ()
    """For the owner."""
    proof: str = ""
    claimed: bool = False
    doubt: str = ""
    """Why the claim does not stand."""
    verified: bool = False
    referral: Referral | None = None
    needs_owner: bool = False
    declared: str = ""
    lost: tuple[str, ...] = ()
    """Tests of the owner's that vanish or are skipped, in an attempt that declares a change."""
    heirs: dict[str, str] = {}  # noqa: RUF012
    """For each test that was moved or renamed, its name before."""
    unmeasured: tuple[str, ...] = ()
    """The checks for which the owner has left no test."""
    weakened: tuple[str, ...] = ()
    change: DeclaredChange | None = None
    withdrawn: tuple[str, ...] = ()
    judge_approved: bool = False
    objection: str = ""
    remark: str = ""
    change_is_judged: bool = False
    assurance: Assurance | None = None

    @property
    def keeps(self) -> bool:
        return bool(self.trees.changes) and self.refusal is None

    def is_outdated_since(self, first: Trees) -> bool:
        """Someone has committed, or has changed files that may be what failed."""
        return self.trees.head != first.head or (self.trees.base != first.base and self.refusal is not None)

    def open_changes(self, terms: Terms) -> list[DeclaredChange]:
        """Those that await the owner's answer once this attempt is kept."""
        return [each for each in (*terms.open_changes, self.change) if each and each.after not in self.withdrawn]

    def noting(self, *notes: str) -> "Verdict":
        return self._replace(notes=(*self.notes, *notes))

    def having_measured(self, **parts: object) -> "Verdict":
        return self._replace(measured=self.measured.model_copy(update=parts))


class Opinion(NamedTuple):
    """What a judge answers."""

    verdict: Literal["accept", "reject", "escalate"]
    reason: str
    question: str = ""
    options: str = ""
    approves_test_changes: bool = False
    keeps_change: bool | None = None
    """With the rejection of a claim. None: it has not said."""


class Judge(Protocol):
    def ask(self, prompt: str, facts: Mapping[str, object], tidy: Callable[[], None]) -> Opinion:
        """Calls `tidy` after each try of an agent that nothing keeps from changing files."""


class Tools(NamedTuple):
    workspace: Workspace
    executor: Executor
    copier: Copier
    judge: Judge
    records: Path
    """Holds each test's outcome, under the names that measurements give."""
    evidence: Path
    """Gets the output of this attempt's commands. Its name is the attempt's label."""
    stop: Callable[[], bool] = lambda: False
    announce: Callable[[str], AbstractContextManager[object]] = nullcontext
    """Lasts for something that may take a while, and is given words for it."""
    private: Path | None = None
    """A folder far from the checkout, for output that the agent is not to see."""
    memory: Memory = Memory()
    """Of earlier runs in this workspace, and in copies of it."""

    @property
    def objects(self) -> Objects:
        return self.copier.checkout.objects


Step = Callable[[Verdict, Terms, Tools], Verdict]
"""Returns the verdict so far, with its own findings added."""
