"""Each host that is on PATH."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.core.roster import fallback_named
from perpetuum.doctor import claude, codex
from perpetuum.doctor.findings import Finding, explained, fault, note, ok
from perpetuum.hosts.base import Agent
from perpetuum.hosts.table import agent_for, agent_of, installed_hosts

HOSTS = {"claude": claude, "codex": codex}


def examine_hosts(root: Path, typed_in: str | None, settings: dict[str, object]) -> Iterator[Finding]:
    has_own = settings.get("agent_command") or settings.get("agent_acp")
    none_to_work_with = not (typed_in or has_own or installed_hosts())
    fallbacks = (fallback_named(each).host for each in cast(tuple[str, ...], settings.get("fallback") or ()))
    needed = {settings.get("host"), settings.get("judge_host"), *fallbacks}
    for program, host in HOSTS.items():
        if not shutil.which(program):
            report = fault if program in needed else note
            yield report(f"{host.NAME} (`{program}`) is not on PATH.", f"To use it: npm install -g {host.PACKAGE}")
            continue
        try:
            yield from host.examine(root, typed_here=program == typed_in)
        except (OSError, ValueError, KeyError, TypeError) as error:
            yield fault(f"{host.NAME} could not be examined: {error}", f"Start `{program}`, and cure what it reports.")
    if "opencode" in needed:
        yield _of_agent(agent_for("opencode", None), "OpenCode is on PATH")
    if command := settings.get("agent_acp"):
        yield _of_agent(agent_of(Settings(agent_acp=str(command)), "acp"), "The 'acp' extra is installed")
    if none_to_work_with:
        yield fault("There is no agent to do the work.", "Install either host, or set agent_command in perpetuum.toml.")


def _of_agent(agent: Agent, if_fit: str) -> Finding:
    try:
        agent.require()
    except Refused as refusal:
        return explained(str(refusal))
    return ok(if_fit)
