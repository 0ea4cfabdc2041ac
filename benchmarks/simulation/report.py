"""The lines that are printed for one simulated loop."""

from collections.abc import Iterator

from benchmarks.simulation.bottleneck import first_bottleneck
from benchmarks.simulation.own_cost import OwnCost
from benchmarks.simulation.run import Outcome
from perpetuum.core.rate_limiter import HOUR


def lines(outcome: Outcome, cost: OwnCost) -> Iterator[str]:
    counts, mean, load = outcome.counts, outcome.mean, cost.load(outcome)
    bottleneck = first_bottleneck(outcome, load)
    # The simulated clock stands still while perpetuum's own code runs.
    rate = outcome.items_an_hour / max(load, 1)
    yield f"--workers {outcome.workers}: {rate:.1f} items an hour, simulated"
    yield f"  First bottleneck  {bottleneck.name}: {bottleneck.evidence}"
    yield f"  Workers           {mean.at_work:.0f} at work, {counts['TurnStarted']} turns"
    others = f"{counts['SentBack']} sent back, {counts['given_up']} given up"
    yield f"  Items             {counts['landed']} landed, {others}"
    yield (
        f"  Merge queue       busy {mean.queue_is_busy:.0%} of the time, {mean.queued:.0f} items in it, "
        f"{counts['batches']} runs of the suite"
    )
    each = f", {load * HOUR / outcome.items_an_hour:.1f} s for each item" if counts["landed"] else ""
    yield f"  Own cost, timed   {load:.0%} of the time{each}"
    steps = ", ".join(f"{seconds * 1000:.2f} ms a {step}" for step, seconds in cost._asdict().items())
    yield f"  Its steps         {steps}"
