"""Whether the owner has told a host to refuse our commands, or to ask first. A hook must not get round that."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from perpetuum.hosts.rows import parse, part

MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def restricts_us(host: str, *folders: Path) -> bool:
    return _BY_HOST[host](folders)


def _in_claude(folders: tuple[Path, ...]) -> bool:
    own = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    places = (own, *map(Path, MANAGED), *(folder / ".claude" for folder in folders))
    tables = (part(parse(_text(file)) or {}, "permissions") for each in places for file in each.glob("*settings*.json"))
    rules = (str(rule) for table in tables for kind in ("deny", "ask") for rule in table.get(kind) or ())
    return any(re.match(r"Bash(\(\*\))?$|Bash\([* ]*perpetuum", rule) for rule in rules)


def _in_codex(folders: tuple[Path, ...]) -> bool:
    own = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    files = (file for each in (own, *(folder / ".codex" for folder in folders)) for file in each.glob("rules/*.rules"))
    rules = (rule for file in files for rule in _text(file).split("prefix_rule("))
    return any(re.search(r"""["']perpetuum["']""", rule) and re.search(_NOT_ALLOWED, rule) for rule in rules)


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""


_NOT_ALLOWED = r"""decision\s*=\s*["'](forbidden|prompt)"""
_BY_HOST: dict[str, Callable[[tuple[Path, ...]], bool]] = {"claude": _in_claude, "codex": _in_codex}
