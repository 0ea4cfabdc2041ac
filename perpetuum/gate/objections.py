"""Finds what speaks against one run of a check, and words it for the next brief."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from perpetuum.core.contract import Settings
from perpetuum.core.text import clip, one_line
from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.commands import breakdown, quoted
from perpetuum.gate.comparison import Comparison, compare, guard_unlisted
from perpetuum.gate.edits import Edits
from perpetuum.gate.excerpts import WINDOW_BYTES, excerpt, fingerprint
from perpetuum.gate.outcomes import UNLOADABLE, RecordedTests, failing
from perpetuum.system.files import read_tail

TESTS_NAMED = 8
KEEP_TESTS = "No test may be deleted or skipped. Bring these back; to rename one, change only its name."
DECLARE = (
    "Keep the owner's tests as they were. If they have to change, say why in a TEST_CHANGES: line of the status block."
)


class HeldAgainst(NamedTuple):
    known: RecordedTests
    edits: Edits
    settings: Settings
    may_go: Callable[[str], bool]
    """Whether that test may vanish or be skipped."""


@dataclass(frozen=True)
class CheckOutcome:
    run: CheckRun
    comparison: Comparison
    objection: str = ""
    may_be_chance: bool = False
    flaky: str = ""
    """What failed in only one of two runs."""

    @property
    def green(self) -> bool:
        return self.run.green and not self.objection

    @property
    def lost_tests(self) -> list[str]:
        """If they are what speaks against it."""
        return self.comparison.gone + self.comparison.skipped if self.objection and not self.may_be_chance else []

    def describe(self, size: int, if_lost: str = KEEP_TESTS) -> str:
        run = self.run
        if lost := self.lost_tests:
            lines = [if_lost, *_listed(lost, {})]
        else:
            lines = _listed(self._causes_first() or failing(run.reported.tests), run.reported.messages)
        head = clip("\n".join(filter(None, (one_line(run.reported.problem), *lines))), size // 2)
        output = excerpt(run.output, size - len(head.encode()) - 1)
        return clip(f"{head}\n{output}".strip() or f"Exit status {run.finished.status}, and no output.", size)

    def _causes_first(self) -> list[str]:
        """A test whose file does not load has no message of its own."""
        tests, broken = self.run.reported.tests, self.comparison.broken
        if all(name in tests for name in broken):
            return broken
        return list(dict.fromkeys([*(name for name in tests if UNLOADABLE in tests[name]), *broken]))

    def fingerprint(self) -> str:
        reported = self.run.reported
        failures = [f"{name}\n{reported.messages.get(name, '')}" for name in failing(reported.tests)]
        text = "\n".join(failures) or read_tail(self.run.output, WINDOW_BYTES)
        return fingerprint(f"{self.run.finished}\n{self.objection}\n{text}")


def rule(run: CheckRun, held: HeldAgainst) -> CheckOutcome:
    reported, check, (known, edits, settings, may_go) = run.reported, quoted(run.command), held
    if fault := breakdown(run.finished, settings):
        return CheckOutcome(run, Comparison(), f"{check} {fault[0]}", may_be_chance=True)
    if known.expects_tests and (reported.problem or not reported.tests):
        why = f"gave no usable results: {reported.problem}" if reported.problem else "no longer reports any test"
        return CheckOutcome(run, Comparison(), f"{check} {why}", may_be_chance=not run.finished.ok)
    comparison = compare(known, reported, edits)
    if not (known.tests or known.locked) and (reported.tests or settings.junit or "test" in run.command):
        guard_unlisted(comparison, edits.old_test_files, edits)  # The runner has never got as far as its tests.
    if comparison.broken:
        return CheckOutcome(run, comparison, now_fail(comparison.broken), may_be_chance=True)
    if gone := [name for name in comparison.gone if not may_go(name)]:
        return CheckOutcome(run, comparison, named(gone, "no longer runs", "no longer run"))
    if skipped := [name for name in comparison.skipped if not may_go(name)]:
        ending = "now skipped or expected to fail"
        return CheckOutcome(run, comparison, named(skipped, f"is {ending}", f"are {ending}"))
    if known.locked and not run.green and not failing(reported.tests):
        though = ", though no test does" if reported.tests else ""
        return CheckOutcome(run, comparison, f"{check} now fails{though}", may_be_chance=True)
    return CheckOutcome(run, comparison)


def now_fail(tests: list[str]) -> str:
    """The same for the same tests, in whatever order they ran."""
    return named(sorted(tests), "now fails", "now fail")


def named(tests: list[str], one: str, many: str) -> str:
    first = one_line(tests[0], 120)
    return f"{first} {one}" if len(tests) == 1 else f"{first} and {len(tests) - 1:,} more {many}"


def _listed(tests: list[str], messages: dict[str, str]) -> list[str]:
    lines = [one_line(f"- {name}: {messages.get(name, '')}".removesuffix(": ")) for name in tests[:TESTS_NAMED]]
    return [*lines, f"and {len(tests) - TESTS_NAMED:,} more"] if len(tests) > TESTS_NAMED else lines
