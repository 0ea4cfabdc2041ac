"""The first rule: the commit passes in a clean copy."""

from perpetuum.core.assurance import Assurance
from perpetuum.core.work import CheckResult, Measurements
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.check_run import CheckRun, run_check
from perpetuum.gate.commands import quoted
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.in_copy import CURE, copy_of, log_of
from perpetuum.gate.outcomes import PASSED
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.system.files import listing

EXCERPT_BYTES = 900


def examine(assurance: Assurance, owners: OwnersTests, measured: Measurements) -> Assurance:
    terms, tools = owners.terms, owners.tools
    if terms.settings.no_clean_copy or not measured.checks:
        return assurance
    surroundings = tools.copier.surroundings
    if edited := surroundings.edited_dependencies():
        fault, cure = f"the agent edited {listing(edited, 3)}, which no commit holds", "Install that package again."
        advice = "Undo that, and make the change in a file that git tracks."
    elif run := first_worse(owners.trees.tree, owners.trees.head, measured, terms, tools):
        fault, cure = f"{quoted(run.command)} passes in the checkout, but not in a clean copy of the commit", CURE
        if owners.origin.copy_fault or not (strays := surroundings.agents()):
            return assurance.model_copy(update={"lacking": f"{_sentence(fault)} {cure}"})
        fault += f", which lacks the ignored {listing(strays)}"
        advice = f"Put what it needs in files that git tracks, or have the check build it.\n{excerpt(run.output, EXCERPT_BYTES)}"
    else:
        return assurance
    if terms.assured and terms.assured.tree == assurance.tree and terms.assured.doubt:  # The agent was told.
        return assurance.model_copy(update={"lacking": f"{_sentence(fault)} {cure}"})
    return assurance.model_copy(update={"doubt": f"{fault}. {advice}"})


def copy_fault(tree: str, head: str | None, measured: Measurements, terms: Terms, tools: Tools) -> str:
    """Of the starting code, so that the owner hears of it before they leave."""
    if terms.settings.no_clean_copy or not (run := first_worse(tree, head, measured, terms, tools)):
        return ""
    left_out = tools.copier.surroundings.left_out()
    lacks = f" The copy lacks {listing(left_out)}." if left_out else ""
    return f"{quoted(run.command)} does worse in a clean copy than here, so the work cannot be verified.{lacks} {CURE}"


def first_worse(tree: str, head: str | None, measured: Measurements, terms: Terms, tools: Tools) -> CheckRun | None:
    """The first check that does worse in a copy than it did in the checkout. It gets two tries, as it did there."""
    checks = [check for check in measured.checks if check.green or check.total is not None]
    if not checks:
        return None
    with copy_of(tree, head, tools, "running the checks in a clean copy") as in_copy:
        for check in checks:
            log = log_of(check.command, terms, tools, "clean-copy")
            runs = (run_check(check.command, terms, in_copy, log) for _ in range(2))
            if _is_worse(next(runs), check) and _is_worse(again := next(runs), check):
                return again
    return None


def _is_worse(run: CheckRun, check: CheckResult) -> bool:
    """A test that skips itself for want of a file shows nothing either."""
    passed = "".join(run.reported.tests.values()).count(PASSED)
    return (
        (check.green and not run.green)
        or passed < (check.passed or 0)
        or (bool(check.total) and not run.reported.tests)
    )


def _sentence(fault: str) -> str:
    return f"{fault[0].upper()}{fault[1:]}."
