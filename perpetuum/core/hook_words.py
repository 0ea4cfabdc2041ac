"""Finds what a commit hook objects to, among all that the hooks printed."""

import re
from typing import NamedTuple

from perpetuum.core.text import one_line, only_words

MESSAGE_REFUSED = "a commit hook refused the message"
QUOTE_BYTES = 240
LINES_QUOTED = 3
_COMPLAINT = r"(?i)[✖✗✘❌]|\b(?:error|fail(?:ed|s|ure)?|missing|must|invalid|required?s?|exceeds?|too long)\b|^\S+:\d+:"
# What the programs that run hooks add: steps that passed, counts, and that some hook failed.
_FRAME = (
    r"\.{3}.*(?:Passed|Skipped)$|^- (?:hook id|exit code|duration):|^husky - |^\[(?:STARTED|COMPLETED|SKIPPED|INFO)\]"
    r"|found \d+ problems, \d+ warnings|Get help: |^ELIFECYCLE|^[✔✓]"
)


class Objection(NamedTuple):
    quote: str
    """One line."""
    fingerprint: str
    """Equal for the same objection to another message."""


def without_frame(output: str) -> str:
    return "\n".join(line for line in output.splitlines() if not re.search(_FRAME, line.strip())).strip() or output


def objection_in(output: str, message: str) -> Objection:
    """Hooks often repeat the message, whose words are not theirs."""
    ours = sorted({line.strip() for line in message.splitlines() if line.strip()}, key=len, reverse=True)
    echo = "|".join(rf"(?<!\w){re.escape(line)}(?!\w)" for line in ours)
    lines = [re.sub(r"\.{4,}", "... ", line.strip()) for line in without_frame(output).splitlines()]
    own_words = {line: re.sub(echo, "", line) for line in lines}
    said = [line for line, own in own_words.items() if re.search(r"\w", own)]
    if len(said) > LINES_QUOTED or any(own_words[line] != line for line in said):
        said = [line for line in said if re.search(_COMPLAINT, own_words[line])][:LINES_QUOTED] or said[-LINES_QUOTED:]
    fingerprint = only_words(" ".join(own_words[line] for line in said))
    return Objection(one_line(" / ".join(said) or output, QUOTE_BYTES), fingerprint)
