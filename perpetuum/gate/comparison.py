"""The ratchet for each test: holds what a run reported against what was known."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

from perpetuum.gate.edits import SERVES_TESTS, WORD, Edits
from perpetuum.gate.names import JAVA_CLASS, containers, file_of, is_invented, own_name, place_of, without_chance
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
)

OUTCOMES = (FAILED, SKIPPED, UNREACHED, UNLOADABLE, PASSED)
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
    gone = set(result.gone)
    for file in files:
        if file not in gone:
            result.gone += [f"{file}::{test}" for test in edits.removed_from(file)]
        if edits.skips_more_in(file):
            result.skipped.append(f"a test in {file}")


class _Comparer:
    def __init__(self, known: RecordedTests, reported: ReportedTests, edits: Edits, *, cut_short: bool) -> None:
        self.known, self.reported, self.edits, self.cut_short = known, reported, edits, cut_short
        self.result = Comparison()
        self.red = bool(failing(reported.tests))
        self.unloadable = {name for name, outcomes in reported.tests.items() if UNLOADABLE in outcomes}
        added = {path.removesuffix(".py").replace("/", ".") for path in edits.added_files}.union(edits.added_files)
        added.update(each for path in edits.added_files for each in containers(path) if each.endswith("*.go"))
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
        missing, new = self._follow_names()
        missing = [test for test in missing if not self._explained_by_loading(test, new)]
        missing, new = self._follow_alike(missing, new, without_chance, self._differs_by_chance)
        missing, new = self._follow_alike(missing, new, own_name, self._may_have_moved)
        missing, new = self._follow_alike(missing, new, _without_values, self._has_drawn_values)
        if len(missing) * len(new) <= MOST_PAIRS:
            missing = [test for test in missing if not self._follow_rename(test, new)]
        for name, was in missing:
            self.edits.heed_cancel()
            if self._not_reached(name):
                self._carry_over(name, was)
            elif self.spoilt and was == PASSED and not self.edits.strikes_out(name):
                self.result.broken.append(name)  # Not every runner says which file a test is in.
            else:
                self.result.gone.append(name)
        for name, now in new:
            self.result.remember(name, now)
        if self.known.locked and not self.known.tests:
            # The check was green before its tests were first counted, so only a new test may fail.
            self.result.broken += [name for name in failing(self.reported.tests) if not self.edits.brings(name)]
        guard_unlisted(self.result, (name for name, was in self.known.tests.items() if UNLOADABLE in was), self.edits)
        return self.result

    def _follow_names(self) -> tuple[list[Test], list[Test]]:
        """Returns the tests that are missing, and those that are new."""
        missing, new = [], []
        for name in {**self.reported.tests, **self.known.tests}:
            self.edits.heed_cancel()
            before, after = self.known.tests.get(name, ""), self.reported.tests.get(name, "")
            for was, now in _pairs(self._without_earlier_tries(name, before, after), after):
                if was and now:
                    self._follow(name, was, now)
                elif was:
                    missing.append((name, was))
                else:
                    new.append((name, now))
        return missing, new

    def _without_earlier_tries(self, name: str, before: str, after: str) -> str:
        surplus = len(before) - len(after)
        may_be_tries = self.reported.may_list_retries and after and surplus > 0 and set(before[:-1]) == {FAILED}
        return before[surplus:] if may_be_tries and not self.edits.spells_out(name, "") else before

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
        elif was == PASSED and now != PASSED and name not in self._failed_by_new_cases:
            self.result.broken.append(name)
        self.result.remember(name, now)

    def _carry_over(self, name: str, was: str) -> None:
        self.result.remember(name, was)
        self.result.partial = True
        if was == PASSED:
            self.result.unproven.append(name)

    def _not_reached(self, name: str) -> bool:
        return self.cut_short and not self.edits.strikes_out(name)

    @cached_property
    def _failed_by_new_cases(self) -> set[str]:
        """In Go and node a test fails with its subtests, so adding a failing one would seem to break it."""
        parents = _parents(name for name in failing(self.reported.tests) if name not in self.known.tests)
        return parents & _parents(self.known.tests) if not parents.isdisjoint(self.known.tests) else set()

    @cached_property
    def _occupied(self) -> set[str]:
        """Every file, suite and pattern that has something reported inside it."""
        places = {place_of(name) for name in self.reported.tests} | self.unloadable
        return {each for place in places for each in containers(place)} - self.unloadable

    @cached_property
    def _names_files(self) -> bool:
        return any("::" in name and file_of(name) for name in self.reported.tests)

    def _explained_by_loading(self, test: Test, new: list[Test]) -> bool:
        self.edits.heed_cancel()
        name, was = test
        if name not in self.reported.tests and self._stood_in_for_tests(test, new):
            return True
        if was == UNLOADABLE and file_of(name) and self.edits.deletes(name):
            return False
        if self.unloadable.isdisjoint(containers(name)):
            return False
        if was == PASSED:
            self.result.broken.append(name)
        self.result.remember(name, was)
        return True

    def _stood_in_for_tests(self, test: Test, new: list[Test]) -> bool:
        """For a file that loads at last, or a suite that can be set up. Its tests take its place."""
        name, was = test
        if was == PASSED:  # Node counts each script in a folder of tests, and most of those are helpers.
            is_helper = name == file_of(name) and not SERVES_TESTS.search(name.rpartition("/")[2])
            return is_helper or (name == file_of(name) and name in self._occupied)
        if was not in (FAILED, UNLOADABLE):
            return False
        if is_invented(name):
            return place_of(name).removesuffix("::") in self._occupied or (bool(new) and not self._names_files)
        if was == FAILED:
            is_suite = JAVA_CLASS.fullmatch(name) or f"{name} > " in self._places_of_skips
            return bool(is_suite) and name in self._occupied
        if name in self._occupied or ("**" in name and self.reported.reports > 0):
            return True
        # Not every runner says which file a test is in.
        says_files = name.endswith(".py") or self._names_files
        return bool(new) and not says_files and not self.edits.deletes(name)

    @cached_property
    def _places_of_skips(self) -> set[str]:
        """In JUnit XML, Vitest has a suite that cannot be set up as a failing test, and its tests as skipped."""
        places = {place_of(name) for name, was in self.known.tests.items() if SKIPPED in was}
        return {place[: found.end()] for place in places for found in re.finditer(" > ", place)}

    def _follow_alike(
        self, missing: list[Test], new: list[Test], likeness: Callable[[str], str], may_follow: Callable[[str], bool]
    ) -> tuple[list[Test], list[Test]]:
        """Pairs missing and new tests of one likeness, those with equal outcomes first. Returns the rest."""
        if not (missing and new):
            return missing, new
        arrivals: dict[Test, deque[int]] = defaultdict(deque)
        for at, (name, now) in enumerate(new):
            self.edits.heed_cancel()
            arrivals[likeness(name), now].append(at)
        taken = set()
        for equal_only in (True, False):
            left = []
            for name, was in missing:
                self.edits.heed_cancel()
                key, outcomes = likeness(name), was if equal_only else OUTCOMES
                waiting = next(filter(None, (arrivals.get((key, now)) for now in outcomes)), None)
                if waiting and may_follow(name):
                    taken.add(at := waiting.popleft())
                    self._follow(new[at][0], was, new[at][1])
                    self.result.heirs[new[at][0]] = name
                else:
                    left.append((name, was))
            missing = left
        return missing, [test for at, test in enumerate(new) if at not in taken]

    def _differs_by_chance(self, name: str) -> bool:
        """Not if the id was written in the source: then a hard case may have been swapped for an easy one."""
        lasting = set(WORD.findall(without_chance(name)))
        return not self.edits.mentions("-", " ".join(set(WORD.findall(name)) - lasting))

    def _may_have_moved(self, name: str) -> bool:
        """Where the run stopped early, a namesake elsewhere says nothing about a test that was not reached."""
        return not self.cut_short or self.edits.spells_out(name, "") or self.edits.strikes_out(name)

    def _has_drawn_values(self, name: str) -> bool:
        """Nothing in the attempt accounts for its new name, so the test makes up its values as it runs."""
        file, (_, bracket, parameters) = file_of(name), own_name(name).partition("[")
        if not file or file in self.edits.changed_files or self.edits.touches_tests:
            return False
        return not self.edits.mentions("-", parameters if bracket else own_name(name))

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
            place_of(old_name) != place_of(new_name),
            was != now,
        )

    def _is_renamed(self, old: Test, new: Test) -> bool:
        self.edits.heed_cancel()
        (old_name, was), (new_name, now) = old, new
        if was == UNLOADABLE or now == UNLOADABLE:
            return was == now and self.edits.deletes(old_name)
        same_outcome = was == now or (now == UNREACHED and was != FAILED)
        if "[" in old_name and old_name.partition("[")[0] == new_name.partition("[")[0]:
            return same_outcome
        if was == now == PASSED and self.edits.folds(old_name, new_name):
            return True
        if self.edits.spells_out(old_name, new_name):
            # Otherwise a hard test could be swapped for an easy one that looks like it.
            suspect = (was, now) == (FAILED, PASSED)
            return self.edits.renames(old_name, new_name) and (not suspect or self.edits.same_code(old_name, new_name))
        # Names that are put together when the tests run.
        return same_outcome and place_of(old_name) == place_of(new_name) and not self.cut_short


def _without_values(test: str) -> str:
    stem, bracket, _ = test.partition("[")
    return stem + bracket if bracket else re.sub(r"\d+", "0", test)


def _parents(tests: Iterable[str]) -> set[str]:
    """What could be the tests that these are subtests of, such as `a` and `a[b]` for `a[b/c]`."""
    ends = ((test, found) for test in tests for found in re.finditer(r"::|\[|/(?=[^[]*\]$)", test))
    return {test[: found.start()] + "]" * (found[0] == "/") for test, found in ends}


def _pairs(was: str, now: str) -> Iterator[tuple[str, str]]:
    """Tests that share a name pair up in order. If their number changed, equal outcomes pair up first."""
    if len(was) == len(now):
        yield from zip(was, now, strict=True)
        return
    before, after = Counter(was), Counter(now)
    yield from ((outcome, outcome) for outcome in (before & after).elements())
    yield from zip_longest((before - after).elements(), (after - before).elements(), fillvalue="")
