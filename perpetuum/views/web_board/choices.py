"""A question's options as buttons."""

import re
from typing import NamedTuple

from perpetuum.core.work import Question

_ORDERS = ("ABCDEFGH", "abcdefgh", "123456789")


class Choice(NamedTuple):
    answer: str
    label: str


def choices_of(question: Question) -> tuple[list[Choice], str]:
    """With what is left of the options. Where they are not plainly a list, that is all of them."""
    if question.takes_yes_or_no:
        return [Choice("yes", "Approve" if question.change else "Allow once"), Choice("no", "Refuse")], ""
    listed, word, recommended = question.options.partition("Recommended:")
    for marks in _ORDERS:
        if len(starts := _starts(listed, marks)) > 1:
            parts = (listed[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))
            choices = [Choice(mark, part.strip(" ;,|\n")) for mark, part in zip(marks, parts, strict=False)]
            return choices, f"{listed[: starts[0]]} {word}{recommended}".strip()
    plain = [each.strip() for each in re.split(r"\s[|/]\s", listed.strip())]
    if len(plain) > 1 and all(plain):
        return [Choice(each, each) for each in plain], word + recommended
    return [], question.options


def _starts(listed: str, marks: str) -> list[int]:
    """Only marks that come in their order count, so that "plan C. " within an option starts none."""
    starts: list[int] = []
    for mark in marks:
        found = re.compile(rf"(?<![^\s;,|])\(?{mark}[).:]\s").search(listed, starts[-1] + 1 if starts else 0)
        if found is None:
            break
        starts.append(found.start())
    return starts
