"""Tells from a failed command's last words that the sandbox may be the cause."""

import re
from typing import NamedTuple

from perpetuum.core.text import one_line

WRITE = re.compile(r"read-only file system|\bEROFS\b|operation not permitted", re.IGNORECASE)
NETWORK = re.compile(
    r"network allowlist|not on the allow ?list|blocked-by-|tunnel (connection )?failed|tunnel error"
    r"|unsuccessful tunnel|\bE403\b"
    r"|403:? \(?Forbidden|(error|response):? 403|\": Forbidden|could not resolve host|EAI_AGAIN|failure in name resol"
    r"|network is unreachable|ENETUNREACH",
    re.IGNORECASE,
)
CURES = {
    "domain": "If it needs that host, add --allow-domain HOST.",
    "write": "If it writes there, add --allow-write PATH.",
    "git": "Nothing in the sandbox may write to .git, so take that step out of the command.",
}


class Denial(NamedTuple):
    kind: str
    line: str

    @property
    def advice(self) -> str:
        return f'The sandbox may have refused this: "{one_line(self.line, 200)}" {CURES[self.kind]}'


def _is_whole(line: str) -> bool:
    return not line.rstrip().endswith(("...", "…"))


def denial_in(output: str) -> Denial | None:
    """Test runners end with a summary that cuts each line short, so a whole line goes first."""
    for line in sorted(output.splitlines(), key=_is_whole)[::-1]:
        if NETWORK.search(line):
            return Denial("domain", line)
        if WRITE.search(line):
            return Denial("git" if ".git/" in line else "write", line)
    return None
