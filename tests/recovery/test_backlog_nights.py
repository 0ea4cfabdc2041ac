"""Random nights with several workers. For a long run: PERPETUUM_NIGHTS=50 PERPETUUM_SEED=7 pytest <this file>."""

import os
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.endurance.assassin import Assassin
from tests.endurance.ground import Repository
from tests.endurance.workers import AGENT, BRANCH, KINDS, WORK, Night

NIGHTS = int(os.environ.get("PERPETUUM_NIGHTS", "0"))
WORKERS = st.integers(1, 4)
unfinished = precondition(lambda self: self.night.state.reason != "completed")
begun = precondition(lambda self: self.night.state.worker.position and self.night.state.reason != "completed")


class BacklogNight(RuleBasedStateMachine):
    def __init__(self, parent):
        super().__init__()
        repo, home = Repository(Path(tempfile.mkdtemp(dir=parent))), Path.home()
        repo.sh("git init -q; echo 0 > list; git add -A; git commit -qm Start")
        (home / "agent").write_text(AGENT)
        self.night, self.owners_commits = Night(repo, f". '{home}/agent'", home), []

    @initialize(kinds=st.lists(st.sampled_from(KINDS), min_size=3, max_size=6))
    def begin(self, kinds):
        self.night.plan(kinds)

    @unfinished
    @rule(workers=WORKERS, more=st.integers(1, 4))
    def run_to_a_limit(self, workers, more):
        limit = self.night.state.iterations + more
        self.night.go(Assassin(random.Random(), 0), workers, limit)
        assert self.night.state.iterations == limit or self.night.state.reason == "completed"
        assert self.night.state.iterations <= limit

    @unfinished
    @rule(workers=WORKERS, dice=st.randoms(use_true_random=True), kills=st.integers(1, 4))
    def be_killed(self, workers, dice, kills):
        assassin = Assassin(dice, kills, WORK)
        while assassin.left and not self.night.go(assassin, workers):
            self.night.check()

    @begun
    @rule()
    def cancel(self):
        self.night.repo.perpetuum("cancel")

    @unfinished
    @rule(kind=st.sampled_from(KINDS))
    def add_an_item(self, kind):
        self.night.add(kind)

    @begun
    @rule(dice=st.randoms(use_true_random=True))
    def skip_an_item(self, dice):
        state = self.night.state
        landing = state.merge.items if state.merge else ()
        if still_open := [unit.id for unit in state.plan.units if unit.open and unit.id not in landing]:
            self.night.repo.perpetuum("nudge", f"SKIP {dice.choice(still_open)}")

    @precondition(lambda self: self.night.state.phase == "ended" and self.night.state.reason != "completed")
    @rule()
    def the_owner_commits_on_the_loops_branch(self):
        name = f"owners-{len(self.owners_commits)}"
        script = f"touch {name}; git add {name}; git commit -qm Mine {name}; git rev-parse HEAD"
        self.owners_commits.append(Repository(self.night.repo.loop().place.root).sh(script))

    @rule()
    def git_tidies(self):
        self.night.repo.sh("git gc -q --prune=now 2>&1 || true")  # A kill may have left a lock, until the next run.

    @invariant()
    def every_tip_is_green_and_no_item_is_lost_or_doubled(self):
        self.night.check()
        for commit in self.owners_commits:
            self.night.repo.sh(f"git merge-base --is-ancestor {commit} {BRANCH}")

    def teardown(self):
        if self.night.kinds:
            self.night.go(Assassin(random.Random(), 0), workers=3)
            self.night.check()
            self.night.check_the_end()


@pytest.mark.timeout(600 + 120 * NIGHTS)
def test_the_branch_is_never_red_and_each_item_lands_once(tmp_path):
    @seed(int(os.environ.get("PERPETUUM_SEED", "1")))
    def night():
        return BacklogNight(tmp_path)

    run_state_machine_as_test(
        night,
        settings=settings(
            max_examples=NIGHTS or 3,
            stateful_step_count=12 if NIGHTS else 8,
            deadline=None,
            database=None,
            phases=[Phase.generate],  # Shrinking would replay real repositories for many minutes.
            suppress_health_check=list(HealthCheck),
        ),
    )
