"""What follows from a judge's opinion of a change and, on a claim, of the whole repository against the task."""

from perpetuum.core.text import one_line
from perpetuum.core.work import Refusal
from perpetuum.gate.base import Opinion, Referral, Terms, Tools, Verdict
from perpetuum.gate.judge_diff import for_the_judge
from perpetuum.gate.outcomes import SKIPPED
from perpetuum.gate.owners import file_names
from perpetuum.gate.owners.lineage import all_of, recorded_tests
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.system.files import listing

TESTS_NAMED = 30
NAMES_BYTES = 3000
CHANGES_SHOWN = 10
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
    """`since` is the tree at which its diff starts."""
    measured, notes = verdict.measured, list[str]()
    changes = [each for each in (*terms.open_changes, verdict.change) if each and each.after not in verdict.withdrawn]
    skipped = [name for name, each in all_of(recorded_tests(measured, tools.records)).items() if SKIPPED in each]
    is_test = (
        OwnersTests(terms.origin, verdict.trees, terms, tools).inventory.part_of if terms.origin else file_names.is_test
    )
    whole = tools.evidence / prompt / "whole.diff"
    facts = {
        "diff": for_the_judge(tools.objects, since, verdict.trees.tree, lambda path: bool(is_test(path)), whole),
        "checks": [check.model_dump() for check in measured.checks],
        "metric": measured.metric,
        "proof": verdict.proof,
        "skipped": one_line(listing(skipped, TESTS_NAMED), NAMES_BYTES),
        "weakened": one_line(listing(verdict.weakened, TESTS_NAMED), NAMES_BYTES),
        "changes": [each.model_dump() for each in changes[-CHANGES_SHOWN:]],
        "objection": terms.objection,
        "shown": [] if not verdict.assurance else verdict.assurance.shown[:-1],
    }
    opinion = tools.judge.ask(prompt, facts, lambda: notes.extend(tools.workspace.tidy(None)[1]))
    if opinion.verdict == "accept" and opinion.approves_test_changes and 0 < len(changes) <= CHANGES_SHOWN:
        change = verdict.change and verdict.change.model_copy(update={"judge_approved": not verdict.change.is_measure})
        verdict = verdict._replace(judge_approved=True, change=change)
    if opinion.verdict == "reject" and terms.origin:
        verdict = verdict._replace(objection=opinion.reason)
    return verdict.noting(*notes), opinion


def _referral(opinion: Opinion, label: str, context: str) -> Referral:
    text = opinion.question or opinion.reason or f"Is the work of iteration {label} what you want?"
    return Referral(text, opinion.options, f"{context} {opinion.reason}" if opinion.question else context)
