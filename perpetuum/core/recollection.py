"""What a brief recalls for an agent that knows nothing of the turns before its own."""

import re
from collections.abc import Sequence
from typing import Any

from perpetuum.core.choices import in_full
from perpetuum.core.state import State
from perpetuum.core.text import clip
from perpetuum.core.work import GAPS_FOUND, Assignment

BYTES_A_LINE = 440
"""The lessons get this for each line of history that the brief has room for."""
MOST_GAPS = 12


def recollect(state: State, assignment: Assignment, lessons: Sequence[str], lines: int) -> dict[str, Any]:
    """With at most `lines` of most kinds. A session has its own account of the work, and little room."""
    fitting, answers = _within(lessons, (lines - state.in_session) * BYTES_A_LINE), _answers(state, assignment)
    state = State() if state.in_session else state
    worker = state.worker
    slot = next((each for each in state.slots.values() if state.item and each.item == state.item), None)
    return {
        "lessons": fitting,
        "more_lessons": len(lessons) - len(fitting),
        "start": (slot.base if slot else state.start_commit)[:12],
        "is_all": (len(worker.steps) < lines) if slot else state.kept <= lines,
        "done": (worker.steps if slot else state.done)[-lines:],
        "touched": () if worker.failed_tree else worker.touched,
        "remarks": worker.remarks[-min(lines, 2) :],
        "answers": answers[-2 * lines :],
    }


def open_gaps(state: State, assignment: Assignment, found: str) -> list[str]:
    """The brief that follows the ruling has them as its doubt."""
    last = state.worker.last
    if assignment.role != "worker" or (last and last.doubt.startswith(GAPS_FOUND)):
        return []
    parts = (re.sub(r"^(?:[-*]|\d+[.)])\s+", "", line.strip()) for line in found.splitlines())
    gaps = [part for part in parts if part]
    return [*gaps[: MOST_GAPS - 1], *filter(None, ["; ".join(gaps[MOST_GAPS - 1 :])])]


def _answers(state: State, assignment: Assignment) -> list[str]:
    """A planner's prompt has them all, and an item's has its own."""
    return [
        f"{each.id} {clip(each.text, 200)} Answer: {clip(in_full(each), 600)}"
        for each in state.questions
        if assignment.role == "worker" and each.answer is not None and not (each.takes_yes_or_no or each.approval)
        if (each.unit is None or assignment.unit is None) and each.item in (None, state.item)
        if not any(message.startswith(f"Answer to {each.id} ") for message in state.mail)
    ]


def _within(texts: Sequence[str], size: int) -> list[str]:
    fitting = []
    for text in texts:
        if (size := size - len(text.encode())) < 0:
            break
        fitting.append(text)
    return fitting
