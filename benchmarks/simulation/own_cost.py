"""What the loop's own process costs in real time, measured on states that the simulation has passed through."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean, median
from threading import Thread
from timeit import repeat
from typing import NamedTuple

from benchmarks.simulation.memory_loop import LoopWithoutWorktrees
from benchmarks.simulation.run import Moment, Outcome
from benchmarks.simulation.timeline import START, Timeline
from perpetuum.core import events as on
from perpetuum.core.contract import Contract
from perpetuum.core.jobs import Whereabouts
from perpetuum.core.rate_limiter import HOUR
from perpetuum.parallel.dispatcher import LOOK_SECONDS, OUTLET, Dispatcher
from perpetuum.parallel.fleet_engine import FleetEngine
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.store.state_file import StateFile
from perpetuum.system.clock import POLL_SECONDS

ROUNDS = 15


class OwnCost(NamedTuple):
    """In seconds."""

    write: float
    """One record in the journal, with its fsync and state.json."""
    look: float
    """The dispatcher sees whether anything may start."""
    poll: float
    """A slot sees whether its job is still wanted."""

    def load(self, outcome: Outcome) -> float:
        """The share of real time that the simulated rate would take. One lock and one interpreter bear it all."""
        counts, seconds = outcome.counts, outcome.given.hours * HOUR
        looks = 1 / LOOK_SECONDS + (counts["Left"] + counts["batches"]) / seconds
        polls = outcome.mean.at_work / POLL_SECONDS
        return self.write * counts["writes"] / seconds + self.look * looks + self.poll * polls


class StillDispatcher(Dispatcher):
    def _start(self, key: int, job: Callable[[], None]) -> None:
        self._threads[key] = Thread()


def measure(outcome: Outcome) -> OwnCost:
    costs = [_cost_at(moment, outcome.contract) for moment in outcome.moments]
    return OwnCost(*map(fmean, zip(*costs, strict=True)))


def _cost_at(moment: Moment, contract: Contract) -> OwnCost:
    with tempfile.TemporaryDirectory() as folder:
        loop = _on_disk(Path(folder), moment, contract)
        dispatcher = StillDispatcher(loop=loop, tell=print, take_turn=lambda engine, work: None)
        for key in (OUTLET, *moment.at_work):
            dispatcher._start(key, lambda: None)
        # Finding a slot's item takes longer the later it stands in the plan.
        slots = [loop.in_slot(number) for number in moment.at_work]
        engines = [FleetEngine(slot, print, outlet=dispatcher.outlet) for slot in slots]
        polls = [_seconds(partial(engine._is_unwanted, Whereabouts())) for engine in engines]
        writer = slots[0] if slots else loop
        return OwnCost(
            write=_seconds(lambda: writer.record(on.Heartbeat())),
            look=_seconds(dispatcher._start_threads),
            poll=fmean(polls or [0]),
        )


def _on_disk(folder: Path, moment: Moment, contract: Contract) -> Loop:
    clock = Timeline()
    clock.seconds = (moment.now - START).total_seconds()
    loop = LoopWithoutWorktrees(Place(folder, folder, folder), contract.name, clock)
    loop.folder.mkdir(parents=True)
    loop.write_contract(contract)
    loop.journal.path.touch()
    StateFile(loop.folder / "state.json", moment.state).save()
    if loop.state.slots != moment.state.slots:
        raise RuntimeError("The simulated state was not read back, so an empty one would be timed.")
    return loop


def _seconds(work: Callable[[], object]) -> float:
    return median(repeat(work, number=1, repeat=ROUNDS))
