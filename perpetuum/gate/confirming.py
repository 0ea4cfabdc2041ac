"""Tells from a run of the failed tests alone whether a failure is real."""

import re
from collections.abc import Collection

from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.excerpts import fingerprint
from perpetuum.gate.names import without_chance
from perpetuum.gate.outcomes import failing


def failed_again(tests: Collection[str], first: CheckRun, alone: CheckRun) -> list[str]:
    """And in the same way: a test that needs another before it fails alone whatever the code does."""
    again = set(failing(alone.reported.tests))
    return [name for name in tests if name in again and _gist(first, name) == _gist(alone, name)]


def fails_as_before(first: CheckRun, alone: CheckRun) -> bool:
    """Every test that failed in `first`."""
    tests = failing(first.reported.tests)
    return bool(tests) and failed_again(tests, first, alone) == tests


def _gist(run: CheckRun, test: str) -> str:
    return fingerprint(re.sub(r"\d+", "", without_chance(run.reported.messages.get(test, ""))))
