"""Every way in which an event changes the state, part by part. Ownership has a table of its own."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from perpetuum.core import (
    circuit_breaker,
    ownership,
    pull_transitions,
    rate_limiter,
    slot_transitions,
    undo_transitions,
)
from perpetuum.core import events as on
from perpetuum.core.assurance import AWAITS_APPROVAL, DeclaredChange
from perpetuum.core.choices import in_full
from perpetuum.core.origin import Move, with_move
from perpetuum.core.plan import PlanState
from perpetuum.core.slot import OWN_PARTS, Slot
from perpetuum.core.state import State
from perpetuum.core.work import GAPS_FOUND, Iteration, Question
from perpetuum.core.worker import WorkerState

REMEMBERED = 5
WARNINGS_KEPT = 20
ANSWERS_KEPT = 100
TASKS_KEPT = 50
MEASURED_BY = frozenset(
    {"check", "junit", "metric", "minimize", "maximize", "protect", "allow_test_removal", "copy", "no_clean_copy"}
    | {"sandbox", "allow_domain", "allow_write"}
)
# Two processes may read the clock in one order and write in the other.
CLOCK_SLACK = timedelta(seconds=5)


def apply(before: State, entry: on.Entry) -> State:
    if entry.slot:
        return _apply_to_slot(before, entry)
    state = _apply_to_own_worker(before, entry)
    if isinstance(entry.event, on.HandedOver | on.PullChanged):
        pull_transitions.change_pulls(state, entry.event)
    if state.slots:
        slot_transitions.change_queue(state, entry.event)
        slot_transitions.pass_on(state, entry.event, before)
    return state


def _apply_to_slot(before: State, entry: on.Entry) -> State:
    """One worker's rules hold for each of several: the event meets the state as that worker sees it."""
    seen = before.seen_from(entry.slot)
    ordinary = entry._replace(event=on.Heartbeat()) if slot_transitions.is_private(entry.event) else entry
    state = _apply_to_own_worker(seen, ordinary)
    slot = before.slots.get(entry.slot, Slot()).model_copy(update={part: getattr(state, part) for part in OWN_PARTS})
    state = state.model_copy(update={part: getattr(before, part) for part in OWN_PARTS})
    state.slots = before.slots | {entry.slot: slot_transitions.change_slot(state, slot, entry.event, seen)}
    return state


def _apply_to_own_worker(before: State, entry: on.Entry) -> State:
    state, event = before.model_copy(), entry.event
    state.worker = before.worker.model_copy(update={"ownership": ownership.after(before.worker.ownership, event)})
    _pass_time(state, entry)
    _change_worker(state.worker, event, before)
    _change_phase(state, event)
    _change_records(state, event, before.worker)
    _change_origin(state, event, before)
    undo_transitions.change(state, event, before)
    return state


def apply_all(state: State, events: Iterable[on.Event], now: datetime) -> State:
    """To a state as one worker sees it."""
    for event in events:
        state = _apply_to_own_worker(state, on.Entry(now, event))
    return state


def elapsed(state: State, now: datetime) -> timedelta:
    """The time that counts toward --max-time: while the loop works or waits, and while a runner stands by."""
    if state.active_at is None or not (state.active or state.standing_by):
        return state.elapsed
    return state.elapsed + max(now - state.active_at, timedelta(0))


def _pass_time(state: State, entry: on.Entry) -> None:
    between_ticks = state.driver is not None and state.driver.kind == "tick" and state.phase == "waiting"
    if between_ticks or not isinstance(entry.event, on.Bound | on.Lost):
        state.elapsed = elapsed(state, entry.at)
    if state.active_at and (jump := entry.at - state.active_at) < -CLOCK_SLACK:
        state.turn_starts = tuple(start + jump.total_seconds() for start in state.turn_starts)
        if state.wait and state.wait.until:
            state.wait = state.wait.model_copy(update={"until": state.wait.until + jump})
    state.active_at = entry.at


def _change_phase(state: State, event: on.Event) -> None:
    ended, wait = state.phase == "ended", state.wait
    match event:
        case on.Bound(driver=driver):
            if ended:
                state.revivals, state.stop_after_current, state.outages_in_a_row = state.revivals + 1, False, 0
            other_host = state.driver is not None and state.driver.host != driver.host
            if wait and (wait.kind == "background" or (wait.kind == "outage" and other_host)):
                state.wait = None
            state.driver, state.taken_up_at = driver, state.active_at
            _go_on(state)
        case on.Resumed() if state.phase == "paused":
            if wait and wait.kind == "background" and not state.worker.in_turn:
                state.wait = None
            _go_on(state)
        case on.Paused() if not ended:
            state.phase, state.pause_cause, state.why = "paused", event.cause, event.why
        case on.StopRequested():
            state.stop_after_current = True
        case on.Ended() if not ended:
            state.phase, state.reason, state.why, state.verified = "ended", event.reason, event.why, event.verified
            state.wait, state.pause_cause = None, None
        case on.Waited(wait=wait) if not ended:
            state.wait, state.phase = wait, "waiting" if state.active else state.phase
            if wait.kind == "outage":
                state.outages_in_a_row, state.crashing = state.outages_before(crash=wait.crash) + 1, wait.crash
        case on.Woke() | on.CycleStarted():
            _wake(state)
        case on.Configured() if "max_per_hour" in event.changes and wait and wait.kind == "rate_limit":
            _wake(state)
        case on.Configured() if "fallback" in event.changes:
            state.absent = {}
            if wait and wait.kind == "outage":
                _wake(state)


def _go_on(state: State) -> None:
    if state.pause_cause == "check_in":
        state.checked_in_at = state.iterations
    if state.pause_cause in ("outage", "obstacle"):
        state.outages_in_a_row = 0
    state.phase = "waiting" if state.wait else "running"
    state.reason, state.pause_cause, state.why = None, None, ""


def _wake(state: State) -> None:
    state.wait, state.taken_up_at, state.phase = None, state.active_at, "running" if state.active else state.phase


def _change_records(state: State, event: on.Event, worker_before: WorkerState) -> None:
    """The loop's counts, its plan, and what passes between it and the owner."""
    match event:
        case on.Held() if not (state.start_commit or state.kept or state.item):
            state.start_commit = event.position.head or ""
        case on.Measured() if state.first_measured is None:
            state.first_measured = event.standing
        case on.Measured() if state.first_measured and state.first_measured.metric is None:
            state.first_measured = state.first_measured.model_copy(update={"metric": event.standing.metric})
        case on.Configured() if state.first_measured and "metric" in event.changes:  # It starts from a new baseline.
            state.first_measured = state.first_measured.model_copy(update={"metric": None})
        case on.TurnStarted():
            state.turn_starts = rate_limiter.with_start(state.turn_starts, event.turn.started_at)
        case on.TurnEnded() if worker_before.turn:
            state.mail, state.outages_in_a_row = state.mail[worker_before.turn.mail :], 0
        case on.Spent():
            state.spend += event.spend
        case on.Unavailable():
            state.absent = state.absent | {event.agent: event.absence}
            state.warnings = _remember(state.warnings, *event.notes, most=WARNINGS_KEPT)
        case on.Returned():
            state.absent = {agent: each for agent, each in state.absent.items() if agent != event.agent}
        case on.Bound() if state.absent and state.driver and state.driver.kind == "runner":
            state.absent = {}  # The owner may have logged in, or bought more.
        case on.Concluded(iteration=iteration):
            state.turns, state.outages_in_a_row = state.turns + 1, 0
            state.warnings = _remember(state.warnings, *iteration.notes, most=WARNINGS_KEPT)
            if iteration.counts:
                state.iterations = iteration.number
                state.rejected += iteration.outcome == "set_aside"
            if iteration.counts and iteration.outcome == "kept":
                state.kept += 1
                state.done = state.done if state.item else _remember(state.done, iteration.summary)
                state.decisions = _remember(state.decisions, iteration.decisions)
        case on.Landed():
            landed = {each.item for each in event.arrivals}
            state.done = _remember(state.done, *(unit.title for unit in state.plan.units if unit.id in landed))
        case on.SetAside():
            state.rejected += 1
        case on.Planned():
            state.plan = state.plan.after(event)
        case on.CycleStarted(cycle=cycle):
            state.cycle, state.trigger_marks = cycle, state.trigger_marks | {cycle.trigger: event.mark}
        case on.CycleEnded():
            state.cycle, state.cycles, state.plan = None, state.cycles + 1, PlanState(units=state.plan.units)
        case on.Asked(question=question):
            settled = [each.id for each in state.questions if each.answer is not None and not each.granted]
            dropped = {*settled[:-ANSWERS_KEPT], question.id}
            question = question.model_copy(update={"item": state.item}) if state.item else question
            state.questions = (*(each for each in state.questions if each.id not in dropped), question)
            state.questions_asked = max(state.questions_asked, int(question.id[1:]))
        case on.Answered():
            asked = (each for each in state.questions if each.id == event.id)
            state.mail += tuple(filter(None, (_news_of(event, each) for each in asked)))
            _update_question(state, event.id, answer=event.text, granted=event.granted, used=event.withdrawn)
        case on.ConsentUsed():
            _update_question(state, event.id, granted=False, used=True)
        case on.Steered():
            state.mail, state.owner_files = state.mail + event.mail, state.owner_files | event.owner_files
            state.directions = state.directions if event.directions is None else event.directions
        case on.Warned():
            state.warnings = _remember(state.warnings, event.text, most=WARNINGS_KEPT)


def _news_of(answer: on.Answered, question: Question) -> str:
    """A change that may stand needs nothing of the agent, and a message would cost it a turn."""
    if question.change is None:
        return (
            f"Answer to {question.id} ({question.text}): {in_full(question.model_copy(update={'answer': answer.text}))}"
        )
    if answer.granted or answer.withdrawn:
        return ""
    tests = ", ".join(question.change.tests[:5])
    return f"The owner declined your change to {tests} ({question.id}): {answer.text}. Put those tests back."


def _change_origin(state: State, event: on.Event, before: State) -> None:
    """What the work is held against, and what has been shown of it."""
    match event:
        case on.Anchored():
            state.origin, state.moves = event.origin, state.moves[event.moves :]
            state.origin_is_stale &= not event.afresh
        case on.Held() if state.origin and (old := before.worker.position) and old.tree != event.position.tree:
            state.moves = with_move(state.moves, Move(old=old.tree, new=event.position.tree))
        case on.CycleStarted():
            state.origin_is_stale, state.assurance = True, None
        case on.Assured():
            state.assurance = event.assurance
        case on.Bound() if before.phase == "ended":
            state.assurance, state.unverified_because = None, ""
        case on.Concluded(iteration=iteration) if iteration.counts and not iteration.refusal:
            state.assurance = iteration.assurance or state.assurance
            if state.origin and iteration.change:
                state.origin = state.origin.model_copy(update={"tests": iteration.change.after})
            for each in state.open_changes if iteration.judge_approved else ():
                if each.change and not each.change.is_measure:
                    _update_question(state, each.id, change=each.change.model_copy(update={"judge_approved": True}))
        case on.Ended() if before.phase != "ended":
            state.unverified_because, state.lacks_only_approval = event.unverified_because, event.lacks_only_approval
        case on.CycleEnded():
            state.unverified_because = event.unverified_because
        case on.Answered():
            for question in before.open_questions:
                if question.id == event.id and question.change:
                    _settle_change(state, event, question.change)


def _settle_change(state: State, answer: on.Answered, change: DeclaredChange) -> None:
    completed = state.reason == "completed"
    if not state.unapproved_changes:
        state.unverified_because = state.unverified_because.removesuffix(AWAITS_APPROVAL).rstrip()
    if answer.granted:
        if completed and state.lacks_only_approval and not state.unapproved_changes:
            state.verified = True
            state.why = "The agent reported the work done, and you approved its changes to your tests."
        elif state.reason == "blocked" and change.is_measure and not state.open_questions:
            state.why = f"You approved the change in {answer.id}. Continue, to have the work verified."
        return
    state.moves = (*state.moves, Move(old=change.after, new=change.before, tests_only=True))
    if answer.withdrawn:
        return
    state.worker.claim, state.assurance = None, None
    if completed or (state.reason == "blocked" and change.is_measure):
        state.reason, state.verified, state.unverified_because = "blocked", False, ""
        state.why = f"You declined the change in {answer.id}. Continuing sends it back to the agent."


def _change_worker(worker: WorkerState, event: on.Event, before: State) -> None:
    match event:
        case on.Bound():
            worker.briefed, worker.cursor = worker.briefed and before.belongs_to(event.driver.session), event.cursor
            if before.phase == "ended":
                worker.claim, worker.trials_without_gain = None, 0
                circuit_breaker.note_progress(worker)
        case on.Paused(cause="disputed") if before.phase != "ended":
            worker.disputed = True
        case on.Resumed() if before.phase == "paused" and worker.in_turn and not worker.at_work:
            worker.turn = None  # It was cut off, so nothing will report its end.
        case on.Woke():
            worker.lasting_tasks = (*worker.lasting_tasks, *event.lasting_tasks)[-TASKS_KEPT:]
        case on.Measured():
            worker.measured, worker.measured_at, worker.measured_is_stale = event.standing, worker.position, False
            worker.suspect = ()
        case on.Configured() if not MEASURED_BY.isdisjoint(event.changes):
            worker.measured_is_stale = True
        case on.Compacted():
            worker.briefed = False
        case on.Held():
            worker.position, worker.released_tree, worker.unsure = event.position, None, event.unsure
            worker.measured_is_stale, worker.tangled = worker.measured_is_stale or event.owner_changed, event.tangled
            worker.seen_trees = circuit_breaker.with_tree(worker.seen_trees, event.position.tree)
            worker.suspect = tuple(sorted({*worker.suspect, *event.suspect}))
            if event.fresh_start:
                worker.turn, worker.disputed, worker.suspect = None, False, ()
                _close_attempt(worker)
        case on.Released():
            worker.position, worker.released_tree = event.position, event.tree
        case on.Folded():
            worker.agent_messages = (*worker.agent_messages, *event.messages)[-REMEMBERED * 4 :]
        case on.TurnStarted():
            worker.turn, worker.briefed = event.turn, worker.briefed or event.turn.assignment.role == "worker"
        case on.TurnEnded() if worker.turn:
            worker.turn = worker.turn.model_copy(update={"ended": True, "mail": 0})
        case on.TurnDropped():
            worker.turn, worker.waits_in_a_row = None, worker.waits_in_a_row + (not event.outage)
        case on.Called():
            worker.call = event.call
        case on.Spent(cursor=None):
            worker.call = None
        case on.Spent(cursor=str(cursor)):
            worker.cursor = cursor
        case on.Intended():
            worker.intent, worker.position, worker.intent_measured = event.iteration, event.position, event.standing
        case on.Abandoned():
            worker.intent = worker.intent_measured = None
        case on.Concluded(iteration=iteration):
            if iteration.counts:
                circuit_breaker.count(worker, iteration, event.toward_plateau)
                _conclude_attempt(worker, iteration)
                _recall_later(worker, iteration, in_slot=bool(before.item))
            if iteration.outcome == "kept":
                worker.measured_at = event.position
            worker.turns_without_worker = 0 if iteration.counts else worker.turns_without_worker + 1
            worker.position, worker.last, worker.unreviewed = event.position, iteration, True
            worker.turn = worker.intent = worker.intent_measured = None
        case on.SetAside():
            worker.turn = None
            _close_attempt(worker)
        case on.Reviewed():
            worker.unreviewed = False
        case on.Answered() if worker.claim == "blocked":
            worker.claim = None
        case on.Planned(progress=True):
            circuit_breaker.note_progress(worker)
        case on.CycleEnded():
            worker.claim, worker.gaps = None, ""
            circuit_breaker.note_progress(worker)


def _conclude_attempt(worker: WorkerState, iteration: Iteration) -> None:
    worker.waits_in_a_row = 0
    worker.objection = "" if iteration.confirmed else iteration.objection or worker.objection
    worker.claim = "confirmed" if iteration.confirmed else "blocked" if iteration.blocked else None
    if iteration.outcome == "repair":
        worker.repair_changed_nothing = iteration.tree == worker.failed_tree
        worker.failed_tree, worker.repairs_used = iteration.tree, worker.repairs_used + 1
        return
    _close_attempt(worker)
    if iteration.outcome != "set_aside":
        worker.measured = worker.intent_measured or worker.measured
    was_to_change_nothing = iteration.assignment.read_only or iteration.confirmed or iteration.blocked
    if iteration.refusal or (iteration.outcome != "kept" and iteration.summary and not was_to_change_nothing):
        result = iteration.refusal.reason if iteration.refusal else "changed nothing"
        worker.failed_angles = _remember(worker.failed_angles, f"{iteration.summary or 'An attempt'}: {result}")


def _recall_later(worker: WorkerState, iteration: Iteration, *, in_slot: bool) -> None:
    if iteration.confirmed or iteration.doubt.startswith(GAPS_FOUND):
        worker.gaps = iteration.doubt.removeprefix(GAPS_FOUND)
    if iteration.outcome == "kept":
        worker.touched, worker.remarks = iteration.files, _remember(worker.remarks, iteration.remark, most=2)
        worker.steps = _remember(worker.steps, iteration.summary) if in_slot else ()


def _close_attempt(worker: WorkerState) -> None:
    worker.failed_tree, worker.repairs_used, worker.agent_messages, worker.unsure = None, 0, (), False
    worker.tangled = ()


def _update_question(state: State, key: str, **changes: object) -> None:
    state.questions = tuple(each.model_copy(update=changes) if each.id == key else each for each in state.questions)


def _remember(earlier: tuple[str, ...], *texts: str, most: int = REMEMBERED) -> tuple[str, ...]:
    return (*(each for each in earlier if each not in texts), *filter(None, texts))[-most:]
