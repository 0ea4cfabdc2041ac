"""`perpetuum run` with the real `claude -p` and `codex exec`."""

import json
import time

import psutil
import pytest

from tests.rig import Fail, Say, Shell, Terminal, until
from tests.rig.fixtures import mainly_on
from tests.rig.worker import Step, Worker, block, is_judge, progress, verdict


@pytest.fixture
def run(desk, host):
    def run_loop(*options, exits):
        allow = ["--allow", "Bash"] if host == "claude" else []
        done = desk.run("perpetuum", "run", "Build it", "--host", host, *allow, *options, timeout=400)
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout

    return run_loop


def status(desk):
    return json.loads(desk.must("perpetuum", "status", "--json"))


def test_fresh_workers_and_a_judge_that_shares_nothing(desk, host, run):
    desk.install(host)
    verdicts = iter([("reject", "It hard-codes the result."), ("reject", "No manual."), ("accept", ""), ("accept", "")])

    def judge(request):
        return Say("") if request.after_tool else verdict(request, *next(verdicts))

    desk.model.policy = worker = Worker(
        {
            1: Step("echo 42 > bad", "A private thought.\n" + block(summary="Bad")),
            2: Step("touch good", block("COMPLETE", "Good", decisions="Use a table")),
            3: Step(None, block("COMPLETE")),
        },
        judge=judge,
    )
    printed = run("--repairs", "0", exits=0)
    requests = desk.model.requests
    assert not any("A private thought" in request.text for request in requests)
    assert "It hard-codes the result." in worker.brief(2)
    assert "No manual." in worker.brief(3) and "Use a table" in worker.brief(3)
    assert all("Build it" in request.text for request in requests if is_judge(request))
    assert desk.must("git", "log", "--format=%s").split() == ["Good", "start"]
    assert "billed" in printed
    assert status(desk)["verified"] and status(desk)["tokens"] >= 1000 * len(requests)


def test_a_run_outlives_an_overload_and_a_usage_limit(desk, host, run):
    if host == "claude":
        desk.subscribe()
        desk.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    else:
        desk.configure_codex(provider="request_max_retries = 0\nstream_max_retries = 0")
    worker, journal = Worker(), desk.repo / ".git/perpetuum/build-it/journal.jsonl"

    def troubled(request):
        waits = journal.read_text().count('"Waited"')
        if waits == 0 and request.after_tool:
            worker._step = None
            return Fail.overloaded(host)
        if waits == 1:
            return Fail.usage_limit(host, int(time.time()) + 5)
        worker.default = Step("touch second") if waits else progress
        return worker(request)

    desk.model.policy = troubled
    printed = run("--judge", "never", "--max-iterations", "1", "--stall-after", "1", exits=3)
    assert "overload" in printed and "usage limit" in printed
    assert desk.must("git", "show", "--name-only", "--format=").split() == ["second", "step1.txt"]
    assert status(desk)["iterations"] == 1


@mainly_on("claude")
def test_a_bad_login_ends_the_loop_at_once(desk, run):
    desk.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    desk.configure_codex(provider="request_max_retries = 0\nstream_max_retries = 0")
    desk.model.policy = lambda request: Fail.unauthorized()
    assert "Log in" in run(exits=1)
    assert (status(desk)["reason"], status(desk)["iterations"]) == ("error", 0)


@mainly_on("codex")
def test_a_workers_push_is_held_and_goes_through_once(desk, host, run):
    remote = desk.tmp / "remote.git"
    desk.must("git", "init", "-q", "--bare", remote)
    (desk.repo / "perpetuum.toml").write_text(f'permit = ["git push {remote} HEAD:refs/heads/fix/*"]\n')
    push = Step(f"sh -c 'git push {remote} HEAD:refs/heads/main'")
    desk.model.policy = Worker({1: Step(f"git push {remote} HEAD:refs/heads/fix/a")}, default=push)
    run("--judge", "never", "--max-iterations", "2", exits=3)
    assert desk.must("git", "--git-dir", remote, "branch").split() == ["fix/a"]
    desk.must("perpetuum", "answer", "Q1", "yes")
    desk.run("perpetuum", "run", "--max-iterations", "4")
    assert "main" in desk.must("git", "--git-dir", remote, "branch")
    assert [question["id"] for question in status(desk)["open_questions"]] == ["Q2"]


def test_a_denied_tool_is_reported_with_its_cure_and_cost_is_a_limit(desk):
    desk.model.policy = Worker(default=Step("make all"))
    done = desk.run("perpetuum", "run", "x", "--host", "claude", "--judge", "never", "--max-cost", "0.015")
    assert "--allow 'Bash(make *)'" in done.stdout
    assert (done.returncode, status(desk)["reason"]) == (3, "max_cost")


def test_a_terminal_shows_live_progress_and_a_countdown(desk):
    desk.model.policy = Worker(default=Step("sleep 3; touch a"))
    options = ("--host", "claude", "--allow", "Bash", "--judge", "never", "--max-per-hour", "1")
    with Terminal(desk, "perpetuum", "run", "x", *options) as screen:
        screen.wait_for("Bash sleep 3", 60)
        screen.wait_for(r"kept \w{7}(?s:.*)59m")
        screen.press("C-c")
        screen.wait_for("ended: cancelled")
    assert until(lambda: not desk.processes())


def test_the_spend_of_a_turn_outlives_a_killed_runner(desk, host, run):
    desk.model.policy = Worker(default=Step("touch started; sleep 600"))
    run("--judge", "never", "--max-tokens", "1500", "--detach", exits=0)
    assert until((desk.repo / "started").exists, 120)
    psutil.Process(status(desk)["driver"]["pid"]).kill()
    assert until(lambda: status(desk)["state"] == "paused")
    asked = len(desk.model.requests)
    assert desk.run("perpetuum", "run", "--max-tokens", "1000").returncode == 3
    after = status(desk)
    assert (after["reason"], after["tokens"], len(desk.model.requests)) == ("max_tokens", 1050, asked)


def test_turns_that_are_cut_off_still_reach_max_cost(desk):
    desk.model.policy = lambda request: Shell("sleep 600", input_tokens=100_000)
    options = ("--host", "claude", "--allow", "Bash", "--judge", "never", "--max-cost", "0.7", "--idle-timeout", "15s")
    done = desk.run("perpetuum", "run", "x", *options, timeout=400)
    assert (done.returncode, status(desk)["reason"]) == (3, "max_cost"), done.stdout


def test_the_agents_git_bears_its_mark(desk, host, run):
    desk.model.policy = Worker({1: Step("git var GIT_COMMITTER_IDENT > who", block("COMPLETE", "Who"))})
    run("--judge", "never", exits=0)
    assert (desk.repo / "who").read_text().startswith("perpetuum agent <")
    assert "perpetuum agent" not in desk.must("git", "log", "--format=%an %cn")
