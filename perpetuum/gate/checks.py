"""The owner's checks only move forward: as a whole, and test by test where they report their tests."""

from dataclasses import replace

from perpetuum.core.errors import Refused
from perpetuum.core.text import count_of, one_line
from perpetuum.core.work import CheckResult, Refusal
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.gate.check_run import CheckRun, run_check
from perpetuum.gate.check_trial import CheckTrial
from perpetuum.gate.commands import breakdown, measuring, quoted
from perpetuum.gate.comparison import Comparison
from perpetuum.gate.edits import Edits
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.memory import Memory, Recalled
from perpetuum.gate.objections import DECLARE, KEEP_TESTS, CheckOutcome, HeldAgainst
from perpetuum.gate.outcomes import PASSED, SKIPPED, RecordedTests
from perpetuum.gate.owners.lineage import Lineage
from perpetuum.workspace.in_place import InPlace

DETAIL_BYTES = 3000
EXCERPT_BYTES = 1500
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
    return verdict.having_measured(checks=tuple(_result(tools, each, RecordedTests()) for each in outcomes))


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    commands, trees = terms.settings.check, verdict.trees
    if not commands:
        return verdict.having_measured(checks=())
    before = {check.command: check for check in terms.before.checks}
    known = {command: RecordedTests.of(before.get(command), tools.records) for command in commands}
    edits = Edits(
        lambda: tools.workspace.patch(trees, DIFF_BYTES), trees.changes, tools.stop, may_fold=bool(terms.origin)
    )
    settings, lineage = terms.settings, Lineage.of(terms.before, tools.records)

    def is_free_to_go(test: str) -> bool:
        return settings.allow_test_removal or settings.allow_test_changes or lineage.is_agents(test)

    def may_go(test: str) -> bool:
        return is_free_to_go(test) or bool(terms.origin and terms.declared)

    if terms.afresh:
        tools.memory.forget()
    outcomes = list[CheckOutcome]()
    with measuring(verdict, tools, at_baseline=False):
        for number, command in enumerate(commands, 1):
            held = HeldAgainst(known[command], edits, settings, may_go)
            outcomes.append(outcome := _try(number, command, held, trees.tree, terms, tools))
            if outcome.objection:
                break
    if not outcomes[-1].objection and _junit_unwritten(terms, [each.run for each in outcomes]):
        outcomes[-1] = replace(outcomes[-1], objection=f"the checks passed without writing {terms.settings.junit}")
    results = [_result(tools, each, known[each.run.command]) for each in outcomes]
    if not trees.changes:  # What is known of the checks that did not run is of this very tree.
        results += [before[command] for command in commands[len(outcomes) :] if command in before]
    verdict = verdict.having_measured(checks=tuple(results))
    verdict = verdict.noting(*(f"Flaky: {each.flaky} failed in one of two runs." for each in outcomes if each.flaky))
    if outcomes[-1].objection:
        return _refused(verdict, outcomes[-1], commands[len(outcomes) :], terms)
    missed = (name for each in outcomes for name in (*each.comparison.gone, *each.comparison.skipped))
    heirs = {new: old for each in outcomes for new, old in each.comparison.heirs.items()}
    verdict = verdict._replace(lost=tuple(name for name in missed if not is_free_to_go(name)), heirs=heirs)
    return verdict.noting(*(note for each in outcomes for note in _changes_of_note(each.comparison)))


def doubt(verdict: Verdict, terms: Terms) -> str | None:
    red = [check for check in verdict.measured.checks if not check.green]
    counted = (check for check in red if check.total and check.passed != check.total)
    counts = {check.command: f" ({check.passed} of {check.total} tests pass)" for check in counted}
    return "; ".join(f"{quoted(check.command)} still fails{counts.get(check.command, '')}" for check in red) or None


def _first_run(terms: Terms, tools: Tools, number: int, command: str) -> CheckRun:
    memory = _memory_of(tools)
    started, run = memory.now(), run_check(command, terms, tools, tools.evidence / f"check-{number}.log")
    if fault := breakdown(run.finished, terms.settings):
        raise Refused(f"The check {quoted(command)} {fault[0]}. {fault[1]}\n{excerpt(run.output, 600)}".strip())
    memory.keep_once_settled(command, Recalled(run.stored(), memory.turn), started)
    return run


def _try(number: int, command: str, held: HeldAgainst, tree: str, terms: Terms, tools: Tools) -> CheckOutcome:
    memory, trial = _memory_of(tools), CheckTrial(command, f"check-{number}", held, terms, tools)
    stored, turn = memory.recall(tree, command) or (None, None)
    earlier, is_recent, started = stored and CheckRun.restored(stored), turn == memory.turn, memory.now()
    # With no copy, the run in the workspace is all that a claim rests on.
    if earlier and (is_recent or not earlier.green or terms.can_copy):
        outcome = trial.given(earlier, of_this_turn=is_recent)
    else:
        outcome = trial.afresh()
    turn = turn if turn and not trial.ran_in_full else memory.turn
    memory.keep_once_settled(command, Recalled(outcome.run.stored(), turn), started if trial.ran_in_full else None)
    return outcome


def _memory_of(tools: Tools) -> Memory:
    return tools.memory if isinstance(tools.workspace, InPlace) else Memory()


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


def _refused(verdict: Verdict, outcome: CheckOutcome, not_run: tuple[str, ...], terms: Terms) -> Verdict:
    head, rule = f"$ {one_line(outcome.run.command, 120)}\n", DECLARE if terms.origin else KEEP_TESTS
    tail = f"\nNot run, as that came first: {one_line(', '.join(map(quoted, not_run)), 300)}" if not_run else ""
    detail = head + outcome.describe(DETAIL_BYTES - len((head + tail).encode()), rule) + tail
    return verdict._replace(
        refusal=Refusal(step="checks", reason=one_line(outcome.objection, 240), detail=detail),
        broken={outcome.run.command: tuple(sorted(outcome.comparison.broken))} if outcome.may_be_chance else {},
    )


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
