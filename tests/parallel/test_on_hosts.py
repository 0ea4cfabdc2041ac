"""Several workers of the real hosts at once."""

import json
import re
import threading
import time

import pytest

from tests.modes.test_on_hosts import DONE, judged
from tests.rig import Fail, Say, Shell
from tests.rig.fixtures import mainly_on


def run(desk, host, items, *options):
    (desk.repo.parent / "plan.md").write_text("".join(f"- [ ] Item {number}\n" for number in range(items)))
    desk.must("perpetuum", "import", str(desk.repo.parent / "plan.md"), "--mode", "backlog", "--name", "night")
    allow = ("--allow", "Bash") if host == "claude" else ()
    done = desk.run("perpetuum", "run", "--workers", "2", "--host", host, *allow, *options, timeout=240)
    return json.loads(desk.must("perpetuum", "status", "--json")), done.stdout + done.stderr


def item_of(request):
    return re.search(r"Work only on (P\d+)", request.text)[1]


def finishing(request):
    return Say(DONE.format(f"Do {item_of(request)}")) if request.after_tool else Shell("pwd > $PERPETUUM_ITEM")


def test_two_work_at_once_and_a_request_for_consent_parks_only_its_item(host, desk, model):
    together = threading.Barrier(2, timeout=100)

    def policy(request):
        if item_of(request) != "P3" and not request.after_tool:
            together.wait()
        if item_of(request) == "P2":
            return Say("I may not push.") if request.after_tool else Shell("git push origin HEAD:main")
        return finishing(request)

    model.policy = judged(policy)
    status, output = run(desk, host, 3)
    assert [unit["status"] for unit in status["plan"]] == ["done", "pending", "done"], output
    assert [each["action"] for each in status["open_questions"]] == ["git push origin HEAD:main"]
    assert (status["reason"], status["iterations"]) == ("blocked", 3)
    assert desk.must("git", "show", "perpetuum/night:P1").strip().endswith("night.1")


@mainly_on("codex")
def test_all_wait_for_one_usage_limit(host, desk, model):
    resets_at, early = [], []
    if host == "claude":
        desk.subscribe()

    def policy(request):
        resets_at.append(time.time() + 6)
        if time.time() < resets_at[0]:
            early.append(item_of(request))
            return Fail.usage_limit(host, resets_at[0])
        return finishing(request)

    model.policy = policy
    status, output = run(desk, host, 3, "--judge", "never")
    assert (status["reason"], status["iterations"]) == ("completed", 3), output
    assert len(early) == len(set(early)) <= 2


def test_turns_that_never_end_share_one_budget(desk, model):
    model.policy = lambda request: Shell("true", input_tokens=40_000)
    status, output = run(desk, "claude", 4, "--judge", "never", "--max-cost", "2")
    assert status["reason"] == "max_cost", output
    one_call = status["cost_usd"] / (status["tokens"] / 40_000)
    assert 2 <= status["cost_usd"] <= 2 + 2.1 * one_call


@pytest.mark.long
def test_in_the_sandbox_a_worker_writes_only_in_its_own_worktree(host, srt_folder, make_desk, model):
    def policy(request):
        return finishing(request) if request.after_tool else Shell("touch ../night/stray; pwd > $PERPETUUM_ITEM")

    desk, model.policy = make_desk(path=str(srt_folder)), policy
    status, output = run(desk, host, 2, "--judge", "never", "--sandbox", "--check", "! test -e stray")
    assert [unit["status"] for unit in status["plan"]] == ["done", "done"], output
    assert desk.must("git", "ls-tree", "--name-only", "perpetuum/night").split() == ["P1", "P2", "README.md"]
