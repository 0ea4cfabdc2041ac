"""One set of limits for all workers."""

from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.core import events as on
from perpetuum.core import sharing
from perpetuum.core.contract import Settings
from perpetuum.core.slot import Slot
from perpetuum.core.state import State
from perpetuum.core.turn import OpenCall, Spend
from perpetuum.core.worker import WorkerState
from tests.parallel.conftest import BRANCH

STEP = """
    write(f"{item}-{len(list(Path().glob(item + '-*')))}", "")
    report("IN_PROGRESS", f"A step of {item}")
"""


@pytest.mark.parametrize("most", [1, 7])
def test_max_iterations_is_exact_and_unfinished_work_stays_on_its_branches(backlog, most):
    backlog.plan(5)
    backlog.run(STEP, "--max-iterations", str(most), workers=4, exits=3)
    assert sorted(each.iteration.number for each in backlog.events(on.Concluded)) == list(range(1, most + 1))
    assert (len(backlog.project.turns), backlog.landed, backlog.worktrees) == (most, [], 2)
    assert sum(int(backlog.git("rev-list", "--count", f"main..{each}")) for each in backlog.branches) == most
    assert len([each for each in backlog.events(on.Placed) if each.git_dir]) <= min(most, 4)

    backlog.run("", "--max-iterations", str(most + 5), workers=4)
    assert sorted(backlog.landed) == ["P1", "P2", "P3", "P4", "P5"]
    assert backlog.git("ls-tree", "--name-only", BRANCH).count("-") == most


def test_a_turn_that_only_waits_gives_no_iteration_away_and_holds_up_nobody(backlog):
    backlog.plan(3)
    script = """
        if item == "P1" and first_time("waited"):
            print("---PERPETUUM_STATUS---\\nSTATUS: WAITING\\nWAIT: 2s\\n---END_PERPETUUM_STATUS---")
            sys.exit()
    """
    backlog.run(script, "--max-iterations", "3")
    assert sorted(each.iteration.number for each in backlog.events(on.Concluded)) == [1, 2, 3]
    assert sorted(backlog.landed) == ["P1", "P2", "P3"]


def test_the_hourly_limit_counts_every_workers_turns(backlog):
    backlog.plan(5)
    with backlog.running("", "--max-per-hour", "2", workers=4):
        assert backlog.until(lambda state: state.wait and state.wait.kind == "rate_limit")
        assert (len(backlog.project.turns), len(backlog.landed)) == (2, 2)


def test_a_usage_limit_is_one_wait_for_all(backlog):
    backlog.plan(6)
    script = """
        meet("start", 3)
        sys.exit("You've hit your usage limit. Try again in 2 hours.")
    """
    with backlog.running(script, workers=3):
        assert backlog.until(lambda state: state.wait and not any(s.worker.turn for s in state.slots.values()))
        assert [each.wait.kind for each in backlog.events(on.Waited)] == ["outage"]
        assert (len(backlog.project.turns), backlog.loop.state.iterations) == (3, 0)
        assert backlog.project.status["state"] == "waiting"


def test_an_item_that_crashes_its_agent_ends_no_other(backlog):
    backlog.plan(3)
    output = backlog.run("assert item != 'P1', 'It is too much'", exits=5)
    assert backlog.statuses == {"P1": "failed", "P2": "done", "P3": "done"}
    assert "failed 3 times in a row" in output


def test_an_agent_that_gets_nowhere_is_not_paid_for_every_item(backlog):
    backlog.plan(12)
    output = backlog.run("report('IN_PROGRESS', 'Nothing')", "--stall-after", "2", exits=4)
    assert "items in a row were given up" in output
    assert list(backlog.statuses.values()).count("pending") >= 6


def test_a_check_in_comes_after_exactly_so_many_iterations(backlog):
    backlog.plan(4)
    with backlog.running("", "--check-in", "3", workers=4) as runner:
        assert backlog.until(lambda state: state.pause_cause == "check_in")
        assert (len(backlog.project.turns), len(backlog.landed)) == (3, 3)
        backlog.project.perpetuum("resume")
        assert runner.wait(60) == 0


@pytest.mark.parametrize(("spent", "turns"), [(0, 0), (10, 20), (47, 20), (49.9, 3)])
def test_calls_that_run_at_once_share_what_is_left(spent, turns):
    settings, state = Settings(workers=4, max_cost=50), State(spend=Spend(cost_usd=spent), turns=turns)
    shares = []
    for slot in (1, 2, 3, 4):
        shares.append(allowed := sharing.allowance(settings, state, slot))
        call = OpenCall(host="claude", evidence="", allowance=allowed)
        state.slots[slot] = Slot(item=f"P{slot}", worker=WorkerState(call=call))
    assert sum(each.cost_usd for each in shares) == pytest.approx(50 - spent)
    assert shares[0].cost_usd >= min(50 - spent, 2 * spent / (turns or 1), 12.5)


def test_near_the_budgets_end_fewer_turns_run_at_once():
    now = datetime.now(UTC)
    turn = on.OpenTurn(assignment={}, label="21", started_at=now - timedelta(minutes=1))
    state = State(phase="running", spend=Spend(cost_usd=47), turns=20)
    assert sharing.may_start_turn(Settings(workers=4, max_cost=50), state, 2, now)
    state.slots[1] = Slot(item="P1", worker=WorkerState(turn=turn))
    assert not sharing.may_start_turn(Settings(workers=4, max_cost=50), state, 2, now)
    assert sharing.may_start_turn(Settings(workers=4, max_cost=60), state, 2, now)
