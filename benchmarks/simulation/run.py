"""One simulated loop, and what is measured of it once it has warmed up."""

import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.simulation.assumptions import Assumptions
from benchmarks.simulation.dispatcher import SimulatedDispatcher
from benchmarks.simulation.memory_loop import MemoryLoop
from benchmarks.simulation.repository import Edit, Repository, position_at
from benchmarks.simulation.timeline import START
from benchmarks.simulation.world import CHECK, GREEN, SERVER, World
from perpetuum.core import events as on
from perpetuum.core import rate_limiter, sharing
from perpetuum.core.contract import Contract, Settings
from perpetuum.core.phases import Driver
from perpetuum.core.rate_limiter import HOUR
from perpetuum.core.state import State

SAMPLE_SECONDS = 97
"""A prime, so that round turn and suite times do not fall in step with it."""
MOMENTS = 8


class Sample(NamedTuple):
    at_work: float
    queued: float
    queue_is_busy: float
    is_rate_limited: float
    is_stalled: float


class Moment(NamedTuple):
    now: datetime
    state: State
    at_work: set[int]


@dataclass(frozen=True)
class Outcome:
    given: Assumptions
    contract: Contract
    counts: Counter[str]
    """The journal's, over the measured hours."""
    mean: Sample
    queue_growth: float
    """From the first measured moment to the last, in items."""
    landed: list[str]
    """From the start, in order."""
    branch: list[Edit]
    """What the tip has at the end, oldest first."""
    moments: list[Moment]
    """Evenly spread, for timing the real code on."""

    @property
    def workers(self) -> int:
        return self.contract.settings.workers

    @property
    def items_an_hour(self) -> float:
        return self.counts["landed"] / self.given.hours


def simulate(given: Assumptions, workers: int) -> Outcome:
    world = World(given)
    timeline = world.timeline
    with tempfile.TemporaryDirectory() as folder, world.in_place_of_git(), closing(timeline):
        loop = _started_loop(Path(folder), world, workers)
        dispatcher = SimulatedDispatcher(loop=loop, tell=print, take_turn=lambda engine, work: None, world=world)
        dispatcher.look()
        timeline.spend(given.warm_up * HOUR)
        before, samples = loop.journal.counts.copy(), [_sample(dispatcher)]
        moments, steps = list[Moment](), round(given.hours * HOUR / SAMPLE_SECONDS)
        for step in range(steps):
            timeline.spend(given.hours * HOUR / steps)
            samples.append(_sample(dispatcher))
            if step % ceil(steps / MOMENTS) == 0:
                moments.append(Moment(timeline.now(), loop.state, dispatcher.slots_at_work))
        mean, growth = Sample(*map(fmean, zip(*samples, strict=True))), samples[-1].queued - samples[0].queued
        counts = loop.journal.counts - before
        branch = list(world.repository.edits(Repository.ROOT, dispatcher.custody.position.tree))[::-1]
        return Outcome(given, loop.contract, counts, mean, growth, loop.journal.landed, branch, moments)


def _started_loop(folder: Path, world: World, workers: int) -> MemoryLoop:
    per_hour = world.given.max_per_hour
    settings = Settings(
        mode="backlog", worktree=True, workers=workers, fleet=SERVER, check=(CHECK,), max_per_hour=per_hour
    )
    loop = MemoryLoop(folder, Contract(name="fleet", task="", settings=settings, created_at=START), world.timeline)
    loop.record(
        on.Held(position=position_at(Repository.ROOT)),
        on.Measured(standing=GREEN),
        on.Bound(driver=Driver(kind="runner", host="claude")),
    )
    return loop


def _sample(dispatcher: SimulatedDispatcher) -> Sample:
    loop = dispatcher.loop
    return Sample(
        at_work=len(dispatcher.slots_at_work),
        queued=len(loop.state.finished_items),
        queue_is_busy=dispatcher.queue_is_at_work,
        is_rate_limited=bool(
            rate_limiter.free_at(loop.state.turn_starts, loop.settings.max_per_hour, loop.clock.now())
        ),
        is_stalled=bool(sharing.stalled(loop.settings, loop.state)),
    )
