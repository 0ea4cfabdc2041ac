"""Runs the owner's versions of the tests against the attempt's code."""

from typing import NamedTuple

from perpetuum.core.text import clip, one_line
from perpetuum.core.work import Measurements
from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.edits import Edits
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.in_copy import copy_of, run_each
from perpetuum.gate.names import file_of
from perpetuum.gate.outcomes import Tests, failing
from perpetuum.gate.owners import file_names
from perpetuum.gate.owners.contest import Contest, Result, contest, failed_at_start
from perpetuum.gate.owners.lineage import Lineage, recorded_tests
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.gate.owners.versions import Difference
from perpetuum.ratchet.objects import as_changes

DIFF_BYTES = 4 * 1024**2
DETAIL_BYTES = 1200
NOT_RUN = Result(False, {})


class Findings(NamedTuple):
    failing: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    is_measure: bool = False
    detail: str = ""
    reported: Tests | None = None
    """By the owner's versions, if they ran."""


def run_owners_versions(owners: OwnersTests, measured: Measurements, lineage: Lineage, *, claim: bool) -> Findings:
    terms, tools, versions = owners.terms, owners.tools, owners.in_all
    now = recorded_tests(measured, tools.records)
    agents = {check.command: Result(check.green, now[check.command]) for check in measured.checks}
    absent = checks_without_owners_tests(owners, measured)
    only_comments = not any(each.part for each in (versions if claim else owners.in_attempt).differences)
    found, reported = Findings(), dict[str, str]()
    for for_linters in (False, True):
        lines = [line for line in agents if owners.inventory.only_lints(line) == for_linters and line not in absent]
        lines = [line for line in lines if claim or not (only_comments and agents[line].tests)]
        lines = [line for line in lines if agents[line].green or agents[line].tests]  # Else it has gained nothing.
        if not lines or (tree := versions.owners_tree(for_linters=for_linters)) == owners.trees.tree:
            continue
        with copy_of(tree, owners.trees.head, tools, "running your versions of the tests") as in_copy:
            runs = run_each(lines, terms, in_copy, "your-tests")
        for run in runs:
            start, reported = owners.start.get(run.command, NOT_RUN), reported | run.reported.tests
            fails, lost = _contest(owners, tree, run, agents[run.command], start, lineage)
            lost = [] if terms.settings.allow_test_removal else lost
            found = found._replace(
                failing=(*found.failing, *fails),
                lost=(*found.lost, *lost),
                is_measure=found.is_measure or any(failed_at_start(name, start) for name in (*fails, *lost)),
                detail=found.detail or (_detail(run, fails) if fails else ""),
                reported=reported,
            )
    return _with_final_checks(found, owners) if claim and measured.green and not terms.assignment.goal else found


def checks_without_owners_tests(owners: OwnersTests, measured: Measurements) -> tuple[str, ...]:
    """As in a new project, where the agent writes the first tests."""
    return tuple(each.command for each in measured.checks if _is_all_the_agents(owners, each.command, bool(each.total)))


def _with_final_checks(found: Findings, owners: OwnersTests) -> Findings:
    """They did not run at the start, so they may be what the task is measured by."""
    terms, tools, trees = owners.terms, owners.tools, owners.trees
    only_more_tests = all(each.adds_only and each.part == "tests" for each in owners.in_all.differences)
    for line in () if only_more_tests and terms.settings.check else terms.settings.final_check:
        tree = owners.in_all.owners_tree(for_linters=owners.inventory.only_lints(line))
        if tree == trees.tree or _is_all_the_agents(owners, line, counted=False):
            continue
        with copy_of(tree, trees.head, tools, "running your versions of the final checks") as in_copy:
            (run,) = run_each([line], terms, in_copy, "your-final-check")
        agents = NOT_RUN if run.green else _in_a_copy(owners, line)
        if agents.green and not _only_wants_more_tests(owners, run, agents.tests):
            detail = found.detail or _detail(run, failing(run.reported.tests))
            found = found._replace(failing=(*found.failing, line), is_measure=True, detail=detail)
    return found


def _in_a_copy(owners: OwnersTests, line: str) -> Result:
    """With the agent's versions."""
    with copy_of(owners.trees.tree, owners.trees.head, owners.tools, "running the checks in a clean copy") as in_copy:
        (run,) = run_each([line], owners.terms, in_copy, "clean-copy")
    return Result(run.green, run.reported.tests)


def _contest(owners: OwnersTests, tree: str, run: CheckRun, agents: Result, start: Result, lineage: Lineage) -> Contest:
    tools, between = owners.tools, owners.trees._replace(base=tree)
    changes = as_changes(tools.objects.diff(tree, between.tree))
    edits = Edits(lambda: tools.workspace.patch(between, DIFF_BYTES), changes, tools.stop)
    found = contest(run, agents, start, lineage, edits)
    if found.failing == [run.command] and _only_wants_more_tests(owners, run, agents.tests):
        return found._replace(failing=[])
    if not found.failing or not tools.copier.surroundings.left_out():
        return found
    # They may fail for want of an ignored file, and then the agent's versions fail there too.
    same = contest(run, _in_a_copy(owners, run.command), start, lineage, edits)
    return found._replace(failing=[name for name in found.failing if name in same.failing])


def _only_wants_more_tests(owners: OwnersTests, run: CheckRun, agents: Tests) -> bool:
    """The owner's tests all pass and the check is red for something else, such as their coverage.

    Then it may have the agent's test code, but still nothing else of the agent's.
    """
    if not run.reported.tests or failing(run.reported.tests) or run.finished.cut:
        return False
    counted = set(map(file_of, agents))

    def holds_tests(each: Difference) -> bool:
        return each.adds_only or each.path in counted or file_names.STANDS_ALONE.search(each.path) is not None

    tree = owners.in_all.owners_tree(but=holds_tests)
    if tree in (owners.trees.tree, owners.in_all.owners_tree()):
        return tree == owners.trees.tree
    with copy_of(tree, owners.trees.head, owners.tools, "running your settings on the agent's tests") as in_copy:
        return run_each([run.command], owners.terms, in_copy, "your-settings")[0].green


def _is_all_the_agents(owners: OwnersTests, line: str, counted: bool) -> bool:
    start = owners.start.get(line, NOT_RUN)
    if start.green or start.tests or owners.inventory.only_lints(line):
        return False
    additions = [each.adds_only for each in owners.in_all.differences if each.part]
    return bool(additions) and all(additions) and not owners.inventory.has_tests_for(line, counted=counted)


def _detail(run: CheckRun, tests: list[str]) -> str:
    messages = run.reported.messages
    named = [
        one_line(f"- {name}: {messages[name]}")
        for name in failing(run.reported.tests)
        if name in tests[:8] and messages.get(name)
    ]
    return clip("\n".join(named) or excerpt(run.output, DETAIL_BYTES), DETAIL_BYTES)
