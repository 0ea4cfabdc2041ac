"""Which paths the agent may change."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from perpetuum.core.contract import PROJECT_FOLDER, SETTINGS_FILE, Settings
from perpetuum.core.errors import Refused

ALWAYS = (SETTINGS_FILE, PROJECT_FOLDER)
OBEYED_OUTSIDE_A_SANDBOX = (
    *(".husky/*", "!.husky/_", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml"),
    *(".claude/settings.json", ".claude/hooks/", ".mcp.json", ".codex/"),
    *("opencode.json", "opencode.jsonc", ".opencode/", ".gemini/"),
)


def own_names(settings: Settings) -> tuple[str, ...]:
    """Of the files and folders that a loop's settings come from."""
    return (*ALWAYS, f"{settings.dir}/{SETTINGS_FILE}") if settings.dir else ALWAYS


class Protection:
    def __init__(self, settings: Settings, root: Path) -> None:
        protect, scope = _tidy(settings.protect, root), _tidy(settings.scope, root)
        protect = [*OBEYED_OUTSIDE_A_SANDBOX, *protect] if settings.sandbox else protect
        self._protected = _matcher("--protect", protect)
        self._in_scope = _matcher("--scope", scope) if scope else lambda _: True
        self._stems = [re.split(r"[*?\[]", pattern)[0].lstrip("/") for pattern in protect if pattern[0] != "!"]
        plain = [pattern.removesuffix("/**").strip("/") for pattern in protect]
        # A protected name may be a symbolic link, and then what it leads to is as protected as the name.
        targets = (_target(root, name) for name in (*own_names(settings), *plain) if not re.search(r"[*?\[]|^!", name))
        self._fixed = tuple(f"{name}/".casefold() for name in (*ALWAYS, *filter(None, targets)))

    def protects(self, path: str, *, leads_on: bool = False) -> bool:
        """`leads_on` is for a link or a submodule, which stands where a folder could."""
        of_a_package = path.casefold().endswith(f"/{SETTINGS_FILE}")
        if of_a_package or f"{path}/".casefold().startswith(self._fixed) or self._protected(path):
            return True
        folder = f"{path}/"
        return leads_on and (self._protected(folder) or any(stem.startswith(folder) for stem in self._stems))

    def in_scope(self, path: str) -> bool:
        return self._in_scope(path)


def _tidy(patterns: Sequence[str], root: Path) -> list[str]:
    """People type ./tests and whole paths, which in gitignore syntax would match nothing."""
    start = rf"^(!?)(?:\.|{re.escape(root.as_posix())})(?:/|$)"
    tidy = (re.sub(start, r"\1/", pattern.strip()) for pattern in patterns if pattern.strip())
    return ["/**" if pattern == "/" else re.sub("^#", r"\\#", pattern) for pattern in tidy]


def _matcher(option: str, patterns: Sequence[str]) -> Callable[[str], bool]:
    if not patterns:
        return lambda _: False
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except (ValueError, re.error) as error:
        raise Refused(f"{option} takes patterns in gitignore syntax, such as tests/ or *.lock. {error}") from None


def _target(root: Path, name: str) -> str | None:
    real = Path(os.path.realpath(root / name))
    return real.relative_to(root).as_posix() if real != root / name and root in real.parents else None
