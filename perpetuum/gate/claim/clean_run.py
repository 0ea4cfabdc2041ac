"""The first rule: the commit passes in a clean copy."""

from functools import partial
from typing import NamedTuple

from perpetuum.core.assurance import Assurance
from perpetuum.core.file_kinds import names_dependencies
from perpetuum.core.work import CheckResult, Measurements
from perpetuum.gate import commands
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.check_run import CheckRun, run_check
from perpetuum.gate.commands import quoted
from perpetuum.gate.confirming import failed_again
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.in_copy import CURE, as_remembered, copy_of, log_of, restored
from perpetuum.gate.outcomes import failing
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.system.files import listing

EXCERPT_BYTES = 900


class Fault(NamedTuple):
    what: str
    cure: str
    """For the owner. Empty if the checks in the checkout will refuse the next claim."""
    advice: str = ""
    """For the agent, if it can put it right."""


def examine(assurance: Assurance, owners: OwnersTests, measured: Measurements) -> Assurance:
    fault = _outside_the_commit(owners) or _in_a_copy(owners, measured)
    if fault is None:
        return assurance
    earlier = owners.terms.assured
    was_told = earlier and earlier.tree == assurance.tree and earlier.doubt
    if not fault.cure or (fault.advice and not was_told):
        return assurance.model_copy(update={"doubt": f"{fault.what}. {fault.advice}".strip()})
    return assurance.model_copy(update={"lacking": f"{fault.what[0].upper()}{fault.what[1:]}. {fault.cure}"})


def _outside_the_commit(owners: OwnersTests) -> Fault | None:
    """What the checks would see wherever they run."""
    surroundings, settings = owners.tools.copier.surroundings, owners.terms.settings
    edited = surroundings.edited_dependencies() if settings.has_checks else []
    edited += filter(owners.inventory.part_of, surroundings.agents()) if settings.no_clean_copy else ()
    if not edited:
        return None
    advice = "Undo that, and make the change in a file that git tracks."
    return Fault(f"the agent wrote {listing(edited, 3)}, which no commit holds", "Undo that.", advice)


def _in_a_copy(owners: OwnersTests, measured: Measurements) -> Fault | None:
    terms, tools = owners.terms, owners.tools
    if terms.settings.no_clean_copy or not (run := _first_worse_on_a_claim(owners, measured)):
        return None
    if here := _now_worse_here_too(run.command, owners, measured):
        return Fault(f"{quoted(run.command)} has begun to fail", "", excerpt(here.output, EXCERPT_BYTES))
    what = f"{quoted(run.command)} passes in the checkout, but not in a clean copy of the commit"
    surroundings = tools.copier.surroundings
    if _needs_a_fresh_install(owners):
        advice = "If the work needs a package that is installed here, declare it, and update the lock file."
        cure = "Have --setup install all that the checks need."
        return Fault(f"{what} after a fresh --setup", cure, f"{advice}\n{excerpt(run.output, EXCERPT_BYTES)}")
    if owners.origin.copy_fault or not (strays := surroundings.agents()):
        return Fault(what, CURE)
    advice = "Have the check build what it needs, or put that in files that git tracks: add `!PATH` to .gitignore."
    if edited := listing(filter(surroundings.is_owners_file, strays)):
        advice = f"Put the owner's {edited} back exactly as it was, and copy nothing of it into a tracked file."
    lacks = f"which lacks the ignored {listing(strays)} that the agent wrote to"
    return Fault(f"{what}, {lacks}", CURE, f"{advice}\n{excerpt(run.output, EXCERPT_BYTES)}")


def copy_fault(tree: str, head: str | None, measured: Measurements, terms: Terms, tools: Tools) -> str:
    """Of the starting code, so that the owner hears of it before they leave."""
    if terms.settings.no_clean_copy or not (run := first_worse(tree, head, measured, terms, tools)):
        return ""
    left_out = tools.copier.surroundings.left_out()
    lacks = f" The copy lacks {listing(left_out)}." if left_out else ""
    return f"{quoted(run.command)} does worse in a clean copy than here, so the work cannot be verified.{lacks} {CURE}"


def first_worse(tree: str, head: str | None, measured: Measurements, terms: Terms, tools: Tools) -> CheckRun | None:
    """The first check that does worse in a copy than it did in the checkout. It gets two tries, as it did there."""
    checks = _comparable(measured)
    runs = _until_worse(tree, head, checks, terms, tools) if checks else []
    return runs[-1] if runs and _is_worse(runs[-1], checks[len(runs) - 1]) else None


def _first_worse_on_a_claim(owners: OwnersTests, measured: Measurements) -> CheckRun | None:
    """What ran at the start is not remembered, so no claim rests on that."""
    terms, tools, trees, checks = owners.terms, owners.tools, owners.trees, _comparable(measured)
    what = as_remembered([check.command for check in checks])
    runs = [] if terms.afresh or not checks else restored(tools.memory.borrow(trees.tree, what))
    if not checks or (runs and not any(map(_is_worse, runs, checks))):
        return None
    in_a_copy = partial(_until_worse, trees.tree, trees.head, checks, terms, tools)
    runs = (_needs_a_fresh_install(owners) and in_a_copy(install=True)) or in_a_copy()
    if _is_worse(runs[-1], checks[len(runs) - 1]):
        return runs[-1]
    tools.memory.keep(trees.tree, what, [run.stored() for run in runs])
    return None


def _comparable(measured: Measurements) -> list[CheckResult]:
    return [check for check in measured.checks if check.green or check.total is not None]


def _needs_a_fresh_install(owners: OwnersTests) -> bool:
    """A copy shares the installed packages, among which there may now be one that the commit does not name."""
    if not owners.terms.settings.setup:
        return False
    changed = owners.tools.objects.diff(owners.origin.code, owners.trees.tree)
    return any(map(names_dependencies, changed)) or owners.tools.copier.surroundings.installed_since_the_first_turn()


def _until_worse(
    tree: str, head: str | None, checks: list[CheckResult], terms: Terms, tools: Tools, *, install: bool = False
) -> list[CheckRun]:
    """A second try gets a new copy, or it might pass on what the first left behind. Empty if `install` fails."""
    failed_once = set[str]()
    while True:
        with copy_of(tree, head, tools, "running the checks in a clean copy", bare=install) as in_copy:
            log = tools.evidence / "clean-copy-setup.log"
            if install and not commands.run(terms.settings.setup or "", terms, in_copy, log).ok:
                return []
            runs = []
            for check in checks:
                log = log_of(check.command, terms, tools, "clean-copy")
                log = log.with_stem(f"{log.stem}-again") if check.command in failed_once else log
                runs.append(run_check(check.command, terms, in_copy, log))
                if _is_worse(runs[-1], check):
                    break
            else:
                return runs
            if check.command in failed_once or _fails_alone_too(runs[-1], check, terms, in_copy):
                return runs
            failed_once.add(check.command)


def _fails_alone_too(first: CheckRun, check: CheckResult, terms: Terms, tools: Tools) -> bool:
    if not (suspects := failing(first.reported.tests) if check.green else []):
        return False
    again = run_check(check.command, terms, tools, first.output.with_stem(f"{first.output.stem}-alone"), only=suspects)
    return bool(failed_again(suspects, first, again)) if again.narrowed else _is_worse(again, check)


def _now_worse_here_too(command: str, owners: OwnersTests, measured: Measurements) -> CheckRun | None:
    """Its result in the checkout may be from an earlier turn, and something outside may have changed since."""
    terms, tools = owners.terms, owners.tools
    recalled = tools.memory.recall(owners.trees.tree, command)
    if not recalled or recalled.turn == tools.memory.turn:
        return None
    tools.memory.forget()
    run = run_check(command, terms, tools, log_of(command, terms, tools, "check"))
    tools.workspace.tidy({command: run.green})
    return run if any(check.command == command and _is_worse(run, check) for check in measured.checks) else None


def _is_worse(run: CheckRun, check: CheckResult) -> bool:
    """A test that skips itself for want of a file shows nothing either."""
    return (
        (check.green and not run.green)
        or run.passed_count < (check.passed or 0)
        or (bool(check.total) and not run.reported.tests)
    )
