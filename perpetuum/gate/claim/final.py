"""The fourth rule: the final checks pass."""

from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.commands import breakdown, quoted
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.in_copy import copy_of, run_each
from perpetuum.gate.objections import DECLARE
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.system.files import listing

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
        if doubt := _fails(run_each(lines, terms, in_copy, "final-check", _is_red)[-1], owners):
            return doubt
    edited = [each.path for each in owners.in_all.differences if not (each.adds_only and each.part == "tests")]
    for line in lines if edited and not terms.settings.allow_test_changes else ():
        tree = owners.in_all.owners_tree(for_linters=owners.inventory.only_lints(line))
        with copy_of(tree, trees.head, tools, "running your versions of the final checks") as in_copy:
            if not run_each([line], terms, in_copy, "your-final-check")[0].green:
                return f"the final check {quoted(line)} fails with {listing(edited)} as the owner left them. {DECLARE}"
    return ""


def _is_red(run: CheckRun) -> bool:
    return not run.green


def _fails(run: CheckRun, owners: OwnersTests) -> str:
    if run.green:
        return ""
    how = (breakdown(run.finished, owners.terms.settings) or ("fails",))[0]
    return f"the final check {quoted(run.command)} {how}:\n{excerpt(run.output, EXCERPT_BYTES)}"
