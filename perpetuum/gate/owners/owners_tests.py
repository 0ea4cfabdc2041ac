"""One attempt, held against the tests as the owner left them."""

from dataclasses import dataclass, field
from functools import cached_property

from perpetuum.core.origin import Origin
from perpetuum.core.position import Trees
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.in_copy import runs_in_copy
from perpetuum.gate.owners.contest import Result
from perpetuum.gate.owners.inventory import Inventory
from perpetuum.gate.owners.lineage import all_of, recorded_tests
from perpetuum.gate.owners.versions import Versions
from perpetuum.ratchet.merge import merge


@dataclass
class OwnersTests:
    origin: Origin
    trees: Trees
    terms: Terms
    tools: Tools
    withdrawn: tuple[str, ...] = field(init=False)
    """The open declared changes that the attempt's tree no longer has."""
    tree: str = field(init=False)

    def __post_init__(self) -> None:
        objects, self.tree, self.withdrawn = self.tools.objects, self.origin.tests, ()
        for change in reversed(self.terms.open_changes):
            paths = objects.diff(change.before, change.after).keys()
            left = Versions(objects, self._inventory_of(change.before), change.before, self.trees.tree).differences
            if paths and paths.isdisjoint(each.path for each in left if not each.adds_only or each.part != "tests"):
                self.tree = merge(objects, change.after, self.tree, change.before).tree
                self.withdrawn += (change.after,)

    @cached_property
    def start(self) -> dict[str, Result]:
        tests = recorded_tests(self.origin.measured, self.tools.records)
        return {check.command: Result(check.green, tests[check.command]) for check in self.origin.measured.checks}

    @cached_property
    def inventory(self) -> Inventory:
        return self._inventory_of(self.tree)

    @cached_property
    def in_attempt(self) -> Versions:
        return Versions(self.tools.objects, self.inventory, self.trees.base, self.trees.tree)

    @cached_property
    def in_all(self) -> Versions:
        """Since the owner left them."""
        removal = self.terms.settings.allow_test_removal
        return Versions(self.tools.objects, self.inventory, self.tree, self.trees.tree, keep_deleted=removal)

    @property
    def can_copy(self) -> bool:
        return self.terms.can_copy

    def final_checks(self) -> list[CheckRun]:
        """In a clean copy of the attempt, up to the first that fails."""
        lines, doing = self.terms.settings.final_check, "running the final checks"
        return runs_in_copy(self.trees, lines, self.terms, self.tools, "final-check", doing, until_red=True)

    def _inventory_of(self, tree: str) -> Inventory:
        settings, tests = self.terms.settings, all_of({key: each.tests for key, each in self.start.items()})
        return Inventory(self.tools.objects, tree, self.tools.workspace.root, settings, tests)
