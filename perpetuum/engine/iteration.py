"""One iteration, for both drivers: read `Engine.iterate`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeGuard

from perpetuum.core import events as on
from perpetuum.core import sharing
from perpetuum.core.decide import Decision, decide
from perpetuum.core.declared_changes import ending_given
from perpetuum.core.errors import CheckoutTrouble, Dispute, Interrupted, Obstacle
from perpetuum.core.phases import PauseCause, Wait
from perpetuum.core.state import State
from perpetuum.core.turn import Outage, Turn
from perpetuum.core.waits import Deferred, after_outage
from perpetuum.core.work import Assignment, OpenTurn
from perpetuum.engine import attempt_list, briefs, following, gating, instructions, reports, tickets, waiting, worktrees
from perpetuum.engine.baseline import Baseline
from perpetuum.engine.control import clear_slots, free_checkout
from perpetuum.engine.custody import Custody
from perpetuum.engine.flags import read_flags
from perpetuum.engine.gate_kit import GateKit, proof_file
from perpetuum.engine.gating import Gatekeeper
from perpetuum.engine.landing import Landing
from perpetuum.modes.table import MODES, mode_named
from perpetuum.ratchet import turn_times
from perpetuum.ratchet.commit import Overtaken
from perpetuum.ratchet.conventions import convention_in
from perpetuum.steering import lessons
from perpetuum.steering.sync import sync
from perpetuum.store import bodies
from perpetuum.store.loop import Loop
from perpetuum.system.files import write_atomically
from perpetuum.triggers.base import Trigger
from perpetuum.views.publish import publish, write_checkpoint

MOST_JUDGE_OUTAGES = 20
"""About an hour of overload. A pause lasts until the owner is back, so a bad minute must not cause one."""
EVENT_BYTES = 2 * 1024**2


class Work(NamedTuple):
    brief: str
    brief_file: Path
    assignment: Assignment


@dataclass
class Engine:
    """Its caller is the checkout's sole writer."""

    loop: Loop
    tell: Callable[[str], None]
    """Shows the owner one line."""
    triggers: Sequence[Trigger] = ()
    halted: Callable[[], bool] = lambda: False
    """The driver wants even a running check to stop."""
    wanted_back: Callable[[], bool] = lambda: False
    """The driver wants control back before the next brief or during a wait."""
    waits_for: Callable[[Wait], bool] = lambda wait: True
    """Whether this driver sits through such a wait."""
    starts_cycles: Callable[[], bool] = lambda: True
    marks_agent: bool = False
    """The driver runs its agent's git under `AGENT_NAME`."""
    show_progress: Callable[[str], None] = lambda line: None
    root: Path = Path()
    """The checkout's top folder, as the agent has to write it."""

    def __post_init__(self) -> None:
        self.custody = Custody(self.loop, marked=self.marks_agent)
        self.kit = GateKit(self.custody, self._stopped, self.show_progress)
        self.gatekeeper = Gatekeeper(self.kit)
        self._has_told_of_stop = False

    def iterate(self) -> Work | None:
        """From the end of one turn to the brief of the next. None: it paused, ended or waited instead."""
        loop, custody = self.loop, self.custody
        if loop.state.worker.ownership.unknown or loop.state.worker.intent:  # A process died here.
            custody.take_hold()
            self._require_active()

        if turn := self._turn_to_gate():
            report, attempt = reports.report_of_turn(loop, turn), custody.collect(turn.label)
            report = reports.with_unspoken_claim(loop, turn, report, attempt)
            if not reports.drop_if_only_waiting(loop, turn, report, attempt):
                with custody.after_turn(workspace := self.kit.workspace(attempt)):
                    gate = partial(self.gatekeeper.verdict, workspace, turn, report)
                    landing = Landing(custody, workspace, turn, report, self.halted)
                    verdict = gate()
                    if verdict.keeps:
                        verdict = landing.commit(verdict, gate)
                    if not verdict.keeps:
                        landing.withhold(verdict)
                self.gatekeeper.outside_faults.after_landing()
            self._require_active()

        if self._owner_has_news():
            self._follow_owner()
        decision = self._decide()
        if isinstance(decision, on.Ended):
            self.end(decision)
        elif isinstance(decision, on.Event):
            loop.record(decision)
        elif self.wanted_back():
            raise Interrupted
        elif isinstance(decision, Wait):
            self._wait(decision)
        elif not loop.state.worker.awaits_gate:  # If the judge's wait has just run out, the gate comes first.
            return self._begin(decision)
        return None

    def next_work(self) -> Work | None:
        """Iterates until there is a brief. None: the loop has paused, ended or is wanted back."""
        overtaken = 0
        try:
            while True:
                self._look_after_checkout()
                self._require_active()
                try:
                    if work := self.iterate():
                        self.publish()
                        return work
                except Deferred as deferred:
                    self._defer(deferred.cause)
                except Overtaken:
                    if (overtaken := overtaken + 1) >= gating.TRIES:
                        raise
        except Interrupted:
            pass
        except Obstacle as obstacle:
            self._meet(obstacle)
        self._stop()
        return None

    def is_cut_short(self) -> bool:
        """Whether the turn that is under way is no longer wanted."""
        return self.halted()

    def end_turn(self, turn: Turn, cursor: str | None = None) -> None:
        """Records the turn. The gate rules on it in `next_work`, so a kill in between loses nothing."""
        loop, opened = self.loop, self.loop.state.worker.turn
        events: list[on.Event] = [on.Spent(spend=turn.spend, cursor=cursor), *reports.troubles(turn)]
        if turn.outage:
            self._record_outage(turn.outage, *events, on.TurnDropped(outage=True))
            return
        if opened and not opened.ended:
            reports.save_message(loop, opened.label, turn)
            events.append(on.TurnEnded())
        loop.record(*events)

    def end(self, ending: on.Ended) -> None:
        state = self.loop.state
        if ending.reason not in ("cancelled", "error") and (
            state.worker.failed_tree or state.worker.turn or state.outages_in_a_row
        ):
            self.custody.set_unfinished_aside()
        if ending.reason == "completed" and state.slots:  # After a kill, nothing would come back to do this.
            from perpetuum.engine.slots import clear_up

            clear_up(self.loop)
        self.loop.record(ending)

    def let_go(self) -> None:
        self.custody.let_go()
        clear_slots(self.loop)
        sync(self.loop)
        write_checkpoint(self.loop)
        self.publish()
        free_checkout(self.loop)

    def hand_over(self, *, patient: bool, stop: Callable[[], bool] | None = None) -> bool:
        """Opens or updates the loop's one pull request, if --pr calls for that now. False if that failed."""
        if not self.loop.state.owes_pull_request(self.loop.settings):
            return True
        from perpetuum.engine.pulls.whole_loop import hand_over_if_due

        try:
            return hand_over_if_due(self.loop, self.tell, stop or self._stopped, patient=patient)
        finally:
            self.publish()

    def publish(self) -> None:
        for entry in self.loop.unpublished.copy():
            if isinstance(entry.event, on.Ended | on.Paused | on.TurnStarted):
                self._has_told_of_stop = not isinstance(entry.event, on.TurnStarted)
        for line in publish(self.loop):
            self.tell(line)

    def brief(self, assignment: Assignment, *, first: bool) -> str:
        loop, checkout = self.loop, self.custody.checkout
        return briefs.compose(
            loop.contract,
            loop.state,
            assignment,
            first=first,
            root=checkout.root if loop.settings.dir else self.root,
            convention=convention_in(checkout.root, checkout.folder),
            event=loop.event_text(EVENT_BYTES),
            instructions=instructions.stored(loop) if assignment.role == "judge" else "",
            read_body=partial(bodies.read, loop.folder),
            lessons=lessons.readable(loop.place),
            list_attempts=partial(attempt_list.bring_up_to_date, loop),
            save=lambda name, text: write_atomically(loop.make_owner_folder() / name, text),
        )

    def _owner_has_news(self) -> bool:
        """Of the loop's commits: a drop to carry out, or some that have left the branch."""
        return not self.loop.slot and (bool(self.loop.state.due_drops) or following.has_news(self.loop))

    def _follow_owner(self, take_up: Callable[[], None] = lambda: None) -> None:
        """`take_up` runs before any item is opened again."""
        self._choose()
        if self.loop.state.due_drops:
            from perpetuum.engine.dropping import carry_out_requested

            self.custody.let_go()
            carry_out_requested(self.loop, self.show_progress, self.halted, take_up)
        take_up()
        following.catch_up(self.loop)

    def _look_after_checkout(self) -> None:
        worktrees.remake_if_gone(self.loop.place.sibling("."), self.loop, self.show_progress)

    def _meet(self, obstacle: Obstacle) -> None:
        cure = " Then type `perpetuum resume`." if isinstance(obstacle, CheckoutTrouble) else ""
        cause: PauseCause = "disputed" if isinstance(obstacle, Dispute) else "obstacle"
        self.loop.record(on.Paused(cause=cause, why=f"{obstacle}{cure}"))

    def _stop(self) -> None:
        loop = self.loop
        if loop.state.phase == "paused" and loop.state.due_drops and not self.halted():
            with suppress(Interrupted, Obstacle):
                self._follow_owner()
        self.let_go()
        has_told, self._has_told_of_stop = self._has_told_of_stop, False
        if not (has_told or loop.state.active):  # Another process has recorded it.
            self.tell(f"perpetuum {loop.state.phase}: {loop.state.why}")

    def _require_active(self) -> None:
        read_flags(self.loop)
        if self._stopped():
            raise Interrupted

    def _stopped(self) -> bool:
        return not self.loop.state.active or self.halted()

    def _turn_to_gate(self) -> OpenTurn | None:
        if not self.loop.state.worker.awaits_gate or self._is_waiting_out():
            return None
        self._take_up()
        return self.loop.state.worker.turn  # Gone if the owner has settled a dispute: its changes are theirs now.

    def _is_waiting_out(self) -> bool:
        return sharing.is_running(self.loop.state.wait, self.loop.clock.now())

    def _defer(self, cause: Outage | on.Ended) -> None:
        if isinstance(cause, on.Ended):
            self.end(cause)
        elif self.loop.state.outages_in_a_row >= MOST_JUDGE_OUTAGES:
            raise Obstacle(f"The judge cannot be reached ({cause.message}), so the attempt is held, uncommitted.")
        else:
            self._record_outage(cause.model_copy(update={"message": f"For the judge: {cause.message}"}))

    def _decide(self) -> Decision:
        loop = self.loop
        choice = self._choose()
        if loop.state.worker.failed_tree and self._is_skipped(choice):
            self.custody.set_unfinished_aside()
            choice = self._choose()
        if isinstance(choice, on.Ended) and (unread := tickets.awaited(loop)):
            held = decide(loop.settings, loop.state, Assignment(), loop.clock.now())
            return unread if isinstance(held, Assignment) else held
        decision = decide(loop.settings, loop.state, choice, loop.clock.now())
        if (decision is choice or isinstance(decision, on.CycleEnded)) and self._plan_may_be_outdated():
            self._take_up()
            choice = self._choose()
        if self._completes(choice) and choice.verified and self._whole_is_unseen():
            self._take_up()
            self.gatekeeper.assure_whole(has_supervisor=MODES[loop.settings.mode].has_supervisor)
            choice = self._choose()
        choice = ending_given(loop.state, loop.settings, choice) if self._completes(choice) else choice
        return decide(loop.settings, loop.state, choice, loop.clock.now())

    def _is_skipped(self, choice: Assignment | on.Ended) -> bool:
        """Such an item is not worth a repair. A tick in plan.md may be the agent's own."""
        key = choice.unit if isinstance(choice, Assignment) else None
        return any(
            each.id == key and each.status == "skipped" and not each.ticked for each in self.loop.state.plan.units
        )

    def _completes(self, choice: Assignment | on.Ended) -> TypeGuard[on.Ended]:
        """Under the four rules."""
        in_cycle = self.loop.state.cycle or not self.loop.settings.triggered
        return (
            bool(self.loop.state.origin and in_cycle) and isinstance(choice, on.Ended) and choice.reason == "completed"
        )

    def _whole_is_unseen(self) -> bool:
        """A plan is finished item by item, each on a claim of its own."""
        found = self.loop.state.assurance
        return MODES[self.loop.settings.mode].keeps_queue and not (found and found.tree == self.custody.position.tree)

    def _plan_may_be_outdated(self) -> bool:
        """A mode that keeps a plan must see the owner's changes to the tree before its choice stands."""
        state = self.loop.state
        unseen = state.worker.ownership.with_owner or state.worker.measured_is_stale
        return unseen and MODES[self.loop.settings.mode].keeps_queue and not self.wanted_back()

    def _choose(self) -> Assignment | on.Ended:
        loop, mode = self.loop, mode_named(self.loop.settings.mode)
        with loop.locked() as state:
            if state.worker.unreviewed and state.worker.last:
                loop.record(*reports.review(loop, mode, state.worker.last), on.Reviewed())
        sync(loop)
        tickets.refresh_if_due(loop, self.halted)
        with loop.locked() as state:
            if state.worker.failed_tree and state.worker.last:
                return state.worker.last.assignment
            if state.cycle or not loop.settings.triggered:
                loop.record(*mode.prepare(loop.contract, state))
            return mode.choose(loop.contract, loop.state)

    def _wait(self, wait: Wait) -> None:
        loop, until = self.loop, wait.until
        if wait.kind == "trigger":
            self.custody.let_go()
            self.hand_over(patient=False)
            if self.starts_cycles() and waiting.start_cycle_if_due(loop, self.triggers):
                return
            until = waiting.next_look(loop, self.triggers)
            # A poll's next look is not the time of the next cycle, and would fill the journal.
            wait = wait.model_copy(update={"until": None if loop.settings.when else until})
        elif wait.kind == "tickets":  # Nor is each try at reading them worth a record.
            wait = wait.model_copy(update={"until": None})
        waiting.announce(loop, wait)
        if loop.unpublished:
            self.let_go()
        if not self.waits_for(wait):
            raise Interrupted
        waiting.sleep_until(loop, until, lambda: self.halted() or self.wanted_back() or self._news(wait))

    def _news(self, wait: Wait) -> bool:
        marks = self.loop.state.trigger_marks
        return wait.kind == "trigger" and any(each.has_news(marks.get(each.name)) for each in self.triggers)

    def _take_up(self) -> None:
        self._wake()
        Baseline(self.kit).take_up()

    def _wake(self) -> None:
        if self.loop.state.wait:
            self.loop.record(on.Woke())

    def _get_ready(self) -> None:
        self._take_up()
        self.custody.require_restored()
        self.gatekeeper.outside_faults.before_a_turn()

    def _may_begin(self, state: State) -> bool:
        return state.active

    def _begin(self, assignment: Assignment) -> Work:
        loop = self.loop
        self._get_ready()
        if loop.state.origin and loop.settings.has_checks:
            self.kit.copier().surroundings.note_owners_contents()
        if assignment.proof:
            loop.make_owner_folder()
            (loop.place.root / proof_file(loop)).unlink(missing_ok=True)
        with loop.locked() as state:
            if not self._may_begin(state):
                raise Interrupted
            label = loop.own_label(f"{state.iterations}-{assignment.role}-{state.turns + 1}")
            label = str(sharing.next_number(state)) if assignment.role == "worker" else label
            brief = self.brief(assignment, first=not (state.in_session and state.worker.briefed))
            write_atomically(brief_file := loop.evidence(label) / "brief.md", brief + "\n")
            mail = briefs.mail_that_fits(state)
            turn = OpenTurn(assignment=assignment, label=label, started_at=loop.clock.now(), mail=mail)
            loop.record(on.TurnStarted(turn=turn))
        turn_times.note(self.custody.checkout.folder, at_work=True)
        return Work(brief, brief_file, assignment)

    def _record_outage(self, outage: Outage, *before: on.Event) -> None:
        """Under the lock, or workers that meet one limit at the same moment would each count it."""
        with self.loop.locked():
            self.loop.record(*before, self._after(outage))

    def _after(self, outage: Outage) -> on.Event:
        return after_outage(outage, self.loop.state.outages_before(crash=outage.crash), self.loop.clock.now())
