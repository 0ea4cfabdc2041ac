"""What goes through git: an order to a machine, and its result.

A job's ref starts at the order. A machine puts a claim on top before it spends anything, and its result on top of its
own claim. So a machine that comes back after another has claimed the job can deliver nothing.
"""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from perpetuum import __version__
from perpetuum.core import events as on
from perpetuum.core.contract import Contract
from perpetuum.core.jobs import Rest
from perpetuum.core.record import FORMAT, Record
from perpetuum.core.state import State
from perpetuum.core.turn import Outage, Spend
from perpetuum.gate.base import Verdict
from perpetuum.store import formats
from perpetuum.store.loop import Loop

ORDER, CLAIM, RESULT = "order.json", "claim", "result.json"
RELAYED = (on.Asked, on.ConsentUsed, on.Folded, on.Measured, on.Paused, on.Steered, on.Warned)
"""What a machine may tell of. The loop's own engine draws every other conclusion."""
_PLAIN_PATH = r"(?:[\w-][^/\0]*/)*[\w-][^/\0]*"
R = TypeVar("R", bound=Record)


class Order(Record):
    version: str = __version__
    contract: Contract
    state: State
    """With only the one slot, and only its item."""
    root: str
    """Of that slot's worktree, as the brief may name it."""
    tree: str
    allowance: Spend = Spend()


class Result(Record):
    machine: str
    tree: str
    spend: Spend = Spend()
    """Of every try."""
    turn_ended: bool = False
    verdict: Verdict | None = None
    outage: Outage | None = None
    rest: Rest | None = None
    obstacle: str = ""
    is_dispute: bool = False
    told: tuple[tuple[str, dict[str, Any]], ...] = ()

    @property
    def events(self) -> list[on.Event]:
        kinds = {kind.__name__: kind for kind in RELAYED}
        return [kinds[name].model_validate(data) for name, data in self.told if name in kinds]


def as_told(events: Iterable[on.Event]) -> tuple[tuple[str, dict[str, Any]], ...]:
    return tuple((type(each).__name__, each.model_dump(mode="json")) for each in events if isinstance(each, RELAYED))


def read(kind: type[R], files: Mapping[str, bytes], name: str) -> R:
    """Raises ValueError for a damaged one, and `Refused` for a newer version's."""
    return formats.read(kind, json.loads(files.get(name, b"")), FORMAT, Path(name))


def folders_of(slot: Loop, label: str) -> dict[str, Path]:
    """A file travels under one of these names, and its path from there."""
    records = {name: slot.folder / name for name in ("results", "bodies")}
    return {**records, "evidence": slot.evidence(label), "notes": slot.private, "owner": slot.owner_folder}


def gather(slot: Loop, label: str, names: Iterable[str]) -> dict[str, bytes]:
    paths = {name: folders_of(slot, label)[name.partition("/")[0]] / name.partition("/")[2] for name in names}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file() and not path.is_symlink()}


def scatter(files: Mapping[str, bytes], folders: Mapping[str, Path], wanted: str = ".*") -> None:
    for name, content in files.items():
        folder, _, rest = name.partition("/")
        if folder in folders and re.fullmatch(_PLAIN_PATH, rest) and re.fullmatch(wanted, name):
            (path := folders[folder] / rest).parent.mkdir(parents=True, exist_ok=True)
            (draft := path.with_name(f".{path.name}.{id(content)}")).write_bytes(content)
            draft.replace(path)
