"""Keeps a machine's verdict until the engine asks for it, and for only as long as it holds."""

import hashlib
from contextlib import suppress

from perpetuum.core.position import Trees
from perpetuum.core.record import Record
from perpetuum.core.state import State
from perpetuum.gate.base import Verdict
from perpetuum.store.loop import Loop
from perpetuum.system.files import write_atomically

FILE = "verdict.json"
NOT_THE_GATES = {"workers", "fleet", "fleet_remote", "check_in", "stall_after", "notify", "notify_command"}
NOT_THE_GATES |= {"max_iterations", "max_time", "max_tokens", "max_cost", "max_per_hour"}


class _Stored(Record):
    terms: str
    verdict: Verdict


def digest(slot: Loop, state: State | None = None) -> str:
    """Changes with whatever the owner does that could change the verdict."""
    state = state or slot.state
    worker = state.worker
    parts = (
        slot.settings.model_dump_json(exclude=NOT_THE_GATES),
        worker.turn and worker.turn.started_at.isoformat(),
        worker.measured.model_dump_json(exclude={"guarded"}),
        state.origin and (state.origin.code, state.origin.tests),
        [(each.id, each.granted, each.answer is None) for each in state.asked_changes],
    )
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def store(slot: Loop, verdict: Verdict | None, terms: str) -> None:
    if verdict:
        write_atomically(slot.private / FILE, _Stored(terms=terms, verdict=verdict).model_dump_json(), durable=True)
    else:
        (slot.private / FILE).unlink(missing_ok=True)


def verdict_on(slot: Loop, trees: Trees) -> Verdict | None:
    with suppress(FileNotFoundError, ValueError):
        stored = _Stored.model_validate_json((slot.private / FILE).read_bytes())
        if stored.terms == digest(slot) and stored.verdict.trees == trees._replace(changes=()):
            return stored.verdict._replace(trees=trees).having_measured(guarded=slot.state.worker.measured.guarded)
    return None
