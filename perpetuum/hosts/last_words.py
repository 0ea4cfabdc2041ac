"""Finds a limit in what a failed `--agent-command` printed last. It has no error field, so only a refusal counts.

A limit is waited out without end, so a crash that merely mentions one must not pass for it.
"""

import re
from datetime import datetime

from perpetuum.core.text import printable
from perpetuum.core.turn import Outage
from perpetuum.hosts.outages import classify
from perpetuum.hosts.resets import reset_time

WAITED_OUT = ("usage_limit", "spend_limit", "overload")
NOT_CURED_BY_WAITING = ("auth", "billing", "context")
REFUSAL = (
    r"(?i)(hit|reached|exceeded) your [\w -]{0,30}(limit|cap)|(limit|cap)[ _](was |has been )?(exceeded|reached)"
    r"|out of (extra )?usage|too many requests|\brate.?limit(.?error|ed)\b|at capacity|high demand"
    r"|overloaded(.?error|\W*$)|(is|are) (currently )?overloaded|(status|error|code)\W{1,3}(429|50[234]|529)\b"
)
FRAME = r'\s+(at |File "|raise )'
ERROR = r"(?i)\W*(API |[\w.]*)error\b"
WARNING = r"(?i)warn|deprecat|--trace-"


def limit_in(errors: str, output: str, now: datetime) -> Outage | None:
    """stdout has the agent's own words too. Where stderr names a cause, only a line that is an error counts there."""
    complaints, said = _lines(errors), _lines(re.split(r"(?i)END_\w+_STATUS", output)[-1])
    if complaints and (last := classify(complaints[-1], now)).kind in WAITED_OUT:
        return last
    if not all(re.search(WARNING, line) for line in complaints):
        said = [line for line in said if re.match(ERROR, line)]
    lines = [*said, *complaints]
    kinds: tuple[str, ...] = WAITED_OUT
    for at in reversed(range(len(lines))):
        outage = classify(lines[at], now)
        if outage.kind in NOT_CURED_BY_WAITING:
            # An overload before it was got over. After a limit, it is advice to log in or to pay.
            kinds = ("usage_limit", "spend_limit")
        elif outage.kind in kinds and re.search(REFUSAL, lines[at]):
            return outage.model_copy(update={"resets_at": reset_time("\n".join(lines[at:]), now)})
    return None


def _lines(text: str) -> list[str]:
    return [line for line in printable(text).splitlines() if line.strip() and not re.match(FRAME, line)]
