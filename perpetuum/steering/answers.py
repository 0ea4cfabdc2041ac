"""Which answers count, and which of them give consent."""

import re

from perpetuum.core.errors import Refused
from perpetuum.core.events import Answered
from perpetuum.core.work import Question
from perpetuum.core.yes_or_no import is_no, is_yes


def id_meant(typed: str) -> str:
    return "Q" + re.sub(r"(?i)^q|[:.]$", "", typed.strip())


def needs_command(question: Question) -> bool:
    """Anyone can write to a file, the agent included."""
    return question.action is not None or question.approval


def answered(question: Question, text: str) -> Answered:
    if not question.takes_yes_or_no:
        return Answered(id=question.id, text=text)
    if is_yes(text) or is_no(text):
        return Answered(id=question.id, text=text, granted=is_yes(text))
    wanted = "approval" if question.change else "consent"
    raise Refused(
        f"{question.id} asks for {wanted}, which takes a plain yes or no. Nothing was allowed. "
        f"Run: perpetuum answer {question.id} yes (or no), and put any condition in a nudge."
    )
