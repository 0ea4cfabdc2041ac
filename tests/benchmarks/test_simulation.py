import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.simulation.assumptions import Assumptions
from benchmarks.simulation.bottleneck import first_bottleneck
from benchmarks.simulation.own_cost import OwnCost
from benchmarks.simulation.run import simulate

SMALL = {"open_items": 24, "iterations": 1, "claim_runs": 0, "suite": 10, "warm_up": 1, "hours": 2}
NO_FAULTS = {"fail_rate": 0, "red_rate": 0, "conflict_rate": 0, "loss_rate": 0}


def run(workers=4, **given):
    return simulate(Assumptions(**SMALL | given), workers)


def test_each_item_lands_once_and_none_that_is_red():
    outcome = run(8, suite=100, red_rate=0.25, conflict_rate=0, loss_rate=0.1)  # Then an edit's path is its item.
    assert outcome.counts["Bisected"]
    assert outcome.counts["SentBack"]
    assert len(outcome.landed) == len(set(outcome.landed)) > 20
    assert [edit.path for edit in outcome.branch] == outcome.landed
    assert not any(edit.is_red for edit in outcome.branch)


def test_the_seed_decides_what_lands():
    first, again, other = (run(seed=seed, conflict_rate=0.1, warm_up=0, hours=1) for seed in (1, 1, 2))
    assert first.counts["SentBack"]
    assert first.landed == again.landed != other.landed


def test_without_faults_the_rate_is_what_the_workers_can_do():
    outcome = run(turn=345, spread=0, overhead=5, **NO_FAULTS)
    assert outcome.items_an_hour == pytest.approx(4 * 3600 / (345 + 5 + 10), abs=2)
    assert first_bottleneck(outcome, load=0).name == "workers"
    slow_disk = OwnCost(write=10, look=0, poll=0)
    assert first_bottleneck(outcome, slow_disk.load(outcome)).name == "dispatcher and journal"


@pytest.mark.parametrize(
    ("given", "name", "items_an_hour"),
    [
        ({"max_per_hour": 10}, "--max-per-hour", 10),
        ({"merge": 400}, "merge queue", 3600 / 400),
        ({"open_items": 2}, "open items", 2 * 3600 / 300),
        ({"conflict_rate": 0.99}, "conflicts", 3600 / 325),
        ({"fail_rate": 0.99}, "stall", 0),
    ],
)
def test_the_bottleneck_moves_with_the_assumptions(given, name, items_an_hour):
    outcome = run(**NO_FAULTS | {"warm_up": 3, "hours": 8, "spread": 0} | given)
    assert first_bottleneck(outcome, load=0).name == name
    assert outcome.items_an_hour == pytest.approx(items_an_hour, rel=0.25)


def test_the_command_reports_and_refuses_a_bad_assumption():
    def call(*words):
        command = [sys.executable, "-m", "benchmarks.simulation", "--workers", "2", "--warm-up", "0", *words]
        return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    done, refused = call("--hours", "2"), call("--red-rate", "2")
    assert done.returncode == 0, done.stderr
    assert "items an hour, simulated\n  First bottleneck  " in done.stdout
    assert refused.returncode == 2
    assert "Invalid value for --red-rate" in refused.stderr
