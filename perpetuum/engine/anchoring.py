"""Keeps the origin up to date: afresh at each cycle, and following the owner's own changes within one."""

from collections.abc import Iterable
from pathlib import Path

from perpetuum.core.events import Anchored, Measured
from perpetuum.core.origin import Origin
from perpetuum.core.work import CheckResult, Measurements
from perpetuum.engine.custody import Custody
from perpetuum.gate.laundering import require_owners_versions_intact
from perpetuum.gate.outcomes import RecordedTests, failing
from perpetuum.gate.owners.lineage import recorded_tests
from perpetuum.ratchet.merge import merge


def anchor(custody: Custody, origin: Origin, moves: int = 0, *, afresh: bool = False) -> None:
    pin(custody, origin)
    custody.loop.record(Anchored(origin=origin, moves=moves, afresh=afresh))


def pin(custody: Custody, origin: Origin, also: Iterable[str] = ()) -> None:
    changes = (each.change for each in custody.loop.state.questions if each.change)
    with custody.checkout.writing():
        pins = custody.checkout.pins()
        pins.origin((origin.code, origin.tests, *also, *(tree for c in changes for tree in (c.before, c.after))))
        pins.write()


def follow(custody: Custody, measured: Measurements | None = None) -> None:
    """`measured` is of the last good tree after the owner's changes, and is not yet recorded."""
    state, objects = custody.loop.state, custody.checkout.objects
    if (origin := state.origin) is None or not (state.moves or measured):
        return
    if state.worker.suspect:
        require_owners_versions_intact(
            state.worker.suspect, origin, custody.position.tree, custody.loop.settings, custody.checkout
        )
    code, tests = origin.code, origin.tests
    for move in state.moves:
        code = code if move.tests_only else merge(objects, move.old, code, move.new).tree
        tests = merge(objects, move.old, tests, move.new).tree
    start = origin.measured
    if measured:
        start = _followed(start, state.worker.measured, measured, custody.loop.folder)
    anchor(custody, origin.model_copy(update={"code": code, "tests": tests, "measured": start}), len(state.moves))


def take_afresh_if_due(custody: Custody) -> None:
    """A change that the owner has declined does not become theirs by lying in the checkout."""
    state = custody.loop.state
    if not (state.origin and state.origin_is_stale) or state.worker.measured_is_stale:
        return
    measured = state.worker.measured.model_copy(update={"lineage": None})
    if measured != state.worker.measured:
        custody.loop.record(Measured(standing=measured))
    tests = tree = custody.position.tree
    for change in reversed(state.declined_changes):
        objects = custody.checkout.objects
        if objects.diff(change.before, change.after).keys().isdisjoint(objects.diff(change.after, tree)):
            tests = merge(objects, change.after, tests, change.before).tree
    fresh = {"code": tree, "tests": tests, "measured": measured}
    anchor(custody, state.origin.model_copy(update=fresh), len(state.moves), afresh=True)


def _followed(start: Measurements, before: Measurements, now: Measurements, records: Path) -> Measurements:
    """What the owner's change did to a test is how that test started."""
    first, old, new = (recorded_tests(each, records) for each in (start, before, now))
    was_green, started_green = ({check.command: check.green for check in each.checks} for each in (before, start))
    checks = []
    for check in now.checks:
        line = check.command
        if line not in first or line not in old:
            checks.append(check)
            continue
        tests = {name: each for name, each in first[line].items() if name in new[line] or name not in old[line]}
        tests |= {name: each for name, each in new[line].items() if old[line].get(name) != each}
        green = (started_green[line] if was_green[line] == check.green else check.green) and not failing(tests)
        checks.append(CheckResult(command=line, green=green, results=RecordedTests(tests).save(records)))
    return Measurements(checks=tuple(checks))
