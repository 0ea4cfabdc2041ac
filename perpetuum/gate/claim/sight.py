"""The third rule: a check is shown to see the work."""

from typing import NamedTuple

from perpetuum.core.assurance import NOTHING_TO_CHECK
from perpetuum.core.text import count_of
from perpetuum.core.work import Measurements
from perpetuum.gate import metric
from perpetuum.gate.commands import quoted
from perpetuum.gate.in_copy import copy_of, run_each
from perpetuum.gate.names import is_inside
from perpetuum.gate.outcomes import PASSED, UNLOADABLE, failing
from perpetuum.gate.owners import file_names
from perpetuum.gate.owners.lineage import Lineage, recorded_tests
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.gate.scripts import calls_of, on_disk
from perpetuum.ratchet.objects import EXECUTABLE, FILE, Deltas, TreeEntry
from perpetuum.system.files import listing
from perpetuum.workspace.base import working_folder

UNLOADABLE_TEXT = b") perpetuum has made this file unloadable, to see whether a check notices (\n"
CURE = "Add a --check that tests it, or --judge done."


class Sight(NamedTuple):
    shown: str = ""
    lacking: str = ""


class Turned(NamedTuple):
    """What went from red to green."""

    words: str
    check: str
    """The first in which something did."""
    tests: tuple[str, ...] = ()


def examine(owners: OwnersTests, measured: Measurements, unmeasured: tuple[str, ...]) -> Sight:
    """`unmeasured` are checks that were red only for want of any test."""
    settings, tools = owners.terms.settings, owners.tools
    changed = tools.objects.diff(owners.origin.code, owners.trees.tree)
    if metric.target_reached(settings, measured.metric):
        return _by_the_metric(owners, changed)
    if not settings.has_checks:
        return Sight(lacking=NOTHING_TO_CHECK)
    if not changed:
        return Sight(lacking="No file was changed, so the checks show nothing of the agent's work. Add --judge done.")
    turned = _turned_green(owners, measured, unmeasured)
    if not owners.can_copy:
        return (
            Sight(turned.words)
            if turned
            else Sight(lacking=f"No check went from red to green, and there is no clean copy. {CURE}")
        )
    if not turned:
        return _by_spoiling(owners, changed)
    # A check that names no tests may watch something outside, such as a deployment, whatever tree it runs on.
    has_ignored_work = bool(tools.copier.surroundings.agents())
    if not (turned.tests or has_ignored_work) or _still_fails_at_the_start(turned, owners):
        return Sight(turned.words)
    if has_ignored_work:
        return Sight(lacking=f"The starting code passes now too, so the fix is not in the commits. {CURE}")
    return _by_spoiling(owners, changed)


def _still_fails_at_the_start(turned: Turned, owners: OwnersTests) -> bool:
    """It may have failed then by chance, or for want of a service that is up now."""
    terms, tools, tree, what = owners.terms, owners.tools, owners.origin.code, ("still red", *turned)
    if not terms.afresh and tools.memory.recall(tree, what):
        return True
    lines = terms.settings.check[: terms.settings.check.index(turned.check) + 1]  # One may build what the next needs.
    with copy_of(tree, owners.trees.head, tools, "finding out whether the checks see the work") as in_copy:
        last = run_each(lines, terms, in_copy, "starting-code", only=turned.tests)[-1]
    if last.green or (turned.tests and all(map(last.passed, turned.tests))):
        return False
    tools.memory.keep(tree, what, True)
    return True


def _by_the_metric(owners: OwnersTests, changed: Deltas) -> Sight:
    root, settings = owners.tools.workspace.root, owners.terms.settings
    calls = calls_of(settings.metric or "", working_folder(root, settings), on_disk)
    scripts = (call.script for call in calls if call.script)
    measuring = {script.resolve() for script in scripts if file_names.NAMED_FOR_CHECKING.search(script.name)}
    if edited := [path for path in changed if (root / path).resolve() in measuring]:
        return Sight(lacking=f"The agent changed {listing(edited)}, which measures it. Add --protect for that.")
    return Sight("the metric reached its target")


def _by_spoiling(owners: OwnersTests, changed: Deltas) -> Sight:
    """The code, or else the tests if they are all the work."""
    objects, part_of = owners.tools.objects, owners.inventory.part_of
    present = [path for path, delta in changed.items() if delta.new.mode in (FILE, EXECUTABLE)]
    code = [path for path in present if file_names.is_code(path) and part_of(path) != "settings"]
    if not (paths := [path for path in code if not part_of(path)] or code or present):
        return Sight(lacking=f"Files were only deleted, and no check went from red to green. {CURE}")
    blob = objects.store_bytes(UNLOADABLE_TEXT)
    spoilt = objects.graft(owners.trees.tree, {path: TreeEntry(changed[path].new.mode, blob) for path in paths})
    if red := _first_red(owners, spoilt, "made-unloadable"):
        return Sight(f"{quoted(red)} loads the changed files")
    return Sight(lacking=f"No check sees the work: all stay green with {listing(paths, 3)} made unloadable. {CURE}")


def _first_red(owners: OwnersTests, tree: str, name: str) -> str | None:
    """A failure is what is hoped for here, so an earlier one needs no confirming."""
    terms, tools, what = owners.terms, owners.tools, ("first red",)
    if not terms.afresh and (recalled := tools.memory.recall(tree, what)):
        return str(recalled.value) or None
    with copy_of(tree, owners.trees.head, tools, "finding out whether the checks see the work") as in_copy:
        last = run_each((*terms.settings.check, *terms.settings.final_check), terms, in_copy, name, until_red=True)[-1]
    tools.memory.keep(tree, what, "" if last.green else last.command)
    return None if last.green else last.command


def _turned_green(owners: OwnersTests, measured: Measurements, unmeasured: tuple[str, ...]) -> Turned | None:
    records = owners.tools.records
    lineage, tests, checks = Lineage.of(measured, records), dict[str, set[str]](), []
    for line, now in recorded_tests(measured, records).items():
        if (start := owners.start.get(line)) is None or start.green or line in unmeasured:
            continue
        red = set(failing(start.tests))
        unloaded = [name for name in red if UNLOADABLE in start.tests[name]]
        passing = (lineage.owners_name(n) for n in now if set(now[n]) == {PASSED} and not lineage.is_agents(n))
        if fixed := {name for name in passing if name in red or any(is_inside(name, file) for file in unloaded)}:
            tests[line] = fixed
        checks += [] if red and not unloaded else [line]  # Where its failing tests are gone, it shows nothing.
    if tests:
        (line, fixed), count = next(iter(tests.items())), len(set[str]().union(*tests.values()))
        return Turned(f"{count:,} of your tests went from red to green", line, tuple(sorted(fixed)))
    if not checks:
        return None
    which = quoted(checks[0]) if len(checks) == 1 else count_of(len(checks), "check")
    return Turned(f"{which} went from red to green", checks[0])
