"""One loop on disk: its contract, its journal, its evidence and its locks."""

import json
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path

from filelock import FileLock, Timeout

from perpetuum.core.contract import Contract, Settings
from perpetuum.core.errors import Moved, PerpetuumError, Refused
from perpetuum.core.events import Entry, Event
from perpetuum.core.jobs import Job
from perpetuum.core.record import require_known_format
from perpetuum.core.state import State
from perpetuum.store import formats
from perpetuum.store.journal import Journal
from perpetuum.store.place import Place
from perpetuum.system.clock import Clock
from perpetuum.system.files import read_tail, write_atomically

OWNER_FOLDER = ".perpetuum"
DOING_FILE = "doing.txt"
"""Names the slow step that the gate is at."""
LOCK_SECONDS = 60
PRETTIER_SKIPS = "parser: yaml\nrequirePragma: true\n"
"""Prettier reads no .gitignore but the top one. With this it takes no file here for its business."""


class DamagedContract(PerpetuumError):
    pass


class Loop:
    def __init__(self, place: Place, name: str, clock: Clock) -> None:
        """`place` may be any checkout of the repository."""
        self.name = name
        self.clock = clock
        self.folder = place.loops_dir / name
        self.journal = Journal(self.folder)
        self.slot = 0
        self.unpublished: list[Entry] = []
        """What this process has recorded and not yet told anyone."""
        self._found_from = place
        self._lock = FileLock(self.folder / "journal.lock", timeout=LOCK_SECONDS)
        self._threads = threading.RLock()  # They would otherwise poll for the file's lock.
        self._contract: tuple[tuple[int, int], Contract] | None = None
        self._seen: tuple[State, State] | None = None

    def in_slot(self, slot: int) -> "Loop":
        """The same loop as one of its workers has it: with that worker's checkout and its part of the state."""
        twin = copy(self)
        twin.slot, twin._seen = slot, None
        return twin

    @property
    def whole(self) -> "Loop":
        return self.in_slot(0) if self.slot else self

    @property
    def slots(self) -> list["Loop"]:
        return [self.in_slot(slot) for slot in self.state.slots]

    @property
    def job(self) -> Job | None:
        """This slot's, while another machine has its turn or its gate."""
        slot = self.state.slots.get(self.slot)
        return slot.job if slot else None

    @property
    def private(self) -> Path:
        """For the notes that each worker keeps on its own checkout."""
        return self.folder / "workers" / str(self.slot) if self.slot else self.folder

    @property
    def contract(self) -> Contract:
        path = self.folder / "contract.json"
        try:
            stat = path.stat()
            if self._contract is None or self._contract[0] != (stat.st_ino, stat.st_mtime_ns):
                record = json.loads(path.read_bytes())
                require_known_format(record["format"], path)
                self._contract = (stat.st_ino, stat.st_mtime_ns), formats.read(Contract, record, record["format"], path)
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            if not self._found_from.common_dir.is_dir():
                raise Moved(self._found_from.common_dir) from None
            raise DamagedContract(
                f"The contract of loop {self.name} is missing or damaged: {path}. Its commits are safe. "
                "Move that file's folder away, then start a new loop."
            ) from error
        return self._contract[1]

    def write_contract(self, contract: Contract) -> None:
        contract = contract.model_copy(update={"format": max(contract.format, formats.format_of(contract))})
        write_atomically(self.folder / "contract.json", contract.model_dump_json(indent=1), durable=True, private=True)

    @property
    def settings(self) -> Settings:
        return self.contract.settings

    @property
    def state(self) -> State:
        """As of now, whichever process wrote last."""
        whole = self.journal.current().state
        if (seen := self._seen) is None or seen[0] is not whole:
            self._seen = seen = whole, whole.seen_from(self.slot)
        return seen[1]

    @property
    def place(self) -> Place:
        """The checkout that the loop, or this slot of it, works in."""
        slot = self.state.slots.get(self.slot) if self.slot else None
        if self.slot and not (slot and slot.git_dir):
            return self._found_from.sibling("worktrees/none/yet")
        return self._found_from.sibling(slot.git_dir if slot else self.contract.git_dir)

    @property
    def owner_folder(self) -> Path:
        return self.place.root / OWNER_FOLDER / self.name

    def make_owner_folder(self) -> Path:
        """Writes it again if it has vanished, and keeps it out of `git status`."""
        folder = self.owner_folder
        make_owner_root(self.place)
        folder.mkdir(exist_ok=True)
        return folder

    @property
    def tag(self) -> str:
        """What the processes that work for this loop carry in their environment."""
        return f"{zlib.crc32(bytes(self.private)):08X}"

    @property
    def tags(self) -> tuple[str, ...]:
        """A slot's processes carry the loop's tag too."""
        return (self.whole.tag, self.tag) if self.slot else (self.tag,)

    @property
    def poll_tag(self) -> str:
        """A poll is the owner's own command, so it may control the loop."""
        return f"{self.tag}_WHEN"

    def evidence(self, label: str) -> Path:
        return self.folder / "evidence" / (label if label[:1].isdigit() else self.own_label(label))

    def own_label(self, label: str) -> str:
        """For what is no iteration, and so has no number that sets it apart from another slot's."""
        return f"{label}-worker-{self.slot}" if self.slot else label

    def event_text(self, size: int) -> str:
        """The end of what started this cycle."""
        cycle = self.state.cycle
        return read_tail(self.folder / cycle.payload, size) if cycle and cycle.payload else ""

    @contextmanager
    def locked(self) -> Iterator[State]:
        """Holds off other writers, so that a decision and its record are one step. Never for slow work."""
        self.journal.current()  # Taking the lock would make a folder again that has moved.
        with self._threads, self._lock:
            yield self.state

    def record(self, *events: Event) -> None:
        if events:
            with self.locked():
                now = self.clock.now()
                entries = [Entry(now, event, self.slot) for event in events]
                self.journal.append(entries, self._format_for(events))
                self.unpublished.extend(entries)

    def _format_for(self, events: tuple[Event, ...]) -> int:
        """The contract and the journal both carry it, since some commands read only one of them."""
        needed = max(self.journal.current().format, formats.format_of(events))
        with suppress(DamagedContract):  # Such a loop can still be cancelled.
            if needed > self.contract.format:
                self.write_contract(self.contract.model_copy(update={"format": needed}))
            return self.contract.format
        return needed

    def entries(self) -> Iterator[Entry]:
        return (entry for entry, _ in self.journal.read() if entry)


def make_owner_root(place: Place) -> Path:
    (folder := place.root / OWNER_FOLDER).mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", "*\n")
    if not (folder / ".prettierrc").exists() and (place.root / "package.json").exists():
        write_atomically(folder / ".prettierrc", PRETTIER_SKIPS)
    return folder


@contextmanager
def sole_writer(place: Place, patience: float = 5) -> Iterator[None]:
    """One writer for each checkout. The system frees the lock when its holder dies."""
    if not place.common_dir.is_dir():
        raise Moved(place.common_dir)
    lock = FileLock(place.git_dir / "perpetuum-writer.lock")
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise Refused(
            f"Loop {place.claimed_by() or '(starting)'} is at work in this checkout. See `perpetuum status`, "
            "or give another loop a checkout of its own: perpetuum run --worktree TASK"
        ) from None
    try:
        yield
    finally:
        lock.release()
