"""The read model of a loop's workers: what each is at, what waits to land, and what cannot go on."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal, NamedTuple

from perpetuum.core.contract import Settings
from perpetuum.core.items import ItemWork
from perpetuum.core.jobs import Whereabouts
from perpetuum.core.slot import Slot
from perpetuum.core.state import State
from perpetuum.core.text import count_of
from perpetuum.core.work import OpenTurn, Unit
from perpetuum.modes.typed import Facts
from perpetuum.ratchet.item_branches import branch_of
from perpetuum.store.loop import DOING_FILE, Loop
from perpetuum.system.files import listing, read_tail
from perpetuum.views import words

Doing = Literal["working", "gate", "preparing", "waiting", "idle"]
QUEUED = "waiting for a machine"


class Worker(NamedTuple):
    worker: int
    state: Doing
    activity: str
    item: str | None = None
    title: str | None = None
    iteration: int | None = None
    machine: str | None = None
    """Of a fleet."""

    @property
    def line(self) -> str:
        where = f" on {self.machine}" if self.machine else ""
        return f"{self.item}{where}: {self.activity} · {self.title}" if self.item else self.activity


class Blocked(NamedTuple):
    item: str
    title: str
    reason: str
    branch: str | None

    @property
    def line(self) -> str:
        return f"{self.item}{f' (on {self.branch})' if self.branch else ''}: {self.reason}"


def at_work_on(loop: Loop, turn: OpenTurn | None, now: datetime) -> str:
    """`loop` is as that worker has it."""
    if turn is None:
        return read_tail(loop.private / DOING_FILE, 200) or "preparing the next brief"
    role = turn.assignment.role
    what = f"iteration {turn.label}" if role == "worker" else f"the {role}'s turn"
    doing = read_tail(loop.private / DOING_FILE, 200) if turn.ended else ""
    where = f"is at the gate{doing and f' ({doing})'}" if turn.ended else "is under way"
    return f"{what} {where}, {words.span(now - turn.started_at)} in"


@dataclass
class Crew:
    loop: Loop
    state: State
    settings: Settings
    now: datetime
    is_driven: bool
    """Something is at work on the loop, even if only to finish its turns before a pause."""

    @cached_property
    def workers(self) -> list[Worker]:
        state = self.state
        if not self.settings.in_slots:
            turn = state.worker.turn
            active = next((unit.id for unit in state.plan.units if unit.status == "active"), "")
            item = (turn and turn.assignment.unit) or active
            return [self._worker(1, self.loop, Slot(worker=state.worker, item=item))]
        numbers = sorted({*range(1, self.settings.workers + 1), *state.busy_slots})
        return [self._worker(n, self.loop.in_slot(n), state.slots.get(n) or Slot()) for n in numbers]

    @property
    def busy(self) -> list[Worker]:
        """Of several. A single worker's doings are the loop's own."""
        return [each for each in self.workers if each.item] if self.settings.in_slots else []

    @property
    def queue(self) -> list[dict[str, object]]:
        gating = self.state.merge.items if self.state.merge and self.is_driven else ()
        return [
            {"item": item, "title": self._units[item].title, "at_the_gate": item in gating}
            for item in self.state.finished_items
        ]

    @property
    def queue_line(self) -> str:
        gating = [str(each["item"]) for each in self.queue if each["at_the_gate"]]
        waiting = [str(each["item"]) for each in self.queue if not each["at_the_gate"]]
        at_the_gate = f"{', '.join(gating)} at the gate{' as one batch' * (len(gating) > 1)}"
        return "; ".join([at_the_gate] * bool(gating) + [f"{', '.join(waiting)} waiting"] * bool(waiting))

    @cached_property
    def blocked(self) -> list[Blocked]:
        if not self.settings.in_slots:
            return []
        state = self.state
        under_way = {*(slot.item for slot in state.slots.values()), *state.finished_items}
        return [
            Blocked(unit.id, unit.title, reason, branch_of(self.loop.name, unit.id) if work.head else None)
            for unit in state.plan.units
            if unit.status not in ("done", "skipped") and unit.id not in under_way
            if (reason := self._obstacle(unit, work := state.items.get(unit.id) or _NO_WORK))
        ]

    @property
    def summary(self) -> str:
        """Empty while the loop itself is planning or finishing."""
        working = sum(each.state not in ("waiting", "idle") for each in self.busy)
        parts = [f"{working} of {count_of(len(self.workers), 'worker')} at work"] * bool(self.busy)
        parts += [f"{count_of(len(self.queue), 'item')} in the merge queue"] * bool(self.queue)
        return ", ".join(parts)

    @property
    def resting(self) -> list[str]:
        rests = ((name, rest) for name, rest in self.state.machines.items() if rest and rest.until > self.now)
        return [f"{name} {words.resting(rest, self.now)}" for name, rest in rests if self.is_driven]

    @property
    def fleet_troubles(self) -> list[Whereabouts]:
        """Each once, however many jobs it holds up."""
        seen = (slot.job.seen for slot in self.state.slots.values() if slot.job and self.is_driven)
        logins = (
            Whereabouts(trouble=f"{name} {words.resting(rest, self.now)}. Put that right on that machine.")
            for name, rest in self.state.machines.items()
            if rest and rest.needs_owner and rest.until > self.now and self.is_driven
        )
        return list({each.trouble: each for each in (*seen, *logins) if each.trouble}.values())

    def rows(self, most_blocked: int) -> list[tuple[str, str]]:
        """Each with its heading."""
        rows = [(f"Worker {each.worker}", each.line) for each in self.busy if each.activity != QUEUED]
        if queued := [each.item or "" for each in self.busy if each.activity == QUEUED]:
            rows.append(("Queued", f"{listing(queued, 12)}: {QUEUED}"))
        rows += [("Machine", line) for line in self.resting]
        rows += [("Landing", self.queue_line)] * bool(self.queue)
        rows += [("Blocked", each.line) for each in self.blocked[:most_blocked]]
        left_out = [each.item for each in self.blocked[most_blocked:]]
        return rows + [("Blocked", f"also {listing(left_out, 12)}")] * bool(left_out)

    @cached_property
    def _units(self) -> dict[str, Unit]:
        return {unit.id: unit for unit in self.state.plan.units}

    def _worker(self, number: int, loop: Loop, slot: Slot) -> Worker:
        unit, turn = self._units.get(slot.item), slot.worker.turn
        label = int(turn.label) if turn and turn.label.isdecimal() else None
        doing, activity = self._doing(loop, slot)
        item, title = (unit.id, unit.title) if unit else (None, None)
        return Worker(number, doing, activity, item, title, label, (slot.job and slot.job.seen.machine) or None)

    def _doing(self, loop: Loop, slot: Slot) -> tuple[Doing, str]:
        turn, is_at_it = slot.worker.turn, slot.worker.ownership.with_agent
        if loop.slot and not slot.item:
            return "idle", "idle"
        if slot.job and turn and self.is_driven:
            return self._away(slot.job.seen, turn)
        if slot.job and slot.job.seen.machine:
            return "idle", "its result is taken in when the loop goes on"
        if not self.is_driven or (loop.slot and not self.state.active and not is_at_it):
            return "idle", "stopped"
        # One of several finishes its turn even if another has met a limit.
        if (wait := slot.wait or self.state.wait) and not (loop.slot and turn and is_at_it):
            return "waiting", words.waiting_for(wait, self.now)
        if turn:
            return "gate" if turn.ended else "working", at_work_on(loop, turn, self.now)
        if loop.slot and slot.base and not is_at_it:
            return "waiting", "waiting for its next turn"
        return "preparing", at_work_on(loop, None, self.now)

    def _away(self, seen: Whereabouts, turn: OpenTurn) -> tuple[Doing, str]:
        if seen.stage == "queued":
            return "waiting", QUEUED
        where = {"preparing": "is being prepared", "working": "is under way", "gate": "is at the gate"}[seen.stage]
        return seen.stage, f"{words.turn_name(turn)} {where}, {words.span(self.now - turn.started_at)} in"

    def _obstacle(self, unit: Unit, work: ItemWork) -> str:
        awaited = unit.facts and Facts.of(unit).awaits
        if asked := next((q for q in self.state.open_questions if q.unit == unit.id or q.id == awaited), None):
            return f"waits for an answer to {asked.id}: {asked.text}"
        if unit.status == "failed":
            return unit.note or "given up"
        if work.sent_back:
            return f"sent back: {work.sent_back.reason}"
        return "not finished" if work.head and not self.is_driven else ""


_NO_WORK = ItemWork.model_construct()
