"""What the judge is told of the work, and of what the gate knows."""

from pathlib import Path

from perpetuum.core.text import one_line
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.gate.judge_diff import for_the_judge
from perpetuum.gate.outcomes import SKIPPED
from perpetuum.gate.owners import file_names
from perpetuum.gate.owners.lineage import all_of, recorded_tests
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.system.files import listing

TESTS_NAMED = 30
NAMES_BYTES = 3000
CHANGES_SHOWN = 10


def facts_for_the_judge(
    since: str, verdict: Verdict, terms: Terms, tools: Tools, folder: Path, *, with_change: bool
) -> dict[str, object]:
    """`since` is the tree at which its diff starts. `with_change`: a claim's ruling is also one on the attempt."""
    measured, owners = verdict.measured, terms.origin and OwnersTests(terms.origin, verdict.trees, terms, tools)
    skipped = [name for name, each in all_of(recorded_tests(measured, tools.records)).items() if SKIPPED in each]

    def is_test(path: str) -> bool:
        return bool(owners.inventory.part_of(path)) if owners else file_names.is_test(path)

    def diff(start: str, name: str) -> str:
        return for_the_judge(tools.objects, start, verdict.trees.tree, is_test, folder / name)

    return {
        "diff": diff(since, "whole.diff"),
        "with_change": with_change,
        "latest_diff": diff(verdict.trees.base, "latest.diff") if with_change and since != verdict.trees.base else "",
        "checks": [check.model_dump() for check in measured.checks],
        "metric": measured.metric,
        "proof": verdict.proof,
        "skipped": one_line(listing(skipped, TESTS_NAMED), NAMES_BYTES),
        "weakened": one_line(listing(verdict.weakened, TESTS_NAMED), NAMES_BYTES),
        "changes": [each.model_dump() for each in verdict.open_changes(terms)[-CHANGES_SHOWN:]],
        "objection": terms.objection,
        "shown": verdict.assurance.shown[:-1] if verdict.assurance else (),  # The last is its own acceptance.
    }
