"""What a declared change takes in, and how it is shown."""

from perpetuum.core.assurance import FOR_ALL_OF_IT, DeclaredChange
from perpetuum.core.text import clip, one_line, printable, redact
from perpetuum.gate.owners import file_names
from perpetuum.gate.owners.owners_tests import OwnersTests
from perpetuum.ratchet.objects import news

TESTS_STORED = 50
DIFF_BYTES = 4000


def likely_files(tests: list[str], owners: OwnersTests) -> list[str]:
    """Those of these tests and those that the attempt touched, or else all that differ."""
    everything = owners.in_all.differences
    if set(tests).isdisjoint((*owners.terms.settings.check, *owners.terms.settings.final_check)):
        everything = [each for each in everything if each.part] or everything  # No comment silences a test.
    near = {test.partition("::")[0] for test in tests}.union(each.path for each in owners.in_attempt.differences)
    close = [each for each in everything if each.path in near] or everything
    # A new test of the agent's stays its own, unless it is all there is to blame or has taken an old one's place.
    old = [each for each in close if not (each.adds_only and each.part == "tests")]
    deltas = owners.tools.objects.diff(owners.tree, owners.trees.tree)
    return [each.path for each in (old if old and all(deltas[each.path].new.exists for each in old) else close)]


def declared_change(tests: list[str], owners: OwnersTests, *, is_measure: bool, moved: bool) -> DeclaredChange:
    """`moved`: some test has been moved or renamed since the owner left it."""
    objects, likely = owners.tools.objects, likely_files(tests, owners)
    everything = [each.path for each in owners.in_all.differences if each.part]
    # Files that may depend on each other go together, or the owner's tests would be a mix that never worked.
    rest = (
        []
        if not moved and all(map(file_names.STANDS_ALONE.search, everything))
        else [path for path in everything if path not in likely]
    )
    after = objects.graft(owners.tree, news(objects.diff(owners.tree, owners.trees.tree), {*likely, *rest}))
    diff = _diff_of({*likely, *rest}, owners)
    if len(diff.encode()) > DIFF_BYTES:
        diff = f"{clip(diff, DIFF_BYTES)}\n{FOR_ALL_OF_IT}git diff {owners.tree[:12]} {after[:12]}"
    return DeclaredChange(
        tests=tuple(one_line(test, 300) for test in tests[:TESTS_STORED]),
        reason=owners.terms.declared,
        diff=diff or _diff_between(owners.trees.base, owners.trees.tree, owners),
        before=owners.tree,
        after=after,
        is_measure=is_measure,
    )


def repeats(change: DeclaredChange, declined: DeclaredChange, owners: OwnersTests) -> bool:
    objects = owners.tools.objects
    paths = objects.diff(declined.before, declined.after).keys()
    same_files = paths.isdisjoint(objects.diff(declined.after, owners.trees.tree))
    return not set(change.tests).isdisjoint(declined.tests) and (same_files or change.diff == declined.diff)


def _diff_of(paths: set[str], owners: OwnersTests) -> str:
    """What this attempt did, then what earlier ones did. Of a file with two jobs, only the tests."""
    objects, parts = owners.tools.objects, []
    as_left, before, now = owners.in_all.owners_tree(), owners.in_attempt.owners_tree(), owners.trees.tree
    for old, new in ((before, now), (as_left, before)):
        parts.append(_diff_between(old, objects.graft(old, news(objects.diff(old, new), paths)), owners))
    return "\nFrom earlier iterations:\n".join(filter(None, parts))


def _diff_between(old: str, new: str, owners: OwnersTests) -> str:
    patch = owners.tools.workspace.patch(owners.trees._replace(base=old, tree=new), DIFF_BYTES * 4)
    lines = redact(printable(patch)).splitlines()
    return clip("\n".join(line for line in lines if not line.startswith(("diff --git", "index "))), DIFF_BYTES * 2)
