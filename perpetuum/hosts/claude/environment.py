"""A session hands its hooks the `env` of the project's settings at once, and still does when the file is gone."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from perpetuum.hosts.claude.session import ClaudeSession
from perpetuum.hosts.rows import parse, part


def without_project_settings() -> dict[str, str | None]:
    """In a hook, the changes that take our variables back to what the owner gave the session. Elsewhere none."""
    session, at_start = ClaudeSession(), {}
    if session.folder_variable in os.environ and (pid := session.process()):
        with suppress(psutil.Error):
            at_start = psutil.Process(pid).environ()
    if not at_start:
        return {}
    owners = at_start | _user_variables(at_start)
    # Only names that we have: what the host keeps from its hooks stays with it.
    return {name: owners.get(name) for name in os.environ if not name.startswith("PERPETUUM_")}


def _user_variables(at_start: dict[str, str]) -> dict[str, str]:
    home = Path(at_start.get("CLAUDE_CONFIG_DIR") or Path(at_start.get("HOME") or Path.home(), ".claude"))
    with suppress(OSError):
        settings = parse((home / "settings.json").read_bytes()) or {}
        return {name: str(value) for name, value in part(settings, "env").items()}
    return {}
