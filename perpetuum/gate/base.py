"""What the gate is given, and what it returns."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from perpetuum.core.contract import Settings
from perpetuum.core.position import Trees
from perpetuum.core.work import Assignment, Measurements, Refusal
from perpetuum.execution.base import Executor
from perpetuum.workspace.base import Workspace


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
    notes: tuple[str, ...] = ()
    """For the owner."""
    proof: str = ""
    claimed: bool = False
    doubt: str = ""
    """Why the claim does not stand."""
    verified: bool = False
    referral: Referral | None = None
    needs_owner: bool = False

    @property
    def keeps(self) -> bool:
        return bool(self.trees.changes) and self.refusal is None

    def is_outdated_since(self, first: Trees) -> bool:
        """Someone has committed, or has changed files that may be what failed."""
        return self.trees.head != first.head or (self.trees.base != first.base and self.refusal is not None)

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


class Judge(Protocol):
    def ask(self, prompt: str, facts: Mapping[str, object], tidy: Callable[[], None]) -> Opinion:
        """Calls `tidy` after each try of an agent that nothing keeps from changing files."""


class Tools(NamedTuple):
    workspace: Workspace
    executor: Executor
    judge: Judge
    records: Path
    """Holds each test's outcome, under the names that measurements give."""
    evidence: Path
    """Gets the output of this attempt's commands. Its name is the attempt's label."""
    stop: Callable[[], bool] = lambda: False


Step = Callable[[Verdict, Terms, Tools], Verdict]
"""Returns the verdict so far, with its own findings added."""
