"""The project's files, and what has been suggested from them so far."""

import json
import os
import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perpetuum.core.errors import Refused
from perpetuum.ratchet.git import Git

READ_CHARACTERS = 5_000_000


@dataclass
class Suggestions:
    root: Path
    folder: Path
    """The package, or `root`. Names start here, and so do the commands."""
    at_commit: str = ""
    """The text of the installed pre-commit hooks, and of what they hand over to."""
    checks: dict[str, str] = field(default_factory=dict)
    """Each command, and what speaks for it."""
    installs: dict[str, str] = field(default_factory=dict)
    """The same for the set-up."""
    is_installed: bool = True
    """The files show that the checks can run here without the set-up."""
    locks: list[Path] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Why a check that the owner may expect is not listed."""

    def has(self, *patterns: str) -> str | None:
        return next((pattern for pattern in patterns if any(self.folder.glob(pattern))), None)

    def nearest(self, *names: str) -> Path | None:
        """Here or further up, where a workspace keeps its lock file."""
        folders = (each for each in (self.folder, *self.folder.parents) if each.is_relative_to(self.root))
        return next((folder / name for folder in folders for name in names if (folder / name).is_file()), None)

    def is_ignored(self, name: str) -> bool:
        return Git(self.folder).ask("check-ignore", "--quiet", "--", f"./{name}") is not None

    def text(self, name: str | Path) -> str:
        path = self.folder / name
        try:
            if not path.is_file():
                return ""
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(READ_CHARACTERS)
        except OSError as error:
            raise Refused(f"{path} cannot be read ({error.strerror}). Check its permissions.") from error

    def table(self, name: str | Path, *keys: str) -> dict[str, Any]:
        """Of a JSON or TOML file. Empty if there is no such file, or no table under these keys."""
        kind, text = "JSON" if str(name).endswith(".json") else "TOML", self.text(name)
        try:
            found = json.loads(text or "{}") if kind == "JSON" else tomllib.loads(text)
        except ValueError as error:
            raise Refused(f"{self.shown(name)} is not valid {kind} ({error}). Fix it, and run setup again.") from error
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def shown(self, name: str | Path) -> str:
        return os.path.relpath(self.folder / name, self.folder)

    def install_from(self, lock: Path, command: str, *, beside_it: bool = False) -> None:
        there = f"(cd {shlex.quote(self.shown(lock.parent))} && {command})"
        self.installs[there if beside_it and lock.parent != self.folder else command] = f"from {self.shown(lock)}"
        self.locks.append(lock)
