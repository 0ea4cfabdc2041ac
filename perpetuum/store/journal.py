"""The append-only journal."""

import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from perpetuum.core import ownership
from perpetuum.core.errors import Moved
from perpetuum.core.events import EVENTS, Entry, Event
from perpetuum.core.record import FIRST_FORMAT, require_known_format, too_new
from perpetuum.store import formats
from perpetuum.store.state_file import StateFile

JOURNAL = "journal.jsonl"
HEAD_BYTES = 120
"""Of a line, up to the event's name."""


class Journal:
    """Reading needs no lock and writes nothing. The caller of `append` holds the loop's lock."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self._current: StateFile | None = None
        self._threads = threading.RLock()

    def current(self) -> StateFile:
        with self._threads:
            return self._caught_up()

    def _caught_up(self) -> StateFile:
        size = self.path.stat().st_size if self.path.exists() else 0
        if not size and self._current and self._current.offset and not self.path.parent.is_dir():
            raise Moved(self.path.parent)
        if self._current is None or size < self._current.offset:
            self._current = StateFile.load(self.path.with_name("state.json"), size)
        current = self._current
        if size > current.offset:
            for entry, offset in self.read(current.offset):
                current.offset = offset
                if entry:
                    current.apply(entry)
                else:
                    current.state = current.state.model_copy(update={"damaged_lines": current.state.damaged_lines + 1})
        return current

    def read(self, offset: int = 0) -> Iterator[tuple[Entry | None, int]]:
        """Each whole line from `offset` on, with the offset after it. A damaged line is None."""
        with self.path.open("rb") as file:
            file.seek(offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                offset += len(line)
                yield self._parse(line), offset

    def only(self, *kinds: type[Event]) -> Iterator[Entry]:
        """Much quicker than `read`, since the other lines are not parsed."""
        wanted = re.compile(rb'"event": ?"(?:%b)"' % "|".join(kind.__name__ for kind in kinds).encode())
        with self.path.open("rb") as file:
            yield from filter(None, (self._parse(line) for line in file if wanted.search(line, 0, HEAD_BYTES)))

    def append(self, entries: Sequence[Entry], stored_format: int = FIRST_FORMAT) -> None:
        """All are of one slot."""
        with self._threads:
            self._append(entries, stored_format)

    def _append(self, entries: Sequence[Entry], stored_format: int) -> None:
        current = self.current()
        owned = current.state.seen_from(entries[0].slot).worker.ownership
        for entry in entries:
            ownership.require_allowed(owned, entry.event)
            owned = ownership.after(owned, entry.event)
        data = b"".join(_line(entry, stored_format) for entry in entries)
        with self.path.open("ab", buffering=0) as file:
            file.truncate(current.offset)  # Drops a torn last line.
            if file.write(data) != len(data):
                file.truncate(current.offset)
                raise OSError(f"No space left to write {self.path}")
            os.fsync(file.fileno())
        for entry in entries:
            current.apply(entry)
        current.offset, current.format = current.offset + len(data), stored_format
        with suppress(OSError):  # The journal has it; the next reader catches up from there.
            current.save()

    def _parse(self, line: bytes) -> Entry | None:
        try:
            record = json.loads(line)
            require_known_format(stored_format := record["format"], self.path)
            name = record["event"]
            if name not in EVENTS and stored_format > FIRST_FORMAT:
                raise too_new(self.path, f"has an event {name!r} that this perpetuum does not know")
            event = formats.read(EVENTS[name], record["data"], stored_format, self.path)
            if self._current:
                self._current.format = max(self._current.format, stored_format)
            return Entry(datetime.fromisoformat(record["at"]), event, int(record.get("slot", 0)))
        except (ValueError, KeyError, TypeError):
            return None


def _line(entry: Entry, stored_format: int) -> bytes:
    fields = {"format": stored_format, "at": entry.at.isoformat(), "event": type(entry.event).__name__}
    head = json.dumps(fields | ({"slot": entry.slot} if entry.slot else {}))
    return f'{head[:-1]}, "data": {entry.event.model_dump_json(exclude_defaults=True)}}}\n'.encode()
