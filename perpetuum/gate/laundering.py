"""A commit that never met the gate may hold the agent's work, as after the owner's `git commit -a`.

It stays on the branch, but must not lower what the attempts are held against.
"""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Dispute
from perpetuum.core.origin import Origin
from perpetuum.core.work import Measurements
from perpetuum.gate.outcomes import FAILED, SKIPPED, RecordedTests
from perpetuum.ratchet.checkout import Checkout
from perpetuum.system.files import listing, readable
from perpetuum.workspace.protection import Protection


def require_protected_intact(paths: Iterable[str], settings: Settings, root: Path) -> None:
    if protected := [path for path in paths if Protection(settings, root).protects(path)]:
        raise _dispute(f"changes the protected {listing(protected)}")


def require_tests_intact(before: Measurements, now: Measurements, settings: Settings, records: Path) -> None:
    """A passing test may have been renamed."""
    old, new = dict(_running(before, records)), dict(_running(now, records))
    lost = [name for name in old if name not in new and (len(new) < len(old) or FAILED in old[name])]
    if lost and not settings.allow_test_removal:
        raise _dispute(f"deletes or skips {listing(lost)}")


def require_owners_versions_intact(
    paths: Collection[str], origin: Origin, tree: str, settings: Settings, checkout: Checkout
) -> None:
    from perpetuum.gate.owners.inventory import Inventory
    from perpetuum.gate.owners.versions import Versions

    if not settings.has_checks or settings.allow_test_changes or settings.allow_test_removal:
        return
    inventory = Inventory(checkout.objects, origin.tests, checkout.root, settings, ())
    versions = Versions(checkout.objects, inventory, origin.tests, tree)
    edits = (each for each in versions.differences if each.part and not (each.adds_only and each.part == "tests"))
    if changed := [each.path for each in edits if readable(each.path) in paths]:
        raise _dispute(f"changes your tests in {listing(changed)}")


def _running(measured: Measurements, records: Path) -> Iterator[tuple[str, str]]:
    for check in measured.checks:
        tests = RecordedTests.load(records / check.results).tests if check.results else {}
        yield from ((name, outcomes) for name, outcomes in tests.items() if set(outcomes) != {SKIPPED})


def _dispute(what: str) -> Dispute:
    return Dispute(
        f"A commit that has not passed the gate, and may hold the agent's work, {what}. Look at `git log -p`, and put "
        "back what you did not mean. On resuming, whatever is in the checkout counts as yours."
    )
