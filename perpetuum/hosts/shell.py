"""Tells an agent's shell from a plain terminal."""

import os

from perpetuum.execution.process import TAG_PREFIX
from perpetuum.hosts.base import SessionHost
from perpetuum.hosts.table import HOSTS, session_for


def host_of_this_shell() -> SessionHost | None:
    """What we start ourselves, such as a check or a --notify-command, may inherit a session's id. It has a tag."""
    if any(name.startswith(TAG_PREFIX) for name in os.environ):
        return None
    return next((host for host in map(session_for, HOSTS) if os.environ.get(host.session_variable)), None)
