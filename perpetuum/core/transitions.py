"""Every way in which an event changes the state."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any, TypeVar

from perpetuum.core import circuit_breaker, rate_limiter
from perpetuum.core import events as on
from perpetuum.core.state import State
from perpetuum.core.work import Iteration

REMEMBERED = 5
WARNINGS_KEPT = 20
ANSWERS_KEPT = 100
TASKS_KEPT = 50
# Two processes may read the clock in one order and write in the other.
CLOCK_SLACK = timedelta(seconds=5)

E = TypeVar("E", bound=on.Event)
_RULES: dict[type[on.Event], Callable[[State, Any], None]] = {}


def apply(before: State, entry: on.Entry) -> State:
    state = before.model_copy()
    _pass_time(state, entry)
    if rule := _RULES.get(type(entry.event)):
        rule(state, entry.event)
    return state


def apply_all(state: State, events: Iterable[on.Event], now: datetime) -> State:
    for event in events:
        state = apply(state, on.Entry(now, event))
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


def _rule(kind: type[E]) -> Callable[[Callable[[State, E], None]], Callable[[State, E], None]]:
    return lambda rule: _RULES.setdefault(kind, rule)


def _remember(earlier: tuple[str, ...], text: str, most: int = REMEMBERED) -> tuple[str, ...]:
    return (*(each for each in earlier if each != text), text)[-most:] if text else earlier


def _go_on(state: State) -> None:
    if state.pause_cause == "check_in":
        state.checked_in_at = state.iterations
    if state.pause_cause in ("outage", "obstacle"):
        state.outages_in_a_row = 0
    state.phase = "waiting" if state.wait else "running"
    state.reason, state.pause_cause, state.why = None, None, ""


@_rule(on.Bound)
def _bound(state: State, event: on.Bound) -> None:
    if state.phase == "ended":
        state.idle = state.same_failure = state.trials_without_gain = state.turns_without_worker = 0
        state.claim, state.stop_after_current, state.outages_in_a_row = None, False, 0
        state.revivals += 1
    other_host = state.driver is not None and state.driver.host != event.driver.host
    if state.wait and (state.wait.kind == "background" or (state.wait.kind == "outage" and other_host)):
        state.wait = None
    state.briefed = state.briefed and state.belongs_to(event.driver.session)
    state.driver, state.cursor, state.taken_up_at = event.driver, event.cursor, state.active_at
    _go_on(state)


@_rule(on.Paused)
def _paused(state: State, event: on.Paused) -> None:
    if state.phase != "ended":
        state.phase, state.pause_cause, state.why = "paused", event.cause, event.why
        state.disputed = state.disputed or event.cause == "disputed"


@_rule(on.Resumed)
def _resumed(state: State, event: on.Resumed) -> None:
    if state.phase != "paused":
        return
    if state.in_turn and state.custody != "held":  # It was cut off, so nothing will report its end.
        state.turn = None
    if state.wait and state.wait.kind == "background" and not state.in_turn:
        state.wait = None
    _go_on(state)


@_rule(on.StopRequested)
def _stop_requested(state: State, event: on.StopRequested) -> None:
    state.stop_after_current = True


@_rule(on.Ended)
def _ended(state: State, event: on.Ended) -> None:
    if state.phase != "ended":
        state.phase, state.reason, state.why, state.verified = "ended", event.reason, event.why, event.verified
        state.wait, state.pause_cause = None, None


@_rule(on.Waited)
def _waited(state: State, event: on.Waited) -> None:
    if state.phase != "ended":
        state.wait = event.wait
        if event.wait.kind == "outage":
            state.outages_in_a_row, state.crashing = state.outages_before(crash=event.wait.crash) + 1, event.wait.crash
    if state.active:
        state.phase = "waiting"


@_rule(on.Woke)
def _woke(state: State, event: on.Woke) -> None:
    state.wait, state.taken_up_at = None, state.active_at
    state.lasting_tasks = (*state.lasting_tasks, *event.lasting_tasks)[-TASKS_KEPT:]
    if state.active:
        state.phase = "running"


@_rule(on.Measured)
def _measured(state: State, event: on.Measured) -> None:
    state.standing, state.standing_stale = event.standing, False
    state.first_standing = state.first_standing or event.standing


@_rule(on.Compacted)
def _compacted(state: State, event: on.Compacted) -> None:
    state.briefed = False


@_rule(on.Configured)
def _configured(state: State, event: on.Configured) -> None:
    measured_by = {"check", "junit", "metric", "minimize", "maximize", "protect", "allow_test_removal"}
    state.standing_stale = state.standing_stale or not measured_by.isdisjoint(event.changes)
    if "max_per_hour" in event.changes and state.wait and state.wait.kind == "rate_limit":
        _woke(state, on.Woke())


@_rule(on.Held)
def _held(state: State, event: on.Held) -> None:
    state.position, state.custody, state.released_tree = event.position, "held", None
    state.standing_stale = state.standing_stale or event.owner_changed
    state.unsure = event.unsure
    if event.fresh_start:
        state.turn, state.disputed = None, False
        _close_attempt(state)
    state.seen_trees = circuit_breaker.with_tree(state.seen_trees, event.position.tree)


@_rule(on.Released)
def _released(state: State, event: on.Released) -> None:
    state.position, state.custody, state.released_tree = event.position, "released", event.tree


@_rule(on.Lost)
def _lost(state: State, event: on.Lost) -> None:
    if state.custody == "held":
        state.custody = "lost"


@_rule(on.Folded)
def _folded(state: State, event: on.Folded) -> None:
    state.agent_messages = (*state.agent_messages, *event.messages)[-REMEMBERED * 4 :]


@_rule(on.TurnStarted)
def _turn_started(state: State, event: on.TurnStarted) -> None:
    state.turn, state.briefed = event.turn, state.briefed or event.turn.assignment.role == "worker"
    state.turn_starts = rate_limiter.with_start(state.turn_starts, event.turn.started_at)


@_rule(on.TurnEnded)
def _turn_ended(state: State, event: on.TurnEnded) -> None:
    if state.turn:
        state.mail, state.outages_in_a_row = state.mail[state.turn.mail :], 0
        state.turn = state.turn.model_copy(update={"ended": True, "mail": 0})


@_rule(on.TurnDropped)
def _turn_dropped(state: State, event: on.TurnDropped) -> None:
    state.turn = None
    state.waits_in_a_row += not event.outage


@_rule(on.Called)
def _called(state: State, event: on.Called) -> None:
    state.call = event.call


@_rule(on.Spent)
def _spent(state: State, event: on.Spent) -> None:
    state.spend += event.spend
    if event.cursor is None:
        state.call = None
    else:
        state.cursor = event.cursor


@_rule(on.Intended)
def _intended(state: State, event: on.Intended) -> None:
    state.intent, state.position, state.intent_standing = event.iteration, event.position, event.standing


@_rule(on.Abandoned)
def _abandoned(state: State, event: on.Abandoned) -> None:
    state.intent = state.intent_standing = None


@_rule(on.Concluded)
def _concluded(state: State, event: on.Concluded) -> None:
    iteration = event.iteration
    if iteration.counts:
        circuit_breaker.count(state, iteration, event.toward_plateau)
        _count(state, iteration)
    state.turns_without_worker = 0 if iteration.counts else state.turns_without_worker + 1
    state.turns, state.outages_in_a_row = state.turns + 1, 0
    state.position, state.last, state.unreviewed = event.position, iteration, True
    state.turn = state.intent = state.intent_standing = None
    for note in iteration.notes:
        state.warnings = _remember(state.warnings, note, WARNINGS_KEPT)


def _count(state: State, iteration: Iteration) -> None:
    state.iterations, state.waits_in_a_row = iteration.number, 0
    state.claim = "confirmed" if iteration.confirmed else "blocked" if iteration.blocked else None
    if iteration.outcome == "repair":
        state.failed_tree, state.repairs_used = iteration.tree, state.repairs_used + 1
        return
    _close_attempt(state)
    if iteration.outcome == "set_aside":
        state.rejected += 1
    else:
        state.standing = state.intent_standing or state.standing
    if iteration.outcome == "kept":
        state.kept += 1
        state.done = _remember(state.done, iteration.summary)
        state.decisions = _remember(state.decisions, iteration.decisions)
    elif iteration.summary or iteration.refusal:
        result = iteration.refusal.reason if iteration.refusal else "changed nothing"
        state.failed_angles = _remember(state.failed_angles, f"{iteration.summary or 'An attempt'}: {result}")


def _close_attempt(state: State) -> None:
    state.failed_tree, state.repairs_used, state.agent_messages, state.unsure = None, 0, (), False


@_rule(on.SetAside)
def _set_aside(state: State, event: on.SetAside) -> None:
    state.rejected += 1
    state.turn = None
    _close_attempt(state)


@_rule(on.Planned)
def _planned(state: State, event: on.Planned) -> None:
    units = {unit.id: unit for unit in (*state.units, *event.units)}
    state.units = tuple(({key: units[key] for key in event.order if key in units} | units).values())
    state.memo = state.memo | event.memo
    if event.progress:
        state.idle = state.same_failure = state.turns_without_worker = 0


@_rule(on.Reviewed)
def _reviewed(state: State, event: on.Reviewed) -> None:
    state.unreviewed = False


@_rule(on.Asked)
def _asked(state: State, event: on.Asked) -> None:
    settled = [each.id for each in state.questions if each.answer is not None and not each.granted]
    dropped = {*settled[:-ANSWERS_KEPT], event.question.id}
    state.questions = (*(each for each in state.questions if each.id not in dropped), event.question)
    state.questions_asked = max(state.questions_asked, int(event.question.id[1:]))


@_rule(on.Answered)
def _answered(state: State, event: on.Answered) -> None:
    for question in state.questions:
        if question.id == event.id:
            state.mail += (f"Answer to {question.id} ({question.text}): {event.text}",)
    _update_question(state, event.id, answer=event.text, granted=event.granted)
    state.claim = None if state.claim == "blocked" else state.claim


@_rule(on.ConsentUsed)
def _consent_used(state: State, event: on.ConsentUsed) -> None:
    _update_question(state, event.id, granted=False, used=True)


def _update_question(state: State, question_id: str, **changes: object) -> None:
    state.questions = tuple(
        each.model_copy(update=changes) if each.id == question_id else each for each in state.questions
    )


@_rule(on.Steered)
def _steered(state: State, event: on.Steered) -> None:
    state.mail += event.mail
    state.directions = state.directions if event.directions is None else event.directions
    state.owner_files = state.owner_files | event.owner_files


@_rule(on.Warned)
def _warned(state: State, event: on.Warned) -> None:
    state.warnings = _remember(state.warnings, event.text, WARNINGS_KEPT)


@_rule(on.CycleStarted)
def _cycle_started(state: State, event: on.CycleStarted) -> None:
    state.cycle = event.cycle
    state.trigger_marks = state.trigger_marks | {event.cycle.trigger: event.mark}
    _woke(state, on.Woke())


@_rule(on.CycleEnded)
def _cycle_ended(state: State, event: on.CycleEnded) -> None:
    state.cycle, state.claim, state.memo, state.cycles = None, None, {}, state.cycles + 1
    state.idle = state.same_failure = state.turns_without_worker = 0
