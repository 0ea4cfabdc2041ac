"""What a form asks of a loop: the command that it stands for, and whether the loop is still as the page showed it."""

import hashlib
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from perpetuum.core import events as on
from perpetuum.core.contract import Contract
from perpetuum.core.errors import Refused
from perpetuum.core.options import option
from perpetuum.core.state import State
from perpetuum.core.work import Question
from perpetuum.liveness import expired, process_lives
from perpetuum.store.loop import Loop

LIMITS = {"max_iterations": "iterations", "max_time": "time", "max_tokens": "tokens", "max_cost": "cost in dollars"}
_UNDONE_BY: dict[str, tuple[type, ...]] = {
    "resume": (on.Paused, on.Ended),
    **dict.fromkeys(("pause", "cancel", "finish"), (on.Bound, on.Resumed)),
}
_AFTER_A_NUDGE = (on.TurnStarted, on.Steered, on.Planned)
"""Until one of these, the same words add nothing: the agent has yet to read them, and nothing has taken them back."""


class Order(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    action: Literal["answer", "nudge", "pause", "resume", "cancel", "finish"]
    """`finish` cancels after the current iteration. `resume` also starts a dead or ended loop again."""
    born: str
    """When the loop was made, which tells it from a later one of the same name."""
    offset: int = Field(ge=0)
    """How much of the journal the page knew."""
    question: str = ""
    asked: str = ""
    """The fingerprint of that question."""
    choice: str = ""
    text: str = ""
    max_iterations: str = ""
    max_time: str = ""
    max_tokens: str = ""
    max_cost: str = ""

    def arguments(self, loop: Loop) -> list[str]:
        """For our command line. Refused if the page is out of date in a way that matters to this order."""
        if self.born != birth_of(loop.contract):
            raise _stale(f"This page showed an earlier loop named {loop.name}.")
        name = f"--name={loop.name}"
        if self.action == "nudge":
            return ["nudge", name, "--", self.text]
        if self.action == "answer":
            self._require_same_question(loop.state)
            return ["answer", name, "--", self.question, ", ".join(filter(None, [self.choice, self.text.strip()]))]
        self._require_same_phase(loop)
        if self.action == "pause":
            return ["pause", name]
        if self.action != "resume":
            return ["cancel", name, *["--after-current"] * (self.action == "finish")]
        if not needs_run(loop, loop.state):
            return ["resume", name]
        higher = [f"{option(key)}={value}" for key in LIMITS if (value := getattr(self, key).strip())]
        return ["run", name, "--detach", *higher]

    def repeats(self, loop: Loop, before: int, after: int) -> bool:
        """The same order was carried out while the journal grew from `before` to `after`. Is this that one again?"""
        since = (entry.event for entry, _ in loop.journal.read(after) if entry)
        if self.offset > before:  # Going back in a browser draws the page anew, so a newer page proves little.
            return self.action == "nudge" and not any(isinstance(each, _AFTER_A_NUDGE) for each in since)
        return not any(isinstance(each, _UNDONE_BY.get(self.action, ())) for each in since)

    def _require_same_question(self, state: State) -> None:
        if any(each.id == self.question and fingerprint(each) != self.asked for each in state.questions):
            raise _stale(f"{self.question} is no longer the question that this page showed.")

    def _require_same_phase(self, loop: Loop) -> None:
        """Even if it has come back to the same: a pause that was asked for since is not this page's to end."""
        for entry, _ in loop.journal.read(self.offset):
            match entry and entry.event:
                case on.Ended() if loop.state.phase != "ended":
                    raise _stale(f"Loop {loop.name} has ended and started again since this page was drawn.")
                case on.Ended():
                    raise _stale(f"Loop {loop.name} has ended since this page was drawn.")
                case on.Bound() | on.Resumed() if self.action in ("pause", "resume"):
                    raise _stale(f"Loop {loop.name} has gone on since this page was drawn.")
                case on.Paused(cause=cause) if self.action == "resume" and cause != "fault":  # A fault: its death.
                    raise _stale(f"Loop {loop.name} has been paused since this page was drawn.")


def birth_of(contract: Contract) -> str:
    return f"{contract.created_at.timestamp():.6f}"


def fingerprint(question: Question) -> str:
    asked = (question.text, question.options, question.action, question.change and question.change.after)
    return hashlib.sha256(ascii(asked).encode()).hexdigest()[:16]


def needs_run(loop: Loop, state: State) -> bool:
    """`resume` takes up neither an ended loop nor one whose session is gone."""
    return state.phase == "ended" or (state.in_session and (not process_lives(state.driver) or expired(loop, state)))


def _stale(what: str) -> Refused:
    return Refused(f"{what} Nothing was done. Look at it again first.")
