"""Finds the owner's tests that fare better in the agent's version than as the owner left them."""

from typing import NamedTuple

from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.comparison import compare
from perpetuum.gate.edits import Edits
from perpetuum.gate.names import is_inside, own_name
from perpetuum.gate.outcomes import (
    PASSED,
    SKIPPED,
    UNLOADABLE,
    UNREACHED,
    RecordedTests,
    ReportedTests,
    Tests,
    failing,
)
from perpetuum.gate.owners.lineage import Lineage


class Result(NamedTuple):
    """Of one check on one tree."""

    green: bool
    tests: Tests


class Contest(NamedTuple):
    failing: list[str]
    """As the owner left them. The check's command stands for tests that it does not name."""
    lost: list[str]
    """They vanish or are skipped in the agent's version."""


def contest(owners: CheckRun, agents: Result, start: Result, lineage: Lineage, edits: Edits) -> Contest:
    theirs = owners.reported.tests
    now = {name if name in theirs else lineage.owners_name(name): each for name, each in agents.tests.items()}
    comparison = compare(RecordedTests(theirs), ReportedTests(now), edits)
    lost = [name for name in (*comparison.gone, *comparison.skipped) if _ran(theirs.get(name))]
    fixed = _no_longer_failing(theirs, now)
    dropped = [name for name in start.tests if _passes(now.get(name)) and not _ran(theirs.get(name))]
    dropped = dropped if theirs and not failing(theirs) else []  # A failure may have stopped the run short of them.
    unnamed = not owners.green and not failing(theirs) and (agents.green or bool(now and not theirs))
    hidden_by_others = not owners.green and agents.green and not (fixed or lost)
    whole = [owners.command] if unnamed or hidden_by_others else []
    return Contest([name for name in (*fixed, *dropped) if name not in lost] + whole, lost)


def failed_at_start(test: str, start: Result) -> bool:
    if start.green:
        return False
    inside = [outcomes for name, outcomes in start.tests.items() if name == test or is_inside(name, test)]
    return not inside or not all(set(outcomes) <= {PASSED, SKIPPED} for outcomes in inside)


def _no_longer_failing(theirs: Tests, now: Tests) -> list[str]:
    """A test that fails in both is only not yet fixed, also under another name."""
    still, names = set(failing(now)), failing(theirs)
    fixed = [name for name in names if name in now and name not in still and UNREACHED not in now[name]]
    absent = [name for name in names if name not in now]
    heirs = [own_name(name) for name in still if name not in theirs]
    if len(absent) > len(heirs):
        fixed += [name for name in absent if own_name(name) not in heirs]
    else:
        fixed += [name for name in absent if UNLOADABLE in theirs[name] and any(is_inside(n, name) for n in now)]
    return fixed


def _ran(outcomes: str | None) -> bool:
    return bool(outcomes) and set(outcomes or "") != {SKIPPED}


def _passes(outcomes: str | None) -> bool:
    return set(outcomes or "") == {PASSED}
