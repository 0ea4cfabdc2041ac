"""What both reports tell, and no more than is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from perpetuum.core.text import clip, count_of
from perpetuum.core.transitions import WARNINGS_KEPT
from perpetuum.core.work import Question, Unit
from perpetuum.modes.findings import finding_in
from perpetuum.views import words
from perpetuum.views.history import Timeline
from perpetuum.views.overview import Overview
from perpetuum.views.report_commands import restore_commands, reworded_notes

MOST_LISTED = 100
MOST_TASK_BYTES = 4000


@dataclass(frozen=True)
class Listing:
    shown: Sequence[Any]
    left_out: int


def latest(entries: Sequence[Any], most: int, total: int = 0) -> Listing:
    """`total` counts those too that are not at hand."""
    shown = entries[-most:]
    return Listing(shown, max(total, len(entries)) - len(shown))


def first(entries: Sequence[Any], most: int) -> Listing:
    return Listing(entries[:most], len(entries[most:]))


def report_facts(view: Overview, history: Timeline, most: int = MOST_LISTED) -> dict[str, Any]:
    state, units = view.state, view.state.plan.units
    turns = [logged.iteration for logged in history.turns if not logged.fate]
    gone = [logged.iteration for logged in history.turns if logged.fate == "gone"]
    elsewhere = len(view.fates.gone) + sum(logged.fate == "unlanded" for logged in history.turns)
    refused = [each for each in turns if each.outcome == "set_aside" and each.counts]
    unfinished = latest(history.unfinished, most)
    aside = latest(refused, most, state.rejected - len(unfinished.shown))
    decided = {each.decisions: each for each in turns if each.decisions and each.outcome != "set_aside"}
    answered = [each for each in state.questions if each.answer is not None]
    criteria = units if view.settings.mode == "verify" or (view.damage and any(map(finding_in, units))) else ()
    items, task = () if criteria else units, view.censor(view.contract.task)
    figures = _figures(view)
    return {
        "view": view,
        "state": state,
        "commands": view.commands,
        "sentence": view.commands.within(view.sentence),
        "go_on": view.go_on and view.commands.within(view.go_on),
        "period": "" if view.damage else words.period(view.contract.created_at, state.active_at),
        "task": task if clip(task, MOST_TASK_BYTES) == task else f"{clip(task, MOST_TASK_BYTES)}\n[the task goes on]",
        "figures": list(figures.items()),
        "tests": figures.get("Tests", "").removesuffix(" pass"),
        "metric": figures.get("Metric", ""),
        "plan": figures.get("Plan", ""),
        "verification": _verification(view, history),
        "unverified_because": view.commands.within(view.advice(state.unverified_because)),
        "metric_changed_after": history.changed_after.get("metric", 0),
        "kept": latest([each for each in turns if each.outcome == "kept"], most, state.kept - elsewhere),
        "gone": latest(gone, most, len(view.fates.gone)),
        "crew": view.crew.rows(most),
        "aside": aside,
        "unfinished": unfinished.shown,
        "restore": restore_commands(view, [*(each.label for each in aside.shown), *unfinished.shown]),
        "decisions": latest(sorted(decided.values(), key=lambda each: each.number), most),
        "turns_unread": max(0, state.turns - len(history.turns)) if history.is_partial else 0,
        "questions": [
            {
                "id": each.id,
                "text": _asked(view, each),
                "command": view.commands.answer(each),
                "long_action": view.censor(each.action) if each.action and each.action not in each.text else "",
                "diff": view.censor(each.change.diff) if each.change else "",
            }
            for each in state.open_questions
        ],
        "answered": latest(answered, most, state.questions_asked - len(state.open_questions)),
        "criteria": first(sorted(map(_criterion, criteria), key=lambda each: each["result"] != "failed"), most),
        "closed": latest([unit for unit in items if unit.status == "done"], most),
        "remaining": first([unit for unit in items if unit.status != "done"], most),
        "red": [check.command for check in state.worker.measured.checks if not check.green],
        "doubt": state.worker.last.doubt if state.worker.last else "",
        "troubles": [need.text for need in view.needs if need.kind in ("damage", "notice", "ungated")],
        "notes": reworded_notes(view),
        "notes_are_full": len(state.warnings) >= WARNINGS_KEPT,
        "passing": words.passing,
        "figure": words.figure,
        "taken_back": words.taken_back,
        "count_of": count_of,
    }


def _asked(view: Overview, question: Question) -> str:
    reworded = question.model_copy(update={"options": view.commands.within(question.options)})
    return view.censor.line(words.asked(reworded, with_diff=False, git=view.git), words.room_for(question))


def _criterion(unit: Unit) -> dict[str, str]:
    finding = finding_in(unit)
    is_proven = unit.status == "done" and finding is not None and finding.result == "proven"
    result = "proven" if is_proven else "open" if unit.open else unit.status
    return {"id": unit.id, "title": unit.title, "note": unit.note, "result": result}


def _figures(view: Overview) -> dict[str, str]:
    """By heading."""
    state, figures = view.state, dict(view.facts)
    if "Plan" in figures and view.settings.mode == "verify":
        results = [_criterion(unit)["result"] for unit in state.plan.units]
        counts = (f"{results.count(each)} {each}" for each in sorted(set(results), reverse=True))
        figures["Plan"] = ", ".join(counts)
    return {heading: text for heading, text in figures.items() if heading not in ("Shown", "Lacking")}


def _verification(view: Overview, history: Timeline) -> str:
    settings, state = view.settings, view.state
    if view.damage:
        return "The loop's records are damaged, so it is not known what its commits were held against."
    judging = settings.judging(state.driver.kind if state.driver else "session")
    gate = [
        *(["the checks"] if settings.check else []),
        *(["the metric"] if settings.metric else []),
        *(["a separate judge"] if judging == "always" else []),
    ]
    listed = " and ".join(filter(None, [", ".join(gate[:-1]), *gate[-1:]]))
    is_changed = history.changed_after.keys() & {"check", "metric", "judge"}
    if not state.kept:
        commits = "Nothing was committed."
    elif is_changed or len(set(map(settings.judging, history.drivers))) > 1:
        commits = f"The gate changed along the way. It now has {listed or 'nothing to test with'}."
    elif history.is_partial or state.damaged_lines:
        commits = f"The gate now has {listed or 'nothing to test with'}."
    else:
        commits = f"Each commit was held against {listed}." if gate else "Nothing tested the commits."
    if state.reason != "completed":
        return f"{commits} The task was not confirmed as done."
    if not state.verified and (settings.has_checks or (state.assurance and state.assurance.shown)):
        return f"{commits} The gate could not confirm that the task is done."
    if not state.verified:
        return f"{commits} That the task is done is the agent's word alone: add --check or --judge to verify it."
    is_judged = judging != "never" and history.changed_after.get("judge", -1) < state.iterations
    judged = ", the judge included" if is_judged else ""
    return f"{commits} The gate confirmed that the task is done{judged}. {view.unchecked}".rstrip()
