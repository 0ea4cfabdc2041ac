"""`--fallback`: who works during an outage, and when the first comes back."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.core import roster
from perpetuum.core.contract import Settings
from perpetuum.core.roster import Player
from perpetuum.core.turn import Outage
from tests.rig import Fail, until
from tests.rig.fixtures import mainly_on
from tests.rig.worker import Step, Worker, block, is_judge

NOW = datetime(2030, 1, 1, tzinfo=UTC)
BIG_IS_OUT = """
    def turn(text):
        update("token_usage", usage={{"totalTokens": 10}})
        if chosen["m"] == "big":
            Path("begun").touch()
            raise Failure(-32603, {big!r})
        if {small!r}:
            raise Failure(-32603, {small!r})
        if role == "judge":
            return '{{"verdict": "accept", "reason": "Sound."}}'
        if first_time("crash"):
            sys.exit("It broke, this once.")
        Path(f"step-{{os.getpid()}}").touch()
        return block("COMPLETE" if os.environ.get("PERPETUUM_ITEM") else "IN_PROGRESS")
"""
LIMIT = "You have hit your usage limit. Try again in 3 hours."


def start(project, big=LIMIT, small="", task="Do"):
    agent = project.acp_agent(BIG_IS_OUT.format(big=big, small=small))
    return "run", task, *agent, "--model", "big", "--fallback", "acp:small"


def calls(project):
    return [f"{each['role']} {each['m']}" for each in project.turns]


def test_the_stand_in_takes_every_role_and_the_first_is_left_alone(project):
    printed = project.perpetuum(*start(project), "--max-iterations", "2", exits=3)
    assert calls(project) == ["worker big", "worker small", *["worker small", "judge small"] * 2]
    assert printed.count("acp:small stands in: acp:big is out until") == 1 and "waiting" not in printed
    assert project.status["tokens"] == 60 and "begun" in project.git("ls-files")
    assert "acp:small stood in for acp:big (usage limit)." in project.perpetuum("report")


def test_one_that_is_added_during_the_wait_begins_at_once(project):
    with project.running(*start(project)[:-2], "--max-iterations", "1") as runner:
        assert until(lambda: project.turns)
        project.awaits(state="waiting")
        project.perpetuum("config", "fallback", "acp:small")
        assert runner.wait(90) == 3
    assert project.status["kept"] == 1


def test_workers_share_what_one_has_found(project):
    items = "".join(f"- [ ] Item {each}\n" for each in "abcd")
    project.commit({".gitignore": "begun\n"})
    project.perpetuum(*start(project, task=items), "--mode", "backlog", "--workers", "2", "--judge", "never")
    assert calls(project).count("worker small") == 5 and calls(project).count("worker big") <= 2


@pytest.mark.parametrize(
    ("small", "tries"), [("Try again in 5 hours: usage limit", 1), ("invalid api key", 1), ("No such model", 3)]
)
def test_with_the_stand_in_out_too_it_waits_for_the_first(project, small, tries):
    with project.running(*start(project, small=small)):
        assert until(lambda: len(project.turns) > tries)
        project.awaits(state="waiting")
        status = project.status
    left = datetime.fromisoformat(status["waiting_until"]) - datetime.now(UTC)
    assert LIMIT in status["waiting_for"] and round(left / timedelta(hours=1)) == 3
    assert calls(project) == ["worker big", *["worker small"] * tries]
    assert any(small in each for each in status["warnings"]) == ("usage limit" not in small)


@pytest.mark.parametrize("big", ["invalid api key", "Your credit balance is too low"])
def test_what_never_resets_is_not_passed_over(project, big):
    assert big in project.perpetuum(*start(project, big=big), exits=1)
    assert calls(project) == ["worker big"]


def test_a_spent_budget_calls_no_stand_in(project):
    project.perpetuum(*start(project), "--max-tokens", "10", exits=3)
    assert calls(project) == ["worker big"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--fallback", "sonnet"), "'sonnet' is no host"),
        (("--fallback", "acp:small"), "another model of an --agent-acp"),
        (("--host", "claude", "--agent-acp", "x"), "each name the agent"),
        (("--host", "claude", "--fallback", "codex", "--max-cost", "5", "--dry-run"), "--max-cost cannot be kept"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(project, options, words):
    assert words in project.perpetuum("run", "Do", *options, exits=2)


def test_effort_goes_only_to_the_host_that_it_was_written_for():
    settings = Settings(
        model="a", effort="max", fallback=("claude:b", "opencode:c/d:8b", "claude:a"), judge_host="codex"
    )
    others = [Player("claude", "b", "max"), Player("opencode", "c/d:8b")]
    assert roster.for_turn(settings, "claude") == [Player("claude", "a", "max"), *others]
    assert roster.for_verdict(settings, "claude")[0] == Player("codex")


def test_without_a_stated_reset_the_tries_grow_rarer_and_one_outage_counts_once():
    outage, absence, now, minutes = Outage(kind="network", message="down"), None, NOW, []
    for _ in range(5):
        absence = roster.absence_after(outage, roster.absence_after(outage, absence, now), now)
        minutes.append((absence.until - now) / timedelta(minutes=1))
        now = absence.until
    assert minutes == [5, 10, 20, 30, 30]


@mainly_on("codex")
def test_one_real_host_stands_in_for_the_other_until_the_reset(desk, host):
    other = "codex" if host == "claude" else "claude"
    desk.subscribe()
    desk.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    desk.configure_codex(provider="request_max_retries = 0\nstream_max_retries = 0")
    resets, seen = [], []

    def outlast_the_limit(number):
        seen.append(json.loads(desk.must("perpetuum", "status", "--json"))["activity"])
        time.sleep(max(0, resets[0] + 3 - time.time()))
        return Step("touch one")

    worker = Worker({1: outlast_the_limit, 2: Step("touch two", block("COMPLETE"))})

    def policy(request):
        if resets:
            return worker(request)
        resets.append(int(time.time()) + 25)
        return Fail.usage_limit(host, resets[0])

    desk.model.policy = policy
    options = "--host", host, "--fallback", f"{other}:spare", "--allow", "Bash", "--judge", "never"
    printed = desk.must("perpetuum", "run", "Build it", *options, timeout=400)
    assert [each.host for each in desk.model.requests] == [host, other, other, host, host]
    assert desk.model.requests[1].body["model"] == "spare"
    assert f"on {other}:spare: {host} is out until" in seen[0] and f"{host} is back" in printed


@mainly_on("claude")
def test_each_role_s_effort_reaches_the_model(desk, host):
    desk.use_default_codex_model()
    desk.model.policy = Worker({1: Step(None, block("COMPLETE"))})
    desk.must("perpetuum", "run", "Build it", "--host", host, "--effort", "low", "--judge-effort", "high")
    field = "output_config" if host == "claude" else "reasoning"
    assert {(is_judge(each), each.body[field]["effort"]) for each in desk.model.requests} == {(0, "low"), (1, "high")}


def test_an_effort_that_claude_code_would_ignore_is_refused(desk):
    done = desk.run("perpetuum", "run", "Build it", "--host", "claude", "--judge-effort", "hihg")
    assert (done.returncode, desk.model.requests) == (2, [])
    assert "no effort 'hihg'. Valid values: low, medium, high" in done.stderr


@pytest.mark.long
def test_a_loop_that_moves_to_another_host_leaves_its_model_behind(desk):
    desk.model.policy = Worker()
    options = "--model", "opus", "--host-arg=--max-turns=9", "--allow", "Bash", "--judge", "never"
    desk.run("perpetuum", "run", "Build it", "--host", "claude", *options, "--max-iterations", "1")
    assert desk.run("perpetuum", "run", "--host", "codex", "--max-iterations", "2").returncode == 3
    assert {each.body["model"] for each in desk.model.requests if each.host == "codex"} == {"scripted"}
