"""A question's options. An answer such as "B" means something only beside those that it picks from."""

import re
from typing import NamedTuple

from perpetuum.core.work import Question

_ORDERS = ("ABCDEFGH", "abcdefgh", "123456789")
_PICK = r"(?i)\W*(?:(?:go with|take|use|pick|option|choice)\s+)*\(?([a-h1-9])\)?\s*(?:[.,;:!–—-].*)?"


class Option(NamedTuple):
    mark: str
    text: str
    as_written: str
    """With its mark."""


def marked_options(options: str) -> tuple[list[Option], str]:
    """With what stands before and after the list. Without a list, that is everything."""
    listed, word, recommended = options.partition("Recommended:")
    for marks in _ORDERS:
        if len(starts := _starts(listed, marks)) > 1:
            ends = [*(each.start() for each in starts[1:]), None]
            found = [
                Option(mark, listed[start.end() : end].strip(" ;,|\n"), listed[start.start() : end].strip(" ;,|\n"))
                for mark, start, end in zip(marks, starts, ends, strict=False)
            ]
            return found, f"{listed[: starts[0].start()]} {word}{recommended}".strip()
    return [], options


def _starts(listed: str, marks: str) -> list[re.Match[str]]:
    """Only marks that come in their order count, so that "plan A) " within an option starts none."""
    starts: list[re.Match[str]] = []
    for mark in marks:
        found = re.compile(rf"(?<![^\s;,|])\(?{mark}[).:]\s").search(listed, starts[-1].end() if starts else 0)
        if found is None:
            break
        starts.append(found)
    return starts


def in_full(question: Question) -> str:
    """Where the choice is not plain, all the options come with it."""
    answer = question.answer or ""
    if question.takes_yes_or_no or not question.options.strip():
        return answer
    texts = {each.mark.casefold(): each.text for each in marked_options(question.options)[0]}
    pick = re.fullmatch(_PICK, answer, re.DOTALL)
    named = {label.casefold() for label in re.findall(r"\b[A-H1-9]\b", answer)}.intersection(texts)
    if pick and (key := pick[1].casefold()) in texts and named <= {key}:
        return f"{answer} ({pick[1]} is: {texts[key]})"
    return f"{answer} (the options were: {question.options.strip()})"
