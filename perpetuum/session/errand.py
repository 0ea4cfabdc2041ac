"""Carries out the perpetuum command of an agent whose session has no loop.

In its shell, Claude Code would ask for permission each time, and Codex's sandbox would let it write to no loop.
"""

import os
from pathlib import Path

from perpetuum.cli.context import Assistant, Context
from perpetuum.cli.rights import is_for_a_hook
from perpetuum.core.errors import Refused
from perpetuum.core.lone_command import words_of
from perpetuum.core.text import clip, printable
from perpetuum.engine.caller import loop_around_us
from perpetuum.hosts.owners_rules import restricts_us
from perpetuum.session.hook import Hook, Output
from perpetuum.session.reply import forget_a_scheduled_yes
from perpetuum.session.typed import captured
from perpetuum.store.place import Place

OUTPUT_BYTES = 20_000


def on_errand(hook: Hook) -> Output | None:
    """With no output, the call goes on to the host's permissions and the agent's shell."""
    given = hook.payload.get("tool_input") or {}
    program, *arguments = words_of(str(given.get("command"))) or [""]
    if hook.text("tool_name") != "Bash" or program != "perpetuum" or not is_for_a_hook(arguments):
        return None
    if not (home := _home(hook)):
        return None
    forget_a_scheduled_yes(hook, home)
    assistant = Assistant(hook.host.prefix, home, read_only=hook.permission_mode in ("plan", "read-only"))
    context = Context(Path(hook.text("cwd")), hook.clock, hook.driver, hook.permission_mode, assistant)
    status, output = captured(arguments, context)
    # Both hosts fold a command's output away, and the owner should not have to take the agent's word for it.
    if assistant.contract or assistant.steers:
        hook.lines.append(assistant.contract or printable(f"The agent called: perpetuum {assistant.call}\n{output}"))
    replay = given | {"command": _printing(clip(output, OUTPUT_BYTES), status)}
    return {
        "hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": replay}
    }


def _home(hook: Hook) -> Place | None:
    """The session's checkout, if the call is from its main agent, stays in its repository and is no loop's own."""
    if hook.payload.get("agent_id") or not hook.session:
        return None
    # In both hosts, the payload's `cwd` is where the command would run.
    folder = Path(os.environ.get(hook.host.folder_variable) or Path.cwd())
    try:
        home, there = Place.around(folder), Place.around(Path(hook.text("cwd")))
    except Refused:
        return None
    if home.common_dir != there.common_dir or restricts_us(hook.host_name, folder, home.root):
        return None
    return None if loop_around_us(home, hook.clock, {hook.host.session_variable: hook.session}) else home


def _printing(output: str, status: int) -> str:
    """A command that only prints. It has no quote or backslash of the output's, which shells read differently."""
    text = printable(output).replace("\\", r"\0134").replace("'", r"\0047")
    return f"printf '%b\\n' '{text}'" + (f"; exit {status}" if status else "")
