"""Keeps from a judge, or a sandboxed agent, what a worker could have left for Codex to load.

The owner's provider, model and login stay.
"""

from pathlib import Path

from perpetuum.execution.process import environment
from perpetuum.hosts.base import Call
from perpetuum.hosts.codex.server import ask
from perpetuum.hosts.codex.toml import inline
from perpetuum.hosts.rows import Row, part
from perpetuum.hosts.watchdog import environment_changes
from perpetuum.system.files import read_tail

# The owner's own hooks, servers and `notify` go too, as they may run the project's scripts.
FEATURES_OFF = ("plugins", "hooks", "memories", "apps")
SETTINGS = ("project_doc_max_bytes=0", "skills.include_instructions=false", "notify=[]")
BEYOND_A_SANDBOX = ("plugins", "memories", "apps", "browser_use", "computer_use", "skill_mcp_dependency_install")
INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md")
INSTRUCTION_BYTES = 32 * 1024


def isolation_flags(call: Call) -> list[str] | None:
    """None if Codex does not say which servers and skills it has: only by name can they be turned off."""
    flags = [*(f"--disable={feature}" for feature in FEATURES_OFF), *(f"--config={each}" for each in SETTINGS)]
    flags.append(_distrust(call))
    answers = _ask(call, flags, "skills/list")
    config, listed = part(answers["config/read"], "result", "config"), part(answers["skills/list"], "result")
    if not _took_settings(config) or "data" not in listed:
        return None
    # Even an unlisted skill of an untrusted project is loaded once the brief has its `$name`, as a diff may.
    skills = [{"path": skill["path"], "enabled": False} for folder in listed["data"] for skill in folder["skills"]]
    return [*flags, _no_servers(config), f"--config=skills.config={inline(skills)}"]


def confinement_flags(call: Call) -> list[str] | None:
    """For a worker or a planner. Servers, rules and a project's hooks would all run outside the sandbox."""
    flags = [*(f"--config=features.{feature}=false" for feature in BEYOND_A_SANDBOX), "--config=notify=[]"]
    flags.append(_distrust(call))
    if not _took_settings(config := part(_ask(call, flags)["config/read"], "result", "config")):
        return None
    told = "\n\n".join(filter(None, (config.get("developer_instructions"), _instructions(call))))
    return [*flags, _no_servers(config), *([f"--config=developer_instructions={inline(told)}"] if told else [])]


def _took_settings(config: Row) -> bool:
    """Codex calls `--config` deprecated, and has no other way to give these. One that ignored it must not run."""
    return config.get("notify") == []


def _distrust(call: Call) -> str:
    """Codex reads `.codex` in every folder from the project's root down, unless that folder is untrusted."""
    cwd = call.cwd.resolve()
    return f"--config=projects={inline({folder: {'trust_level': 'untrusted'} for folder in (cwd, *cwd.parents)})}"


def _ask(call: Call, flags: list[str], *more: str) -> dict[str, Row]:
    questions: dict[str, Row] = {"config/read": {"cwd": str(call.cwd.resolve())}, **{each: {} for each in more}}
    return ask(questions, *flags, cwd=call.cwd.resolve(), env=environment(environment_changes(call)))


def _no_servers(config: Row) -> str:
    return f"--config=mcp_servers={inline({name: {'enabled': False} for name in part(config, 'mcp_servers')})}"


def _instructions(call: Call) -> str:
    """Codex skips the AGENTS.md of an untrusted project. A link must not lead us to what the agent may not read."""
    top, cwd = (call.root or call.cwd).resolve(), call.cwd.resolve()
    texts = []
    for folder in (each for each in reversed((cwd, *cwd.parents)) if each.is_relative_to(top)):
        files: list[Path] = [file for name in INSTRUCTION_FILES if (file := folder / name).is_file()]
        if files and files[0].resolve().is_relative_to(top):
            texts.append(read_tail(files[0], 1024**2))
    return "\n\n".join(texts).encode()[:INSTRUCTION_BYTES].decode(errors="ignore")
