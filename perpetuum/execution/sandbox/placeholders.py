"""Removes what a host's sandbox on Linux leaves in a checkout when it is killed.

To bar a name such as .bashrc that does not exist, it creates that name: an empty file that nobody may write to, or an
empty folder.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

FOLDERS = frozenset({".claude", ".cc-writes", ".codex", ".agents", ".aws", ".git", ".idea", ".vscode"})
NOT_ENTERED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


def remove_placeholders(checkout: Path, since_ns: int) -> None:
    for entry in entries_of(checkout):
        if entry.name.startswith(".") or entry.path.endswith(f"/.claude/{entry.name}"):
            with suppress(OSError):
                _remove_if_placeholder(Path(entry), since_ns)


def entries_of(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Each folder after what it holds, and nothing of what package managers install."""
    with suppress(OSError):
        for entry in list(os.scandir(os.fspath(folder))):
            if entry.is_dir(follow_symlinks=False) and entry.name not in NOT_ENTERED:
                yield from entries_of(entry.path)
            yield entry


def _remove_if_placeholder(path: Path, since_ns: int) -> None:
    if (found := path.lstat()).st_mtime_ns < since_ns:
        return
    if stat.S_ISREG(found.st_mode) and not found.st_size and not found.st_mode & 0o222:
        path.unlink()
    elif path.name in FOLDERS:
        path.rmdir()
