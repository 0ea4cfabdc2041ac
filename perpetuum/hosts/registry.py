"""Finds hosts by name. A host is a module here that defines the classes `AGENT`, `TRANSCRIPT`, `SESSION`."""

import shutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from perpetuum.core.errors import Refused
from perpetuum.core.state import Driver
from perpetuum.hosts.base import Agent, SessionHost, Transcript

SHELL_PREFIX = "perpetuum "


def agent_for(host: str, command: str | None) -> Agent:
    if command is not None:
        from perpetuum.hosts.command import CommandAgent

        return CommandAgent(command)
    agent: Agent = _module(host).AGENT()
    return agent


def transcript_for(host: str) -> Transcript:
    transcript: Transcript = _module(host).TRANSCRIPT()
    return transcript


def session_for(host: str) -> SessionHost:
    session: SessionHost = _module(host).SESSION()
    return session


def command_prefix(driver: Driver | None) -> str:
    """What the owner types before a command's name, in the place where `driver` runs."""
    return session_for(driver.host).prefix if driver and driver.kind == "session" else SHELL_PREFIX


def known_hosts() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if _find(path.stem))


def installed_hosts() -> list[str]:
    """Those whose program is on PATH."""
    return [host for host in known_hosts() if shutil.which(host)]


def _find(host: str) -> ModuleType | None:
    name = f"{__package__}.{host}"
    module = import_module(name) if host.isidentifier() and find_spec(name) else None
    return module if hasattr(module, "AGENT") else None


def _module(host: str) -> ModuleType:
    if module := _find(host):
        return module
    raise Refused(f"There is no host named {host!r}. Use {' or '.join(known_hosts())}, or --agent-command.")
