"""The append-only journal, and the snapshot that saves reading all of it."""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from perpetuum.core.errors import Refused
from perpetuum.core.events import EVENTS, Entry
from perpetuum.core.record import FORMAT
from perpetuum.core.state import State
from perpetuum.core.transitions import apply
from perpetuum.system.files import write_atomically

JOURNAL = "journal.jsonl"


def require_known_format(record: dict[str, Any], path: Path) -> None:
    if record["format"] > FORMAT:
        raise Refused(
            f"{path} has format {record['format']}, and this perpetuum reads up to {FORMAT}. "
            "It was left untouched. Update perpetuum."
        )


class Journal:
    """Reading needs no lock and writes nothing. The caller of `append` holds the loop's lock."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self._snapshot = folder / "state.json"
        self._state: State | None = None
        self._offset = 0

    def state(self) -> State:
        size = self.path.stat().st_size if self.path.exists() else 0
        if self._state is None or size < self._offset:
            self._state, self._offset = self._read_snapshot(size)
        if size > self._offset:
            for entry, offset in self.read(self._offset):
                self._offset = offset
                if entry:
                    self._state = apply(self._state, entry)
                else:
                    self._state = self._state.model_copy(update={"damaged_lines": self._state.damaged_lines + 1})
        return self._state

    def read(self, offset: int = 0) -> Iterator[tuple[Entry | None, int]]:
        """Each whole line from `offset` on, with the offset after it. A damaged line is None."""
        with self.path.open("rb") as file:
            file.seek(offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                offset += len(line)
                yield self._parse(line), offset

    def append(self, entries: Sequence[Entry]) -> None:
        state = self.state()
        data = b"".join(_line(entry) for entry in entries)
        with self.path.open("ab", buffering=0) as file:
            file.truncate(self._offset)  # Drops a torn last line.
            if file.write(data) != len(data):
                file.truncate(self._offset)
                raise OSError(f"No space left to write {self.path}")
            os.fsync(file.fileno())
        for entry in entries:
            state = apply(state, entry)
        self._state, self._offset = state, self._offset + len(data)
        body = state.model_dump_json(exclude_defaults=True)
        header = {"format": FORMAT, "offset": self._offset, "crc32": zlib.crc32(body.encode(), self._offset)}
        with suppress(OSError):  # The journal has it; the next reader catches up from there.
            write_atomically(self._snapshot, f'{json.dumps(header)[:-1]}, "state":\n{body}\n}}\n')

    def _parse(self, line: bytes) -> Entry | None:
        try:
            record = json.loads(line)
            require_known_format(record, self.path)
            return Entry(datetime.fromisoformat(record["at"]), EVENTS[record["event"]].model_validate(record["data"]))
        except (ValueError, KeyError, TypeError):
            return None

    def _read_snapshot(self, journal_size: int) -> tuple[State, int]:
        with suppress(OSError, ValueError, KeyError, TypeError, IndexError):
            data = self._snapshot.read_bytes()
            header = json.loads(data)
            require_known_format(header, self._snapshot)
            body = data.split(b"\n")[1]
            if header["crc32"] == zlib.crc32(body, header["offset"]) and header["offset"] <= journal_size:
                return State.model_validate_json(body), header["offset"]
        return State(), 0


def _line(entry: Entry) -> bytes:
    head = json.dumps({"format": FORMAT, "at": entry.at.isoformat(), "event": type(entry.event).__name__})
    return f'{head[:-1]}, "data": {entry.event.model_dump_json(exclude_defaults=True)}}}\n'.encode()
