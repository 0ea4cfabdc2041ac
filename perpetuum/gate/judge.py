"""A fresh, read-only agent that rules on a change and, on a claim, on the whole repository against the task."""

from typing import Literal

from pydantic import ValidationError

from perpetuum.core.contract import Settings
from perpetuum.core.decide import budget_spent, out_of_time
from perpetuum.core.errors import Interrupted, Obstacle
from perpetuum.core.events import Ended, Spent
from perpetuum.core.prompts import render
from perpetuum.core.questions import ask
from perpetuum.core.text import clip, one_line, printable, redact
from perpetuum.core.turn import Outage
from perpetuum.core.work import Refusal
from perpetuum.gate.trial import Trial
from perpetuum.hosts.base import Agent, Call
from perpetuum.hosts.registry import agent_for
from perpetuum.modes.answers import Asking
from perpetuum.spending import run_agent
from perpetuum.system.files import read_tail, write_atomically

TRIES = 3
DIFF_BYTES = 60_000
REASON_BYTES = 2000
EVENT_BYTES = 8000
ASKS = "the judge asks the owner"
SCHEMA = {
    "type": "object",
    "properties": {
        "verdict": {"type": "string", "enum": ["accept", "reject", "escalate"]},
        "reason": {"type": "string"},
        "options": {"type": "string", "description": "With escalate: the owner's choices. Otherwise empty."},
        "recommendation": {"type": "string", "description": "With escalate: your choice. Otherwise empty."},
    },
    "required": ["verdict", "reason"],
    "additionalProperties": False,
}


class Verdict(Asking):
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
    ruling = _rule(trial, "judge_change", trial.attempt.position.tree)
    if ruling.verdict == "accept":
        return None
    if ruling.verdict == "escalate":
        _escalate(trial, ruling, f"The judge held back iteration {trial.label}: perpetuum restore {trial.label}")
        return Refusal(step="judge", reason=f"{ASKS}: {one_line(ruling.reason)}", repairable=False)
    return Refusal(step="judge", reason=f"the judge rejected it: {one_line(ruling.reason)}", detail=ruling.reason)


def doubt(trial: Trial) -> str | None:
    if not rules_on_claim(trial):
        return None
    ruling, last = _rule(trial, "judge_claim", trial.attempt.position.tree), trial.loop.state.last
    if ruling.verdict == "escalate":
        _escalate(trial, ruling, f"The judge could not say whether iteration {trial.label} finished the work.")
        # A question ends nothing, until the worker has heard of it and found nothing else to do.
        trial.needs_owner = last is not None and last.doubt.startswith(ASKS) and not trial.attempt.changes
        return f"{ASKS}: {ruling.reason}"
    return None if ruling.verdict == "accept" else f"the judge found gaps: {ruling.reason}"


def _judging(trial: Trial) -> str:
    driver = trial.loop.state.driver
    return trial.settings.judging(driver.kind if driver else "session")


def _escalate(trial: Trial, ruling: Verdict, context: str) -> None:
    question = ruling.question or ruling.reason or f"Is the work of iteration {trial.label} what you want?"
    context = f"{context} {ruling.reason}" if ruling.question else context
    with trial.loop.locked() as state:
        trial.loop.record(*ask(state, question, options=ruling.choices, context=context, unit=trial.assignment.unit))


def _rule(trial: Trial, prompt: str, base: str) -> Verdict:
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
    return verdict.model_copy(update={"reason": reason})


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


def _too_late(trial: Trial) -> Ended | None:
    """A session's last turn always ends after --max-time, and still gets its verdict."""
    state = trial.loop.state
    by_runner = state.driver is not None and state.driver.kind != "session"
    return out_of_time(trial.settings, state, trial.loop.clock.now()) if by_runner else None


def _call(trial: Trial, prompt: str) -> Verdict:
    loop, settings, state = trial.loop, trial.settings, trial.loop.state
    if ending := budget_spent(settings, state) or _too_late(trial):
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
        stop=lambda: trial.stop() or bool(_too_late(trial)),
    )
    agent = judge_agent(settings, host)
    turn = run_agent(loop, agent, call)
    loop.record(Spent(spend=turn.spend))
    if agent.name == "command":  # Nothing keeps it from writing, and its writing is not the worker's.
        trial.attempt = trial.ratchet.after_checks(trial.attempt, trial.label, may_reformat=False)
        trial.notes += trial.attempt.notes
    if trial.stop():
        raise Interrupted
    if turn.structured is None and (ending := _too_late(trial)):
        raise Deferred(ending)
    if turn.outage and not turn.outage.crash:
        raise Deferred(turn.outage)
    if turn.outage or turn.cut_off:
        raise NoVerdict(one_line(turn.outage.message if turn.outage else turn.cut_off or ""))
    try:
        return Verdict.model_validate(turn.structured)
    except ValidationError:
        raise NoVerdict(f"it answered: {one_line(turn.message, 100) or 'nothing'}") from None
