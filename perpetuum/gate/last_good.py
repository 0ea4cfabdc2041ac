"""Runs a check that an attempt failed on the last good tree, to tell the attempt's faults from the machine's."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.text import one_line, only_words
from perpetuum.core.work import CheckResult
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.check_run import CheckRun, run_check
from perpetuum.gate.commands import breakdown, quoted
from perpetuum.gate.comparison import Comparison
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.objections import CheckOutcome, named
from perpetuum.gate.outcomes import FAILED, PASSED, SKIPPED, RecordedTests, failing

SPARABLE_SHARE = 0.25
"""With more of the tests gone, the rest is too little to gate a night's work."""
EXCERPT_BYTES = 1500
CAUSE_BYTES = 400
CHARACTERS_COMPARED = 80


class Decay(NamedTuple):
    """A check does worse than it did on the very same tree."""

    run: CheckRun
    known: RecordedTests
    fault: str
    """Why it gave no verdict at all, if it gave none."""

    @property
    def tests(self) -> list[str]:
        """Those that passed, and now fail."""
        passed = self._passed
        return [name for name in failing(self.run.reported.tests) if name in passed]

    @property
    def can_be_spared(self) -> bool:
        passed = self._passed
        rest = list(filter(self.run.passed, passed))
        few = len(passed) - len(rest) <= max(1, len(passed) * SPARABLE_SHARE)
        return bool(self.tests and rest and few and not self.fault)

    @property
    def what(self) -> str:
        if self.tests and not self.fault:
            return named(self.tests, "fails", "fail")
        return f"{quoted(self.run.command)} {self.fault or 'fails'}"

    @property
    def cause(self) -> str:
        message = self.tests and self.run.reported.messages.get(self.tests[0])
        return one_line(message or excerpt(self.run.output, CAUSE_BYTES), CAUSE_BYTES) or "no output"

    def shows_in(self, failed: CheckResult) -> bool:
        """Whether the attempt's run failed in the same words."""
        last_line = excerpt(self.run.output, CAUSE_BYTES).rpartition("\n")[2]
        words = only_words(self.run.reported.messages.get(self.tests[0], "") if self.tests else last_line)
        return bool(words) and words[:CHARACTERS_COMPARED] in only_words(failed.excerpt)

    def without_them(self, records: Path) -> CheckResult:
        """The last good tree's result from now on."""
        known = replace(self.known, tests=self.known.tests | dict.fromkeys(self.tests, FAILED))
        outcome, counted = CheckOutcome(self.run, Comparison()), "".join(known.tests.values()).replace(SKIPPED, "")
        return CheckResult(
            command=self.run.command,
            green=False,
            results=known.save(records),
            passed=counted.count(PASSED),
            total=len(counted),
            excerpt=outcome.describe(EXCERPT_BYTES),
            fingerprint=outcome.fingerprint(),
        )

    @property
    def _passed(self) -> set[str]:
        return {name for name, outcomes in self.known.tests.items() if set(outcomes) == {PASSED}}


def decay_of(command: str, tests: Collection[str], terms: Terms, tools: Tools) -> Decay | None:
    """The workspace holds the last good tree. `tests` are those that the attempt was refused for, if any were named."""
    check = next((each for each in terms.before.checks if each.command == command), None)
    known, log = RecordedTests.of(check, tools.records), tools.evidence / "last-good-tree.log"
    run = run_check(command, terms, tools, log, go_on=True, only=tests)
    if run.narrowed and not _all_pass(run, tests):  # Some tests cannot run alone.
        run = run_check(command, terms, tools, log, go_on=True)
    fault = breakdown(run.finished, terms.settings)
    if run.green or _all_pass(run, tests):
        return None
    decay = Decay(run, known, fault[0] if fault else "")
    ran = run.reported.tests
    has_stopped = any(name not in ran for name in tests if name in known.tests) or (known.expects_tests and not ran)
    return decay if decay.tests or fault or has_stopped or (known.locked and not failing(known.tests)) else None


def _all_pass(run: CheckRun, tests: Collection[str]) -> bool:
    return bool(tests) and all(map(run.passed, tests))
