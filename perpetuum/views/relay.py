"""Carries the lines of a worker's guard, which has no terminal, to its runner."""

import time
from contextlib import suppress
from pathlib import Path

from perpetuum.system.files import write_atomically

FOLDER = "untold"


def leave(private: Path, lines: list[str]) -> None:
    with suppress(OSError):
        write_atomically(private / FOLDER / f"{time.time_ns()}.txt", "\n".join(lines))


def take(private: Path) -> list[str]:
    lines = list[str]()
    with suppress(OSError):
        for file in sorted((private / FOLDER).glob("[0-9]*.txt")):
            lines += file.read_text(encoding="utf-8").splitlines()
            file.unlink()
    return lines
