"""The read model's past tense: what the journal says has happened."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from perpetuum.core import events as on
from perpetuum.core.slot_transitions import is_private
from perpetuum.core.turn import Spend
from perpetuum.core.work import Iteration
from perpetuum.modes.findings import Result, finding_in
from perpetuum.store.loop import Loop
from perpetuum.views import words


@dataclass(frozen=True)
class LoggedTurn:
    """A concluded turn."""

    iteration: Iteration
    at: datetime
    spend: Spend
    """Since that worker's turn before it, the judge included."""
    worker: int = 0
    """Which of several."""
    fate: Literal["gone", "unlanded"] | None = None
    """Why it is not on the branch, though it was kept."""
    handed_over: bool = False
    """It is done, as part of a pull request."""
    finding: Result | None = None
    """What came of the criterion that it was to prove."""
    spent_so_far: Spend = field(default_factory=Spend)
    """By the whole loop, in the part of the journal that was read."""
    machine: str = ""
    """Of a fleet."""

    @property
    def outcome(self) -> str:
        return self.fate or self.iteration.outcome

    @property
    def item(self) -> str:
        """Only where several are worked at once."""
        return self.iteration.assignment.unit or "" if self.worker else ""

    @property
    def word(self) -> str:
        """For a list of verdicts. A proof changes nothing, so what it found is said instead."""
        return self.finding or (words.FATES[self.outcome] if self.iteration.counts else self.iteration.assignment.role)

    @property
    def tone(self) -> str:
        return self.finding or ("unchanged" if self.fate else self.iteration.outcome)

    @property
    def about(self) -> str:
        """Its item or its criterion."""
        return self.iteration.assignment.unit or "" if self.finding else self.item

    @property
    def claim(self) -> str:
        return "" if self.fate == "gone" else words.claim_of(self.iteration)

    def as_json(self) -> dict[str, Any]:
        iteration, refusal = self.iteration, self.iteration.refusal
        passed, total = iteration.tests or (None, None)
        plain = {"label", "outcome", "summary", "decisions", "next", "metric", "commit", "owner_commit", "files"}
        return {
            "iteration": iteration.number,
            "role": iteration.assignment.role,
            "unit": iteration.assignment.unit,
            **iteration.model_dump(mode="json", include=plain | {"claimed", "confirmed", "verified", "doubt", "notes"}),
            "outcome": "gone" if self.fate == "gone" else iteration.outcome,
            "on_branch": self.outcome == "kept" and not self.handed_over,
            "worker": self.worker or 1,
            "machine": self.machine or None,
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
    is_partial: bool = False
    """The journal's start was not read."""
    drivers: set[str] = field(default_factory=set)
    changed_after: dict[str, int] = field(default_factory=dict)
    """For each setting that was changed, the last iteration under its earlier value."""
    landed: dict[int, str] = field(default_factory=dict)
    """For each iteration of an item that has landed, the commit on the loop's branch."""
    _unlanded: dict[str, list[int]] = field(default_factory=dict)
    _spend: dict[int, Spend] = field(default_factory=dict)
    _machines: dict[int, str] = field(default_factory=dict)
    _all_spend: Spend = field(default_factory=Spend)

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
        offset = max(0, loop.journal.path.stat().st_size - last_bytes)
        return cls(offset=offset, is_partial=offset > 0)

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
                self._spend[entry.slot] = self._spend.get(entry.slot, Spend()) + event.spend
                self._all_spend += event.spend
            case on.Concluded():
                spend = self._spend.pop(entry.slot, Spend())
                logged = LoggedTurn(event.iteration, entry.at, spend, entry.slot, spent_so_far=self._all_spend)
                self.turns.append(replace(logged, machine=self._machines.pop(entry.slot, "")))
                if logged.item and event.iteration.commit:
                    self._unlanded.setdefault(logged.item, []).append(event.iteration.number)
            case on.Assigned():
                self._spend.pop(entry.slot, None)  # It was for a turn on another item, which never reached the gate.
                self._unlanded.setdefault(event.item, []).extend(self._unlanded.pop(event.follows, ()))
            case on.Landed():
                for each in event.arrivals:
                    self.landed |= dict.fromkeys(self._unlanded.pop(each.item, ()), each.commit)
            case on.SetAside():
                self._set_aside(event.label, entry.slot)
            case on.Planned() if self.turns and (last := self.turns[-1]).iteration.assignment.read_only:
                self._note_findings(last, event)
            case on.JobClosed():
                self._machines[entry.slot] = event.machine
            case on.Configured():
                latest = max((each.iteration.number for each in self.turns), default=0)
                self.changed_after |= dict.fromkeys(event.changes, latest)
            case _:
                self._take_phase(entry)

    def _note_findings(self, last: LoggedTurn, planned: on.Planned) -> None:
        for finding in filter(None, map(finding_in, planned.units)):
            if finding.iteration == last.iteration.number:
                self.turns[-1] = replace(last, finding=finding.result)

    def _take_phase(self, entry: on.Entry) -> None:
        match event := entry.event:
            case on.Bound():
                self.drivers.add(event.driver.kind)
                self._end_gap(entry.at)
            case on.Waited() if not (entry.slot and is_private(event)):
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

    def _set_aside(self, label: str, worker: int) -> None:
        at = next((at for at in reversed(range(len(self.turns))) if self.turns[at].worker == worker), None)
        if at is not None and (last := self.turns[at]).iteration.label == label:
            self.turns[at] = replace(last, iteration=last.iteration.model_copy(update={"outcome": "set_aside"}))
        else:
            self.unfinished.append(label)
