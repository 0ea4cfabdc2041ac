"""Tells from a failed command's last words that the sandbox may be the cause."""

import re

from perpetuum.core.text import one_line

WRITE = re.compile(r"read-only file system|\bEROFS\b|operation not permitted", re.IGNORECASE)
NETWORK = re.compile(
    r"network allowlist|blocked-by-|tunnel (connection )?failed|tunnel error|unsuccessful tunnel|\bE403\b|FETCH_403"
    r"|403:? \(?Forbidden|(error|response):? 403|\": Forbidden|could not resolve host|EAI_AGAIN|failure in name resol"
    r"|network is unreachable|ENETUNREACH",
    re.IGNORECASE,
)
CURES = {
    NETWORK: "If it needs that host, add --allow-domain HOST.",
    WRITE: "If it writes there, add --allow-write PATH.",
}


def hint(output: str) -> str | None:
    for line in reversed(output.splitlines()):
        for signs, cure in CURES.items():
            if signs.search(line):
                return f'The sandbox may have refused this: "{one_line(line, 200)}" {cure}'
    return None
