"""Names what holds a simulated loop back, from what was measured of it."""

from typing import Literal, NamedTuple

from benchmarks.simulation.run import Outcome, Sample

Name = Literal["dispatcher and journal", "stall", "conflicts", "--max-per-hour", "merge queue", "open items", "workers"]
NEARLY_ALL = 0.9


class Bottleneck(NamedTuple):
    name: Name
    evidence: str


def first_bottleneck(outcome: Outcome, load: float) -> Bottleneck:
    """`load` is the share of real time that the loop's own process would need."""
    given, mean, growth = outcome.given, outcome.mean, outcome.queue_growth
    if load > 1:
        return Bottleneck("dispatcher and journal", f"they need {load:.0%} of the time that there is")
    is_busy = mean.queue_is_busy > NEARLY_ALL
    queue = Bottleneck("merge queue", f"{mean.queued:.0f} finished items wait, and {mean.at_work:.0f} are worked on")
    # A busy queue alone shows nothing, since its batches grow with the load.
    if is_busy and growth > (1 - NEARLY_ALL) * outcome.counts["Finished"]:
        return queue
    if mean.at_work > NEARLY_ALL * outcome.workers:
        return Bottleneck("workers", f"{mean.at_work / outcome.workers:.0%} are at work, and the queue keeps up")
    if mean.at_work + mean.queued > NEARLY_ALL * given.open_items:
        plan = Bottleneck("open items", f"the plan's {given.open_items} leave workers without one")
        return queue if is_busy and mean.queued > mean.at_work else plan
    return _why_items_are_not_begun(mean)


def _why_items_are_not_begun(mean: Sample) -> Bottleneck:
    """Though there are both idle workers and items. The dispatcher has no other reason than these."""
    if max(mean.is_stalled, mean.is_rate_limited) < 1 - NEARLY_ALL:
        return Bottleneck("conflicts", "items that were sent back over one file take turns")
    if mean.is_stalled > mean.is_rate_limited:
        return Bottleneck("stall", f"items given up in a row stop all others for {mean.is_stalled:.0%} of the time")
    return Bottleneck("--max-per-hour", f"no turn may start for {mean.is_rate_limited:.0%} of the time")
