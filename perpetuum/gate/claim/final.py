"""The fourth rule: the final checks pass."""

from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.commands import breakdown, quoted
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.in_copy import copy_of, run_each
from perpetuum.gate.owners.owners_tests import OwnersTests

EXCERPT_BYTES = 1500


def doubt_of_final_checks(owners: OwnersTests) -> str:
    terms, tools, trees = owners.terms, owners.tools, owners.trees
    if not (lines := terms.settings.final_check):
        return ""
    if not owners.can_copy:
        try:
            with tools.announce("running the final checks"):
                last = run_each(lines, terms, tools, "final-check", _is_red)[-1]
        finally:
            tools.workspace.tidy(dict.fromkeys(lines, True))
        return _fails(last, owners)
    with copy_of(trees.tree, trees.head, tools, "running the final checks") as in_copy:
        return _fails(run_each(lines, terms, in_copy, "final-check", _is_red)[-1], owners)


def _is_red(run: CheckRun) -> bool:
    return not run.green


def _fails(run: CheckRun, owners: OwnersTests) -> str:
    if run.green:
        return ""
    how = (breakdown(run.finished, owners.terms.settings) or ("fails",))[0]
    return f"the final check {quoted(run.command)} {how}:\n{excerpt(run.output, EXCERPT_BYTES)}"
