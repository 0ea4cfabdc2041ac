"""Notices on their way to the owner. Each is a file, and its name is what makes it go only once."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perpetuum.store.loop import Loop
from perpetuum.system.files import read_tail, write_atomically


def folder(loop: Loop) -> Path:
    return loop.folder / "notices"


def put(loop: Loop, key: str, notice: dict[str, Any]) -> bool:
    """False if this notice has been here before."""
    path = folder(loop) / f"{key}.json"
    if path.exists() or path.with_suffix(".sent").exists():
        return False
    write_atomically(path, json.dumps(notice, ensure_ascii=False) + "\n")
    return True


def take(loop: Loop) -> Iterator[Path]:
    """Oldest first, each marked as sent before it is handed over. The caller holds the outbox's lock."""
    for path in sorted(folder(loop).glob("[!.]*.json"), key=lambda path: path.stat().st_mtime_ns):
        yield path.rename(path.with_suffix(".sent"))


def failure(loop: Loop) -> str:
    """What went wrong with the latest notice, if anything did."""
    return read_tail(folder(loop) / "failure.txt", 2000)


def note_failure(loop: Loop, text: str) -> None:
    write_atomically(folder(loop) / "failure.txt", text)
