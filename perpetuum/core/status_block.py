"""Reads what the agent reports at the end of its final message. A report is a proposal, never a fact."""

import html
import re
from dataclasses import dataclass

from perpetuum.core.patterns import pattern
from perpetuum.core.text import one_line, printable

TAIL_READ = 100_000
_MARKER = pattern(r"[-–—*_`#\s]*(END[_ ])?(PERPETUUM|RALPH)_STATUS[-–—*_`\s]*", re.IGNORECASE)
_FIELD = pattern(r"[-*_`\s]*((?i:test changes)|[A-Za-z][A-Za-z_]*)[*_`]*\s?:(?:[*_`]+(?=\s))?(.*)")
_FENCE = pattern(r"\s*(`{3,}|~{3,})(.*)")
_LONG_KEYS = {"DECISIONS", "NEXT", "QUESTION", "OPTIONS", "TEST_CHANGES", "LEARNED"}
_KEYS = {"STATUS", "SUMMARY", "WAIT", "EXIT_SIGNAL", "RECOMMENDATION", *_LONG_KEYS}
_STATUSES = {"IN_PROGRESS", "COMPLETE", "BLOCKED", "WAITING"}
_NONE = (
    r"\W*(?:(?:i have|there (?:are|is)) )?"
    r"(?:none|n/?a|nothing|no(?: \w+)? (?:questions?|decisions?|blockers?|lessons?))"
    r"(?:,? (?:at (?:this (?:time|point|stage)|the moment|present)|for (?:now|the owner)|so far|yet|(?:right )?now|new"
    r"|currently|needed|required|necessary|(?:for )?this (?:turn|iteration|time)|to (?:ask|add|report)))*"
)
_NOTHING = pattern(rf"(?:{_NONE}|\W*(?:no|optional)?)\W*", re.IGNORECASE)
_NONE_AND_WHY = pattern(
    rf"{_NONE}\s*[-–—.,;:(](?!.*(?:\?|\b(?:but|except|unless|however|please|need)\b)).*", re.IGNORECASE
)
_UNFINISHED = pattern(
    r"\?\W*\Z|^\W*(?:STATUS\W+(?:BLOCKED|IN.PROGRESS|WAITING)|QUESTION:|(?:API )?error\b)"
    r"|\b(?:(?:not|\w+n['’]t)(?: yet)? (?:done|finished|complete|implemented)|still (?:to do|needs?|missing)|to-?do"
    r"|nothing done|could not|couldn['’]t|cannot|can['’]t|unable)\b",
    re.IGNORECASE | re.MULTILINE,
)
_PLACEHOLDER = "one thing that later workers"
MOST_LESSONS = 3
_NO_CHANGES = pattern(r"\W*(none\b(?! of)|n/a\b|no (tests? )?(changes|(were )?changed)|why the owner's tests)", re.I)


@dataclass(frozen=True)
class Report:
    status: str | None = None
    claim: bool = False
    summary: str = ""
    decisions: str = ""
    next: str = ""
    wait: str = ""
    question: str = ""
    options: str = ""
    test_changes: str = ""
    learned: tuple[str, ...] = ()
    has_block: bool = False
    claim_is_inferred: bool = False


def read_report(message: str, promise: str | None = None) -> Report:
    as_written = [printable(line) for line in message[-TAIL_READ:].splitlines()]
    dialect, fields = _last_block([line.replace("\\_", "_") for line in as_written])
    status = _word(fields.get("STATUS", ""))
    if promise is not None:
        claim = _promised(as_written, promise)
    elif dialect == "RALPH":
        claim = _word(fields.get("EXIT_SIGNAL", "")) == "TRUE"
    else:
        claim = status == "COMPLETE" and _word(fields.get("EXIT_SIGNAL", "")) != "FALSE"
    if "|" in status:  # The template, echoed: its other fields are placeholders too.
        return Report(claim=claim and promise is not None)
    question, *options = re.split(r"\bOPTIONS:", fields.get("QUESTION", ""), maxsplit=1, flags=re.IGNORECASE)
    advice = fields.get("RECOMMENDATION", "")
    choices = "".join(options) or fields.get("OPTIONS", "")
    if dialect == "PERPETUUM" and question and advice:
        choices, advice = f"{choices} Recommended: {advice}", ""
    return Report(
        status=status if status in _STATUSES else None,
        claim=claim,
        summary=one_line(fields.get("SUMMARY", "")),
        decisions=_optional(fields.get("DECISIONS", ""), 400),
        next=_optional(fields.get("NEXT") or advice, 300),
        wait=one_line(fields.get("WAIT", "")),
        question=_optional(question, 600) if status == "BLOCKED" else as_question(question, 600),
        options=_optional(choices, 600),
        test_changes="" if _NO_CHANGES.match(declared := _optional(fields.get("TEST_CHANGES", ""), 600)) else declared,
        learned=_lessons(fields.get("LEARNED", "")),
        has_block=bool(dialect),
    )


def may_mean_done(message: str) -> bool:
    """For a message with no block. It says something, and neither asks nor admits that work is left."""
    text = printable(message[-TAIL_READ:]).strip()
    return bool(text) and not _UNFINISHED.search(text)


def as_question(value: str, size: int) -> str:
    """Empty if it says that there is none."""
    text = _optional(value, size)
    return "" if _NONE_AND_WHY.fullmatch(text) else text


def _lessons(lines: str) -> tuple[str, ...]:
    texts = (_optional(line, 300) for line in lines.split("\n"))
    return tuple(text for text in texts if text and not text.startswith(_PLACEHOLDER))[:MOST_LESSONS]


def _last_block(lines: list[str]) -> tuple[str, dict[str, str]]:
    """The last block that is closed, or that runs to the end of the message."""
    dialect, fields, key, inside = "", dict[str, str](), "", False
    for line in lines:
        if marker := _MARKER.fullmatch(line[:200]):
            inside = not marker[1]
            if inside:
                dialect, fields, key = marker[2].upper(), {}, ""
        elif not inside or _FENCE.fullmatch(line):
            continue
        elif (field := _FIELD.fullmatch(line)) and (_word(field[1]) in _KEYS or field[1].isupper()):
            key = _word(field[1])
            value = field[2].strip().removesuffix("**") if line.startswith("**") else field[2].strip()
            fields[key] = f"{fields[key]}\n{value}" if key == "LEARNED" and key in fields else value
        elif key == "LEARNED" and (bullet := re.match(r"\s*(?:[-*]|\d+[.)])\s", line)):
            fields[key] += "\n" + line[bullet.end() :]
        elif key in _LONG_KEYS:
            fields[key] += " " + line
    return dialect, fields


def _word(value: str) -> str:
    return value.strip(" *_`.\"'").upper().replace(" ", "_").replace("-", "_")


def _optional(value: str, size: int) -> str:
    text = one_line(value, size)
    return "" if _NOTHING.fullmatch(text) else text


def _promised(lines: list[str], promise: str) -> bool:
    wanted = " ".join(promise.split())
    fence = ""
    for line in lines:
        found = _FENCE.fullmatch(line)
        if fence:
            fence = "" if found and found[1].startswith(fence) and not found[2].strip() else fence
        elif found and "`" not in found[2]:
            fence = found[1]
        elif any(_promise_in(text) == wanted for text in (line, html.unescape(line))):
            return True
    return False


def _promise_in(line: str) -> str | None:
    found = re.fullmatch(r"<promise>(.*)</promise>", line.strip().strip("*"))
    return " ".join(found[1].split()) if found else None
