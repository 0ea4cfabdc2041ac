"""The fourth rule: the final checks pass."""

from perpetuum.core.errors import Obstacle
from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.commands import breakdown, quoted
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.in_copy import run_each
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
    return _fails(owners.final_checks()[-1], owners)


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
