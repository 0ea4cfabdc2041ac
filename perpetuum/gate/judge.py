"""A fresh, read-only agent that rules on a change and, on a claim, on the whole repository against the task."""

from typing import Literal

from pydantic import ValidationError

from perpetuum.core.contract import Settings
from perpetuum.core.decide import budget_spent
from perpetuum.core.errors import Interrupted, Obstacle
from perpetuum.core.events import Ended, Spent
from perpetuum.core.prompts import render
from perpetuum.core.questions import ask
from perpetuum.core.record import Record
from perpetuum.core.text import clip, one_line, printable, redact
from perpetuum.core.turn import Outage
from perpetuum.core.work import Refusal
from perpetuum.gate.trial import Trial
from perpetuum.hosts.base import Agent, Call
from perpetuum.hosts.registry import agent_for
from perpetuum.spending import run_agent
from perpetuum.system.files import read_tail, write_atomically

TRIES = 3
DIFF_BYTES = 60_000
REASON_BYTES = 2000
EVENT_BYTES = 8000
SCHEMA = {
    "type": "object",
    "properties": {
        "verdict": {"type": "string", "enum": ["accept", "reject", "escalate"]},
        "reason": {"type": "string"},
    },
    "required": ["verdict", "reason"],
    "additionalProperties": False,
}


class Verdict(Record):
    verdict: Literal["accept", "reject", "escalate"]
    reason: str
    gaps: object = None


class Deferred(Exception):
    """The judge cannot rule now. The attempt is held, and the worker is not to blame."""

    def __init__(self, cause: Outage | Ended) -> None:
        self.cause = cause


class NoVerdict(Exception):
    pass


def judge_agent(settings: Settings, host: str) -> Agent:
    return agent_for(settings.judge_host or host, None if settings.judge_host else settings.agent_command)


def rules_on_claim(trial: Trial) -> bool:
    return _judging(trial) != "never" and trial.assignment.judge_claims


def baseline(trial: Trial) -> None:
    return None


def examine(trial: Trial) -> Refusal | None:
    if _judging(trial) != "always" or not trial.attempt.changes:
        return None
    verdict, reason = _rule(trial, "judge_change", trial.attempt.position.tree)
    if verdict == "accept":
        return None
    if verdict == "escalate":
        _escalate(trial, reason, f"The judge held back iteration {trial.label}: perpetuum restore {trial.label}")
        return Refusal(step="judge", reason=f"the judge asks the owner: {one_line(reason)}", repairable=False)
    return Refusal(step="judge", reason=f"the judge rejected it: {one_line(reason)}", detail=reason)


def doubt(trial: Trial) -> str | None:
    if not rules_on_claim(trial):
        return None
    verdict, reason = _rule(trial, "judge_claim", trial.attempt.position.tree)
    if verdict == "escalate":
        _escalate(trial, reason, f"The judge could not say whether iteration {trial.label} finished the work.")
        trial.needs_owner = True
        return f"the judge asks the owner: {reason}"
    return None if verdict == "accept" else f"the judge found gaps: {reason}"


def _judging(trial: Trial) -> str:
    driver = trial.loop.state.driver
    return trial.settings.judging(driver.kind if driver else "session")


def _escalate(trial: Trial, question: str, context: str) -> None:
    with trial.loop.locked() as state:
        trial.loop.record(*ask(state, question, context=context, unit=trial.assignment.unit))


def _rule(trial: Trial, prompt: str, base: str) -> tuple[str, str]:
    from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

    write_atomically(trial.evidence / prompt / "brief.md", _brief(trial, prompt, base))
    retrying = Retrying(stop=stop_after_attempt(TRIES), retry=retry_if_exception_type(NoVerdict), reraise=True)
    try:
        verdict: Verdict = retrying(_call, trial, prompt)
    except NoVerdict as failure:
        raise Obstacle(
            f"The judge gave no verdict in {TRIES} tries ({failure}), so the attempt is held, uncommitted. "
            "Resuming asks it again; `perpetuum config judge never` goes on without it."
        ) from None
    gaps = "".join(f"\n- {gap}" for gap in verdict.gaps) if isinstance(verdict.gaps, list) else ""
    reason = clip(redact(printable(verdict.reason + gaps)), REASON_BYTES)
    write_atomically(trial.evidence / f"{prompt}.txt", f"{verdict.verdict}: {reason}\n")
    return verdict.verdict, reason


def _brief(trial: Trial, prompt: str, base: str) -> str:
    loop, state = trial.loop, trial.loop.state
    payload = state.cycle.payload if state.cycle else None
    return render(
        loop.contract.prompts,
        prompt,
        loop=loop.name,
        task=loop.contract.task,
        goal=trial.assignment.goal,
        event=read_tail(loop.folder / payload, EVENT_BYTES) if payload else "",
        directions=state.directions,
        answers=[f"{each.text} {each.answer}" for each in state.questions if each.answer is not None][-10:],
        diff=redact(trial.ratchet.diff(base, trial.attempt.tree, DIFF_BYTES)),
        checks=[check.model_dump() for check in trial.standing.checks],
        metric=trial.standing.metric,
        proof=trial.proof,
        done=state.done,
        failed=state.failed_angles,
    )


def _call(trial: Trial, prompt: str) -> Verdict:
    loop, settings, state = trial.loop, trial.settings, trial.loop.state
    if ending := budget_spent(settings, state):
        raise Deferred(ending)
    host = state.driver.host if state.driver else ""
    same_host = settings.judge_host in (None, host)
    call = Call(
        role="judge",
        brief=trial.evidence / prompt / "brief.md",
        cwd=trial.root,
        evidence=trial.evidence / prompt / "agent",
        mark=loop.mark,
        clock=loop.clock,
        read_only=True,
        schema=SCHEMA,
        model=settings.judge_model or (settings.model if same_host else None),
        cost_left=settings.max_cost - (state.spend.cost_usd or 0) if settings.max_cost else None,
        tokens_left=settings.max_tokens - (state.spend.tokens or 0) if settings.max_tokens else None,
        turn_timeout=settings.turn_timeout.total_seconds(),
        idle_timeout=settings.idle_timeout.total_seconds(),
        stop=trial.stop,
    )
    turn = run_agent(loop, judge_agent(settings, host), call)
    loop.record(Spent(spend=turn.spend))
    if trial.stop():
        raise Interrupted
    if turn.outage and not turn.outage.crash:
        raise Deferred(turn.outage)
    if turn.outage or turn.cut_off:
        raise NoVerdict(one_line(turn.outage.message if turn.outage else turn.cut_off or ""))
    try:
        return Verdict.model_validate(turn.structured)
    except ValidationError:
        raise NoVerdict(f"it answered: {one_line(turn.message, 100) or 'nothing'}") from None
