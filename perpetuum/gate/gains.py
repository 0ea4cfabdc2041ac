"""What an item made pass must pass where it lands, though a check that is red on the branch would not object."""

from collections.abc import Mapping
from pathlib import Path

from perpetuum.core.text import clip, one_line
from perpetuum.core.work import Measurements, Refusal
from perpetuum.gate.commands import quoted
from perpetuum.gate.objections import named
from perpetuum.gate.outcomes import PASSED, UNLOADABLE, failing
from perpetuum.gate.owners.lineage import recorded_tests

Gains = Mapping[str, tuple[str, ...]]
"""By check: the tests that it made pass, or none where the check as a whole turned green and names no test."""
MOST_REMEMBERED = 200
DETAIL_BYTES = 3000


def gains(before: Measurements, after: Measurements, records: Path, earlier: Gains) -> dict[str, tuple[str, ...]]:
    old, new = recorded_tests(before, records), recorded_tests(after, records)
    was_green, found = {check.command: check.green for check in before.checks}, dict(earlier)
    for check in after.checks:
        line, known = check.command, old.get(check.command, {})
        tests = [name for name, result in new[line].items() if set(result) == {PASSED} != set(known.get(name, ""))]
        if tests or (check.green and not new[line] and not was_green.get(line, True)):
            found[line] = tuple(dict.fromkeys((*earlier.get(line, ()), *tests)))[:MOST_REMEMBERED]
    return found


def lost(gained: Gains, now: Measurements, records: Path) -> Refusal | None:
    tests = recorded_tests(now, records)
    for check in (check for check in now.checks if check.command in gained and not check.green):
        wanted, found = gained[check.command], tests[check.command]
        unloadable = tuple(name for name, result in found.items() if result == UNLOADABLE)
        broken = set(failing(found)).union(name for name in wanted if name not in found and name.startswith(unloadable))
        if (again := [name for name in wanted if name in broken]) or not wanted:
            what = named(again, "fails", "fail") if again else f"{quoted(check.command)} fails"
            detail = clip(f"$ {one_line(check.command, 120)}\n{check.excerpt}", DETAIL_BYTES)
            return Refusal(step="checks", reason=one_line(f"{what}, though it had made that pass", 240), detail=detail)
    return None
