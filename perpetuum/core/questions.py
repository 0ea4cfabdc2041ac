"""Asking the owner, and never the same thing twice."""

import re

from perpetuum.core.events import Asked, Event, Steered
from perpetuum.core.state import State
from perpetuum.core.text import one_line, same_words
from perpetuum.core.work import Question

MOST_OPEN = 100


def ask(state: State, text: str, *, options: str = "", context: str = "", unit: str | None = None) -> list[Event]:
    """The events that put a question to the owner, or that repeat an answer already given."""
    text = one_line(text, 600)
    for earlier in state.questions:
        if earlier.action is None and same_words(earlier.text, text):
            if earlier.answer is not None:
                return [Steered(mail=(f"{earlier.id} ({earlier.text}) is already answered: {earlier.answer}",))]
            if unit and earlier.unit != unit and earlier.unit is None:
                return [Asked(question=earlier.model_copy(update={"unit": unit}))]
            return []
    if len(state.open_questions) >= MOST_OPEN:
        return [Steered(mail=(f"{MOST_OPEN} questions are open already, so yours was not passed on.",))]
    question = Question(id=next_id(state), text=text, options=options, context=one_line(context, 400), unit=unit)
    return [Asked(question=question)]


def next_id(state: State) -> str:
    return f"Q{state.questions_asked + 1}"


def since_answered(state: State) -> str:
    """Why the loop has stopped, without asking for an answer that has come since."""
    named = re.findall(r"\bQ\d+\b", state.why) if state.reason == "blocked" else []
    answered = [each.id for each in state.questions if each.id in named and each.answer is not None]
    if not answered:
        return state.why
    ids = ", ".join(answered)
    is_all_it_says = ". " not in state.why and set(answered) == set(named)
    return (
        f"It stopped to wait for {ids}, which you have answered."
        if is_all_it_says
        else f"{state.why} You have answered {ids} since."
    )
