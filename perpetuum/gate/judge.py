"""What follows from a judge's opinion of a change and, on a claim, of the whole repository against the task."""

from perpetuum.core.text import one_line
from perpetuum.core.work import GAPS_FOUND, Refusal
from perpetuum.gate.base import Opinion, Referral, Terms, Tools, Verdict

ASKS = "the judge asks the owner"
REMARK_BYTES = 300


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    """Unless the ruling on a claim has covered the change."""
    if verdict.refusal or not _has_change_to_judge(verdict, terms):
        return verdict
    verdict, opinion = _consult("judge_change", verdict.trees.base, verdict, terms, tools)
    if opinion.verdict == "accept":
        return verdict._replace(remark=one_line(opinion.reason, REMARK_BYTES) if terms.origin else "")
    if opinion.verdict == "reject":
        return _rejected(verdict, opinion)
    label = tools.evidence.name
    referral = _referral(opinion, label, f"The judge held back iteration {label}: perpetuum restore {label}")
    held_back = Refusal(step="judge", reason=f"{ASKS}: {one_line(opinion.reason)}", repairable=False)
    return _rejected(verdict, opinion)._replace(refusal=held_back, referral=referral)


def examine_claim(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    since = terms.origin.code if terms.origin else verdict.trees.base
    verdict, opinion = _consult("judge_claim", since, verdict, terms, tools)
    if opinion.verdict == "accept":
        remark = one_line(opinion.reason, REMARK_BYTES) if terms.origin else ""
        return verdict._replace(verified=True, change_is_judged=True, remark=remark)
    if opinion.verdict == "reject" and opinion.keeps_change is False and _has_change_to_judge(verdict, terms):
        return _rejected(verdict, opinion)
    if opinion.verdict == "reject":
        return verdict._replace(doubt=f"{GAPS_FOUND}{opinion.reason}", change_is_judged=bool(opinion.keeps_change))
    label = tools.evidence.name
    return verdict._replace(
        doubt=f"{ASKS}: {opinion.reason}",
        referral=_referral(opinion, label, f"The judge could not say whether iteration {label} finished the work."),
        # A question ends nothing, until the worker has heard of it and found nothing else to do.
        needs_owner=terms.referred_before and not verdict.trees.changes,
    )


def _has_change_to_judge(verdict: Verdict, terms: Terms) -> bool:
    return terms.judging == "always" and bool(verdict.trees.changes) and not verdict.change_is_judged


def _rejected(verdict: Verdict, opinion: Opinion) -> Verdict:
    """Whatever was found of a claim that came with it is void."""
    refusal = Refusal(step="judge", reason=f"the judge rejected it: {one_line(opinion.reason)}", detail=opinion.reason)
    return verdict._replace(refusal=refusal, doubt="", verified=False, assurance=None, referral=None)


def _consult(prompt: str, since: str, verdict: Verdict, terms: Terms, tools: Tools) -> tuple[Verdict, Opinion]:
    from perpetuum.gate.judge_facts import CHANGES_SHOWN, facts_for_the_judge

    with_change, notes = prompt == "judge_claim" and _has_change_to_judge(verdict, terms), list[str]()
    facts = facts_for_the_judge(since, verdict, terms, tools, tools.evidence / prompt, with_change=with_change)
    opinion = tools.judge.ask(prompt, facts, lambda: notes.extend(tools.workspace.tidy(None)[1]))
    saw_every_change = 0 < len(verdict.open_changes(terms)) <= CHANGES_SHOWN
    keeps = opinion.verdict == "accept" or (with_change and opinion.verdict == "reject" and opinion.keeps_change)
    if keeps and opinion.approves_test_changes and saw_every_change:
        change = verdict.change and verdict.change.model_copy(update={"judge_approved": not verdict.change.is_measure})
        verdict = verdict._replace(judge_approved=True, change=change)
    if opinion.verdict == "reject" and terms.origin:
        verdict = verdict._replace(objection=opinion.reason)
    return verdict.noting(*notes), opinion


def _referral(opinion: Opinion, label: str, context: str) -> Referral:
    text = opinion.question or opinion.reason or f"Is the work of iteration {label} what you want?"
    return Referral(text, opinion.options, f"{context} {opinion.reason}" if opinion.question else context)
