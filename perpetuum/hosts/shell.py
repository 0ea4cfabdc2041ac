"""Tells an agent's shell from a plain terminal."""

import os
import re
from collections.abc import Sequence

from perpetuum.execution.process import TAG_PREFIX, first_to_have
from perpetuum.hosts.base import SessionHost
from perpetuum.hosts.table import HOSTS, session_for


def host_of_this_shell(arguments: Sequence[str]) -> SessionHost | None:
    """What we start ourselves, such as a check or a --notify-command, may inherit a session's id. It has a tag."""
    if any(name.startswith(TAG_PREFIX) for name in os.environ):
        return None
    host = host_around_us()
    return host if host and _is_on_the_agents_line(host.session_variable, arguments) else None


def host_around_us() -> SessionHost | None:
    """The host whose session started this process, by however long a way."""
    return next((host for host in map(session_for, HOSTS) if os.environ.get(host.session_variable)), None)


def _is_on_the_agents_line(variable: str, arguments: Sequence[str]) -> bool:
    """A script or a terminal that was merely started from a session keeps all its rights."""
    line = first_to_have(variable)
    # The two words may stand apart, as in `P=bin/perpetuum; $P pause`.
    return line is None or all(re.search(rf"\b{re.escape(word)}\b", line) for word in ("perpetuum", *arguments[:1]))
