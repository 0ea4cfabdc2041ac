"""The fourth rule: the final checks pass."""

from perpetuum.core.errors import Obstacle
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
    fault, earlier = breakdown(run.finished, owners.terms.settings), owners.terms.assured
    what = f"final check {quoted(run.command)} {fault[0] if fault else 'fails'}"
    if fault and earlier and earlier.doubt.startswith(f"the {what}"):  # The agent has had its try.
        raise Obstacle(
            f"The {what}. {fault[1]} `perpetuum config final_check` changes it. Then type `perpetuum resume`."
        )
    return f"the {what}:\n{excerpt(run.output, EXCERPT_BYTES)}".removesuffix(":\n")
