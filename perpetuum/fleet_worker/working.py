"""The turn and the gate of one job, with the engine's own parts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perpetuum.core import events as on
from perpetuum.core.decide import budget_spent
from perpetuum.core.errors import Dispute, Interrupted, Obstacle
from perpetuum.core.text import printable, redact
from perpetuum.core.turn import Outage, Spend
from perpetuum.core.waits import Deferred
from perpetuum.core.work import OpenTurn
from perpetuum.engine import reports, slots
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.gating import Gatekeeper
from perpetuum.engine.spending import spent_in_open_call
from perpetuum.engine.turns import run_turn
from perpetuum.fleet import parcel
from perpetuum.fleet.parcel import Result
from perpetuum.gate.base import Verdict
from perpetuum.ratchet import laying, turn_times
from perpetuum.system.files import listing, read_tail

LOG_BYTES = 512 * 1024
MOST_LOGS = 40


class Shift:
    """Whatever the slot records from its making on is the job's doing."""

    def __init__(self, kit: GateKit, turn: OpenTurn, tree: str, spent_before: Spend) -> None:
        self._kit, self._custody, self._slot, self._turn = kit, kit.custody, kit.custody.loop, turn
        self._start = self._slot.journal.current().offset
        self._not_ours = self._slot.state.spend + -spent_before
        self._tree, self._verdict, self._outage, self._obstacle = tree, None, None, None
        self._known_results = set(self._results())

    _verdict: Verdict | None
    _outage: Outage | None
    _obstacle: Obstacle | None

    @property
    def spend(self) -> Spend:
        """Of this try and those before it. Any thread may ask."""
        while True:
            state, running = self._slot.state, spent_in_open_call(self._slot)
            if self._slot.state.worker.call == state.worker.call:
                return state.spend + running + -self._not_ours

    def forfeit_consents(self) -> None:
        """A machine that was lost may have used them."""
        granted = (each for each in self._slot.state.questions if each.action and each.granted)
        self._slot.record(*(on.ConsentUsed(id=each.id) for each in granted))

    def work(self) -> None:
        try:
            if not self._turn.ended:
                self._take_turn()
            laying.leave_branch(self._custody.checkout)
            self._gate()
        except Interrupted:
            pass
        except Deferred as deferred:
            self._outage = deferred.cause if isinstance(deferred.cause, Outage) else None
        except Obstacle as obstacle:
            is_left_midway = self._custody.checkout.history.unfinished_operation()
            self._obstacle = Dispute(str(obstacle)) if is_left_midway else obstacle
        if self._verdict is None:
            with suppress(Obstacle), self._custody.checkout.writing():
                self._tree = self._custody.checkout.snapshots.take(self._custody.position.tree).tree

    def shelve_left_out(self, shelf: Path, machine: str) -> None:
        """What git cannot carry would be lost with the next job."""
        checkout = self._custody.checkout
        with suppress(Obstacle), checkout.writing():
            found = checkout.snapshots.take(self._custody.position.tree)
            if paths := slots.shelve_left_out(checkout.root, found, shelf):
                self._custody.warn(f"Never committed, and moved on {machine} to {shelf}: {listing(paths)}")

    def result(self, machine: str) -> Result:
        verdict = self._verdict
        return Result(
            machine=machine,
            tree=verdict.trees.tree if verdict else self._tree,
            spend=self.spend,
            turn_ended=self._slot.state.worker.awaits_gate,
            verdict=verdict and verdict._replace(trees=verdict.trees._replace(changes=())),
            outage=self._outage,
            obstacle=redact(str(self._obstacle or "")),
            is_dispute=isinstance(self._obstacle, Dispute),
            told=parcel.as_told(self._events()),
        )

    def files(self) -> dict[str, bytes]:
        """An agent's whole conversation stays here: it may hold anything that this machine has."""
        slot, label = self._slot, self._turn.label
        logs = sorted(path for path in slot.evidence(label).glob("[!.]*") if path.is_file() and path.name != "brief.md")
        evidence = {f"evidence/{path.name}": _censored(path) for path in logs[:MOST_LOGS] if not path.is_symlink()}
        exact = (*set(self._results()) - self._known_results, "notes/failures.json", "evidence/message.md")
        proof = {f"owner/{path.name}": _censored(path) for path in slot.owner_folder.glob("proof.md")}
        return evidence | proof | parcel.gather(slot, label, exact)

    def _take_turn(self) -> None:
        slot, kit, opened = self._slot, self._kit, self._turn
        if budget_spent(slot.settings, slot.state):  # By the machines that were lost with it.
            raise Interrupted
        if slot.state.origin and slot.settings.has_checks:
            kit.copier().surroundings.note_owners_contents()
        turn_times.note(self._custody.checkout.folder, at_work=True)
        host = slot.state.driver.host if slot.state.driver else ""
        turn = run_turn(slot, host, opened.assignment, slot.evidence(opened.label) / "brief.md", stop=kit.stop)
        slot.record(on.Spent(spend=turn.spend))
        if kit.stop():
            raise Interrupted
        slot.record(*reports.troubles(turn))
        if turn.outage:
            raise Deferred(turn.outage)
        reports.save_message(slot, opened.label, turn)
        slot.record(on.TurnEnded())

    def _gate(self) -> None:
        slot, custody, turn = self._slot, self._custody, self._turn
        report, attempt = reports.report_of_turn(slot, turn), custody.collect(turn.label)
        report = reports.with_unspoken_claim(slot, turn, report, attempt)
        if slot.state.active and not reports.only_waits(slot, report, attempt):
            self._verdict = Gatekeeper(self._kit).verdict(self._kit.workspace(attempt), turn, report)

    def _results(self) -> Iterator[str]:
        return (f"results/{path.name}" for path in (self._slot.folder / "results").glob("[!.]*"))

    def _events(self) -> Iterator[on.Event]:
        for entry, _ in self._slot.journal.read(self._start):
            if entry and entry.slot and isinstance(entry.event, on.Unavailable):
                yield from (on.Warned(text=note) for note in entry.event.notes)
            elif entry and entry.slot:
                yield entry.event


def _censored(path: Path) -> bytes:
    return redact(printable(read_tail(path, LOG_BYTES))).encode(errors="replace")
