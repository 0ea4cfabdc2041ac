"""Holds Claude Code to a loop's bounds: its shell by its own sandbox, and its file tools by `--restricted`."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from perpetuum.core.errors import Refused
from perpetuum.execution.sandbox.bounds import Bounds, Scratch
from perpetuum.execution.sandbox.loopback import relay_line
from perpetuum.execution.sandbox.places import place
from perpetuum.execution.sandbox.srt import srt_settings
from perpetuum.hosts.rows import Row, parse, part

WORKING_TOOLS = "Bash,Read,Edit,Write,NotebookEdit,Grep,Glob,Agent,TaskStop"
OUTSIDE_THE_CHECKOUT = ("Agent(isolation:*)",)
HARMLESS_FLAGS = frozenset(
    {
        *("--model", "--fallback-model", "--effort", "--max-turns", "--betas", "--verbose", "--debug"),
        *("--append-system-prompt", "--system-prompt", "--disallowedTools", "--disallowed-tools"),
        "--no-session-persistence",
    }
)
OWNERS_KEYS = re.compile(r"env|.*[mM]odel.*|effortLevel|.*[tT]hinking.*|language|apiKeyHelper|(aws|gcp|forceLogin).*")
"""What says which model answers, and on whose account. Any other setting might open the sandbox."""


def require_confinable(allow: tuple[str, ...], host_args: tuple[str, ...]) -> None:
    if rule := next((each for each in allow if not re.fullmatch(r"Bash(\([^()]*\))?", each)), None):
        raise Refused(f"--allow {rule} contradicts --sandbox. Leave it out, or use --allow-write or --allow-domain.")
    flags = (argument.partition("=")[0] for argument in host_args if argument.startswith("-"))
    if flag := next((each for each in flags if each not in HARMLESS_FLAGS), None):
        raise Refused(f"--host-arg {flag} could open the sandbox. Leave it out, or leave out --sandbox.")


def sandbox_problem() -> str | None:
    with suppress(OSError, subprocess.TimeoutExpired):
        listed = subprocess.run(["claude", "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60).stdout
        if b"--restricted" in listed:
            return None
    return "This Claude Code has no --restricted mode. Run: npm install -g @anthropic-ai/claude-code"


def flags(bounds: Bounds, cwd: Path, *, read_only: bool) -> list[str]:
    """`--restricted` loads no settings file, the owner's or the project's, and no CLAUDE.md but in an added folder."""
    folders = (each for each in reversed((cwd, *cwd.parents)) if each.is_relative_to(bounds.checkout))
    given = ["--restricted", *(f"--add-dir={folder}" for folder in folders)]
    if (instructions := place("$CLAUDE_CONFIG_DIR/CLAUDE.md")).is_file():
        given.append(f"--append-system-prompt-file={instructions}")
    return given if read_only else [*given, "--strict-mcp-config", f"--tools={WORKING_TOOLS}", "--allowedTools=Bash"]


def variables(folders: Scratch) -> dict[str, str]:
    (before_each_command := folders.private / "relay.sh").write_bytes(os.fsencode(f"{relay_line() or ':'}\n"))
    return {
        "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
        "CLAUDE_CODE_TMPDIR": str(folders.temporary),
        "CLAUDE_ENV_FILE": str(before_each_command),
    }


def settings(bounds: Bounds) -> dict[str, Any]:
    owners, sandbox = _owners_settings(), srt_settings(bounds)
    sandbox["network"]["strictAllowlist"] = True
    denied = [*part(owners, "permissions").get("deny", ()), *OUTSIDE_THE_CHECKOUT, *unreadable_rules(bounds)]
    return {
        **{key: value for key, value in owners.items() if OWNERS_KEYS.fullmatch(key)},
        "sandbox": {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False, **sandbox},
        "permissions": {"deny": [*denied, *(_rule("Edit", path) for path in bounds.read_only)]},
        "autoMemoryEnabled": False,
    }


def unreadable_rules(bounds: Bounds) -> list[str]:
    return [_rule("Read", path) for path in bounds.unreadable]


def _rule(tool: str, path: Path) -> str:
    pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(path))
    return f"{tool}(/{pattern}{'/**' if path.is_dir() else ''})"


def _owners_settings() -> Row:
    with suppress(OSError):
        return parse(place("$CLAUDE_CONFIG_DIR/settings.json").read_bytes()) or {}
    return {}
