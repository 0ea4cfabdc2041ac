"""Which of the owner's tests an attempt's changes to the tests can affect."""

from collections.abc import Collection, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from perpetuum.core.patterns import pattern
from perpetuum.core.work import Measurements
from perpetuum.gate.outcomes import UNLOADABLE, Tests
from perpetuum.gate.owners import file_names
from perpetuum.gate.owners.lineage import Lineage, all_of, recorded_tests
from perpetuum.gate.owners.owners_tests import OwnersTests

SNAPSHOT = pattern(r"(.*)__snapshots__/([^/]+)\.(snap|ambr)")
CRATE_ROOTS = ("lib.rs", "main.rs")
MOST_FILES = 100
"""Each is searched for in two trees."""


class Reach(NamedTuple):
    files: set[str]
    names: dict[str, set[str]]
    """Of each check's tests in those files, at the start or since."""

    def covers(self, test: str) -> bool:
        return _file(test) in self.files

    def within(self, tests: Tests) -> Tests:
        return {name: outcomes for name, outcomes in tests.items() if self.covers(name)}

    def to_ask(self, lines: Iterable[str], present: Collection[str]) -> list[str]:
        """The files among `present` that hold tests of these checks, and for Cargo the tests' names too."""
        names = {name for line in lines for name in self.names[line] if _file(name) in present}
        return sorted({*map(_file, names), *(name for name in names if _file(name).endswith(".rs"))})


def reach_of(owners: OwnersTests, measured: Measurements, lineage: Lineage) -> Reach | None:
    """None stands for all tests: a conftest, a helper, data or a setting may reach any of them."""
    versions, records = owners.in_attempt, owners.tools.records
    if versions.new_suppressions or any(each.part != "tests" for each in versions.differences):
        return None
    start, before, now = (recorded_tests(m, records) for m in (owners.origin.measured, owners.terms.before, measured))
    known = {line: start.get(line, {}) | before.get(line, {}) | tests for line, tests in now.items()}
    holders = {_file(name) for name, each in all_of(known).items() if "::" in name or UNLOADABLE in each}
    # Any test file can patch the code as it loads, so a test that fares otherwise than before may owe that to it.
    changed = {_file(n) for line, tests in now.items() for n in tests if before.get(line, {}).get(n) != tests[n]}
    files = _affected([each.path for each in versions.differences], holders, owners)
    if files is None or not changed <= owners.tools.objects.entries(owners.trees.tree).keys():
        return None
    files |= changed
    files |= {_file(lineage.owners_name(name)) for name in all_of(now) if _file(name) in files}  # Where they were.
    return Reach(files, {line: {name for name in tests if _file(name) in files} for line, tests in known.items()})


def _affected(changed: list[str], holders: set[str], owners: OwnersTests) -> set[str] | None:
    found, seen = set[str](), set(changed)
    while changed and len(seen) <= MOST_FILES:
        path = changed.pop()
        if not (built_together := _run_with(path, holders)):
            return None
        found |= built_together
        users = set() if path.endswith(".go") else _tests_that_mention(path, owners) - seen
        changed += users
        seen |= users
    return None if changed else found


def _run_with(path: str, holders: set[str]) -> set[str]:
    """The files under which the tests are reported that this one is a part of."""
    file = PurePosixPath(path)
    if path.endswith("_test.go"):
        return {each for each in holders if each.endswith("_test.go") and PurePosixPath(each).parent == file.parent}
    if path.endswith(".rs"):
        roots = ({str(folder / name) for name in CRATE_ROOTS} & holders for folder in file.parents)
        return ({path} & holders) | next(filter(None, roots), set())
    if found := SNAPSHOT.fullmatch(path):
        return {found[1] + found[2] + ".py" * (found[3] == "ambr")} & holders
    return {path} & holders


def _tests_that_mention(path: str, owners: OwnersTests) -> set[str]:
    """They may import it."""
    word, trees = PurePosixPath(path).stem, (owners.trees.tree, owners.tree)
    found = owners.tools.objects.git.ask("grep", "-lzwF", "-e", word, *trees) or ""
    paths = {each.partition(":")[2] for each in found.split("\0")}
    return {each for each in paths if file_names.is_code(each) and owners.inventory.part_of(each)}


def _file(test: str) -> str:
    return test.partition("::")[0]
