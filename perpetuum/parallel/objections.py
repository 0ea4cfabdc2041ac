"""What code can see is missing from an item that its mode has closed."""

from perpetuum.core.text import one_line
from perpetuum.engine.custody import Custody
from perpetuum.gate.objections import named
from perpetuum.gate.outcomes import failing
from perpetuum.gate.owners.lineage import Lineage, all_of, recorded_tests


def objection(custody: Custody) -> str:
    return declined_change(custody) or _own_failing_tests(custody)


def declined_change(custody: Custody) -> str:
    objects = custody.checkout.objects
    for change in custody.loop.state.declined_changes:
        paths = objects.diff(change.before, change.after).keys()
        if paths and paths.isdisjoint(objects.diff(change.after, custody.position.tree)):
            return one_line(f"The owner declined your change to {', '.join(change.tests[:5])}. Put those back.", 600)
    return ""


def _own_failing_tests(custody: Custody) -> str:
    """A check that is red for another item's sake lets them through the gate, and nobody would be left to mend them."""
    measured, records = custody.loop.state.worker.measured, custody.loop.folder
    lineage = Lineage.of(measured, records)
    own = [name for name in failing(all_of(recorded_tests(measured, records))) if lineage.is_agents(name)]
    return f"Of the tests that you added, {named(own, 'fails', 'fail')}." if own else ""
