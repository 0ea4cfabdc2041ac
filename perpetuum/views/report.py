"""report.md: what a loop did, fit to paste into a pull request."""

import re
from typing import Any

from minijinja import Environment

from perpetuum.system.installation import templates_dir
from perpetuum.views import words
from perpetuum.views.censor import Censor
from perpetuum.views.history import Timeline
from perpetuum.views.overview import Overview

JOURNAL_BYTES = 2 * 1024**2
MOST_LISTED = 100
MOST_TASK_BYTES = 4000
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?!\S)")


def template(name: str) -> str:
    return (templates_dir() / "views" / name).read_text(encoding="utf-8")


def report_markdown(view: Overview) -> str:
    facts = report_facts(view, view.history(JOURNAL_BYTES))
    return markdown_environment(view.censor).render_template("report.md", **facts).strip() + "\n"


def markdown_environment(censor: Censor) -> Environment:
    def text(value: str) -> str:
        return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", censor.line(value, 1500)))

    def code(value: str) -> str:
        value = censor.line(value, 500)
        ticks = _longer_than_any_in(value, 1)
        return f"{ticks} {value} {ticks}" if "`" in value else f"`{value}`"

    def prose(value: str) -> str:
        """Our own sentences, which quote commands."""
        parts = censor.line(value, 1500).split("`")
        return " ".join(filter(None, (code(part) if at % 2 else text(part) for at, part in enumerate(parts))))

    def fenced(value: str) -> str:
        fence = _longer_than_any_in(value := censor(value).strip("\n"), 3)
        return f"{fence}text\n{value}\n{fence}"

    return Environment(
        loader=template,
        filters={"text": text, "code": code, "prose": prose, "fenced": fenced},
        undefined_behavior="strict",
        trim_blocks=True,
        lstrip_blocks=True,
    )


def report_facts(view: Overview, history: Timeline) -> dict[str, Any]:
    """What both reports tell."""
    state = view.state
    turns = [logged.iteration for logged in history.turns if not logged.fate]
    kept = [each for each in turns if each.outcome == "kept"][-MOST_LISTED:]
    gone = [logged.iteration for logged in history.turns if logged.fate == "gone"][-MOST_LISTED:]
    elsewhere = len(view.fates.gone) + sum(logged.fate == "unlanded" for logged in history.turns)
    aside = [each for each in turns if each.outcome == "set_aside" and each.counts][-MOST_LISTED:]
    decided = {each.decisions: each.number for each in turns if each.decisions and each.outcome != "set_aside"}
    task = view.censor(view.contract.task)
    return {
        "view": view,
        "state": state,
        "commands": words.Commands(name=view.name),
        "period": "" if view.damage else words.period(view.contract.created_at, state.active_at),
        "task": task if len(task) <= MOST_TASK_BYTES else task[:MOST_TASK_BYTES] + "\n[… the task goes on]",
        "verification": _verification(view, history),
        "kept": kept,
        "kept_left_out": max(0, state.kept - len(kept) - elsewhere),
        "gone": gone,
        "crew": view.crew.rows(MOST_LISTED),
        "aside": aside,
        "aside_left_out": max(0, state.rejected - len(aside) - len(history.unfinished)),
        "unfinished": history.unfinished,
        "pruned_before": history.pruned_before,
        "decisions": [{"number": number, "text": text} for text, number in decided.items()][-MOST_LISTED:],
        "questions": [
            {
                "id": each.id,
                "text": words.asked(each, with_diff=False),
                "command": words.Commands(name=view.name).answer(each),
                "diff": view.censor(each.change.diff) if each.change else "",
            }
            for each in state.open_questions
        ],
        "answered": [each for each in state.questions if each.answer is not None],
        "closed": [unit for unit in state.plan.units if unit.status == "done"][-MOST_LISTED:],
        "remaining": [unit for unit in state.plan.units if unit.status != "done"][:MOST_LISTED],
        "remaining_left_out": max(0, sum(unit.status != "done" for unit in state.plan.units) - MOST_LISTED),
        "red": [check.command for check in state.worker.measured.checks if not check.green],
        "doubt": state.worker.last.doubt if state.worker.last else "",
        "troubles": [need.text for need in view.needs if need.kind in ("damage", "notice", "ungated")],
        "passing": words.passing,
        "figure": words.figure,
        "taken_back": words.taken_back,
    }


def _verification(view: Overview, history: Timeline) -> str:
    settings, state = view.settings, view.state
    judging = settings.judging(state.driver.kind if state.driver else "session")
    gate = [
        *(["the checks"] if settings.check else []),
        *(["the metric"] if settings.metric else []),
        *(["a separate judge"] if judging == "always" else []),
    ]
    listed = " and ".join(filter(None, [", ".join(gate[:-1]), *gate[-1:]]))
    commits = f"Each commit was held against {listed}." if gate else "Nothing tested the commits."
    if history.reconfigured & {"check", "metric", "judge"} or len(set(map(settings.judging, history.drivers))) > 1:
        commits = f"The gate changed along the way. At the end it had {listed or 'nothing to test with'}."
    if state.reason != "completed":
        return f"{commits} The task was not confirmed as done."
    if not state.verified and (settings.has_checks or (state.assurance and state.assurance.shown)):
        return f"{commits} The gate could not confirm that the task is done."
    if not state.verified:
        return f"{commits} That the task is done is the agent's word alone: add --check or --judge to verify it."
    judged = "" if judging == "never" else ", the judge included"
    return f"{commits} The gate confirmed that the task is done{judged}. {view.unchecked}".rstrip()


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
