"""What follows from a judge's opinion of a change and, on a claim, of the whole repository against the task."""

from perpetuum.core.text import one_line, redact
from perpetuum.core.work import Refusal
from perpetuum.gate.base import Opinion, Referral, Terms, Tools, Verdict

DIFF_BYTES = 60_000
ASKS = "the judge asks the owner"


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    if terms.judging != "always" or not verdict.trees.changes:
        return verdict
    verdict, opinion = _consult("judge_change", verdict, tools)
    if opinion.verdict == "accept":
        return verdict
    label, reason = tools.evidence.name, one_line(opinion.reason)
    if opinion.verdict == "reject":
        rejection = Refusal(step="judge", reason=f"the judge rejected it: {reason}", detail=opinion.reason)
        return verdict._replace(refusal=rejection)
    return verdict._replace(
        refusal=Refusal(step="judge", reason=f"{ASKS}: {reason}", repairable=False),
        referral=_referral(opinion, label, f"The judge held back iteration {label}: perpetuum restore {label}"),
    )


def examine_claim(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    verdict, opinion = _consult("judge_claim", verdict, tools)
    if opinion.verdict == "accept":
        return verdict._replace(verified=True)
    if opinion.verdict == "reject":
        return verdict._replace(doubt=f"the judge found gaps: {opinion.reason}")
    label = tools.evidence.name
    return verdict._replace(
        doubt=f"{ASKS}: {opinion.reason}",
        referral=_referral(opinion, label, f"The judge could not say whether iteration {label} finished the work."),
        # A question ends nothing, until the worker has heard of it and found nothing else to do.
        needs_owner=terms.referred_before and not verdict.trees.changes,
    )


def _consult(prompt: str, verdict: Verdict, tools: Tools) -> tuple[Verdict, Opinion]:
    diff, measured = redact(tools.workspace.patch(verdict.trees, DIFF_BYTES)), verdict.measured
    checks, notes = [check.model_dump() for check in measured.checks], list[str]()
    facts = {"diff": diff, "checks": checks, "metric": measured.metric, "proof": verdict.proof}
    opinion = tools.judge.ask(prompt, facts, lambda: notes.extend(tools.workspace.tidy(None)[1]))
    return verdict.noting(*notes), opinion


def _referral(opinion: Opinion, label: str, context: str) -> Referral:
    text = opinion.question or opinion.reason or f"Is the work of iteration {label} what you want?"
    return Referral(text, opinion.options, f"{context} {opinion.reason}" if opinion.question else context)
