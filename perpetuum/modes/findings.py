"""What a proof came to. A criterion's note says it, so the journal has it for every iteration."""

from typing import Literal, NamedTuple

from perpetuum.core.patterns import pattern
from perpetuum.core.work import Unit

Result = Literal["proven", "failed"]
_NOTE = pattern(r"Proven in iteration (?P<proven>\d{1,12}): |Fix needed \(iteration (?P<failed>\d{1,12})\): ")


class Finding(NamedTuple):
    result: Result
    iteration: int


def note_of(finding: Finding, evidence: str) -> str:
    if finding.result == "proven":
        return f"Proven in iteration {finding.iteration}: {evidence}"
    return f"Fix needed (iteration {finding.iteration}): {evidence}"


def finding_in(unit: Unit) -> Finding | None:
    if not (found := _NOTE.match(unit.note)):
        return None
    return Finding("proven", int(found["proven"])) if found["proven"] else Finding("failed", int(found["failed"]))
