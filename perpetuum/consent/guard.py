"""The PreToolUse hook. It runs before each of the agent's commands, so a harmless one must load next to nothing."""

import json
import os
import re
import sys

from perpetuum.consent import rules

TYPE_CHECKING = False  # Importing typing for this would cost more than the rest of the check.
if TYPE_CHECKING:
    from typing import Any


def main(host: str | None, folder: "os.PathLike[str] | str | None") -> int:
    """`host` is given in a session, and the loop's `folder` for a runner's worker."""
    try:
        payload = json.loads(sys.stdin.buffer.read())
        reason = _denial(payload, host, folder) if _deserves_a_look(payload) else None
    except Exception as error:
        reason = f"perpetuum could not tell whether this needs the owner's consent, so it is denied: {error!r}"
    if reason is not None:
        denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        print(json.dumps({"hookSpecificOutput": denial}))
    return 0


def may_be_risky(script: str) -> bool:
    """False only if the parser would find nothing: no rule's first words occur, however they are quoted."""
    if "$'" in script or ("$" in script and "=" in script) or ("{" in script and "," in script):
        return True
    bare = script.replace("\\\n", "").replace('"', "").replace("'", "")
    text = bare.replace("\\", "") + " " + bare.replace("\\n", " ")
    words = set(re.findall(r"\w[\w-]*", text))
    if words.intersection(rules.REMOVERS + rules.DATABASE_CLIENTS) or "api" in words:
        return True
    for table in rules.COMMAND_RULES.values():
        for programs, *parts in map(str.split, table):
            needed = (part.split("|") for part in parts if part[0] not in "-!")
            if words.intersection(programs.split("|")) and all(
                any(choice.strip("*") in text for choice in choices) for choices in needed
            ):
                return True
    return False


def _deserves_a_look(payload: "dict[str, Any]") -> bool:
    tool = payload["tool_name"]
    if tool in rules.SHELL_TOOLS:
        return may_be_risky(str(payload["tool_input"].get("command", "")))
    return tool in rules.QUESTION_TOOLS or bool(tool.startswith("mcp__"))


def _denial(payload: "dict[str, Any]", host: str | None, folder: "os.PathLike[str] | str | None") -> str | None:
    from pathlib import Path

    from perpetuum.consent.actions import risky_actions

    # Claude Code's `cwd` follows the agent's `cd`, perhaps into another repository.
    cwd = Path(payload.get("cwd") or Path.cwd())
    project = Path(os.environ.get("CLAUDE_PROJECT_DIR") or cwd) if host == "claude" else cwd
    actions = risky_actions(payload["tool_name"], payload.get("tool_input") or {}, cwd, project)
    if not actions and payload["tool_name"] not in rules.QUESTION_TOOLS:
        return None

    from perpetuum.consent.decision import rule_on

    return rule_on(payload, actions, project, Path(folder) if folder else None)
