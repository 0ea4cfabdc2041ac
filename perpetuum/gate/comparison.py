"""The ratchet for each test: holds what a run reported against what was known."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from perpetuum.gate.edits import Edits
from perpetuum.gate.outcomes import (
    FAILED,
    PASSED,
    SKIPPED,
    UNLOADABLE,
    UNREACHED,
    RecordedTests,
    ReportedTests,
    Tests,
    failing,
    is_inside,
    own_name,
)

MOST_PAIRS = 40_000
"""Looking for renames compares each missing test with each new one."""

Test = tuple[str, str]
"""A name and one outcome."""


@dataclass
class Comparison:
    tests: Tests = field(default_factory=dict)
    """What is known from now on."""
    broken: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)
    """They passed before, and this run stopped short of them."""
    renamed: list[tuple[str, str]] = field(default_factory=list)
    heirs: dict[str, str] = field(default_factory=dict)
    """For each test that was moved or renamed, its name before."""
    partial: bool = False

    def remember(self, name: str, outcome: str) -> None:
        self.tests[name] = self.tests.get(name, "") + outcome


def compare(known: RecordedTests, reported: ReportedTests, edits: Edits) -> Comparison:
    """An early stop is the last explanation tried, or a test that moved would be waited for ever after."""
    whole = _Comparer(known, reported, edits, cut_short=False)
    result = whole.run()
    if (result.gone or result.skipped or result.broken) and whole.may_have_stopped():
        return _Comparer(known, reported, edits, cut_short=True).run()
    return result


def guard_unlisted(result: Comparison, files: Iterable[str], edits: Edits) -> None:
    """No run has listed the tests of these files, so only the diff can speak for them."""
    for file in files:
        if file not in result.gone:
            result.gone += [f"{file}::{test}" for test in edits.removed_from(file)]
        if edits.skips_more_in(file):
            result.skipped.append(f"a test in {file}")


class _Comparer:
    def __init__(self, known: RecordedTests, reported: ReportedTests, edits: Edits, *, cut_short: bool) -> None:
        self.known, self.reported, self.edits, self.cut_short = known, reported, edits, cut_short
        self.result = Comparison()
        self.red = bool(failing(reported.tests))
        self.unloadable = [name for name, outcomes in reported.tests.items() if UNLOADABLE in outcomes]
        added = {path.removesuffix(".py").replace("/", ".") for path in edits.added_files}.union(edits.added_files)
        self.spoilt = any(name not in known.tests and name not in added for name in self.unloadable)

    def may_have_stopped(self) -> bool:
        known, reported = self.known, self.reported
        # An old file that stopped loading, or a new skip, explains missing tests better.
        if not self.red or self.spoilt or self.edits.narrows_run:
            return False
        # Old failures did not stop the last run, so they did not stop this one.
        has_cause = known.partial or not set(failing(reported.tests)) <= set(failing(known.tests))
        return reported.may_omit or reported.reports < known.reports or (reported.ends_in_failure and has_cause)

    def run(self) -> Comparison:
        missing, new = [], []
        for name in {**self.reported.tests, **self.known.tests}:
            for was, now in _pairs(self.known.tests.get(name, ""), self.reported.tests.get(name, "")):
                if was and now:
                    self._follow(name, was, now)
                elif was:
                    missing.append((name, was))
                else:
                    new.append((name, now))
        missing = [test for test in missing if not self._explained_by_loading(test, new)]
        missing, new = self._follow_moves(missing, new)
        if len(missing) * len(new) <= MOST_PAIRS:
            missing = [test for test in missing if not self._follow_rename(test, new)]
        for name, was in missing:
            if self._not_reached(name):
                self._carry_over(name, was)
            elif self.spoilt and was == PASSED and not self.edits.strikes_out(name):
                self.result.broken.append(name)  # Not every runner says which file a test is in.
            else:
                self.result.gone.append(name)
        for name, now in new:
            self.result.remember(name, now)
        guard_unlisted(self.result, (name for name, was in self.known.tests.items() if UNLOADABLE in was), self.edits)
        return self.result

    def _follow(self, name: str, was: str, now: str) -> None:
        if now == UNREACHED and (not self.red or (was == PASSED and self.reported.told_to_go_on)):
            self.result.gone.append(name)
        elif now == UNREACHED or (
            now == SKIPPED != was and name in self.reported.bare_skips and self._not_reached(name)
        ):
            self._carry_over(name, was)
            return
        elif now == SKIPPED and was != SKIPPED and (was != UNREACHED or self.edits.adds_skip):
            self.result.skipped.append(name)
        elif was == PASSED and now != PASSED:
            self.result.broken.append(name)
        self.result.remember(name, now)

    def _carry_over(self, name: str, was: str) -> None:
        self.result.remember(name, was)
        self.result.partial = True
        if was == PASSED:
            self.result.unproven.append(name)

    def _not_reached(self, name: str) -> bool:
        return self.cut_short and not self.edits.strikes_out(name)

    def _explained_by_loading(self, test: Test, new: list[Test]) -> bool:
        name, was = test
        if was == UNLOADABLE:
            # The file loads at last, and its tests take its place. Not every runner says which file a test is in.
            inside = any(is_inside(each, name) for each in self.reported.tests)
            return inside or (not name.endswith(".py") and not self.edits.deletes(name) and bool(new))
        if not any(is_inside(name, file) for file in self.unloadable):
            return False
        if was == PASSED:
            self.result.broken.append(name)
        self.result.remember(name, was)
        return True

    def _follow_moves(self, missing: list[Test], new: list[Test]) -> tuple[list[Test], list[Test]]:
        arrivals = defaultdict(list)
        for test in new:
            arrivals[own_name(test[0])].append(test)
        left = []
        for name, was in missing:
            same_name = arrivals[own_name(name)]
            # Where the run stopped early, a namesake elsewhere says nothing about a test that was not reached.
            if same_name and (not self.cut_short or self.edits.spells_out(name, "") or self.edits.strikes_out(name)):
                heir = next((test for test in same_name if test[1] == was), same_name[0])
                same_name.remove(heir)
                self._follow(heir[0], was, heir[1])
                self.result.heirs[heir[0]] = name
            else:
                left.append((name, was))
        return left, [test for tests in arrivals.values() for test in tests]

    def _follow_rename(self, test: Test, new: list[Test]) -> bool:
        name, was = test
        heirs = (each for each in new if self._is_renamed(test, each))
        heir = min(heirs, key=lambda each: self._remoteness(test, each), default=None)
        if heir:
            new.remove(heir)
            self._follow(heir[0], was, heir[1])
            self.result.renamed.append((name, heir[0]))
            self.result.heirs[heir[0]] = name
        return heir is not None

    def _remoteness(self, old: Test, new: Test) -> tuple[int, bool, bool, bool]:
        """One renamed function may be many tests, which differ in their parameters or their class."""
        (old_name, was), (new_name, now) = old, new
        other_parameters = old_name.partition("[")[2] != new_name.partition("[")[2]
        return (
            self.edits.distance(old_name, new_name),
            other_parameters,
            _place(old_name) != _place(new_name),
            was != now,
        )

    def _is_renamed(self, old: Test, new: Test) -> bool:
        (old_name, was), (new_name, now) = old, new
        if was == UNLOADABLE or now == UNLOADABLE:
            return was == now and self.edits.deletes(old_name)
        same_outcome = was == now or (now == UNREACHED and was != FAILED)
        if "[" in old_name and old_name.partition("[")[0] == new_name.partition("[")[0]:
            return same_outcome
        if self.edits.spells_out(old_name, new_name):
            # Otherwise a hard test could be swapped for an easy one that looks like it.
            suspect = (was, now) == (FAILED, PASSED)
            return self.edits.renames(old_name, new_name) and (not suspect or self.edits.same_code(old_name, new_name))
        # Names that are put together when the tests run.
        return same_outcome and _place(old_name) == _place(new_name) and not self.cut_short


def _place(test: str) -> str:
    return test.removesuffix(own_name(test))


def _pairs(was: str, now: str) -> Iterator[tuple[str, str]]:
    """Tests that share a name pair up in order. If their number changed, equal outcomes pair up first."""
    if len(was) == len(now):
        yield from zip(was, now, strict=True)
        return
    before, after = Counter(was), Counter(now)
    yield from ((outcome, outcome) for outcome in (before & after).elements())
    yield from zip_longest((before - after).elements(), (after - before).elements(), fillvalue="")
