"""Each test's outcome: as one run reported it, and as the loop remembers it."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from perpetuum.core.errors import Dispute
from perpetuum.core.record import FIRST_FORMAT, require_known_format
from perpetuum.core.work import CheckResult
from perpetuum.system.files import write_atomically

PASSED, FAILED, SKIPPED, UNREACHED = "PFSU"
UNLOADABLE = "E"
"""Stands for a whole file, package or suite that could not be loaded or set up."""

Tests = dict[str, str]
"""For each name one letter, or several where tests share a name."""


@dataclass
class ReportedTests:
    tests: Tests = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    reports: int = 0
    """How many runs of a test runner were heard from."""
    may_omit: bool = False
    """The runner was told to stop early, and does not list the tests that it did not reach."""
    ends_in_failure: bool = False
    """It may have been told so in its configuration."""
    can_go_on: bool = False
    """The runner is a pytest that we can tell to ignore -x."""
    told_to_go_on: bool = False
    bare_skips: set[str] = field(default_factory=set)
    """Skipped with no reason given, which is also how some runners list what they did not reach."""
    skipped_files: set[str] = field(default_factory=set)
    """Skipped as they loaded, so that none of their tests is listed."""
    has_junit: bool = False
    counted_files: set[str] = field(default_factory=set)
    """JUnit files whose tests another reader has heard of, and which must not count twice."""
    problem: str = ""
    """Why the results cannot be believed."""
    may_list_retries: bool = False
    """Failures before a test's last outcome may be its earlier tries, and not tests of the same name."""

    def add(self, name: str, outcome: str, message: str = "") -> None:
        self.tests[name] = outcome if outcome == UNLOADABLE else self.tests.get(name, "") + outcome
        if outcome in (FAILED, UNLOADABLE):
            self.messages[name] = message


@dataclass(frozen=True)
class RecordedTests:
    tests: Tests = field(default_factory=dict)
    reports: int = 0
    locked: bool = False
    """The check has been green, so only a failing test may make it red."""
    partial: bool = False
    """The last run stopped short of some of these tests."""

    @property
    def expects_tests(self) -> bool:
        """A project that did not build may turn out to have none."""
        return any("**/*." not in name for name in self.tests)

    def save(self, folder: Path) -> str:
        text = json.dumps({"format": FIRST_FORMAT, **asdict(self)}, sort_keys=True, separators=(",", ":"))
        name = f"results/{hashlib.sha256(text.encode()).hexdigest()[:24]}.json"
        path = folder / name
        if not path.exists() or path.read_bytes() != text.encode():
            write_atomically(path, text, durable=True)
        return name

    @staticmethod
    def of(check: CheckResult | None, records: Path) -> "RecordedTests":
        if check and check.results:
            return RecordedTests.load(records / check.results)
        return RecordedTests(locked=bool(check and check.green))

    @staticmethod
    def load(path: Path) -> "RecordedTests":
        try:
            record = json.loads(path.read_bytes())
            require_known_format(record["format"], path)
            return RecordedTests(record["tests"], record["reports"], record["locked"], record.get("partial", False))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise Dispute(
                f"The record of which tests passed is missing or damaged: {path}. "
                "On resuming, whatever is in the checkout counts as yours and is measured afresh."
            ) from None


def failing(tests: Tests) -> list[str]:
    return [name for name, outcomes in tests.items() if FAILED in outcomes or UNLOADABLE in outcomes]
