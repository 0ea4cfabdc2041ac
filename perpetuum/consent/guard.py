"""The PreToolUse hook. It runs before each of the agent's commands, so a harmless one must load next to nothing."""

import json
import os
import re
import sys

from perpetuum.consent import rules
from perpetuum.consent.unseen import unseen

TYPE_CHECKING = False  # Importing typing for this would cost more than the rest of the check.
if TYPE_CHECKING:
    from typing import Any


def main(host: str | None, folder: "os.PathLike[str] | str | None", *checks: str) -> int:
    """`host` is given in a session. For a runner's worker, the loop's `folder` is, and the checks that it may run."""
    try:
        payload = json.loads(sys.stdin.buffer.read())
        reason = _denial(payload, host, folder) if _deserves_a_look(payload) else None
    except Exception as error:
        reason = f"perpetuum could not tell whether this needs the owner's consent, so it is denied: {error!r}"
    if reason is not None:
        _answer("deny", reason)
    elif checks and _is_one_of(checks, payload):
        _answer("allow", "It is one of the owner's checks.")
    return 0


def _answer(decision: str, reason: str) -> None:
    output = {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason}
    print(json.dumps({"hookSpecificOutput": output}))


def _is_one_of(checks: tuple[str, ...], payload: "dict[str, Any]") -> bool:
    """Not if it asks to leave a sandbox that the owner has set up in the host."""
    given = payload.get("tool_input") or {}
    is_plain = payload["tool_name"] == "Bash" and not given.get("dangerouslyDisableSandbox")
    return is_plain and str(given.get("command")).strip() in map(str.strip, checks)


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
    if unseen(tool, payload.get("tool_input") or {}):
        return True
    if tool in rules.SHELL_TOOLS:
        return may_be_risky(str(payload["tool_input"].get("command", "")))
    return tool in rules.QUESTION_TOOLS or bool(tool.startswith("mcp__"))


def _denial(payload: "dict[str, Any]", host: str | None, folder: "os.PathLike[str] | str | None") -> str | None:
    from pathlib import Path

    from perpetuum.consent.actions import risky_actions
    from perpetuum.consent.removal import checkout_around

    # `cwd` follows the agent's `cd` or `workdir`, perhaps into another repository. Codex's hooks stay at home.
    cwd = Path(payload.get("cwd") or Path.cwd())
    project = Path({"claude": os.environ.get("CLAUDE_PROJECT_DIR"), "codex": os.curdir}.get(host or "") or cwd)
    starts = (cwd, Path.cwd(), Path(os.environ.get("CLAUDE_PROJECT_DIR") or cwd))
    if folder and len(set(map(checkout_around, starts))) > 1:  # Only then is the loop worth loading.
        from perpetuum.consent.decision import runners_loop

        project = runners_loop(Path(folder)).place.root
    tool, given = payload["tool_name"], payload.get("tool_input") or {}
    actions = risky_actions(tool, given, cwd, project)
    if not (actions or tool in rules.QUESTION_TOOLS or unseen(tool, given)):
        return None

    from perpetuum.consent.decision import rule_on

    return rule_on(payload, actions, project, Path(folder) if folder else None)
