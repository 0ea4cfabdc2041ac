"""The real merge queue, which picks the batches, halves them and sends items back. Only the suite's run is replaced."""

from benchmarks.simulation.repository import position_at
from benchmarks.simulation.world import GREEN, RED, World
from perpetuum.core import events as on
from perpetuum.core.items import Arrival, Merge
from perpetuum.core.work import Refusal
from perpetuum.engine.custody import Custody
from perpetuum.engine.gate_kit import GateKit
from perpetuum.parallel.merge_queue import MergeQueue, Stacked
from perpetuum.store.loop import Loop


class UntouchedCustody(Custody):
    """Of a worktree that no owner edits and no crash leaves behind."""

    def take_hold(self) -> None:
        if self.loop.state.worker.ownership.with_owner:
            self.loop.record(on.Held(position=self.position))

    def set_unfinished_aside(self) -> None:
        self.take_hold()

    def let_go(self) -> None:
        self.loop.record(on.Released(position=self.position, tree=self.position.tree))


class SimulatedQueue(MergeQueue):
    def __init__(self, loop: Loop, world: World) -> None:
        super().__init__(GateKit(UntouchedCustody(loop)))
        self._world = world

    def _try(self, batch: list[Stacked]) -> Refusal | None:
        loop, world, tree = self._loop, self._world, batch[-1].tree
        merge = Merge(items=tuple(each.item for each in batch), tree=tree, label="landing")
        loop.record(on.Merging(merge=merge))
        world.timeline.spend(world.given.suite)
        if any(edit.is_red for edit in world.repository.edits(self._custody.position.tree, tree)):
            loop.record(on.Abandoned())
            return RED
        arrivals = tuple(Arrival(item=each.item, commit=each.tree, iteration=each.work.iteration) for each in batch)
        loop.record(on.Merging(merge=merge.model_copy(update={"arrivals": arrivals, "measured": GREEN})))
        loop.record(on.Landed(arrivals=arrivals, position=position_at(tree)))
        return None
