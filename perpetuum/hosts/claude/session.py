"""Claude Code with a session: what its hooks are told, and how they answer."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from perpetuum.hosts.rows import parse, total, unix_time

REWAKE = 2
_SWITCH = "Press Shift+Tab to switch, allow your commands in /permissions, or use /perpetuum:run --allow Bash."


class ClaudeSession:
    prefix = "/perpetuum:"
    queues_commands = True
    runs_waker = True
    session_variable = "CLAUDE_CODE_SESSION_ID"
    folder_variable = "CLAUDE_PROJECT_DIR"
    escapes_briefs = False
    process_per_session = True

    def process(self) -> int | None:
        pid = os.environ.get("CLAUDE_PID", "")
        return int(pid) if pid.isdigit() else None

    def attended(self) -> bool:
        return os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"

    def idle_since(self, transcript: Path, pid: int | None) -> datetime | None:
        """From the host's record of its process. Esc before the model's first word leaves no other trace."""
        with suppress(OSError, IndexError):
            row = parse((transcript.parents[2] / f"sessions/{pid}.json").read_bytes()) or {}
            if row.get("kind") == "interactive" and row.get("status") in ("idle", "shell"):
                return unix_time(total(row, "statusUpdatedAt") / 1000)
        return None

    def go_on(self, brief: str) -> dict[str, Any]:
        # A block would reach the model twice, and show to the owner as a problem.
        return {"hookSpecificOutput": {"hookEventName": "Stop", "additionalContext": brief}}

    def wake(self, session: str, next_brief: Callable[[], str | None]) -> int | None:
        if brief := next_brief():
            print(brief, file=sys.stderr)
            return REWAKE
        return None

    def permission_mode(self, stated: str, transcript: Path | None) -> str:
        return stated

    def permission_warning(self, mode: str) -> str | None:
        if mode == "plan":
            return "Plan mode stops the agent at its first edit. Press Shift+Tab until it says accept edits."
        if mode in ("default", "manual", "dontAsk"):
            return (
                f"Permission mode {mode} stops at the first edit or command that your settings do not allow. "
                f"The loop denies such a prompt, and never grants one. For edits you need accept edits. {_SWITCH}"
            )
        if mode == "acceptEdits":
            return (
                "Permission mode acceptEdits stops at commands that your settings do not allow, and the loop denies "
                "such a prompt. Checks still run. To let the agent run your tests, allow them in /permissions."
            )
        return None
