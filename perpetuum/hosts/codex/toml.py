"""Writes a value for Codex's `--config`."""

import json


def inline(value: object) -> str:
    """JSON is TOML too, but for its tables and the one character that only TOML has to escape."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{inline(str(key))}={inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(inline, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
