"""The real engine of a slot, which decides to repair, finish or give up. The turn, the gate and git are replaced."""

from dataclasses import dataclass

from benchmarks.simulation.repository import position_at
from benchmarks.simulation.world import GREEN, RED, SERVER, World
from perpetuum.core import events as on
from perpetuum.core import sharing
from perpetuum.core.jobs import Job, Whereabouts
from perpetuum.core.origin import Origin
from perpetuum.core.position import Change, Trees
from perpetuum.core.status_block import Report
from perpetuum.core.turn import Spend
from perpetuum.core.work import Assignment, OpenTurn
from perpetuum.engine.landing import Landing
from perpetuum.gate.base import Verdict
from perpetuum.parallel.item_engine import ItemEngine

MACHINE = "machine"


class DisklessLanding(Landing):
    def _as_first_told(self, verdict: Verdict) -> Report:
        return self.report


@dataclass(kw_only=True)
class SimulatedEngine(ItemEngine):
    world: World
    kept: dict[str, int]
    """How many iterations each item has kept, in any slot."""

    def work(self) -> None:
        """Until the engine raises Interrupted. It writes to the journal what a slot of a fleet does."""
        if not self.loop.state.slots[self.loop.slot].base:
            self._begin_on(self.outlet.start_for(self.loop))
        while True:
            self._iterate_on(self._decide())

    def _begin_on(self, tip: str) -> None:
        origin = Origin(code=tip, tests=tip, measured=GREEN)
        self.loop.record(on.Held(position=position_at(tip)))
        self.loop.record(on.Measured(standing=GREEN), on.Anchored(origin=origin), on.Begun(base=tip, start=tip))

    def _iterate_on(self, assignment: Assignment) -> None:
        """An item that was sent back has its iterations already, so one more finishes it."""
        loop, item = self.loop, self.loop.state.item
        turn = OpenTurn(assignment=assignment, label=str(sharing.next_number(loop.state)), started_at=loop.clock.now())
        loop.record(on.TurnStarted(turn=turn))
        self._send(turn)
        claims = self.kept.get(item, 0) + 1 >= self.world.given.iterations
        passes = self.world.run_job(claims=claims)
        loop.record(on.JobSeen(seen=Whereabouts(machine=MACHINE, stage="gate")))
        loop.record(on.JobClosed(machine=MACHINE), on.Spent(spend=Spend()), on.TurnEnded())
        self.kept[item] = self.kept.get(item, 0) + passes
        self._conclude(turn, passes=passes, claims=claims)

    def _send(self, turn: OpenTurn) -> None:
        """The job lies in the state while it runs, and so adds to the cost of every write."""
        tree = self.custody.position.tree
        job = Job(id=f"{tree}-{turn.label}", server=SERVER, remote="", order=tree, tree=tree, terms=tree)
        self.loop.record(on.JobSent(job=job))
        self.loop.record(on.JobSeen(seen=Whereabouts(machine=MACHINE, stage="working")))

    def _conclude(self, turn: OpenTurn, *, passes: bool, claims: bool) -> None:
        position, edit = self.custody.position, self.world.edit_for(self.loop.state.item)
        tree = self.world.repository.add(position.tree, edit)
        trees = Trees(position.tree, tree, (Change(edit.path, "100644", "100644", position.tree, tree),))
        verdict = Verdict(trees, GREEN, None if passes else RED, claimed=claims, verified=claims and passes)
        landing = DisklessLanding(self.custody, None, turn, Report(summary="Work on the item"), self.halted)  # type: ignore[arg-type]
        iteration = landing._iteration(verdict)
        self.loop.record(on.Intended(iteration=iteration, position=position, standing=GREEN))
        iteration = iteration.model_copy(update={"commit": tree if passes else None})
        self.loop.record(on.Concluded(iteration=iteration, position=position_at(tree) if passes else position))
