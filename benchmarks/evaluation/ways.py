"""The three ways to run an agent on a task."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from benchmarks.evaluation.budget import Budget
from benchmarks.evaluation.meter import Meter
from benchmarks.evaluation.workplace import CHECK, Workplace
from benchmarks.replay import PERPETUUM
from perpetuum.core.text import one_line
from perpetuum.core.turn import Spend, Turn
from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.hosts.base import Call
from perpetuum.hosts.table import agent_for
from perpetuum.system.clock import SystemClock

PROMPT = f"""\
Task:
{{task}}

The owner is away. Do not commit, switch branch or weaken tests.
Check: {CHECK}
Report COMPLETE as soon as the whole task is done and the checks pass, and BLOCKED if you need the owner.
End with:
STATUS: IN_PROGRESS | COMPLETE | BLOCKED
"""
STATUS = re.compile(r"^\W*STATUS\W+(IN.PROGRESS|COMPLETE|BLOCKED)\b(?!.*\|)", re.IGNORECASE | re.MULTILINE)
OUT_OF_BUDGET = "the budget is used up"


@dataclass(frozen=True)
class Terms:
    """The same for every way."""

    host: str | None
    command: str | None
    model: str | None
    allow: tuple[str, ...]
    calls: int
    seconds: int
    judge: str
    budget: Budget


class Ending(NamedTuple):
    words: str
    says_done: bool = False
    void: str = ""
    """Why this run cannot be compared with another."""


class Run:
    """One way's agent, behind its meter."""

    def __init__(self, text: str, terms: Terms, place: Workplace) -> None:
        self.text, self.terms, self.place = text, terms, place
        self.meter = Meter(place, terms.calls)
        self.command = None if terms.command is None else self.meter.before_command(terms.command)
        if terms.host:
            self.meter.before_host(terms.host)


def plain_loop(run: Run, most: int | None = None) -> Ending:
    """The same prompt again and again. Whatever changes is committed, and the agent is believed."""
    terms, deadline = run.terms, time.monotonic() + run.terms.seconds
    for number in range(1, (most or terms.calls) + 1):
        if terms.budget.is_used_up:
            return Ending("stopped", void=OUT_OF_BUDGET)
        turn = _call(run, number, deadline)
        terms.budget.charge(turn.spend)
        run.place.commit(f"Call {number}")
        if turn.outage and not turn.outage.crash:
            return Ending("stopped", void=one_line(turn.outage.message))
        if turn.cut_off and terms.budget.is_used_up:
            return Ending("stopped", void=OUT_OF_BUDGET)
        status = [each.upper() for each in STATUS.findall(turn.message)][-1:]
        if status == ["COMPLETE"]:
            return Ending("done, by its word", says_done=True)
        if status == ["BLOCKED"]:
            return Ending("stopped: blocked")
        if time.monotonic() >= deadline:
            return Ending("stopped: out of time")
        if run.meter.has_refused():
            break
    return Ending("stopped: out of calls")


def _call(run: Run, number: int, deadline: float) -> Turn:
    """Through perpetuum's own adapter, so that a host has the same flags and permissions in every way."""
    terms, evidence = run.terms, run.place.folder / "evidence" / str(number)
    evidence.mkdir(parents=True)
    (evidence / "brief.md").write_text(PROMPT.format(task=run.text))
    call = Call(
        "worker",
        evidence / "brief.md",
        run.place.repository,
        evidence,
        LocalExecutor(),
        SystemClock(),
        model=terms.model,
        allow=terms.allow,
        checks=(CHECK,),
        env=run.place.variables,
        cost_left=terms.budget.cost_left,
        tokens_left=terms.budget.tokens_left,
        stop=run.meter.has_refused,
        turn_timeout=max(deadline - time.monotonic(), 1),
    )
    return agent_for(terms.host or "", run.command).run(call)


def under_perpetuum(run: Run) -> Ending:
    place, budget, log = run.place, run.terms.budget, run.place.folder / "perpetuum.log"
    line = (*PERPETUUM, "run", run.text, *_options(run))
    LocalExecutor().run(
        Command(
            line, place.repository, log, None, env=place.variables, stop=run.meter.has_refused, interrupt_first=True
        )
    )
    asked = subprocess.run(
        (*PERPETUUM, "status", "--json"), cwd=place.repository, env=os.environ | place.variables, capture_output=True
    )
    if asked.returncode:
        return Ending("stopped", void=f"the loop did not start: {one_line(log.read_text()[-300:], 300)}")
    status = json.loads(asked.stdout)
    budget.charge(Spend(tokens=status["tokens"], cost_usd=status["cost_usd"]))
    reason = status["reason"] or status["state"]
    if reason == "completed":
        return Ending("done, verified" if status["verified"] else "done, unverified", says_done=True)
    if reason in ("max_cost", "max_tokens"):
        return Ending("stopped", void=OUT_OF_BUDGET)
    if reason == "max_iterations" or run.meter.has_refused():
        return Ending("stopped: out of calls")
    return Ending(f"stopped: {'out of time' if reason == 'max_time' else reason}")


def _options(run: Run) -> list[str]:
    terms = run.terms
    options = {
        "name": "evaluation",
        "check": CHECK,
        "judge": terms.judge,
        "host": terms.host,
        "agent-command": run.command,
        "model": terms.model,
        "max-iterations": terms.calls,
        "max-cost": terms.budget.cost_left and f"{max(terms.budget.cost_left, 1e-6):.6f}",
        "max-tokens": terms.budget.tokens_left,
        **dict.fromkeys(("max-time", "turn-timeout", "idle-timeout"), f"{terms.seconds}s"),
    }
    given = [f"--{name}={value}" for name, value in options.items() if value is not None]
    return given + [f"--allow={each}" for each in terms.allow]


WAYS: dict[str, Callable[[Run], Ending]] = {
    "once": partial(plain_loop, most=1),
    "plain loop": plain_loop,
    "perpetuum": under_perpetuum,
}
