"""`--host`, with the real programs and the scripted model."""

import json
import re
import shlex

import pytest

from benchmarks.evaluation.task import TASKS
from tests.evaluation.harness import evaluate, rows
from tests.rig import Say, Shell
from tests.rig.fixtures import mainly_on
from tests.rig.worker import block, is_judge, verdict

SOLVE = f"printf %s {shlex.quote(TASKS['stock'].solution['stock.py'])} > stock.py && pytest -q"
AMPLE = {"claude": ("--max-cost=5", "--allow=Bash"), "codex": ("--max-tokens=100000",)}
TOKENS_A_REPLY = 1050


def solver(request):
    if is_judge(request):
        return verdict(request, "accept")
    return Say(block("COMPLETE" if "5 passed" in request.fresh else "BLOCKED")) if request.after_tool else Shell(SOLVE)


@mainly_on("claude")
def test_a_host_runs_three_ways_and_all_that_it_spends_is_added_up(desk, model, host):
    model.policy = solver
    done = evaluate(f"--host={host}", *AMPLE[host], "stock", env=desk.env)
    solved = ("5 of 5", "6 of 6", "0", "0")
    assert rows(done, "stock") == {
        "once": (*solved, "1", "done, by its word"),
        "plain loop": (*solved, "1", "done, by its word"),
        "perpetuum": (*solved, "2", "done, verified"),
    }, done.stderr
    cost = {"claude": r"That cost \$0\.\d\d", "codex": "The host reported no cost"}[host]
    assert re.search(rf"{TOKENS_A_REPLY * len(model.requests):,} tokens were used. {cost}", done.stdout)
    assert not any("test_unseen" in request.text for request in model.requests)


@pytest.mark.long
@pytest.mark.parametrize(("replies", "ways_run"), [(3, ["once"]), (6, ["once", "plain loop"])])
def test_one_budget_holds_over_all_ways_and_tasks(desk, model, host, replies, ways_run):
    """It runs out in the plain loop, or under perpetuum."""
    model.policy = lambda request: Say(block())
    if host == "claude":
        price = json.loads(desk.claude("hello", "--output-format=json").stdout)["total_cost_usd"]
        cap = f"--max-cost={(replies - 0.5) * price}"
        model.requests.clear()
    else:
        cap = f"--max-tokens={replies * TOKENS_A_REPLY}"
    done = evaluate(f"--host={host}", cap, "--calls=3", "stock", "words", env=desk.env)
    assert (done.returncode, list(rows(done, "stock")), rows(done, "all")) == (1, ways_run, {})
    assert "the budget is used up" in done.stderr
    assert len(model.requests) == replies


@pytest.mark.long
def test_a_hosts_judge_is_not_called_beyond_the_cap(desk, model, host):
    model.policy = solver
    done = evaluate(f"--host={host}", *AMPLE[host], "--calls=1", "stock", env=desk.env)
    assert rows(done, "stock")["perpetuum"] == ("2 of 5", "1 of 6", "0", "0", "1", "stopped: out of calls")
    assert not any(map(is_judge, model.requests))
