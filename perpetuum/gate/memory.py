"""Remembers what came of running something, for as long as its tree and its environment stay as they were."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from perpetuum.gate.environment import Environment, changed_at, this_moment
from perpetuum.system import side_files
from perpetuum.system.files import signature

FOLDER = "runs"
MOST_REMEMBERED = 24


class Recalled(NamedTuple):
    value: Any
    turn: str


class _Pending(NamedTuple):
    command: str
    recalled: Recalled
    started: int | None


@dataclass
class Memory:
    """For one pass through the gate. With no `environment`, it remembers nothing."""

    records: Path = Path()
    turn: str = ""
    circumstances: str = ""
    """Whatever else has to be the same, such as the settings."""
    environment: Callable[[], Environment] | None = None
    has_lent: bool = False
    """What ran in a copy after an earlier turn has stood in for a run."""
    only_this_turn: bool = False
    _pending: list[_Pending] = field(default_factory=list)

    def recall(self, tree: str, what: object) -> Recalled | None:
        if not self.environment or not (entry := side_files.load(self._file(tree, what))):
            return None
        now, since = self.environment(), entry.get("moment", 0)
        if entry.get("outline") != now.outline or since > self.now() or not now.is_untouched_since(since):
            return None
        return Recalled(entry["value"], entry["turn"])

    def borrow(self, tree: str, what: object) -> Recalled | None:
        """Like `recall`, for something that a verified ending may rest on."""
        found = self.recall(tree, what)
        if found and found.turn != self.turn:
            self.has_lent = True
            return None if self.only_this_turn else found
        return found

    def keep(self, tree: str, what: object, value: object, turn: str | None = None) -> None:
        if not self.environment:
            return
        noted = {"outline": self.environment().outline, "moment": self.now(), "turn": turn or self.turn}
        side_files.save(file := self._file(tree, what), value=value, **noted)
        for old in sorted(file.parent.glob("*.json"), key=lambda each: signature(each)[2:])[:-MOST_REMEMBERED]:
            old.unlink(missing_ok=True)

    def keep_once_settled(self, command: str, recalled: Recalled, started: int | None) -> None:
        """For a check in the workspace, which may have changed the tree. `started` is None if it did not just run."""
        if self.environment:
            self._pending.append(_Pending(command, recalled, started))

    def settle(self, tree: str, rewritten: Iterable[Path]) -> None:
        """The workspace holds `tree`, since files were `rewritten`. A check that started after that has seen it."""
        times = [changed_at(path) if signature(path) else None for path in rewritten]
        pending, self._pending = self._pending, []
        for command, recalled, started in pending:
            if all(started and time and time < started for time in times):
                self.keep(tree, command, *recalled)

    def now(self) -> int:
        return this_moment(self.records / FOLDER / "clock") if self.environment else 0

    def forget(self) -> None:
        if self.environment:
            forget_runs(self.records)

    def _file(self, tree: str, what: object) -> Path:
        name = hashlib.sha256(ascii((tree, what, self.circumstances)).encode()).hexdigest()[:24]
        return self.records / FOLDER / f"{name}.json"


def forget_runs(records: Path) -> None:
    """For when anything may have changed, such as a service or a login."""
    for file in (records / FOLDER).glob("*.json"):
        file.unlink(missing_ok=True)
