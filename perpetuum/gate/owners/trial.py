"""Runs the owner's versions of the tests against the attempt's code."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from perpetuum.core.text import clip, one_line
from perpetuum.core.work import Measurements
from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.edits import Edits
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.in_copy import runs_in_copy
from perpetuum.gate.names import file_of
from perpetuum.gate.outcomes import UNREACHED, Tests, failing
from perpetuum.gate.owners import file_names
from perpetuum.gate.owners.contest import Contest, Result, contest, failed_at_start
from perpetuum.gate.owners.lineage import Lineage, recorded_tests
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.gate.owners.reach import Reach, reach_of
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
    """For a `claim` that all is done they all run, and otherwise those that the attempt can affect."""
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
        reach = None if claim or for_linters else reach_of(owners, measured, lineage)
        contests = reach and _of_affected_tests(owners, tree, lines, agents, lineage, reach)
        if contests is None:
            contests = [
                (run, _contest(owners, tree, run, agents[run.command], lineage)) for run in _run(owners, tree, lines)
            ]
        for run, (fails, lost) in contests:
            start, reported = owners.start.get(run.command, NOT_RUN), reported | run.reported.tests
            lost = [] if terms.settings.allow_test_removal else lost
            found = found._replace(
                failing=(*found.failing, *fails),
                lost=(*found.lost, *lost),
                is_measure=found.is_measure or any(failed_at_start(name, start) for name in (*fails, *lost)),
                detail=found.detail or (_detail(run, fails) if fails else ""),
                reported=reported,
            )
    return _with_final_checks(found, owners) if claim else found


def checks_without_owners_tests(owners: OwnersTests, measured: Measurements) -> tuple[str, ...]:
    """As in a new project, where the agent writes the first tests."""
    return tuple(each.command for each in measured.checks if _is_all_the_agents(owners, each.command, bool(each.total)))


def _with_final_checks(found: Findings, owners: OwnersTests) -> Findings:
    """They did not run at the start, so they may be what the task is measured by."""
    terms, tools, trees = owners.terms, owners.tools, owners.trees
    only_more_tests = all(each.adds_only and each.part == "tests" for each in owners.in_all.differences)
    for for_linters in () if only_more_tests and terms.settings.check else (False, True):
        lines = [line for line in terms.settings.final_check if owners.inventory.only_lints(line) == for_linters]
        of_owners = [line for line in lines if not _is_all_the_agents(owners, line, counted=False)]
        if not of_owners or (tree := owners.in_all.owners_tree(for_linters=for_linters)) == trees.tree:
            continue
        agents = {run.command: run for run in owners.final_checks()}
        if not all(run.green for run in agents.values()):  # The claim falls by the fourth rule.
            break
        doing = "running your versions of the final checks"
        for run in runs_in_copy(trees._replace(tree=tree), lines, terms, tools, "your-final-check", doing):
            is_worse = run.command in of_owners and not run.green
            if is_worse and not _only_wants_more_tests(owners, run, agents[run.command].reported.tests):
                detail = found.detail or _detail(run, failing(run.reported.tests))
                found = found._replace(failing=(*found.failing, run.command), is_measure=True, detail=detail)
    return found


def _run(owners: OwnersTests, tree: str, lines: Sequence[str], only: Sequence[str] = ()) -> list[CheckRun]:
    trees, doing = owners.trees._replace(tree=tree), "running your versions of the tests"
    return runs_in_copy(trees, lines, owners.terms, owners.tools, "your-tests", doing, only=only)


def _in_a_copy(owners: OwnersTests, line: str, only: Sequence[str] = ()) -> Result:
    """With the agent's versions."""
    doing = "running the checks in a clean copy"
    (run,) = runs_in_copy(owners.trees, [line], owners.terms, owners.tools, "clean-copy", doing, only=only)
    return Result(run.green, run.reported.tests)


def _of_affected_tests(
    owners: OwnersTests, tree: str, lines: list[str], agents: dict[str, Result], lineage: Lineage, reach: Reach
) -> list[tuple[CheckRun, Contest]] | None:
    """None if it takes whole runs to tell."""
    present = owners.tools.objects.entries(tree)
    wanted = [line for line in lines if reach.to_ask([line], present) or not agents[line].tests]
    contests = []
    for run in _run(owners, tree, wanted, reach.to_ask(wanted, present)) if wanted else ():
        if run.narrowed:
            found = _narrow_contest(owners, tree, run, agents[run.command], lineage, reach)
        else:
            found = _contest(owners, tree, run, agents[run.command], lineage)
            if found.failing and wanted != lines:  # It may need what a check that was left out builds.
                return None
        if found is None:
            return None
        contests.append((run, found))
    return contests


def _narrow_contest(
    owners: OwnersTests, tree: str, run: CheckRun, agents: Result, lineage: Lineage, reach: Reach
) -> Contest | None:
    """Only tests count here: a threshold of coverage is bound to fail."""
    start, theirs = owners.start.get(run.command, NOT_RUN), reach.within(run.reported.tests)
    if not theirs or run.finished.cut or UNREACHED in theirs.values():
        return None

    def against(other: Result) -> Contest:
        elsewhere = start.tests.keys() - reach.within(start.tests)
        tests = {name: each for name, each in other.tests.items() if lineage.owners_name(name) not in elsewhere}
        part = run._replace(reported=replace(run.reported, tests=theirs))
        found = contest(
            part, Result(other.green, tests), Result(start.green, reach.within(start.tests)), lineage, edits
        )
        return found._replace(failing=[name for name in found.failing if name != run.command])

    edits = _edits_since(tree, owners)
    found, only = against(agents), reach.to_ask([run.command], owners.tools.objects.entries(owners.trees.tree))
    # They may fail for want of the other tests or of an ignored file, and then the agent's versions do too.
    if found.failing and only and against(_in_a_copy(owners, run.command, only)).failing != found.failing:
        return None
    return found


def _contest(owners: OwnersTests, tree: str, run: CheckRun, agents: Result, lineage: Lineage) -> Contest:
    start, edits = owners.start.get(run.command, NOT_RUN), _edits_since(tree, owners)
    found = contest(run, agents, start, lineage, edits)
    if found.failing == [run.command] and _only_wants_more_tests(owners, run, agents.tests):
        return found._replace(failing=[])
    if not found.failing or not owners.tools.copier.surroundings.left_out():
        return found
    # They may fail for want of an ignored file, and then the agent's versions fail there too.
    same = contest(run, _in_a_copy(owners, run.command), start, lineage, edits)
    return found._replace(failing=[name for name in found.failing if name in same.failing])


def _edits_since(tree: str, owners: OwnersTests) -> Edits:
    tools, between = owners.tools, owners.trees._replace(base=tree)
    changes = as_changes(tools.objects.diff(tree, between.tree))
    return Edits(lambda: tools.workspace.patch(between, DIFF_BYTES), changes, tools.stop)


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
    trees, doing = owners.trees._replace(tree=tree), "running your settings on the agent's tests"
    return runs_in_copy(trees, [run.command], owners.terms, owners.tools, "your-settings", doing)[0].green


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
