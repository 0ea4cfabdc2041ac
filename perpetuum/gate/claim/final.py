"""The fourth rule: the final checks pass."""

from perpetuum.core.errors import Obstacle
from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.commands import breakdown, quoted
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.in_copy import run_each, runs_in_copy
from perpetuum.gate.names import containers, file_of
from perpetuum.gate.objections import DECLARE, named
from perpetuum.gate.outcomes import FAILED, PASSED, SKIPPED
from perpetuum.gate.owners.owners_tests import OwnersTests

EXCERPT_BYTES = 1500


def doubt_of_final_checks(owners: OwnersTests) -> str:
    terms, tools = owners.terms, owners.tools
    if not (lines := terms.settings.final_check):
        return ""
    if not owners.can_copy:
        try:
            with tools.announce("running the final checks"):
                last = run_each(lines, terms, tools, "final-check", until_red=True)[-1]
        finally:
            tools.workspace.tidy(dict.fromkeys(lines, True))
        return _fails(last, owners)
    runs = owners.final_checks()
    return _fails(runs[-1], owners) or _skips_what_ran(runs, owners)


def _skips_what_ran(runs: list[CheckRun], owners: OwnersTests) -> str:
    """A final check has no baseline, so the skipped tests are tried on the starting code."""
    terms, tools, start = owners.terms, owners.tools, owners.trees._replace(tree=owners.origin.tests)
    if terms.settings.allow_test_removal or terms.settings.allow_test_changes:
        return ""
    added = {path for path, delta in tools.objects.diff(start.tree, owners.trees.tree).items() if not delta.old.exists}
    names = [name for run in runs for name, outcomes in run.reported.tests.items() if set(outcomes) == {SKIPPED}]
    names += [file for run in runs for file in sorted(run.reported.skipped_files)]
    if not (skipped := [name for name in names if file_of(name) not in added]):
        return ""
    doing = "trying the skipped tests on the starting code"
    for run in runs_in_copy(start, terms.settings.final_check, terms, tools, "starting-final", doing, only=skipped):
        ran = [name for name, outcomes in run.reported.tests.items() if PASSED in outcomes or FAILED in outcomes]
        if lost := [name for name in ran if name in skipped or not set(skipped).isdisjoint(containers(name))]:
            return f"in the final check {quoted(run.command)}, {named(lost, 'is', 'are')} now skipped.\n{DECLARE}"
    return ""


def _fails(run: CheckRun, owners: OwnersTests) -> str:
    if run.green:
        return ""
    fault, earlier = breakdown(run.finished, owners.terms.settings), owners.terms.assured
    what = f"final check {quoted(run.command)} {fault[0] if fault else 'fails'}"
    if fault and earlier and earlier.doubt.startswith(f"the {what}"):  # The agent has had its try.
        raise Obstacle(
            f"The {what}. {fault[1]} `perpetuum config final_check` changes it. Then type `perpetuum resume`."
        )
    return f"the {what}:\n{excerpt(run.output, EXCERPT_BYTES)}".removesuffix(":\n")
