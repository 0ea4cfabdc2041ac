"""What is remembered about one of the owner's files.

Every file ends in the number of its revision, and the ledger knows what each recent revision held. So a save from
an editor that missed our last rewrite is read against what its author saw, and so is a file that a kill left
unwritten. The journal names the ledger in the same record as the events that were read, which makes them one step.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from perpetuum.steering.reading import Seen
from perpetuum.store.loop import Loop
from perpetuum.system.files import write_atomically

REVISIONS_KEPT = 30


def digest(data: bytes | None) -> str:
    return "-" if data is None else hashlib.blake2b(data, digest_size=6).hexdigest()


@dataclass
class Ledger:
    revisions: dict[str, Seen] = field(default_factory=dict)
    """The one on disk is last."""
    processed: list[str] = field(default_factory=list)
    undone: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, loop: Loop, name: str, key: str) -> "Ledger":
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads(_path(loop, name, key).read_bytes()))
        return cls()

    def save(self, loop: Loop, name: str) -> str:
        text = json.dumps(asdict(self))
        key = digest(text.encode())
        if not _path(loop, name, key).exists():
            write_atomically(_path(loop, name, key), text, durable=True)
        return key

    @property
    def latest(self) -> Seen:
        return next(reversed(self.revisions.values()), {})

    @property
    def next_revision(self) -> int:
        return max(map(int, self.revisions), default=0) + 1

    def remember(self, revision: int, seen: Seen) -> None:
        others = [each for each in self.revisions.items() if each[0] != str(revision)]
        self.revisions = dict([*others, (str(revision), seen)][-REVISIONS_KEPT:])


def forget_others(loop: Loop, name: str, key: str) -> None:
    current = _path(loop, name, key)
    for path in current.parent.glob(f"{name}.*.json"):
        if path != current:
            path.unlink(missing_ok=True)


def _path(loop: Loop, name: str, key: str) -> Path:
    return loop.folder / "owner" / f"{name}.{key}.json"
