"""The read model's past tense: what the journal says has happened."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from perpetuum.core import events as on
from perpetuum.core.turn import Spend
from perpetuum.core.work import Iteration
from perpetuum.store.loop import Loop


@dataclass(frozen=True)
class LoggedTurn:
    """A concluded turn."""

    iteration: Iteration
    at: datetime
    spend: Spend
    """Since the turn before it, the judge included."""

    def as_json(self) -> dict[str, Any]:
        iteration, refusal = self.iteration, self.iteration.refusal
        passed, total = iteration.tests or (None, None)
        plain = {"label", "outcome", "summary", "decisions", "next", "metric", "commit", "owner_commit", "files"}
        return {
            "iteration": iteration.number,
            "role": iteration.assignment.role,
            "unit": iteration.assignment.unit,
            **iteration.model_dump(mode="json", include=plain | {"claimed", "confirmed", "verified", "doubt", "notes"}),
            "refused_by": refusal.step if refusal else None,
            "reason": refusal.reason if refusal else None,
            "tests_passed": passed,
            "tests_total": total,
            "tokens": self.spend.tokens,
            "cost_usd": self.spend.cost_usd,
            "started_at": iteration.started_at.astimezone().isoformat(),
            "ended_at": self.at.astimezone().isoformat(),
        }


@dataclass(frozen=True)
class Gap:
    """A time without work."""

    kind: Literal["waiting", "paused"]
    why: str
    start: datetime
    end: datetime | None = None


@dataclass
class Timeline:
    offset: int = 0
    """How far the journal has been read."""
    turns: list[LoggedTurn] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    """The labels of attempts that an ending set aside before the gate had ruled on them."""
    pruned_before: int = 0
    drivers: set[str] = field(default_factory=set)
    reconfigured: set[str] = field(default_factory=set)
    """The settings that were changed along the way."""
    _spend: Spend = field(default_factory=Spend)

    @classmethod
    def of(cls, loop: Loop, last_bytes: int | None = None) -> "Timeline":
        """With `last_bytes`, only the end of the journal."""
        history = cls.at_end(loop, last_bytes) if last_bytes else cls()
        for _ in history.catch_up(loop):
            pass
        return history

    @classmethod
    def at_end(cls, loop: Loop, last_bytes: int) -> "Timeline":
        # Starting inside a line only makes that line unreadable.
        return cls(offset=max(0, loop.journal.path.stat().st_size - last_bytes))

    def catch_up(self, loop: Loop) -> Iterator[on.Entry]:
        """Takes in what has been written since the last call, and yields it."""
        for entry, offset in loop.journal.read(self.offset):
            self.offset = offset
            if entry:
                self._take(entry)
                yield entry

    def _take(self, entry: on.Entry) -> None:
        match event := entry.event:
            case on.Spent():
                self._spend += event.spend
            case on.Concluded():
                self.turns.append(LoggedTurn(event.iteration, entry.at, self._spend))
                self._spend = Spend()
            case on.SetAside():
                self._set_aside(event.label)
            case on.Pruned():
                self.pruned_before = event.before
            case on.Configured():
                self.reconfigured.update(event.changes)
            case on.Bound():
                self.drivers.add(event.driver.kind)
                self._end_gap(entry.at)
            case on.Waited():
                self._end_gap(entry.at)
                self.gaps.append(Gap("waiting", event.wait.why, entry.at))
            case on.Paused():
                self._end_gap(entry.at)
                self.gaps.append(Gap("paused", event.why, entry.at))
            case on.Woke() | on.Resumed() | on.TurnStarted() | on.CycleStarted() | on.Ended():
                self._end_gap(entry.at)

    def _end_gap(self, at: datetime) -> None:
        if self.gaps and self.gaps[-1].end is None:
            self.gaps[-1] = replace(self.gaps[-1], end=at)

    def _set_aside(self, label: str) -> None:
        last = self.turns[-1] if self.turns else None
        if last and last.iteration.label == label:
            self.turns[-1] = replace(last, iteration=last.iteration.model_copy(update={"outcome": "set_aside"}))
        else:
            self.unfinished.append(label)
