"""Names what holds a simulated loop back, from what was measured of it."""

from typing import Literal, NamedTuple

from benchmarks.simulation.run import Outcome

Name = Literal["dispatcher and journal", "stall", "--max-per-hour", "merge queue", "open items", "workers"]
NEARLY_ALL = 0.9


class Bottleneck(NamedTuple):
    name: Name
    evidence: str


def first_bottleneck(outcome: Outcome, load: float) -> Bottleneck:
    """`load` is the share of real time that the loop's own process would need."""
    given, mean, growth = outcome.given, outcome.mean, outcome.queue_growth
    if load > 1:
        return Bottleneck("dispatcher and journal", f"they need {load:.0%} of the time that there is")
    if mean.is_stalled:
        return Bottleneck("stall", "so many items in a row were given up that no other is begun")
    is_busy, has_idle_workers = mean.queue_is_busy > NEARLY_ALL, mean.at_work < NEARLY_ALL * outcome.workers
    queue = Bottleneck("merge queue", f"{mean.queued:.0f} finished items wait, and {mean.at_work:.0f} are worked on")
    # A busy queue alone shows nothing, since its batches grow with the load.
    if is_busy and growth > (1 - NEARLY_ALL) * outcome.counts["Finished"]:
        return queue
    if mean.is_rate_limited > 0.5:
        return Bottleneck("--max-per-hour", f"no turn may start for {mean.is_rate_limited:.0%} of the time")
    if not has_idle_workers:
        return Bottleneck("workers", f"{mean.at_work / outcome.workers:.0%} are at work, and the queue keeps up")
    if is_busy and mean.queued > mean.at_work:
        return queue
    return Bottleneck("open items", f"the plan's {given.open_items} leave workers without one")
