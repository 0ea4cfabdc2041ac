"""An undeclared change to the owner's tests is refused, and a declared one goes to the owner."""

from perpetuum.core.assurance import in_words
from perpetuum.core.text import one_line
from perpetuum.core.work import Refusal
from perpetuum.gate.base import Verdict
from perpetuum.gate.objections import DECLARE, named
from perpetuum.gate.outcomes import FAILED, PASSED, SKIPPED, Tests
from perpetuum.gate.owners import assertions
from perpetuum.gate.owners.contest import Result, failed_at_start
from perpetuum.gate.owners.declaration import declared_change, likely_files, repeats
from perpetuum.gate.owners.lineage import Lineage, all_of
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.gate.owners.trial import Findings, checks_without_owners_tests, run_owners_versions
from perpetuum.system.files import listing


def examine(verdict: Verdict, owners: OwnersTests, now: Tests, lineage: Lineage) -> tuple[Verdict, Tests]:
    """`now` are the attempt's tests. Also returns what the owner's versions reported."""
    terms, found = owners.terms, Findings()
    touched, earlier = bool(owners.in_attempt.differences), Lineage.of(terms.before, owners.tools.records)
    may_end = verdict.claimed and verdict.measured.green and not terms.assignment.goal
    if not terms.settings.allow_test_changes:
        if not owners.can_copy:
            found = _on_the_diff_alone(owners)
        elif (touched or may_end) and owners.in_all.differences:
            found = run_owners_versions(owners, verdict.measured, lineage, claim=may_end)
        found = _with_losses(found, owners, [earlier.owners_name(name) for name in verdict.lost], now, lineage)
    weakened = assertions.weakened(owners.in_all)
    unmeasured = checks_without_owners_tests(owners, verdict.measured) if verdict.claimed else ()
    verdict = verdict._replace(unmeasured=unmeasured, weakened=tuple(weakened))
    if found.failing or found.lost:
        verdict = _rule_on(found, verdict, owners, lineage)
    elif just_now := set(weakened).intersection(assertions.weakened(owners.in_attempt)):
        verdict = verdict.noting(f"Of your tests, these have lost or changed an assertion: {listing(just_now)}")
    return verdict, found.reported or {}


def _on_the_diff_alone(owners: OwnersTests) -> Findings:
    """With no copy to run the owner's versions in, every edit to them counts."""
    edits = [each for each in owners.in_all.differences if not (each.adds_only and each.part == "tests")]
    lines = owners.terms.settings.check
    if not edits or (
        all(each.adds_only for each in edits)
        and not any(owners.inventory.has_tests_for(n, counted=False) for n in lines)
    ):
        return Findings()
    red = [start for start in owners.start.values() if not start.green]
    is_measure = any(failed_at_start(each.path, start) for each in edits for start in red)
    return Findings(failing=tuple(each.path for each in edits), is_measure=is_measure)


def _with_losses(found: Findings, owners: OwnersTests, lost: list[str], now: Tests, lineage: Lineage) -> Findings:
    """Adds those that the checks missed just now, and those that the owner has asked to have back."""
    running = {lineage.owners_name(name) for name, outcomes in now.items() if set(outcomes) != {SKIPPED}}
    at_start = all_of({line: start.tests for line, start in owners.start.items()})
    ran = {name for name, outcomes in at_start.items() if PASSED in outcomes or FAILED in outcomes}
    wanted = (name for change in owners.terms.declined_changes for name in change.tests if name in ran)
    missing = [] if owners.terms.settings.allow_test_removal else [name for name in wanted if name not in running]
    lost = [name for name in dict.fromkeys((*lost, *missing)) if name not in found.lost]
    whole = Result(all(start.green for start in owners.start.values() if start.tests) and bool(at_start), at_start)
    is_measure = any(failed_at_start(name, whole) for name in lost)
    return found._replace(lost=(*found.lost, *lost), is_measure=found.is_measure or is_measure)


def _rule_on(found: Findings, verdict: Verdict, owners: OwnersTests, lineage: Lineage) -> Verdict:
    terms, tests = owners.terms, list(dict.fromkeys((*found.failing, *found.lost)))
    files = listing(likely_files(tests, owners), 8)
    again = (each.is_measure for each in (*terms.open_changes, *terms.declined_changes) if set(tests) & set(each.tests))
    change = declared_change(
        tests, owners, is_measure=found.is_measure or any(again), moved=any(lineage.origins.values())
    )
    if any(repeats(change, each, owners) for each in terms.declined_changes):
        reason, cure = f"the owner declined the change to {named(tests, '', '').strip()}", "Put it back."
    elif terms.declared:
        return verdict._replace(change=change)
    elif not found.failing:
        reason, cure = named(tests, "no longer runs", "no longer run"), DECLARE
    elif not owners.can_copy:
        reason, cure = f"changed the owner's tests without saying why: {files}", DECLARE
    else:
        fails = list(map(in_words, found.failing))
        reason, cure = named(fails, "fails as the owner left it", "fail as the owner left them"), DECLARE
    detail = "\n".join(filter(None, (files and f"These are not as the owner left them: {files}.", cure, found.detail)))
    if not verdict.trees.changes:
        return verdict._replace(doubt=f"{reason}.\n{detail}")
    return verdict._replace(refusal=Refusal(step="tests", reason=one_line(reason, 240), detail=detail))
