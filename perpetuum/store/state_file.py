"""state.json, which saves reading the whole journal. It is written at every record, so it must stay small.

The plan's units lie in a file of their own, and state.json lists only what has changed since that was written.
"""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from perpetuum.core import transitions
from perpetuum.core.events import Entry, Planned
from perpetuum.core.record import FIRST_FORMAT, Record, require_known_format
from perpetuum.core.state import State
from perpetuum.store import formats
from perpetuum.system.files import write_atomically

MOST_UNIT_CHANGES = 40


class SavedState(Record):
    state: State
    units_file: str = ""
    unit_changes: tuple[Planned, ...] = ()


@dataclass
class StateFile:
    """The state after the journal's first `offset` bytes."""

    path: Path
    state: State = field(default_factory=State)
    offset: int = 0
    format: int = FIRST_FORMAT
    units_file: str = ""
    unit_changes: tuple[Planned, ...] = ()

    @classmethod
    def load(cls, path: Path, journal_size: int) -> "StateFile":
        """At the journal's start, if the file is missing or damaged."""
        with suppress(OSError, ValueError, KeyError, TypeError, IndexError):
            data = path.read_bytes()
            header, body = json.loads(data), data.split(b"\n")[1]
            require_known_format(header["format"], path)
            flat, offset = "crc32" in header, header["offset"]
            if header["crc32" if flat else "checksum"] == zlib.crc32(body, offset) and offset <= journal_size:
                if flat:
                    state = formats.state_of_flat(header["state"])
                    return cls(path, state, offset, unit_changes=(Planned(units=state.plan.units),))
                saved = formats.read(SavedState, header["saved"], header["format"], path)
                for change in (*_read_units(path, saved.units_file), *saved.unit_changes):
                    saved.state.plan = saved.state.plan.after(change)
                return cls(path, saved.state, offset, header["format"], saved.units_file, saved.unit_changes)
        return cls(path)

    def apply(self, entry: Entry) -> None:
        before, self.state = self.state.plan.units, transitions.apply(self.state, entry)
        if (units := self.state.plan.units) is before:
            return
        if isinstance(event := entry.event, Planned):
            self.unit_changes += (Planned(units=event.units, order=event.order),)
        else:  # Such as a landing, which closes its items.
            known = set(map(id, before))
            self.unit_changes += (Planned(units=tuple(unit for unit in units if id(unit) not in known)),)
        if len(self.unit_changes) > MOST_UNIT_CHANGES:
            self.units_file, self.unit_changes = "", (Planned(units=units),)

    def save(self) -> None:
        replaced = self.units_file and not self.path.with_name(self.units_file).exists()  # By another process.
        if replaced or sum(len(each.units) + len(each.order) for each in self.unit_changes) > MOST_UNIT_CHANGES:
            text = Planned(units=self.state.plan.units).model_dump_json(exclude_defaults=True)
            for older in self.path.parent.glob("units-*.json"):
                older.unlink()
            write_atomically(self.path.with_name(_name_of(text.encode())), text)
            self.units_file, self.unit_changes = _name_of(text.encode()), ()
        saved = SavedState(state=self.state, units_file=self.units_file, unit_changes=self.unit_changes)
        body = saved.model_dump_json(exclude_defaults=True, exclude={"state": {"plan": {"units"}}})
        # With no "crc32", the first release passes this file over and reads the journal.
        header = {"format": self.format, "offset": self.offset, "checksum": zlib.crc32(body.encode(), self.offset)}
        write_atomically(self.path, f'{json.dumps(header)[:-1]}, "saved":\n{body}\n}}\n')


def _name_of(units: bytes) -> str:
    return f"units-{zlib.crc32(units):08x}.json"


def _read_units(beside: Path, name: str) -> list[Planned]:
    if not name:
        return []
    if _name_of(data := beside.with_name(name).read_bytes()) != name:
        raise ValueError(f"{name} is damaged")
    return [Planned.model_validate_json(data)]
