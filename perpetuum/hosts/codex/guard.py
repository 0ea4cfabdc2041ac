"""Hands Codex the consent guard as a hook that is trusted for one call. The owner's hooks keep the trust they have."""

import hashlib
import json
import shlex
from pathlib import Path

from perpetuum.hosts.codex.server import ask
from perpetuum.hosts.rows import Row, part

KEY = "/<session-flags>/config.toml:pre_tool_use:0:0"
GUARDED_TOOLS = "^(Bash|request_user_input|request_user_input_async|send_message_to_user_async|mcp__.*)$"
HOOK_TIMEOUT_SECONDS = 600
NO_TYPING = "--config=features.unified_exec_tty=false"
"""`write_stdin` reaches no hook, and types only into a terminal. `--disable` would fail on an unknown name."""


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


def takes_guard(env: dict[str, str] | None = None) -> bool:
    """Ask the installed Codex, at no model cost. It skips in silence a hook whose hash it works out differently."""
    answer = list_hooks("--disable", "plugins", *guard_flags(("true",)), env=env)
    hooks = [hook for folder in part(answer, "result").get("data", ()) for hook in folder.get("hooks", ())]
    return any((hook.get("key"), hook.get("trustStatus")) == (KEY, "trusted") for hook in hooks)


def list_hooks(*flags: str, cwd: Path | None = None, env: dict[str, str] | None = None) -> Row:
    """Codex's answer to `hooks/list`; empty if it gave none."""
    return ask({"hooks/list": {}}, *flags, cwd=cwd, env=env)["hooks/list"]
