"""What an agent is granted when it asks. It has nobody else to ask, so what no rule allows is refused."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.text import one_line
from perpetuum.hosts.base import Call
from perpetuum.hosts.claude.permissions import SHELL_SYNTAX, opens_shell, rule_for_command
from perpetuum.hosts.rows import Row, parse, part

READS = ("read", "search", "think")
WRITES = ("edit", "delete", "move")
PATH_FIELDS = ("path", "file_path", "filePath", "filepath", "absolute_path", "source", "destination", "movePath")
SETTINGS = (".git", ".claude", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc", ".mcp.json")
"""Git or an agent would obey these, so an edit there could run a command."""
GUARD_SECONDS = 120


class Refusal(NamedTuple):
    reason: str
    """For the agent."""
    cure: str = ""
    """The value of --allow that would let it through."""


def refusal_of(tool: Row, call: Call) -> Refusal | None:
    kind, title = str(tool.get("kind") or "other"), one_line(as_meant(str(tool.get("title") or "A call")), 200)
    if kind in READS:
        return None
    if call.read_only:
        return Refusal(f"{title}: you may only read.")
    if kind == "switch_mode":  # Another mode may not ask at all.
        return Refusal(f"{title}: stay in this mode.")
    if kind == "execute":
        return _of_command(tool, call, title)
    if kind in WRITES:
        return _of_write(tool, call, title)
    name = "WebFetch" if kind == "fetch" else str(tool.get("name") or title)
    if not (call.is_confined or any(fnmatchcase(name, rule) for rule in call.allow)):
        return Refusal(f"{title}: not allowed.", name)
    return _of_guard(call, f"mcp__acp__{name}", part(tool, "rawInput"), title) if kind != "fetch" else None


def _of_command(tool: Row, call: Call, title: str) -> Refusal | None:
    given = part(tool, "rawInput")
    stated = given.get("command") or given.get("cmd")
    command = shlex.join(map(str, stated)) if isinstance(stated, list) else str(stated or tool.get("title") or "")
    command, folder = as_meant(command), given.get("workdir") or given.get("cwd") or given.get("dir_path")
    is_plain = not re.search(f"[{SHELL_SYNTAX}]", command)
    is_check = command in map(str.strip, call.checks) and _real(call, str(folder or ".")) == _real(call, ".")
    is_named = is_plain and any(_covers(rule, command) for rule in call.allow)
    if not (call.is_confined or is_check or is_named or opens_shell(call.allow)):
        return Refusal(f"{one_line(command, 200) or title}: not allowed.", rule_for_command(command))
    return _of_guard(call, "Bash", {"command": command, "workdir": str(folder or "")}, title)


def as_meant(command: str) -> str:
    """Without the line that makes OpenCode ask."""
    return re.sub(r"^(true\n)+", "", command).strip()


def _covers(rule: str, command: str) -> bool:
    """As in Claude Code, a star stands for any text, and one at the end for no arguments too."""
    if not (found := re.fullmatch(r"Bash\((.*?)([ :]\*)?\)", rule)):
        return False
    pattern = ".*".join(map(re.escape, found[1].split("*"))) + ("( .*)?" if found[2] else "")
    return bool(re.fullmatch(pattern, command))


def _of_write(tool: Row, call: Call, title: str) -> Refusal | None:
    paths, root = [_real(call, each) for each in _paths(tool)], _real(call, str(call.root or "."))
    if call.is_confined or (not paths and "Edit" in call.allow):
        return None
    if not paths:
        return Refusal(f"{title}: it names no file.", "Edit")
    folders = [_real(call, each) for each in call.allow if each.startswith(("/", "~/"))]
    for path in (each for each in paths if not any(map(each.is_relative_to, folders))):
        if not path.is_relative_to(root):
            return Refusal(f"{path} is outside the checkout.", str(path.parent))
        if not {each.casefold() for each in path.relative_to(root).parts}.isdisjoint(SETTINGS):
            return Refusal(f"{path} holds settings of git or of an agent.", str(path))
    return None


def _paths(tool: Row) -> Iterator[str]:
    given = part(tool, "rawInput")
    lists = (tool.get("locations"), tool.get("content"), given.get("files"))
    for holder in (given, *(each for listed in lists if isinstance(listed, list) for each in listed)):
        if isinstance(holder, dict):
            yield from (path for key in PATH_FIELDS if isinstance(path := holder.get(key), str) and path)


def _real(call: Call, path: str) -> Path:
    return Path(os.path.realpath(call.cwd / Path(path).expanduser()))


def _of_guard(call: Call, name: str, given: Row, title: str) -> Refusal | None:
    """Asked last, since it uses up a consent."""
    if not call.guard:
        return None
    payload = json.dumps({"tool_name": name, "tool_input": given, "cwd": str(call.cwd)})
    done = subprocess.run(call.guard, input=payload.encode(), capture_output=True, timeout=GUARD_SECONDS, check=True)
    answer = part(parse(done.stdout) or {}, "hookSpecificOutput")
    is_denied = answer.get("permissionDecision") == "deny"
    return Refusal(f"{title}: {answer.get('permissionDecisionReason')}") if is_denied else None
