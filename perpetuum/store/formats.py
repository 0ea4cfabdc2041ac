"""Which stored format a loop needs, and how each is read.

A loop is format 1 until it uses something that format 1 lacks. A version that reads only format 1 would drop that
without a word; format 2 makes it refuse the loop instead.
"""

import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from perpetuum.core.record import FIRST_FORMAT, FORMAT, too_new
from perpetuum.core.state import State

ADDED_IN_2: frozenset[str] = frozenset(
    {
        "Anchored",
        "Arrival",
        "Assigned",
        "Begun",
        "Bisected",
        "Carried",
        "Carry",
        "Finished",
        "Drop",
        "DropRefused",
        "DropRequested",
        "Restored",
        "Undone",
        "ItemWork",
        "Landed",
        "Left",
        "Merge",
        "Merging",
        "OpenCall.allowance",
        "Placed",
        "Question.item",
        "SentBack",
        "Slot",
        "Settings.mode=backlog",
        "Settings.pr",
        "Settings.tickets",
        "Settings.workers",
        "Unit.body",
        "Unit.held_by",
        "Unit.ticket",
        "Unit.url",
        "Wait.kind=tickets",
        "Answered.withdrawn",
        "Assurance",
        "Assured",
        "Contract.destination",
        "Destination",
        "HandedOver",
        "PullChanged",
        "PullRequest",
        "Contract.four_rules",
        "Contract.started_from",
        "CycleEnded.unverified_because",
        "DeclaredChange",
        "Ended.lacks_only_approval",
        "Ended.unverified_because",
        "Held.suspect",
        "Held.tangled",
        "Iteration.assurance",
        "Iteration.change",
        "Iteration.declared",
        "Iteration.judge_approved",
        "Iteration.objection",
        "Iteration.remark",
        "Iteration.withdrawn",
        "Measurements.lineage",
        "Move",
        "Origin",
        "Question.change",
        "Settings.allow_domain",
        "Settings.allow_test_changes",
        "Settings.allow_write",
        "Settings.copy",
        "Settings.dir",
        "Settings.final_check",
        "Settings.hidden",
        "Settings.no_clean_copy",
        "Settings.sandbox",
        "Settings.signoff",
        "Absence",
        "Outage",
        "Returned",
        "Unavailable",
        "Settings.agent_acp",
        "Settings.effort",
        "Settings.fallback",
        "Settings.host=opencode",
        "Settings.judge_effort",
        "Settings.judge_host=opencode",
        "Settings.planner_model",
        "Job",
        "JobClosed",
        "JobSeen",
        "JobSent",
        "Rest",
        "Whereabouts",
        "Settings.fleet",
        "Settings.fleet_remote",
    }
)
"""Events, fields and choices, written like `Warned`, `Settings.check` and `Settings.mode=task`."""
RENAMED_STATE = {
    "standing": "measured",
    "standing_stale": "measured_is_stale",
    "intent_standing": "intent_measured",
    "first_standing": "first_measured",
    "custody": "ownership",
    "memo": "mode_state",
}
_SAID_IN_WORDS = (
    (("units",), "ticked", "note", r"Ticked in plan\.md\."),
    (("units",), "for_checks", "title", "The owner's checks pass, and any target is met"),
    (("question", "questions"), "approval", "context", "Approval:.*"),
    (("iteration", "intent", "last"), "referred", "doubt", "the judge asks the owner.*"),
)
"""Flags that format 1 has only as words: the keys of such records, the flag, and where which words stand for it."""
_UNKNOWN = ("extra_forbidden", "literal_error")

M = TypeVar("M", bound=BaseModel)


def format_of(value: object) -> int:
    """The oldest format that can hold this record."""
    if isinstance(value, tuple):
        return max(map(format_of, value), default=FIRST_FORMAT)
    if not isinstance(value, BaseModel):
        return FIRST_FORMAT
    kind = type(value)
    used = {
        name: each for name, each in value if each != kind.model_fields[name].get_default(call_default_factory=True)
    }
    choices = (f"{name}={each}" for name, each in used.items() if isinstance(each, str))
    new = not ADDED_IN_2.isdisjoint((kind.__name__, *(f"{kind.__name__}.{name}" for name in (*used, *choices))))
    return FORMAT if new else format_of(tuple(used.values()))


def read(kind: type[M], data: dict[str, Any], stored_format: int, path: Path) -> M:
    """Raises ValueError for a damaged record, and `Refused` for one that only a newer version understands."""
    if stored_format == FIRST_FORMAT:
        return kind.model_validate(_with_flags(data))
    try:
        return kind.model_validate(data, extra="forbid")
    except ValidationError as error:
        for fault in (each for each in error.errors() if each["type"] in _UNKNOWN):
            raise too_new(path, f"has {'.'.join(map(str, fault['loc']))} as this perpetuum does not know it") from None
        raise


def state_of_flat(flat: dict[str, Any]) -> State:
    """The first release wrote the state in one piece."""
    fields = {RENAMED_STATE.get(key, key): value for key, value in _with_flags(flat).items()}
    return State.model_validate(fields | {"plan": fields, "worker": fields})


def _with_flags(data: dict[str, Any]) -> dict[str, Any]:
    for keys, flag, field, words in _SAID_IN_WORDS:
        for found in (data[key] for key in keys if key in data):
            for record in found if isinstance(found, list) else [found]:
                if isinstance(record, dict) and re.fullmatch(words, record.get(field, ""), re.DOTALL):
                    record[flag] = True
    return data
