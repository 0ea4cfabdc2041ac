"""The gate's step for the owner's tests. An attempt that leaves them alone costs no run."""

from perpetuum.gate.base import Verdict
from perpetuum.gate.owners.lineage import Lineage, all_of, recorded_tests
from perpetuum.gate.owners.owners_tests import OwnersTests


def examine(verdict: Verdict, owners: OwnersTests) -> Verdict:
    records, measured_before = owners.tools.records, owners.terms.before
    before, now = (all_of(recorded_tests(each, records)) for each in (measured_before, verdict.measured))
    earlier, touched = Lineage.of(measured_before, records), bool(owners.in_attempt.differences)
    lineage = earlier.after(before, now, verdict.heirs, None)
    if touched or verdict.claimed or verdict.lost:
        from perpetuum.gate.owners import ruling

        verdict, reported = ruling.examine(verdict, owners, now, lineage)
        lineage = earlier.after(before, now, verdict.heirs, reported) if touched else lineage
    return verdict.having_measured(lineage=lineage.save(records))._replace(withdrawn=owners.withdrawn)
