"""All that is outside perpetuum: time, git, and how each turn comes out."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from unittest.mock import patch

from benchmarks.simulation.assumptions import Assumptions
from benchmarks.simulation.repository import Edit, Repository
from benchmarks.simulation.timeline import Timeline
from perpetuum.core.work import CheckResult, Measurements, Refusal
from perpetuum.ratchet.combine import Combined

CHECK = "pytest"
SERVER = "temporal.invalid:7233"
"""Never contacted."""
GREEN = Measurements(checks=(CheckResult(command=CHECK, green=True),))
RED = Refusal(step="checks", reason=f"`{CHECK}` fails")


class World:
    def __init__(self, given: Assumptions) -> None:
        self.given, self.timeline, self.repository = given, Timeline(), Repository()
        self._random = Random(given.seed)

    def run_job(self, *, claims: bool) -> bool:
        """One turn and its gate, on another machine. Whether the attempt has passed."""
        given = self.given
        while self._happens(given.loss_rate):
            self.timeline.spend(self._turn_seconds() + given.loss_delay)
        passes = not self._happens(given.fail_rate)
        runs = 1 + given.claim_runs * (claims and passes)
        self.timeline.spend(given.overhead + self._turn_seconds() + runs * given.suite)
        return passes

    def edit_for(self, item: str) -> Edit:
        """An item always edits the same path, one of so many that two share theirs at the stated rate."""
        rate = self.given.conflict_rate
        path = str(int(Random(f"{self.given.seed} {item}").random() / rate)) if rate else item
        return Edit(path, is_red=self._happens(self.given.red_rate))

    @contextmanager
    def in_place_of_git(self) -> Iterator[None]:
        """These are plain functions, which no subclass can replace."""
        with (
            patch("perpetuum.parallel.merge_queue.combine", self._combine),
            patch("perpetuum.engine.slots.save_branch", lambda slot: None),
            patch("perpetuum.ratchet.item_branches.messages", lambda checkout, work: ["Do the item"]),
        ):
            yield

    def _combine(self, objects: object, base: str, ours: str, theirs: str) -> Combined:
        self.timeline.spend(self.given.merge)
        return self.repository.combine(base, ours, theirs)

    def _turn_seconds(self) -> float:
        return self.given.turn * (1 + self._random.uniform(-self.given.spread, self.given.spread))

    def _happens(self, chance: float) -> bool:
        return self._random.random() < chance
