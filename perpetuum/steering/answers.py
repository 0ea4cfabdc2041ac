"""Which answers count, and which of them give consent."""

import re

from perpetuum.core.errors import Refused
from perpetuum.core.events import Answered
from perpetuum.core.work import Question

_YES = r"y|yes|yep|yeah|ok|okay|sure|allow(ed| it)?|approved?|granted|go ahead|do it|proceed"
_NO = r"n|no|nope|never|not now|not yet|den(y|ied)|declined?|reject(ed)?|refused?|don['’]?t|do not"
_COURTESY = r"please|thanks|thank you|once"


def needs_command(question: Question) -> bool:
    """Anyone can write to a file, the agent included."""
    return question.action is not None or question.approval


def answered(question: Question, text: str) -> Answered:
    if question.action is None:
        return Answered(id=question.id, text=text)
    plain = " ".join(re.sub(r"[.,!]", " ", text.casefold()).split())
    if re.fullmatch(rf"(please )?({_YES})( ({_YES}|{_COURTESY}))*", plain):
        return Answered(id=question.id, text=text, granted=True)
    # A reason may follow a no, since a wrong no costs little. "No problem" is not one.
    reasoned = re.match(rf"({_NO})\s*[,.;:!–—-]", text.casefold()) and not re.search(rf"\b({_YES})\b", plain)
    if reasoned or re.fullmatch(rf"(please )?({_NO})( ({_NO}|{_COURTESY}))*", plain):
        return Answered(id=question.id, text=text)
    raise Refused(
        f"{question.id} asks for consent, which takes a plain yes or no. Nothing was allowed. "
        f"Run: perpetuum answer {question.id} yes (or no), and put any condition in a nudge."
    )
