"""A question's options as buttons."""

import re
from typing import NamedTuple

from perpetuum.core.choices import marked_options
from perpetuum.core.work import Question


class Choice(NamedTuple):
    answer: str
    label: str


def choices_of(question: Question) -> tuple[list[Choice], str]:
    """With what is left of the options. Where they are not plainly a list, that is all of them."""
    if question.takes_yes_or_no:
        return [Choice("yes", "Approve" if question.change else "Allow once"), Choice("no", "Refuse")], ""
    marked, rest = marked_options(question.options)
    if marked:
        return [Choice(each.mark, each.as_written) for each in marked], rest
    listed, word, recommended = question.options.partition("Recommended:")
    plain = [each.strip() for each in re.split(r"\s[|/]\s", listed.strip())]
    if len(plain) > 1 and all(plain):
        return [Choice(each, each) for each in plain], word + recommended
    return [], question.options
