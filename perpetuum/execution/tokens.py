"""Keeps the tokens of a tracker and of a fleet out of the environment that agents, checks and hooks inherit."""

import mmap
import os
import re
from collections.abc import Iterable
from pathlib import Path

from perpetuum.core.contract import Settings
from perpetuum.core.text import SHORTEST_SECRET, conceal, known_secrets

_SECRET = r"(?i)token|secret|passw|credential|api_?key|(^|_)(key|pat|pass|pwd|auth|bearer|cookie)(_|$)"
_TRACKER = (
    r"(?i)(^|_)(jira|atlassian|linear|gitlab|glab|gl|gh|github|gitea|forgejo|bitbucket|asana|trello|clickup|shortcut"
    r"|youtrack|notion|redmine|monday|plane|azure_devops|ado)_"
)
_TEMPORALS = r"TEMPORAL_(API_KEY|TLS_CLIENT_KEY_\w+|GRPC_META_\w+)"
_NEEDED = r"ANTHROPIC_|CLAUDE_|OPENAI_|CODEX_|SSH_AUTH_SOCK$|PWD$"
"""An agent could not work without these."""

_withheld: dict[str, str] = {}


def withhold_for(settings: Settings) -> None:
    """Before anything is started or shown for such a loop."""
    if settings.fleet:
        withhold_temporals()
    if not (settings.tickets or settings.pr):
        return
    from perpetuum.core.tickets import TOKEN_VARIABLES

    kind, _, command = (settings.tickets or "").partition(":")
    named = set(re.findall(r"\w+", command))
    secrets = (name for name in os.environ if re.search(_SECRET, name) and not re.match(_NEEDED, name))
    of_command = [name for name in secrets if name in named or re.search(_TRACKER, name)]
    withhold((*TOKEN_VARIABLES, *(of_command if kind.strip().lower() == "command" else ())))


def withhold_temporals() -> None:
    """Whoever holds them can run commands on every machine of the fleet."""
    withhold([name for name in os.environ if re.fullmatch(_TEMPORALS, name)])


def withhold(names: Iterable[str]) -> None:
    """Takes these variables out of our own environment, and any other that holds a copy of one."""
    found = {name: os.environ.pop(name) for name in names if name in os.environ}
    values = {value.strip() for value in found.values() if len(value.strip()) >= SHORTEST_SECRET}
    copies = [name for name, value in os.environ.items() if value.strip() in values and not re.match(_NEEDED, name)]
    _withheld.update(found | {name: os.environ.pop(name) for name in copies})
    conceal(*values)


def withheld() -> dict[str, str]:
    """What to add to the environment of a runner, or of a command that is the owner's own and talks to the tracker."""
    return dict(_withheld)


def blot_out(log: Path) -> None:
    """A command may have found a token in a file, and printed it."""
    if not (known_secrets() and log.is_file() and log.stat().st_size):
        return
    with log.open("r+b") as file, mmap.mmap(file.fileno(), 0) as text:
        for secret in map(os.fsencode, known_secrets()):
            at = 0
            while (at := text.find(secret, at)) >= 0:
                text[at : at + len(secret)] = b"*" * len(secret)
                at += len(secret)


def owners_variable(name: str) -> str:
    """Withheld or not."""
    return os.environ.get(name) or _withheld.get(name, "")
