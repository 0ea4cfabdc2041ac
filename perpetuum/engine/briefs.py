"""Writes what the agent is told at the start of a turn."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from perpetuum.core import sharing
from perpetuum.core.circuit_breaker import needs_new_angle
from perpetuum.core.commit_message import subject
from perpetuum.core.contract import Contract
from perpetuum.core.convention import LONGEST_LINE, Convention
from perpetuum.core.hook_words import MESSAGE_REFUSED
from perpetuum.core.prompts import render
from perpetuum.core.recollection import open_gaps, recollect
from perpetuum.core.state import State
from perpetuum.core.text import clip, printable, redact
from perpetuum.core.work import Assignment, Iteration, Refusal, Unit
from perpetuum.engine import attempt_list, item_texts
from perpetuum.hosts.table import limits_commands, session_for
from perpetuum.modes import queue
from perpetuum.store.loop import OWNER_FOLDER

SESSION_BYTES = 1199
FRESH_BYTES = 6000
"""A session has the turns before in its context, and a fresh agent has nothing else."""
HOOK_BYTES = 8500
"""Both hosts cut a hook's text at 10,000 bytes."""
TASK_BYTES = 4000
EVENT_BYTES = 4000
MAIL_BYTES = 4000
PLAN_LINES = 10
SCOPES_NAMED = 12
_HISTORY = ((5, 300), (3, 160), (2, 100), (1, 70))  # How many lines of each kind, and the bytes for each.


def mail_that_fits(state: State) -> int:
    """How many messages the next brief carries. The rest wait for the one after."""
    size = 0
    for count, message in enumerate(state.mail):
        size += len(message.encode())
        if count and size > MAIL_BYTES:
            return count
    return len(state.mail)


def compose(
    contract: Contract,
    state: State,
    assignment: Assignment,
    *,
    first: bool,
    event: str = "",
    instructions: str = "",
    root: Path = Path(),
    convention: Convention | None = None,
    read_body: item_texts.Read = lambda name: "",
    save: Callable[[str, str], None] = lambda name, text: None,
    lessons: Sequence[str] = (),
    list_attempts: Callable[[], None] = lambda: None,
) -> str:
    """`first` is for an agent that knows nothing yet. `save` puts a text that the brief points to beside the plan."""
    folder = root / OWNER_FOLDER / contract.name
    escapes = state.in_session and state.driver is not None and session_for(state.driver.host).escapes_briefs
    task, event = clip(contract.task, TASK_BYTES), redact(printable(event))
    values = {
        **_rules(contract),
        "limits_commands": limits_commands(contract.settings, state),
        "convention": _convention(convention or Convention()),
        "package": contract.settings.dir or "",
        "top": str(root),
        "sandbox": contract.settings.sandbox and not contract.settings.own_agent,
        **_steering(contract, state, assignment),
        "count": _count(contract, state, assignment),
        "first": first,
        "worker": assignment.role == "worker",
        "read_only": assignment.read_only,
        "writes_proof": assignment.proof,
        "whole_task": assignment.prompt is None and not contract.settings.metric,
        "gaps": open_gaps(state, assignment, queue.gaps_of(state, assignment)) if first else [],
        "attempts_file": "",
        "lessons_file": str(folder / "lessons.md"),
        "task": task,
        "task_file": "",
        "event": clip(event, EVENT_BYTES),
        "event_file": "",
        "items": "",
        "plan_file": str(folder / "plan.md"),
        "proof_file": str(folder / "proof.md"),
    }
    if task != contract.task or (escapes and set(task) & set("<>&\"'")):
        save("task.md", contract.task)
        values["task_file"] = str(folder / "task.md")
    if values["event"] != event:
        save("event.txt", event)
        values["event_file"] = str(folder / "event.txt")

    def save_items(text: str) -> str:
        save("items.md", text)
        return str(folder / "items.md")

    facts = assignment.facts
    if units := item_texts.concerned(contract.settings.mode, state.plan.units, assignment):
        room = 0 if escapes or not (first or assignment.unit) else item_texts.IN_A_BRIEF
        quoted = item_texts.quotation(contract.prompts, units, read_body, save_items, room)
        facts, values["items"] = (facts | {"goal": quoted}, "") if assignment.unit else (facts, quoted)
    values["assignment"] = render(contract.prompts, assignment.prompt, **values | facts) if assignment.prompt else ""
    is_taken_up = state.item in state.items and state.items[state.item].iteration and not state.worker.steps
    remembers = first and assignment.role != "judge" and "memory" in contract.prompts
    if remembers and not state.in_session and (state.rejected or state.kept > _HISTORY[0][0] or is_taken_up):
        list_attempts()
        values["attempts_file"] = str(folder / attempt_list.FILE)

    def memory(lines: int) -> dict[str, Any]:
        return recollect(state, assignment, lessons, lines) if remembers else recollect(State(), assignment, (), lines)

    brief = _with_history(contract, state, values, memory)
    if remembers and lessons and values["lessons_file"] in brief:
        save("lessons.md", "".join(f"- {each}\n" for each in lessons))
    if instructions and assignment.role == "judge":
        brief = f"{render(contract.prompts, 'judge_instructions', instructions=instructions)}\n\n{brief}"
    if state.in_session and len(brief.encode()) > HOOK_BYTES:
        save("brief.md", brief)
        return render(contract.prompts, "overflow", **values, brief_file=str(folder / "brief.md"))
    return brief


def _with_history(contract: Contract, state: State, values: dict[str, Any], memory: Callable[[int], object]) -> str:
    """With as much history as keeps the brief short. One that cannot be short gets all of it."""
    briefs, most = [], SESSION_BYTES if state.in_session else FRESH_BYTES
    for lines, room in _HISTORY:
        history = _history(contract, state, values, lines)
        briefs.append(render(contract.prompts, "brief", **values, **history, memory=memory(lines), room=room))
        if len(briefs[-1].encode()) <= most or (state.in_session and contract.settings.metric):
            return briefs[-1]
    return briefs[0]


def _count(contract: Contract, state: State, assignment: Assignment) -> str:
    most = contract.settings.max_iterations
    if assignment.role != "worker":
        return f"{assignment.role}'s turn"
    return f"iteration {sharing.next_number(state)}" + (f" of {most}" if most else "")


def _rules(contract: Contract) -> dict[str, Any]:
    settings = contract.settings
    return {
        "checks": settings.check,
        "final_checks": settings.final_check,
        "protect": settings.protect,
        "scope": settings.scope,
        "max_files": settings.max_files,
        "promise": settings.completion_promise,
    }


def _convention(convention: Convention) -> dict[str, Any]:
    longest = convention.longest_subject if convention.longest_subject < LONGEST_LINE else 0
    return convention._asdict() | {"scopes": convention.scopes[:SCOPES_NAMED], "longest_subject": longest}


def _steering(contract: Contract, state: State, assignment: Assignment) -> dict[str, Any]:
    pending = [unit for unit in state.plan.units if unit.open and unit.id != assignment.unit and not state.item]
    plan = [_plan_line(unit) for unit in pending[:PLAN_LINES]]
    if len(pending) > PLAN_LINES:
        plan.append(f"and {len(pending) - PLAN_LINES} more")
    asked = [each for each in state.open_questions if state.item in ("", each.item)]
    return {
        "plan": plan,
        "plan_is_quoted": any(unit.untrusted for unit in pending[:PLAN_LINES]),
        "directions": state.directions,
        "mail": state.mail[: mail_that_fits(state)],
        "open_questions": [clip(f"{each.id} {each.text}", 120) for each in asked[-5:]],
    }


def _plan_line(unit: Unit) -> str:
    return clip(f"{unit.id} {unit.title}" + (f" ({'; '.join(unit.criteria)})" if unit.criteria else ""), 240)


def _history(contract: Contract, state: State, values: dict[str, Any], lines: int) -> dict[str, Any]:
    settings, last = contract.settings, state.worker.last if state.worker.last and state.worker.last.counts else None
    refusal = last.refusal if last else None
    new_angle = needs_new_angle(state) and not (state.worker.failed_tree or values["read_only"])
    direction = "lower" if settings.minimize else "higher"
    target = "" if settings.target is None else f", target {settings.target:g}"
    return {
        "last": _result(last) if last else "",
        "refusal": _refusal(refusal) if refusal else None,
        "rewording": bool(refusal and refusal.reason.startswith(MESSAGE_REFUSED) and state.worker.failed_tree),
        "repairing": state.worker.failed_tree is not None,
        "repair_changed_nothing": state.worker.repair_changed_nothing,
        "unsure": state.worker.unsure and values["worker"] and not refusal,
        "changed": last.files if last else (),
        "doubt": last.doubt if last else "",
        # After a set-aside, the refusal is about code that is gone. A fresh worker also needs what fails now.
        "red_checks": []
        if refusal and (state.worker.failed_tree or state.in_session)
        else [check.model_dump() for check in state.worker.measured.checks if not check.green][:3],
        "metric": ""
        if state.worker.measured.metric is None
        else f"{state.worker.measured.metric} ({direction} is better{target})",
        "decisions": state.decisions[-lines:] if values["first"] else (),
        "failed": state.worker.failed_angles[-lines:] if values["first"] or new_angle or settings.metric else (),
        "new_angle": new_angle,
        "next": last.next if last and not (refusal or last.confirmed) else "",
    }


def _refusal(refusal: Refusal) -> dict[str, Any]:
    """The reason of a hook's refusal ends in a quotation from its detail."""
    return refusal.model_dump() | ({"reason": refusal.reason.partition(": ")[0]} if refusal.step == "commit" else {})


def _result(last: Iteration) -> str:
    outcome = {"kept": "kept", "unchanged": "no change", "repair": "not kept", "set_aside": "not kept"}[last.outcome]
    tests = f", {last.tests[0]} of {last.tests[1]} tests pass" if last.tests and not last.refusal else ""
    summary = "" if last.summary == subject("", (), last.number) else last.summary
    return f"{outcome}{tests}. {summary}".strip()
