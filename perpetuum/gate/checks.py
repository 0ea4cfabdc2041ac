"""The owner's checks only move forward: as a whole, and test by test where they report their tests."""

from dataclasses import replace

from perpetuum.core.errors import Refused
from perpetuum.core.text import clip, count_of, one_line
from perpetuum.core.work import CheckResult, Refusal
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.gate.check_run import CheckRun, run_check
from perpetuum.gate.commands import breakdown, measuring, quoted
from perpetuum.gate.comparison import Comparison
from perpetuum.gate.edits import Edits
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.objections import DECLARE, CheckOutcome, HeldAgainst, rule
from perpetuum.gate.outcomes import PASSED, SKIPPED, RecordedTests
from perpetuum.gate.owners.lineage import Lineage

DETAIL_BYTES = 3000
EXCERPT_BYTES = 1500
CHECKS_SHOWN = 4
DIFF_BYTES = 4 * 1024**2


def baseline(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    if not terms.settings.check:
        return verdict
    with measuring(verdict, tools, at_baseline=True):
        runs = [_first_run(terms, tools, number, command) for number, command in enumerate(terms.settings.check, 1)]
    if _junit_unwritten(terms, runs):
        raise Refused(
            f"The checks passed, but none wrote {terms.settings.junit}. "
            "Make the test runner write its JUnit XML there, or correct --junit."
        )
    outcomes = (CheckOutcome(run, Comparison(run.reported.tests)) for run in runs)
    verdict = verdict._replace(checks_run=terms.settings.check)
    return verdict.having_measured(checks=tuple(_result(tools, each, RecordedTests()) for each in outcomes))


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    commands, trees = terms.settings.check, verdict.trees
    if not commands:
        return verdict.having_measured(checks=())
    before = {check.command: check for check in terms.before.checks}
    known = {command: _known(tools, before.get(command)) for command in commands}
    edits = Edits(
        lambda: tools.workspace.patch(trees, DIFF_BYTES), trees.changes, tools.stop, may_fold=bool(terms.origin)
    )
    settings, lineage = terms.settings, Lineage.of(terms.before, tools.records)

    def is_free_to_go(test: str) -> bool:
        return settings.allow_test_removal or settings.allow_test_changes or lineage.is_agents(test)

    def may_go(test: str) -> bool:
        return is_free_to_go(test) or bool(terms.origin and terms.declared)

    with measuring(verdict, tools, at_baseline=False):
        outcomes = [
            _try(terms, tools, number, each, HeldAgainst(known[each], edits, settings, may_go))
            for number, each in enumerate(commands, 1)
        ]
    if not any(each.objection for each in outcomes) and _junit_unwritten(terms, [each.run for each in outcomes]):
        outcomes[-1] = replace(outcomes[-1], objection=f"the checks passed without writing {terms.settings.junit}")
    verdict = verdict.having_measured(checks=tuple(_result(tools, each, known[each.run.command]) for each in outcomes))
    failed = (each for each in outcomes if each.objection and each.may_be_chance)
    verdict = verdict._replace(
        checks_run=commands, broken={each.run.command: tuple(each.comparison.broken) for each in failed}
    )
    verdict = verdict.noting(*(f"Flaky: {each.flaky} failed in one of two runs." for each in outcomes if each.flaky))
    if refused := [each for each in outcomes if each.objection][:CHECKS_SHOWN]:
        detail = "\n\n".join(_detail(each, DETAIL_BYTES // len(refused) - 2) for each in refused)
        if terms.origin and any(each.lost_tests for each in refused):
            detail = f"{DECLARE}\n{detail}"
        return verdict._replace(
            refusal=Refusal(step="checks", reason=one_line(refused[0].objection, 240), detail=detail)
        )
    missed = (name for each in outcomes for name in (*each.comparison.gone, *each.comparison.skipped))
    heirs = {new: old for each in outcomes for new, old in each.comparison.heirs.items()}
    verdict = verdict._replace(lost=tuple(name for name in missed if not is_free_to_go(name)), heirs=heirs)
    return verdict.noting(*(note for each in outcomes for note in _changes_of_note(each.comparison)))


def doubt(verdict: Verdict, terms: Terms) -> str | None:
    red = [check for check in verdict.measured.checks if not check.green]
    counts = {check.command: f" ({check.passed} of {check.total} tests pass)" for check in red if check.total}
    return "; ".join(f"{quoted(check.command)} still fails{counts.get(check.command, '')}" for check in red) or None


def _first_run(terms: Terms, tools: Tools, number: int, command: str) -> CheckRun:
    run = run_check(command, terms, tools, tools.evidence / f"check-{number}.log")
    if fault := breakdown(run.finished, terms.settings):
        raise Refused(f"The check {quoted(command)} {fault[0]}. {fault[1]}\n{excerpt(run.output, 600)}".strip())
    return run


def _try(terms: Terms, tools: Tools, number: int, command: str, held: HeldAgainst) -> CheckOutcome:
    first = _rule_on_run(terms, tools, f"check-{number}", command, held)
    if not first.may_be_chance:
        return first
    second = _rule_on_run(terms, tools, f"check-{number}-again", command, held)
    run, once, again = second.run, first.comparison.broken, second.comparison.broken
    if once and again and all(_passed(run, name) for name in once) and all(_passed(first.run, name) for name in again):
        # Each of them passed in one of the two runs. The check stays red, but no test has lost its pass.
        rest = replace(held.known, tests={name: was for name, was in held.known.tests.items() if name not in again})
        second = rule(run, held._replace(known=rest))
        second.comparison.tests.update({name: first.run.reported.tests[name] for name in again})
    return second if second.objection else replace(second, flaky=one_line(", ".join(once + again)) or quoted(command))


def _rule_on_run(terms: Terms, tools: Tools, name: str, command: str, held: HeldAgainst) -> CheckOutcome:
    """Under -x, a new failing test could hide that a later one broke. Then pytest is made to go on."""
    outcome = rule(run_check(command, terms, tools, tools.evidence / f"{name}.log"), held)
    if outcome.objection or not (outcome.comparison.unproven and outcome.run.reported.can_go_on):
        return outcome
    whole = run_check(command, terms, tools, tools.evidence / f"{name}-whole.log", go_on=True)
    return outcome if whole.finished.cut else rule(whole, held)


def _passed(run: CheckRun, test: str) -> bool:
    return set(run.reported.tests.get(test, "")) == {PASSED}


def _known(tools: Tools, check: CheckResult | None) -> RecordedTests:
    if check and check.results:
        return RecordedTests.load(tools.records / check.results)
    return RecordedTests(locked=bool(check and check.green))


def _junit_unwritten(terms: Terms, runs: list[CheckRun]) -> bool:
    """A red check may have failed before it got to its tests."""
    return bool(terms.settings.junit) and all(run.green and not run.reported.has_junit for run in runs)


def _result(tools: Tools, outcome: CheckOutcome, before: RecordedTests) -> CheckResult:
    run, green = outcome.run, outcome.green
    reports = run.reported.reports if green else max(run.reported.reports, before.reports)
    # What a refused attempt did to the tests is shown, but never remembered.
    now = RecordedTests(outcome.comparison.tests, reports, before.locked or green, outcome.comparison.partial)
    known = before if outcome.objection else now
    outcomes = "".join((run.reported.tests if outcome.objection else known.tests).values()).replace(SKIPPED, "")
    return CheckResult(
        command=run.command,
        green=green,
        results=known.save(tools.records) if known.tests or known.locked != green else None,
        passed=outcomes.count(PASSED) if run.reported.tests else None,
        total=len(outcomes) if run.reported.tests else None,
        excerpt="" if green else outcome.describe(EXCERPT_BYTES),
        fingerprint="" if green else outcome.fingerprint(),
    )


def _detail(outcome: CheckOutcome, size: int) -> str:
    title = f"$ {one_line(outcome.run.command, 120)}\n"
    return clip(title + outcome.describe(size - len(title.encode())), size)


def _changes_of_note(comparison: Comparison) -> list[str]:
    renamed = [f"{old} → {new}" for old, new in comparison.renamed]
    kinds = {
        "removed": comparison.gone,
        "now skipped": comparison.skipped,
        "taken as renamed": renamed,
        "not run, because the check stopped at a failure": comparison.unproven,
    }
    return [
        f"{count_of(len(tests), 'test')} {kind}: {one_line(', '.join(tests[:5]), 300)}"
        for kind, tests in kinds.items()
        if tests
    ]
