"""The two questions that both drivers ask: "this turn ended, now what?" and "what is the next brief?"."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from perpetuum.core import events as on
from perpetuum.core.decide import decide
from perpetuum.core.errors import Dispute, Interrupted, Obstacle
from perpetuum.core.state import OpenTurn, Wait
from perpetuum.core.text import redact
from perpetuum.core.turn import Outage, Turn
from perpetuum.core.waits import after_outage
from perpetuum.core.work import Assignment
from perpetuum.engine import briefs, iteration, reports, waiting
from perpetuum.engine.control import free_checkout
from perpetuum.engine.custody import Custody
from perpetuum.engine.flags import read_flags
from perpetuum.gate.judge import Deferred
from perpetuum.gate.proof import proof_file
from perpetuum.modes import mode_named
from perpetuum.steering.sync import sync
from perpetuum.store.loop import Loop
from perpetuum.system.files import read_tail, write_atomically
from perpetuum.triggers.base import Trigger
from perpetuum.views.publish import publish, write_checkpoint

MOST_JUDGE_OUTAGES = 20
"""About an hour of overload. A pause lasts until the owner is back, so a bad minute must not cause one."""
MESSAGE_CHARACTERS = 200_000
EVENT_BYTES = 2 * 1024**2


@dataclass(frozen=True)
class Work:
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
    root: Path = Path()
    """The checkout's top folder, as the agent has to write it."""

    def __post_init__(self) -> None:
        self.custody = Custody(self.loop, lambda: not self.loop.state.active or self.halted())

    def end_turn(self, turn: Turn, cursor: str | None = None) -> None:
        """Records the turn. The gate rules on it in `next_work`, so a kill in between loses nothing."""
        loop, opened = self.loop, self.loop.state.turn
        events: list[on.Event] = [on.Spent(spend=turn.spend, cursor=cursor), *reports.troubles(turn)]
        if turn.outage:
            events += [on.TurnDropped(outage=True), self._after(turn.outage)]
        elif opened and not opened.ended:
            write_atomically(loop.evidence(opened.label) / "message.md", redact(turn.message[-MESSAGE_CHARACTERS:]))
            events.append(on.TurnEnded())
        loop.record(*events)

    def next_work(self) -> Work | None:
        """Gates, waits and decides until there is a brief. None: the loop has paused, ended or is wanted back."""
        try:
            while self._may_go_on():
                if work := self._step():
                    self.publish()
                    return work
        except Interrupted:
            pass
        except Obstacle as obstacle:
            cause = "disputed" if isinstance(obstacle, Dispute) else "obstacle"
            self.loop.record(on.Paused.model_validate({"cause": cause, "why": str(obstacle)}))
        state = self.loop.state
        if not state.active and not any(isinstance(event, on.Ended | on.Paused) for _, event in self.loop.unpublished):
            self.tell(f"perpetuum {state.phase}: {state.why}")  # Another process stopped it.
        self.let_go()
        return None

    def end(self, ending: on.Ended) -> None:
        state = self.loop.state
        if ending.reason not in ("cancelled", "error") and (state.failed_tree or state.turn or state.outages_in_a_row):
            self.custody.set_unfinished_aside()
        self.loop.record(ending)

    def let_go(self) -> None:
        self.custody.let_go()
        sync(self.loop)
        write_checkpoint(self.loop)
        self.publish()
        free_checkout(self.loop)

    def publish(self) -> None:
        for line in publish(self.loop):
            self.tell(line)

    def brief(self, assignment: Assignment, *, first: bool) -> str:
        loop, state = self.loop, self.loop.state
        payload = state.cycle.payload if state.cycle else None
        return briefs.compose(
            loop.contract,
            state,
            assignment,
            first=first,
            root=self.root,
            event=read_tail(loop.folder / payload, EVENT_BYTES) if payload else "",
            save=lambda name, text: write_atomically(loop.make_owner_folder() / name, text),
        )

    def _may_go_on(self) -> bool:
        read_flags(self.loop)
        return self.loop.state.active and not self.halted()

    def _step(self) -> Work | None:
        loop, state = self.loop, self.loop.state
        waiting_out = state.wait is not None and state.wait.until is not None and state.wait.until > loop.clock.now()
        if state.custody == "lost" or state.intent:
            self.custody.take_hold()
        elif state.turn and state.turn.ended and not waiting_out:
            self._gate(state.turn)
        else:
            return self._decide()
        return None

    def _gate(self, turn: OpenTurn) -> None:
        loop = self.loop
        self._take_up()
        if loop.state.turn is None:  # The owner has settled a dispute, and the turn's changes are theirs now.
            return
        report, attempt = reports.report_of(loop, turn.label), self.custody.collect(turn.label)
        if report.status == "WAITING" and attempt.tree in (loop.state.failed_tree, attempt.position.tree):
            with loop.locked():
                loop.record(*reports.requests(loop, report, turn.assignment.unit), on.TurnDropped())
            return
        try:
            iteration.rule_on(self.custody, turn, reports.with_tick(loop, report, turn.assignment), attempt)
        except Deferred as deferred:
            self._defer(deferred.cause)

    def _defer(self, cause: Outage | on.Ended) -> None:
        if isinstance(cause, on.Ended):
            self.end(cause)
        elif self.loop.state.outages_in_a_row >= MOST_JUDGE_OUTAGES:
            raise Obstacle(f"The judge cannot be reached ({cause.message}), so the attempt is held, uncommitted.")
        else:
            self.loop.record(self._after(cause.model_copy(update={"message": f"For the judge: {cause.message}"})))

    def _decide(self) -> Work | None:
        loop = self.loop
        choice = self._choose()
        decision = decide(loop.settings, loop.state, choice, loop.clock.now())
        if (decision is choice or isinstance(decision, on.CycleEnded)) and self._plan_may_be_outdated():
            self._take_up()
            decision = decide(loop.settings, loop.state, self._choose(), loop.clock.now())
        if isinstance(decision, on.Ended):
            self.end(decision)
        elif isinstance(decision, on.Event):
            loop.record(decision)
        elif self.wanted_back():
            raise Interrupted
        elif isinstance(decision, Wait):
            self._wait(decision)
        elif not (loop.state.turn and loop.state.turn.ended):  # If its wait has just run out, the gate comes first.
            return self._begin(decision)
        return None

    def _plan_may_be_outdated(self) -> bool:
        """A mode that keeps a plan must see the owner's changes to the tree before its choice stands."""
        state = self.loop.state
        unseen = state.custody == "released" or state.standing_stale
        return unseen and self.loop.settings.mode != "task" and not self.wanted_back()

    def _choose(self) -> Assignment | on.Ended:
        loop, mode = self.loop, mode_named(self.loop.settings.mode)
        with loop.locked() as state:
            if state.unreviewed and state.last:
                loop.record(*reports.review(loop, mode, state.last), on.Reviewed())
        sync(loop)
        with loop.locked() as state:
            if state.failed_tree and state.last:
                return state.last.assignment
            if state.cycle or not loop.settings.triggered:
                loop.record(*mode.prepare(loop.contract, state))
            return mode.choose(loop.contract, loop.state)

    def _wait(self, wait: Wait) -> None:
        loop, until = self.loop, wait.until
        if wait.kind == "trigger":
            self.custody.let_go()
            if self.starts_cycles() and waiting.start_cycle_if_due(loop, self.triggers):
                return
            until = waiting.next_look(loop, self.triggers)
            # A poll's next look is not the time of the next cycle, and would fill the journal.
            wait = wait.model_copy(update={"until": None if loop.settings.when else until})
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
        if self.loop.state.wait:
            self.loop.record(on.Woke())
        self.custody.take_hold()
        self.custody.refresh_standing()

    def _begin(self, assignment: Assignment) -> Work:
        loop = self.loop
        self._take_up()
        self.custody.require_restored()
        if assignment.proof:
            proof_file(loop).unlink(missing_ok=True)
        with loop.locked() as state:
            if not state.active:
                raise Interrupted
            worker = assignment.role == "worker"
            label = str(state.iterations + 1) if worker else f"{state.iterations}-{assignment.role}-{state.turns + 1}"
            brief = self.brief(assignment, first=not (state.in_session and state.briefed))
            write_atomically(brief_file := loop.evidence(label) / "brief.md", brief + "\n")
            mail = briefs.mail_that_fits(state)
            turn = OpenTurn(assignment=assignment, label=label, started_at=loop.clock.now(), mail=mail)
            loop.record(on.TurnStarted(turn=turn))
        return Work(brief, brief_file, assignment)

    def _after(self, outage: Outage) -> on.Event:
        return after_outage(outage, self.loop.state.outages_before(crash=outage.crash), self.loop.clock.now())
