"""Codex with a session: what its hooks are told, and how they answer."""

import subprocess
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perpetuum.hosts.rows import Tail, part

if TYPE_CHECKING:
    import psutil

QUEUE_SECONDS = 60
_WARNINGS = {
    "plan": "Plan mode stops the agent at its first edit. Press Shift+Tab to leave it.",
    "read-only": (
        "The read-only sandbox stops the agent at its first edit. "
        "Allow edits in /permissions, or start Codex with: -s workspace-write"
    ),
}


class CodexSession:
    prefix = "$perpetuum:"
    queues_commands = False
    runs_waker = False
    session_variable = "CODEX_SESSION_ID"
    folder_variable = ""
    escapes_briefs = True
    process_per_session = False

    @cached_property
    def _program(self) -> "psutil.Process | None":
        import psutil

        with suppress(psutil.Error):
            # At most a login shell, our guard's shell and a subshell stand between the host and a hook.
            return next((each for each in psutil.Process().parents()[:4] if each.name().startswith("codex")), None)
        return None

    def process(self) -> int | None:
        return self._program.pid if self._program else None

    def attended(self) -> bool:
        headless = {"exec", "e", "review", "mcp-server"}
        return self._program is not None and headless.isdisjoint(self._program.cmdline()[1:])

    def idle_since(self, transcript: Path, pid: int | None) -> datetime | None:
        """Its transcript shows every ending."""
        return None

    def go_on(self, brief: str) -> dict[str, Any]:
        return {"decision": "block", "reason": brief}

    def wake(self, session: str, next_brief: Callable[[], str | None]) -> int | None:
        """The message arrives as a prompt, even in a session that is resumed later. The prompt hook adds the brief."""
        command = ["codex", "queue", "--thread", session, "--message", f"{self.prefix}wake"]
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(command, stdin=subprocess.DEVNULL, timeout=QUEUE_SECONDS)
        return None

    def permission_mode(self, stated: str, transcript: Path | None) -> str:
        """A payload does not name the sandbox."""
        turns = (row for row in Tail(transcript).newest_first(b'"turn_context"') if row.get("type") == "turn_context")
        files = part(next(turns, {}), "payload", "permission_profile", "file_system")
        writes = any(entry.get("access") == "write" for entry in files.get("entries") or ())
        return "read-only" if files.get("type") == "restricted" and not writes else stated

    def permission_warning(self, mode: str) -> str | None:
        return _WARNINGS.get(mode)
