"""Reads JSON Lines that a host is still writing, in bounded memory. What is torn, huge or no object is skipped."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Row = dict[str, Any]

MAX_ROW_BYTES = 8 * 1024**2
TAIL_BYTES = 4 * 1024**2


class Follower:
    """Gives each row of a growing file once."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path = path
        self.offset = offset

    def rows(self, containing: bytes = b"") -> Iterator[Row]:
        """The whole rows added since the last call."""
        with suppress(OSError), self.path.open("rb") as file:
            end = file.seek(0, os.SEEK_END)
            self.offset = file.seek(min(self.offset, end))
            while self.offset < end:
                line = file.readline(MAX_ROW_BYTES)
                if not line.endswith(b"\n") and len(line) < MAX_ROW_BYTES:
                    return
                self.offset += len(line)
                if containing in line and (row := parse(line)):
                    yield row


class Tail:
    """The whole lines at the end of a file."""

    def __init__(self, path: Path | None) -> None:
        self._lines: list[bytes] = []
        self.end = 0
        """The offset after the last of them."""
        if path is not None:
            with suppress(OSError), path.open("rb") as file:
                start = file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
                *self._lines, torn = file.read(TAIL_BYTES).split(b"\n")
                self.end = max(start, file.tell() - len(torn))

    def newest_first(self, *markers: bytes) -> Iterator[Row]:
        """With markers, only the rows that hold one of them, which spares parsing the rest."""
        lines = (line for line in reversed(self._lines) if not markers or any(each in line for each in markers))
        return filter(None, map(parse, lines))


def parse(text: bytes | str) -> Row | None:
    with suppress(ValueError, RecursionError):
        if isinstance(row := json.loads(text), dict):
            return row
    return None


def part(row: Row, *keys: str) -> Row:
    """The object under `keys`; empty if it is missing or something else."""
    for key in keys:
        row = value if isinstance(value := row.get(key), dict) else {}
    return row


def total(figures: Row, *keys: str) -> int:
    return sum(value for key in keys if isinstance(value := figures.get(key), int))


def written_at(row: Row, default: datetime) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(str(row.get("timestamp"))).astimezone(UTC)
    return default


def unix_time(value: object) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
    return None
