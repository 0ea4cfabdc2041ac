"""An answer such as "B" means something only beside the options that it picks from."""

import re

from perpetuum.core.work import Question

_LABEL = r"(?:^|(?<=[\s;,|]))\(?([A-Ha-h1-9])[).:]\s"
_PICK = r"(?i)\W*(?:(?:go with|take|use|pick|option|choice)\s+)*\(?([a-h1-9])\)?\s*(?:[.,;:!–—-].*)?"


def in_full(question: Question) -> str:
    """Where the choice is not plain, all the options come with it."""
    answer, (_, *parts) = question.answer or "", re.split(_LABEL, question.options.partition("Recommended:")[0])
    labels = [label.casefold() for label in parts[::2]]
    if question.takes_yes_or_no or not question.options.strip():
        return answer
    pick = re.fullmatch(_PICK, answer, re.DOTALL)
    named = {label.casefold() for label in re.findall(r"\b[A-H1-9]\b", answer)}.intersection(labels)
    if pick and labels.count(key := pick[1].casefold()) == 1 and named <= {key}:
        return f"{answer} ({pick[1]} is: {parts[2 * labels.index(key) + 1].strip(' ;,|')})"
    return f"{answer} (the options were: {question.options.strip()})"
