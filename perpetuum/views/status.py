"""A loop's status for programs: as JSON, and as one line for a prompt."""

from datetime import datetime
from typing import Any

from perpetuum.core.text import count_of
from perpetuum.views import words
from perpetuum.views.overview import Overview


def fields_of(view: Overview) -> dict[str, Any]:
    state, settings = view.state, view.settings
    passed, total = state.worker.measured.tests or (None, None)
    fields = {
        "name": view.name,
        "task": view.contract.task,
        "mode": settings.mode,
        "state": view.phase,
        "reason": state.reason,
        "why": view.why or None,
        "activity": view.activity,
        "dead": view.dead is not None,
        "damaged": bool(view.damage or state.damaged_lines),
        "iterations": state.iterations,
        "kept": state.kept,
        "rejected": state.rejected,
        "gone": view.fates.gone,
        "cycles": state.cycles,
        "verified": state.verified and state.phase == "ended",
        "unverified_because": view.unverified_because or None,
        "shown": view.shown or None,
        "waiting_for": state.wait.why if state.wait and view.phase == "waiting" else None,
        "waiting_until": _time(view.waiting_until),
        "open_questions": [
            {"id": each.id, "question": each.text, "options": each.options or None, "action": each.action}
            | ({"diff": each.change.diff} if each.change else {})
            for each in state.open_questions
        ],
        "needs_owner": [{"kind": need.kind, "text": need.text, "command": need.command} for need in view.needs],
        "ungated_files": view.ungated,
        "continue_with": view.go_on,
        "tokens": state.spend.tokens,
        "cost_usd": None if state.spend.cost_usd is None else round(state.spend.cost_usd, 6),
        "elapsed_seconds": round(view.elapsed.total_seconds()),
        "limits": {
            "max_iterations": settings.max_iterations or None,
            "max_time_seconds": settings.max_time.total_seconds() or None,
            "max_tokens": settings.max_tokens or None,
            "max_cost": settings.max_cost or None,
        },
        "checks": [{"command": check.command, "green": check.green} for check in state.worker.measured.checks],
        "tests_passed": passed,
        "tests_total": total,
        "metric": state.worker.measured.metric,
        "plan": [{"id": unit.id, "title": unit.title, "status": unit.status} for unit in state.plan.units],
        "workers": [each._asdict() for each in view.crew.workers],
        "merge_queue": view.crew.queue,
        "blocked": [each._asdict() for each in view.crew.blocked],
        "next": view.next or None,
        "warnings": state.warnings,
        "driver": state.driver.model_dump(include={"kind", "host", "pid"}) if state.driver else None,
        "branch": view.branch or None,
        "checkout": None if view.damage else str(view.loop.place.root),
        "started_at": None if view.damage else _time(view.contract.created_at),
        "updated_at": _time(state.active_at),
    }
    return dict(view.censor.data(fields))


def status_line(view: Overview) -> str:
    state, until = view.state, view.waiting_until
    parts = [
        f"{view.name} {words.out_of(state.iterations, view.settings.max_iterations)}",
        f"waiting until {words.moment(until, view.now)}" if until else view.label,
        *_crew(view),
        count_of(len(state.open_questions), "question") if state.open_questions else "",
        "tests {}/{}".format(*state.worker.measured.tests) if state.worker.measured.tests else "",
        "" if state.worker.measured.metric is None else f"metric {words.figure(state.worker.measured.metric)}",
        "" if state.spend.cost_usd is None else f"${state.spend.cost_usd:,.2f}",
    ]
    return " · ".join(filter(None, parts))


def _crew(view: Overview) -> list[str]:
    crew = view.crew
    if not view.settings.in_slots:
        return []
    at_work = f"{len(crew.busy)}/{len(crew.workers)} workers" if view.active else ""
    counts = ((len(crew.queue), "to land"), (len(crew.blocked), "blocked"))
    return [at_work, view.plan, *(f"{count} {what}" for count, what in counts if count)]


def _time(at: datetime | None) -> str | None:
    return at.astimezone().isoformat(timespec="seconds") if at else None
