"""Holds a claim against the four rules, and words what they show. The second has had its say by then."""

from perpetuum.core.assurance import Assurance
from perpetuum.core.work import Measurements
from perpetuum.gate.base import Verdict
from perpetuum.gate.claim import clean_run, final, hidden, sight
from perpetuum.gate.outcomes import SKIPPED
from perpetuum.gate.owners.lineage import Lineage, all_of, recorded_tests
from perpetuum.gate.owners.owners_tests import OwnersTests

MOST_WEAKENED = 20


def assure(verdict: Verdict, owners: OwnersTests, *, judged: bool) -> Assurance:
    """`judged`: a judge will have to accept the work too, and can verify what no check sees."""
    settings, measured = owners.terms.settings, verdict.measured
    assurance = Assurance(tree=verdict.trees.tree, weakened=verdict.weakened[:MOST_WEAKENED])
    assurance = clean_run.examine(assurance, owners, measured)
    if doubt := assurance.doubt or final.doubt_of_final_checks(owners):
        return assurance.model_copy(update={"doubt": doubt})
    unseen = hidden.examine(owners, measured) if settings.hidden else Assurance(tree="")
    if unseen.doubt:
        return assurance.model_copy(update={"doubt": unseen.doubt})
    seen = sight.Sight() if assurance.lacking else sight.examine(owners, measured, verdict.unmeasured)
    where = "in the checkout" if settings.no_clean_copy else "in a clean copy"
    shown = (
        seen.shown,
        _of_owners_tests(verdict, owners, measured),
        f"confirmed {where}" if settings.has_checks and not assurance.lacking else "",
        "the final checks pass" if settings.final_check else "",
        *unseen.shown,
        "the judge accepted it" if judged else "",
    )
    no_copy = owners.origin.copy_fault if settings.final_check and not settings.no_clean_copy else ""
    lacking = assurance.lacking or no_copy or unseen.lacking or ("" if judged else seen.lacking)
    return assurance.model_copy(update={"shown": tuple(filter(None, shown)), "lacking": lacking})


def _of_owners_tests(verdict: Verdict, owners: OwnersTests, measured: Measurements) -> str:
    terms, records = owners.terms, owners.tools.records
    if not terms.settings.has_checks or (measured.checks and len(verdict.unmeasured) == len(measured.checks)):
        return ""
    lineage, tests = Lineage.of(measured, records), all_of(recorded_tests(measured, records))
    count = sum(len(outcomes.replace(SKIPPED, "")) for name, outcomes in tests.items() if not lineage.is_agents(name))
    yours, one = f"your {count:,} tests" if count > 1 else "your test" if count else "your tests", count == 1
    edited = any(each.part and not each.adds_only for each in owners.in_all.differences)
    if verdict.open_changes(terms) or owners.tools.objects.diff(owners.origin.code, owners.tree):
        return f"{yours} pass{'es' * one}, with the changes that the agent declared"
    if terms.settings.allow_test_changes and owners.in_all.differences:
        return f"{yours} pass{'es' * one}, with changes that --allow-test-changes let through"
    if edited:
        return f"{yours} pass{'es' * one} as you left {'it' if one else 'them'}"
    return f"{yours} {'is' if one else 'are'} unchanged" if count else ""
