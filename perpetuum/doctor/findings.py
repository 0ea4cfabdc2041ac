"""What an examination can find, and how that reads."""

import re
from typing import Literal, NamedTuple

from perpetuum.core.text import count_of, one_line

LINE_BYTES = 500


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAULT"]
    """A note is something that only some ways of using perpetuum need."""
    what: str
    cure: str = ""

    def __str__(self) -> str:
        line = f"{self.level:<6} {one_line(self.what, LINE_BYTES)}"
        return f"{line}\n       {one_line(self.cure, LINE_BYTES)}" if self.cure else line


def ok(what: str) -> Finding:
    return Finding("ok", what)


def note(what: str, cure: str) -> Finding:
    return Finding("note", what, cure)


def fault(what: str, cure: str) -> Finding:
    return Finding("FAULT", what, cure)


def explained(message: str) -> Finding:
    """The fault behind one of our errors, whose message has the cure in it."""
    return Finding("FAULT", message)


def version_of(program: str, printed: str, tested: str, update: str) -> Finding:
    found = re.search(r"\d+(\.\d+)+", printed)
    if not found:
        return fault(f"{program} does not tell its version: {printed}", update)
    if _numbers(found[0]) < _numbers(tested):
        return note(f"{program} {found[0]} is older than {tested}, the oldest that perpetuum was tested with.", update)
    return ok(f"{program} {found[0]}")


def summary(findings: list[Finding]) -> str:
    faults = sum(finding.level == "FAULT" for finding in findings)
    return f"{count_of(faults, 'fault')}." if faults else "No faults."


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]
