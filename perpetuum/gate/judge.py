"""What follows from a judge's opinion of a change and, on a claim, of the whole repository against the task."""

from perpetuum.core.text import one_line
from perpetuum.core.work import Refusal
from perpetuum.gate.base import Opinion, Referral, Terms, Tools, Verdict

ASKS = "the judge asks the owner"


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    if terms.judging != "always" or not verdict.trees.changes:
        return verdict
    verdict, opinion = _consult("judge_change", verdict.trees.base, verdict, terms, tools)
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
    since = terms.origin.code if terms.origin else verdict.trees.base
    verdict, opinion = _consult("judge_claim", since, verdict, terms, tools)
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


def _consult(prompt: str, since: str, verdict: Verdict, terms: Terms, tools: Tools) -> tuple[Verdict, Opinion]:
    from perpetuum.gate.judge_facts import CHANGES_SHOWN, facts_for_the_judge

    facts, notes = (
        facts_for_the_judge(since, verdict, terms, tools, tools.evidence / prompt / "whole.diff"),
        list[str](),
    )
    opinion = tools.judge.ask(prompt, facts, lambda: notes.extend(tools.workspace.tidy(None)[1]))
    saw_every_change = 0 < len(verdict.open_changes(terms)) <= CHANGES_SHOWN
    if opinion.verdict == "accept" and opinion.approves_test_changes and saw_every_change:
        change = verdict.change and verdict.change.model_copy(update={"judge_approved": not verdict.change.is_measure})
        verdict = verdict._replace(judge_approved=True, change=change)
    if opinion.verdict == "reject" and terms.origin:
        verdict = verdict._replace(objection=opinion.reason)
    return verdict.noting(*notes), opinion


def _referral(opinion: Opinion, label: str, context: str) -> Referral:
    text = opinion.question or opinion.reason or f"Is the work of iteration {label} what you want?"
    return Referral(text, opinion.options, f"{context} {opinion.reason}" if opinion.question else context)
