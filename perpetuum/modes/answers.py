"""Reads what a planner, prover, judge or supervisor answers in its final message."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from perpetuum.core.events import Ended, Event
from perpetuum.core.patterns import pattern
from perpetuum.core.record import Record
from perpetuum.core.state import State
from perpetuum.core.status_block import as_question
from perpetuum.core.text import last_object, one_line, printable
from perpetuum.modes.typed import Facts, ModeState

MOST_MISREAD = 3
_SAYS_NO = pattern(r"""(?im)^(?!>).*?(?<!\\)["']verdict["']\s*:\s*["'](?:reject|escalate|fail)\w*["'](?!\s*\|)""")
"""Outside what is echoed or quoted of the brief. It need not be in valid JSON."""
_SAME_VERDICT = {
    "accepted": "accept",
    "rejected": "reject",
    "escalated": "escalate",
    "passed": "pass",
    "failed": "fail",
}


class Unusable(Exception):
    """Why an answer cannot be used, in words for the agent that gave it."""


def _said(text: str) -> str:
    if not (line := one_line(text, 500)):
        raise ValueError("may not be empty")
    return line


def _listed(value: object) -> object:
    return [] if value in (None, "") else [value] if isinstance(value, str | int) else value


def _lowered(value: object) -> object:
    word = value.strip(" .!*").lower() if isinstance(value, str) else value
    return _SAME_VERDICT.get(word, word) if isinstance(word, str) else word


def _yes_or_no(value: object) -> bool | None:
    return {"true": True, "false": False}.get(str(value).lower())


def _in_lines(value: object) -> object:
    return "\n".join(f"- {each}" for each in value) if isinstance(value, list) else _joined(value)


def _joined(value: object) -> object:
    return "; ".join(map(str, value)) if isinstance(value, list) else "" if value is None else value


Sentence = Annotated[str, AfterValidator(_said)]
Sentences = Annotated[tuple[Sentence, ...], BeforeValidator(_listed), Field(max_length=30)]
Remark = Annotated[str, BeforeValidator(_joined), AfterValidator(lambda text: one_line(text, 1500))]


class Answer(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Proposal(Answer):
    """A unit as proposed. A bare string is its title."""

    title: Sentence
    id: Remark = ""
    criteria: Sentences = ()
    depends_on: Sentences = ()
    replaces: Remark = ""
    description: Remark = ""
    files: Remark = ""

    @property
    def described(self) -> Facts:
        """For the worker, who has not looked where the planner has."""
        text = "\n".join(filter(None, (self.description, self.files and f"Files: {one_line(self.files, 400)}")))
        return Facts(description=text) if text else Facts()

    @model_validator(mode="before")
    @classmethod
    def _from_title(cls, value: Any) -> Any:
        return {"title": value} if isinstance(value, str) else value


class Asking(Answer):
    question: Annotated[Remark, AfterValidator(lambda text: as_question(text, 1500))] = ""
    options: Remark = ""
    recommendation: Remark = ""

    @property
    def choices(self) -> str:
        return f"{self.options} Recommended: {self.recommendation}".strip() if self.recommendation else self.options


class ProofResult(Answer):
    verdict: Annotated[Literal["pass", "fail"], BeforeValidator(_lowered)]
    reason: Remark = ""
    failed: Sentences = ()
    """Where several criteria were tried together."""


class Review(Asking):
    verdict: Annotated[Literal["accept", "reject", "escalate"], BeforeValidator(_lowered)]
    reason: Remark = ""
    gaps: Remark = ""

    @property
    def grounds(self) -> str:
        return one_line(f"{self.reason} {self.gaps}", 1500)

    @model_validator(mode="after")
    def _has_grounds(self) -> "Review":
        if self.verdict != "accept" and not self.grounds:
            raise ValueError(f"{self.verdict} needs a reason")
        return self


class JudgeAnswer(Asking):
    verdict: Annotated[Literal["accept", "reject", "escalate"], BeforeValidator(_lowered)]
    reason: Annotated[str, BeforeValidator(_in_lines)]
    gaps: object = None
    approve_test_changes: object = False
    keep_change: Annotated[bool | None, BeforeValidator(_yes_or_no)] = None


A = TypeVar("A", bound=Answer)


def read(kind: type[A], message: str, structured: dict[str, Any] | None = None) -> A:
    """`structured` is what a host has made of the message. A remark after the answer may hold an object of its own."""
    keys = [name for name, field in kind.model_fields.items() if field.is_required()]
    found = structured if structured and structured.keys() >= set(keys) else last_object(message, keys) or structured
    if found is None:
        raise Unusable("it holds no valid JSON object")
    if _lowered(found.get("verdict")) in ("accept", "pass") and _SAYS_NO.search(printable(message)):
        raise Unusable("it holds verdicts that disagree. Give one, and quote no other")
    try:
        return kind.model_validate(found)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc'])) or 'answer'}: {each['msg']}" for each in error.errors()[:3])
        raise Unusable(f"its last JSON object does not fit ({'; '.join(faults)})") from None


def misread(state: State, why: Unusable) -> list[Event]:
    return [ModeState(misread=ModeState.of(state).misread + 1, problem=one_line(str(why), 400)).noted()]


def understood(state: State) -> list[Event]:
    return [ModeState(misread=0, problem="").noted()] if ModeState.of(state).misread else []


def given_up(state: State) -> Ended | None:
    if (own := ModeState.of(state)).misread < MOST_MISREAD:
        return None
    return Ended(
        reason="stalled", why=f"{MOST_MISREAD} answers in a row could not be used. Of the last: {own.problem}."
    )
