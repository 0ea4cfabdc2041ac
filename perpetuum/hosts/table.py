"""Every host, by the name of its program. A part is imported when it is first used, since hooks need few of them."""

import shutil
from pkgutil import resolve_name
from typing import Any, NamedTuple, cast

from perpetuum.core import roster
from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.core.phases import Driver
from perpetuum.core.state import State
from perpetuum.hosts.base import Agent, SessionHost, Transcript

SHELL_PREFIX = "perpetuum "


class HostParts(NamedTuple):
    """Classes in the package that has the host's name."""

    agent: str
    session: str
    transcript: str


HOSTS = {
    "claude": HostParts("agent:ClaudeAgent", "session:ClaudeSession", "transcript:ClaudeTranscript"),
    "codex": HostParts("agent:CodexAgent", "session:CodexSession", "transcript:CodexTranscript"),
}
PRESETS = {"opencode": "acp.opencode:OpenCodeAgent"}
"""Hosts that only a runner can use."""


def agent_for(host: str, command: str | None) -> Agent:
    if command is not None:
        from perpetuum.hosts.command import CommandAgent

        return CommandAgent(command)
    return cast(Agent, resolve_name(f"perpetuum.hosts.{PRESETS[host]}")() if host in PRESETS else _part(host, "agent"))


def agent_of(settings: Settings, host: str) -> Agent:
    """`host` is a player's, so it may stand for a command in `settings`."""
    if host == "acp":
        from perpetuum.hosts.acp.agent import AcpAgent

        return AcpAgent(settings.agent_acp or "")
    return agent_for(host, (settings.agent_command or "") if host == "command" else None)


def next_worker(settings: Settings, state: State) -> Agent | None:
    """None in a session."""
    if (driver := state.driver) is None or driver.kind == "session":
        return None
    players = roster.for_turn(settings, driver.host)
    player = roster.up_next(players, state.absent, state.active_at) if state.active_at else players[0]
    return agent_of(settings, player.host)


def transcript_for(host: str) -> Transcript:
    return cast(Transcript, _part(host, "transcript"))


def session_for(host: str) -> SessionHost:
    return cast(SessionHost, _part(host, "session"))


def command_prefix(driver: Driver | None) -> str:
    """What the owner types before a command's name, in the place where `driver` runs."""
    return session_for(driver.host).prefix if driver and driver.kind == "session" else SHELL_PREFIX


def limits_commands(settings: Settings, state: State) -> bool:
    """Whether a runner's worker is sure only of the checks, and of the commands that --allow names."""
    agent = next_worker(settings, state)
    return agent is not None and agent.limits_commands(settings.allow, settings.host_arg, sandbox=settings.sandbox)


def installed_hosts() -> list[str]:
    return [host for host in (*HOSTS, *PRESETS) if shutil.which(host)]


def _part(host: str, part: str) -> Any:
    if host not in HOSTS:
        raise Refused(f"There is no host named {host!r}. Use {' or '.join(HOSTS)}, or --agent-command.")
    return resolve_name(f"perpetuum.hosts.{host}.{getattr(HOSTS[host], part)}")()
