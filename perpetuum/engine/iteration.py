"""One iteration, from the end of the agent's turn to its verdict: snapshot, gate, then keep, repair or set aside."""

from collections.abc import Iterable

from perpetuum.core.commit_message import commit_message, subject
from perpetuum.core.errors import Interrupted
from perpetuum.core.events import Abandoned, Intended
from perpetuum.core.state import OpenTurn
from perpetuum.core.status_block import Report
from perpetuum.core.text import clip, one_line, printable, redact
from perpetuum.core.work import Iteration, Refusal
from perpetuum.engine.custody import Custody
from perpetuum.gate import GUARDING, MEASURING, READING, STEPS, judge, metric
from perpetuum.gate.trial import Step, Trial
from perpetuum.ratchet.command import listing
from perpetuum.ratchet.ratchet import Attempt, CommitRefused, Rewritten

FILES_NAMED = 12
HOOK_OUTPUT_BYTES = 2500


def rule_on(custody: Custody, turn: OpenTurn, report: Report, attempt: Attempt) -> None:
    standing = custody.loop.state.standing
    trial = Trial(
        custody.loop, custody.ratchet, attempt, turn.label, standing, standing, custody.stop, turn.assignment, report
    )
    trial.notes += attempt.notes
    refusal = _gate(trial)
    if refusal is None and trial.attempt.changes:
        refusal = _keep(custody, trial, turn)
        if refusal is None:
            return
    iteration = _verdict(trial, turn, refusal)
    if iteration.outcome == "set_aside" and refusal:
        custody.may_restore(trial.attempt, refusal.reason)
    _intend(trial, iteration)
    if iteration.outcome == "set_aside":
        custody.ratchet.set_aside(trial.attempt, turn.label)
    custody.conclude(iteration)


def _gate(trial: Trial) -> Refusal | None:
    worth_measuring = trial.assignment.role == "worker" and (trial.attempt.changes or trial.report.claim)
    return (
        _first_refusal(GUARDING, trial)
        or (_measure(trial) if worth_measuring else None)
        or _first_refusal(READING, trial)
    )


def _measure(trial: Trial) -> Refusal | None:
    """What is committed is what passed: where a check reformats the attempt, the result is measured in its turn."""
    for _ in range(2):
        tested, trial.standing = trial.attempt, trial.before
        refusal = next(filter(None, (_examine_and_tidy(step, trial) for step in MEASURING)), None)
        if trial.attempt.tree == tested.tree:
            return refusal
    files = listing({change.path for change in set(tested.changes) ^ set(trial.attempt.changes)})
    reason = one_line(f"the checks change the attempt's files every time they run: {files}")
    return refusal or Refusal(step="checks", reason=reason, detail="If these are their output, have git ignore them.")


def _examine_and_tidy(step: Step, trial: Trial) -> Refusal | None:
    """After each step, or the agent's tests could rewrite the metric's script just before it runs."""
    ran_before, trial.ran_commands = trial.ran_commands, False
    try:
        return step.examine(trial)
    finally:
        if trial.ran_commands:
            trial.attempt = trial.ratchet.after_checks(trial.attempt, trial.label)
            trial.notes += trial.attempt.notes
        trial.ran_commands |= ran_before


def _first_refusal(steps: Iterable[Step], trial: Trial) -> Refusal | None:
    return next(filter(None, (step.examine(trial) for step in steps)), None)


def _keep(custody: Custody, trial: Trial, turn: OpenTurn) -> Refusal | None:
    """The owner's commit hooks have the last word. What they rewrite goes through the gate again, once."""
    loop = trial.loop
    for _ in range(2):
        iteration = _verdict(trial, turn, None)
        _intend(trial, iteration)
        message = commit_message(loop.name, iteration, loop.state.agent_messages)
        try:
            kept = trial.ratchet.keep(trial.attempt, message, timeout=loop.settings.check_timeout.total_seconds())
        except CommitRefused as refused:
            loop.record(Abandoned())
            trial.attempt = trial.ratchet.after_checks(trial.attempt, trial.label)
            output = redact(printable(str(refused)))[-HOOK_OUTPUT_BYTES:]
            return Refusal(step="commit", reason="a commit hook refused it", detail=output)
        except Rewritten:
            loop.record(Abandoned())
            trial.attempt = custody.collect(turn.label)
            if refusal := _gate(trial):
                return refusal
            if not trial.attempt.changes:
                return Refusal(step="commit", reason="a commit hook undid the change")
        else:
            custody.conclude(iteration, kept)
            return None
    return Refusal(step="commit", reason="a commit hook changes the files every time it runs")


def _intend(trial: Trial, iteration: Iteration) -> None:
    with trial.loop.locked() as state:
        if not state.active:
            raise Interrupted
        trial.loop.record(Intended(iteration=iteration, position=trial.attempt.position, standing=trial.standing))


def _verdict(trial: Trial, turn: OpenTurn, refusal: Refusal | None) -> Iteration:
    state, settings, report, changes = trial.loop.state, trial.settings, trial.report, trial.attempt.changes
    worker = turn.assignment.role == "worker"
    on_target = bool(changes) and metric.target_reached(settings, trial.standing.metric)
    claimed = worker and (report.claim or on_target)
    # One piece of a task may be done while a check that was red all along waits for a later piece.
    doubters = (*GUARDING, *READING) if turn.assignment.goal else STEPS
    measures_agree = bool(settings.check or settings.target is not None) and trial.standing.green
    doubt = next(filter(None, (step.doubt(trial) for step in doubters)), "") if claimed and not refusal else ""
    confirmed = claimed and not refusal and not doubt
    blocked = worker and (report.status == "BLOCKED" or trial.needs_owner)
    repairable = refusal and refusal.repairable and state.repairs_used < settings.repairs and not blocked
    number = state.iterations + worker
    measured = trial.ran_commands and (refusal is None or refusal.step != "checks")
    return Iteration(
        number=number,
        label=turn.label,
        assignment=turn.assignment,
        started_at=turn.started_at,
        outcome="unchanged" if not changes else "kept" if not refusal else "repair" if repairable else "set_aside",
        tree=trial.attempt.tree,
        files=tuple(one_line(change.path) for change in changes[:FILES_NAMED]),
        summary=subject(report.summary, state.agent_messages, number) if changes else report.summary,
        decisions=report.decisions,
        next=report.next,
        claimed=claimed,
        confirmed=confirmed,
        verified=confirmed and (measures_agree or judge.rules_on_claim(trial)),
        doubt=clip(doubt, 2500),
        proof=trial.proof,
        blocked=blocked,
        refusal=refusal,
        tests_before=trial.before.tests,
        tests=trial.standing.tests,
        metric=trial.standing.metric if measured else None,
        notes=tuple(dict.fromkeys(one_line(note, 400) for note in trial.notes)),
    )
