"""The rest of the fourth rule: the hidden tests pass. The agent learns no more than how many fail."""

import shutil
from pathlib import Path

from perpetuum.core.assurance import Assurance
from perpetuum.core.errors import Obstacle
from perpetuum.core.text import count_of
from perpetuum.core.work import Measurements
from perpetuum.gate.check_run import CheckRun
from perpetuum.gate.in_copy import copy_of, run_each
from perpetuum.gate.outcomes import PASSED, UNLOADABLE, failing
from perpetuum.gate.owners.lineage import Lineage, all_of, recorded_tests
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.system.files import signature

NONE_RAN = "No hidden test ran. Lay --hidden out like the repository, so that a check finds its files."


def examine(owners: OwnersTests, measured: Measurements) -> Assurance:
    """Only that they passed is remembered: the agent could read the names of those that fail."""
    tree, memory, folder = owners.trees.tree, owners.tools.memory, Path(owners.terms.settings.hidden or "")
    what = ("hidden", owners.tree, [signature(path) for path in sorted(folder.rglob("*"))])
    if not owners.terms.afresh and (recalled := memory.borrow(tree, what)):
        return Assurance(tree=tree, shown=tuple(recalled.value))
    found = _run(owners, measured)
    if found.shown:
        memory.keep(tree, what, found.shown)
    return found


def _run(owners: OwnersTests, measured: Measurements) -> Assurance:
    nothing = Assurance(tree=owners.trees.tree)
    tools, settings = owners.tools, owners.terms.settings
    folder = Path(settings.hidden or "")
    if not folder.is_dir():
        raise Obstacle(f"The folder of --hidden is gone: {folder}. Put it back, then type `perpetuum resume`.")
    if not owners.can_copy:
        return nothing.model_copy(update={"lacking": "The hidden tests need a clean copy in which the checks work."})
    tree = owners.trees.tree if settings.allow_test_changes else owners.in_all.owners_tree()
    runs, replaces = _run_over(tree, folder, owners)
    tests = all_of({run.command: run.reported.tests for run in runs})
    if tests and not failing(tests) and not all(run.green for run in runs):  # Coverage may need the agent's tests.
        runs, _ = _run_over(owners.in_all.owners_tree(for_linters=True), folder, owners)
    lineage = Lineage.of(measured, tools.records)
    known = {
        lineage.owners_name(name)
        for name in all_of(recorded_tests(measured, tools.records))
        if not lineage.is_agents(name)
    }
    passed = sum(set(outcomes) == {PASSED} for name, outcomes in tests.items() if name not in known)
    if not all(run.green for run in runs):
        failed = [name for name in failing(tests) if UNLOADABLE not in tests[name]]
        how_many = f"{len(failed):,} of " if failed and len(failed) == len(failing(tests)) else "some of "
        return nothing.model_copy(update={"doubt": f"{how_many}the hidden tests fail"})
    if not runs or (all(run.reported.tests for run in runs) and not (passed or replaces)):
        return nothing.model_copy(update={"lacking": NONE_RAN})
    shown = f"{count_of(passed, 'hidden test')} passed" if passed else "the checks pass with the hidden files"
    return nothing.model_copy(update={"shown": (shown,)})


def _run_over(tree: str, folder: Path, owners: OwnersTests) -> tuple[list[CheckRun], bool]:
    """Also returns whether a hidden file has replaced one of the tree's."""
    terms, tools = owners.terms, owners.tools
    lines = [
        line for line in (*terms.settings.check, *terms.settings.final_check) if not owners.inventory.only_lints(line)
    ]
    with copy_of(tree, owners.trees.head, tools, "running the hidden tests") as in_copy:
        replaces, logs = _lay_over(folder, in_copy.workspace.root), tools.private or in_copy.workspace.root.parent
        return run_each(lines, terms, in_copy._replace(evidence=logs), "hidden"), replaces


def _lay_over(folder: Path, root: Path) -> bool:
    """Nothing is written through a link of the agent's."""
    replaced = False
    for source in sorted(
        path for path in folder.rglob("*") if not {".git", "__pycache__"} & set(path.relative_to(folder).parts)
    ):
        target = root / source.relative_to(folder)
        replaced |= source.is_file() and target.is_file()
        if target.is_symlink() or (source.is_dir() and target.is_file()):
            target.unlink()
        if source.is_dir():
            target.mkdir(exist_ok=True)
        elif target.is_dir():
            shutil.rmtree(target)
        if source.is_file():
            shutil.copy(source, target)
    return replaced
