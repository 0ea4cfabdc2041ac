"""The owner's checks only move forward: as a whole, and test by test where they report their tests."""

from dataclasses import replace

from perpetuum.core.errors import Refused
from perpetuum.core.text import clip, count_of, one_line
from perpetuum.core.work import CheckResult, Refusal
from perpetuum.gate.check_run import CheckRun, run_check
from perpetuum.gate.commands import breakdown, measuring, quoted
from perpetuum.gate.comparison import Comparison
from perpetuum.gate.edits import Edits
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.outcomes import PASSED, SKIPPED, Known
from perpetuum.gate.rulings import Ruling, rule
from perpetuum.gate.trial import Trial

DETAIL_BYTES = 3000
EXCERPT_BYTES = 1500
CHECKS_SHOWN = 4
DIFF_BYTES = 4 * 1024**2


def baseline(trial: Trial) -> None:
    runs = []
    if trial.settings.check:
        with measuring(trial, at_baseline=True):
            runs = [_first_run(trial, number, command) for number, command in enumerate(trial.settings.check, 1)]
    if runs and _junit_unwritten(trial, runs):
        raise Refused(
            f"The checks passed, but none wrote {trial.settings.junit}. "
            "Make the test runner write its JUnit XML there, or correct --junit."
        )
    _record(trial, [_result(trial, Ruling(run, Comparison(run.reported.tests)), Known()) for run in runs])


def examine(trial: Trial) -> Refusal | None:
    commands, attempt = trial.settings.check, trial.attempt
    if not commands:
        _record(trial, [])
        return None
    before = {check.command: check for check in trial.before.checks}
    known = {command: _known(trial, before.get(command)) for command in commands}
    edits = Edits(lambda: trial.ratchet.diff(attempt.position.tree, attempt.tree, DIFF_BYTES), attempt.changes)
    with measuring(trial, at_baseline=False):
        rulings = [_try(trial, number, each, known[each], edits) for number, each in enumerate(commands, 1)]
    if not any(each.objection for each in rulings) and _junit_unwritten(trial, [each.run for each in rulings]):
        rulings[-1] = replace(rulings[-1], objection=f"the checks passed without writing {trial.settings.junit}")
    _record(trial, [_result(trial, each, known[each.run.command]) for each in rulings])
    if refused := [each for each in rulings if each.objection][:CHECKS_SHOWN]:
        detail = "\n\n".join(_detail(each, DETAIL_BYTES // len(refused) - 2) for each in refused)
        return Refusal(step="checks", reason=one_line(refused[0].objection, 240), detail=detail)
    for ruling in rulings:
        trial.notes += _changes_of_note(ruling.comparison)
    return None


def doubt(trial: Trial) -> str | None:
    red = [check for check in trial.standing.checks if not check.green]
    counts = {check.command: f" ({check.passed} of {check.total} tests pass)" for check in red if check.total}
    return "; ".join(f"{quoted(check.command)} still fails{counts.get(check.command, '')}" for check in red) or None


def _first_run(trial: Trial, number: int, command: str) -> CheckRun:
    run = run_check(trial, command, trial.evidence / f"check-{number}.log")
    if fault := breakdown(run.finished, trial.settings):
        raise Refused(f"The check {quoted(command)} {fault[0]}. {fault[1]}\n{excerpt(run.output, 600)}".strip())
    if run.reported.problem:
        trial.notes.append(f"{quoted(command)} counts as failing: {run.reported.problem}")
    return run


def _try(trial: Trial, number: int, command: str, known: Known, edits: Edits) -> Ruling:
    first = _rule_on_run(trial, f"check-{number}", command, known, edits)
    if not first.may_be_chance:
        return first
    second = _rule_on_run(trial, f"check-{number}-again", command, known, edits)
    run, once, again = second.run, first.comparison.broken, second.comparison.broken
    if once and again and all(_passed(run, name) for name in once) and all(_passed(first.run, name) for name in again):
        # Each of them passed in one of the two runs. The check stays red, but no test has lost its pass.
        rest = replace(known, tests={name: was for name, was in known.tests.items() if name not in again})
        second = rule(run, rest, edits, trial.settings)
        second.comparison.tests.update({name: first.run.reported.tests[name] for name in again})
    if not second.objection:
        trial.notes.append(f"Flaky: {one_line(', '.join(once + again)) or quoted(command)} failed in one of two runs.")
    return second


def _rule_on_run(trial: Trial, name: str, command: str, known: Known, edits: Edits) -> Ruling:
    """Under -x, a new failing test could hide that a later one broke. Then pytest is made to go on."""
    ruling = rule(run_check(trial, command, trial.evidence / f"{name}.log"), known, edits, trial.settings)
    if ruling.objection or not (ruling.comparison.unproven and ruling.run.reported.can_go_on):
        return ruling
    whole = run_check(trial, command, trial.evidence / f"{name}-whole.log", go_on=True)
    return ruling if whole.finished.cut else rule(whole, known, edits, trial.settings)


def _passed(run: CheckRun, test: str) -> bool:
    return set(run.reported.tests.get(test, "")) == {PASSED}


def _known(trial: Trial, check: CheckResult | None) -> Known:
    if check and check.results:
        return Known.load(trial.loop.folder / check.results)
    return Known(locked=bool(check and check.green))


def _junit_unwritten(trial: Trial, runs: list[CheckRun]) -> bool:
    """A red check may have failed before it got to its tests."""
    return bool(trial.settings.junit) and all(run.green and not run.reported.has_junit for run in runs)


def _result(trial: Trial, ruling: Ruling, before: Known) -> CheckResult:
    run, green = ruling.run, ruling.green
    reports = run.reported.reports if green else max(run.reported.reports, before.reports)
    # What a refused attempt did to the tests is shown, but never remembered.
    now = Known(ruling.comparison.tests, reports, before.locked or green, ruling.comparison.partial)
    known = before if ruling.objection else now
    outcomes = "".join((run.reported.tests if ruling.objection else known.tests).values()).replace(SKIPPED, "")
    return CheckResult(
        command=run.command,
        green=green,
        results=known.save(trial.loop.folder) if known.tests or known.locked != green else None,
        passed=outcomes.count(PASSED) if run.reported.tests else None,
        total=len(outcomes) if run.reported.tests else None,
        excerpt="" if green else ruling.describe(EXCERPT_BYTES),
        fingerprint="" if green else ruling.fingerprint(),
    )


def _detail(ruling: Ruling, size: int) -> str:
    title = f"$ {one_line(ruling.run.command, 120)}\n"
    return clip(title + ruling.describe(size - len(title.encode())), size)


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


def _record(trial: Trial, results: list[CheckResult]) -> None:
    trial.standing = trial.standing.model_copy(update={"checks": tuple(results)})
