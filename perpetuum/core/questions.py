"""Asking the owner, and never the same thing twice."""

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
