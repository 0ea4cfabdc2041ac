"""What follows from the agent's words: its questions, its wish to wait, and whatever the mode reads in them."""

import shlex
from dataclasses import replace

from perpetuum.core import declared_changes
from perpetuum.core.errors import Refused
from perpetuum.core.events import Event, Steered, TurnDropped, Warned
from perpetuum.core.questions import ask
from perpetuum.core.status_block import Report, may_mean_done, read_report
from perpetuum.core.text import one_line, redact
from perpetuum.core.transitions import apply_all
from perpetuum.core.turn import Turn
from perpetuum.core.waits import asked_wait
from perpetuum.core.work import Iteration, OpenTurn
from perpetuum.modes.base import Mode
from perpetuum.modes.table import MODES
from perpetuum.ratchet.attempt import Attempt
from perpetuum.steering import lessons
from perpetuum.steering.sync import ticked_off
from perpetuum.store.loop import Loop
from perpetuum.system.files import read_tail, write_atomically

MESSAGE_BYTES = 1024**2
MESSAGE_CHARACTERS = 200_000


def message_of(loop: Loop, label: str) -> str:
    return read_tail(loop.evidence(label) / "message.md", MESSAGE_BYTES)


def report_of(loop: Loop, label: str) -> Report:
    return read_report(message_of(loop, label), loop.settings.completion_promise)


def report_of_turn(loop: Loop, turn: OpenTurn) -> Report:
    """Many agents keep COMPLETE for the whole goal, and tick their item off instead. That too asks the gate."""
    report = report_of(loop, turn.label)
    unit = turn.assignment.unit if MODES[loop.settings.mode].tick_is_claim and not loop.slot else None
    unsaid = not report.claim and not report.question and report.status in (None, "IN_PROGRESS")
    return replace(report, claim=True) if unit and unsaid and ticked_off(loop, unit) else report


def with_unspoken_claim(loop: Loop, turn: OpenTurn, report: Report, attempt: Attempt) -> Report:
    """A small model writes no block. Once it has turned the checks green and stops, the gate is asked."""
    state, assignment = loop.state, turn.assignment
    if report.has_block or attempt.changes or loop.settings.completion_promise is not None:
        return report
    start = state.origin.measured if state.origin else state.first_measured
    has_cured = (
        start is not None and not start.green and bool(state.worker.measured.checks) and state.worker.measured.green
    )
    is_its_own_doing = assignment.role == "worker" and (assignment.unit is None or bool(loop.slot))
    is_asking = any(each.item in (None, state.item) and not each.change for each in state.open_questions)
    is_claim = has_cured and is_its_own_doing and not is_asking and may_mean_done(message_of(loop, turn.label))
    return replace(report, claim=True, claim_is_inferred=True) if is_claim else report


def only_waits(loop: Loop, report: Report, attempt: Attempt) -> bool:
    return report.status == "WAITING" and attempt.tree in (loop.state.worker.failed_tree, attempt.position.tree)


def drop_if_only_waiting(loop: Loop, turn: OpenTurn, report: Report, attempt: Attempt) -> bool:
    """Such a turn is no iteration."""
    if not only_waits(loop, report, attempt):
        return False
    with loop.locked():
        notes = (Warned(text=one_line(note, 600)) for note in attempt.notes)
        loop.record(*notes, *requests(loop, report, turn.assignment.unit), TurnDropped())
    return True


def save_message(loop: Loop, label: str, turn: Turn) -> None:
    write_atomically(loop.evidence(label) / "message.md", redact(turn.message[-MESSAGE_CHARACTERS:]))


def troubles(turn: Turn) -> list[Event]:
    events: list[Event] = []
    if turn.denied:
        cure = " ".join(f"--allow {shlex.quote(tool)}" for tool in turn.denied[:5])
        events.append(Warned(text=one_line(f"The host denied the worker a tool. To let it through, add: {cure}", 400)))
    if turn.cut_off:
        text = one_line(f"A turn was cut off: {turn.cut_off}")
        events += [Warned(text=text), Steered(mail=(text,))]
    return events


def requests(loop: Loop, report: Report, unit: str | None) -> list[Event]:
    state, events = loop.state, list[Event]()
    events += _keep_lessons(loop, report)
    if report.question:
        context = f"{state.item or f'Iteration {state.iterations}'}: {report.summary}" if report.summary else ""
        events += ask(state, report.question, options=report.options, context=context, unit=unit)
    if report.status == "WAITING":
        from tzlocal import get_localzone

        events.append(asked_wait(report.wait, state.worker.waits_in_a_row, loop.clock.now(), get_localzone()))
    return events


def _keep_lessons(loop: Loop, report: Report) -> list[Event]:
    try:
        if report.learned:
            lessons.keep(loop.place, loop.name, report.learned)
    except (Refused, OSError) as fault:
        return [Warned(text=one_line(f"A lesson was not kept. {fault} It was: {' '.join(report.learned)}", 1500))]
    return []


def review(loop: Loop, mode: Mode, last: Iteration) -> list[Event]:
    events = requests(loop, report_of(loop, last.label), None if last.confirmed else last.assignment.unit)
    events += declared_changes.events_after(apply_all(loop.state, events, loop.clock.now()), last)
    state = apply_all(loop.state, events, loop.clock.now())
    return events + mode.review(loop.contract, state, last, message_of(loop, last.label))
