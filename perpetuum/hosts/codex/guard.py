"""Hands Codex the consent guard as a hook that is trusted for one call. The owner's hooks keep the trust they have."""

import hashlib
import json
import os
import shlex
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from perpetuum.execution import posix
from perpetuum.hosts.rows import Row, parse, part

KEY = "/<session-flags>/config.toml:pre_tool_use:0:0"
GUARDED_TOOLS = "^(Bash|request_user_input|mcp__.*)$"
HOOK_TIMEOUT_SECONDS = 600
PROBE_TIMEOUT_SECONDS = 15


def guard_flags(guard: tuple[str, ...]) -> list[str]:
    command = shlex.join(guard)
    handler = {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS, "async": False}
    identity = {"event_name": "pre_tool_use", "matcher": GUARDED_TOOLS, "hooks": [handler]}
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode())
    # A JSON string is a TOML string too.
    hook = f'{{type="command",command={json.dumps(command, ensure_ascii=False)},timeout={HOOK_TIMEOUT_SECONDS}}}'
    return [
        "-c",
        f'hooks.PreToolUse=[{{matcher="{GUARDED_TOOLS}",hooks=[{hook}]}}]',
        "-c",
        f'hooks.state={{"{KEY}"={{trusted_hash="sha256:{digest.hexdigest()}"}}}}',
    ]


def takes_guard() -> bool:
    """Ask the installed Codex, at no model cost. It skips in silence a hook whose hash it works out differently."""
    answer = list_hooks("--disable", "plugins", *guard_flags(("true",)))
    hooks = [hook for folder in part(answer, "result").get("data", ()) for hook in folder.get("hooks", ())]
    return any((hook.get("key"), hook.get("trustStatus")) == (KEY, "trusted") for hook in hooks)


def list_hooks(*flags: str, cwd: Path | None = None, env: dict[str, str] | None = None) -> Row:
    """Codex's answer to `hooks/list`; empty if it gave none."""
    requests = (
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "perpetuum", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {}},
    )
    command = ["codex", "app-server", *flags]
    pipe = subprocess.PIPE
    with (
        suppress(OSError),
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=cwd, env=env, **posix.OWN_GROUP
        ) as server,
    ):
        assert server.stdin and server.stdout
        deadline = threading.Timer(PROBE_TIMEOUT_SECONDS, posix.kill_group, [server.pid])
        deadline.start()
        try:
            os.write(server.stdin.fileno(), "".join(json.dumps(each) + "\n" for each in requests).encode())
            return next((row for row in map(parse, server.stdout) if row and row.get("id") == 2), {})
        finally:
            deadline.cancel()
            posix.kill_group(server.pid)
    return {}
