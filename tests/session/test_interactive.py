"""The loop in each host's interactive program, typed into and read from the screen."""

import json
import re
import threading
import time

import psutil
import pytest

from tests.rig import Fail, Say, Shell, Tool, until
from tests.rig.fixtures import mainly_on
from tests.rig.worker import Step, block, progress

claude_only = pytest.mark.parametrize("host", ["claude"])


@pytest.fixture
def window(owner, terminal):
    def open_one(*flags, **options):
        return terminal(owner.host, *flags, **options)

    return open_one


class Held:
    """A step that does not begin until the test lets it."""

    def __init__(self, step=progress):
        self.reached, self.released, self._step = threading.Event(), threading.Event(), step

    def __call__(self, number):
        self.reached.set()
        self.released.wait(120)
        return self._step(number)

    def wait(self):
        assert self.reached.wait(90)


def driver(owner):
    return json.loads((owner.desk.repo / ".git/perpetuum/task/state.json").read_text())["saved"]["state"]["driver"]


def queue(owner, screen, command):
    """Types a command during a turn, and returns once the host has it in line."""
    screen.say(line := owner.prefix + command)
    if owner.host == "claude":
        assert until(
            lambda: any(f'"content":"{line}"' in path.read_text() for path in owner.desk.transcripts("claude"))
        )
    else:
        screen.wait_for(f"↳ {re.escape(line)}")


def test_status_is_answered_and_the_loop_goes_on_until_cancel(owner, window):
    second, fourth = Held(), Held()
    worker, screen = owner.script({2: second, 4: fourth}), window()
    screen.say(f"{owner.prefix}loop task --max-iterations 50")
    second.wait()
    screen.wait_for("--max-iterations 50(?s:.*)unverified")
    queue(owner, screen, "status")
    second.released.set()
    fourth.wait()
    screen.wait_for(r"\d kept")
    screen.wait_for(r"perpetuum 3/50  kept \w{7}  Step 3")
    screen.say(f"{owner.prefix}nudge A command that is queued first delays nothing")
    queue(owner, screen, "cancel")
    fourth.released.set()
    screen.wait_for("ended: cancelled")
    assert owner.has(reason="cancelled", iterations=lambda count: count in (3, 4))
    assert max(worker.numbers) == 4
    assert until(lambda: not (owner.desk.repo / ".git/perpetuum-active").exists(), 60)
    owner.desk.must(
        "sh", "-c", "perpetuum run --agent-command 'echo 5 >> step4.txt' --judge never --max-iterations 5; :"
    )
    assert all(subject.startswith(("Step", "Iteration")) for subject in owner.subjects), (
        "nothing passed for the owner's"
    )


@mainly_on("claude")
def test_cancel_alone_lets_go_of_the_checkout(owner, window):
    second = Held()
    worker, screen = owner.script({2: second}), window()
    screen.say(f"{owner.prefix}loop task")
    second.wait()
    queue(owner, screen, "cancel")
    second.released.set()
    screen.wait_for("ended: cancelled")
    assert until(lambda: not (owner.desk.repo / ".git/perpetuum-active").exists(), 60)
    assert worker.numbers == [1, 2]


def test_escape_pauses_and_continue_goes_on(owner, window):
    second = Held()
    worker, screen = owner.script({2: second}), window()
    screen.say(f"{owner.prefix}loop task --max-iterations 3")
    second.wait()
    screen.press("Escape")
    screen.wait_for("(?i)interrupted")
    worker.steps = {}
    screen.press("C-u")
    screen.say("What time is it?")
    screen.wait_for("not the loop's")
    owner.awaits(state="paused", iterations=1)
    screen.say("continue")
    owner.awaits(reason="max_iterations", kept=3)


@pytest.mark.parametrize(("host", "keys"), [("claude", "Escape"), ("codex", "Escape"), ("claude", "/perpetuum:cancel")])
def test_a_slow_check_is_ended_at_once(owner, window, keys):
    owner.script()
    screen, file = window(), owner.desk.root / "check"
    screen.say(f"{owner.prefix}loop task --check 'test ! -e step1.txt || {{ echo $$ > {file}; sleep 600; }}'")
    check = psutil.Process(int(until(lambda: file.exists() and file.read_text(), 60)))
    screen.press(keys) if keys == "Escape" else screen.say(keys)
    owner.awaits(state="paused" if keys == "Escape" else "ended", iterations=0)
    assert until(lambda: not check.is_running() or check.status() == psutil.STATUS_ZOMBIE)
    assert owner.git("status", "--porcelain") == "?? step1.txt"


@mainly_on("codex")
def test_pause_and_resume_from_a_shell(owner, window):
    second = Held()
    owner.script({2: second})
    screen = window()
    screen.say(f"{owner.prefix}loop task --max-iterations 3")
    second.wait()
    owner.desk.must("perpetuum", "pause")
    second.released.set()
    assert until(lambda: '"released"' in (owner.desk.repo / ".git/perpetuum/task/state.json").read_text(), 60)
    (owner.desk.repo / "mine").write_text("the owner's")
    owner.desk.must("perpetuum", "resume")
    owner.awaits(reason="max_iterations", kept=3)
    assert owner.git("status", "--porcelain") == "?? mine"


def test_manual_compaction_goes_on_with_no_typing(owner, window):
    second = Held()
    worker, screen = owner.script({2: second}), window()
    screen.say(f"{owner.prefix}loop task --max-iterations 3")
    second.wait()
    worker.steps = {}
    screen.press("Escape")
    screen.wait_for("(?i)interrupted")
    screen.press("C-u")
    screen.say("/compact")
    owner.awaits(reason="max_iterations", kept=3)
    assert any(request.wants_summary for request in owner.desk.model.requests)
    assert "The owner is away" in worker.brief(2)


@mainly_on("codex")
def test_a_killed_host_shows_as_paused_and_loop_takes_over(owner, window):
    second = Held()
    worker, screen = owner.script({2: second}), window()
    screen.say(f"{owner.prefix}loop task --max-iterations 3")
    second.wait()
    psutil.Process(driver(owner)["pid"]).kill()
    owner.awaits(state="paused", iterations=1)
    worker.steps = {}
    screen = window()
    screen.say("Hello")
    screen.wait_for("loop task is unfinished")
    screen.wait_for("not the loop's")
    assert owner.has(state="paused", iterations=1)
    screen.say(f"{owner.prefix}loop")
    owner.awaits(reason="max_iterations", iterations=3, kept=3)


@pytest.mark.parametrize(("host", "how"), [("claude", "--resume"), ("claude", "--auto-resume"), ("codex", "resume")])
def test_a_loop_whose_host_died_goes_on_with_no_typing(owner, window, how):
    second = Held()
    worker, screen = owner.script({2: second}), window()
    screen.say(f"{owner.prefix}loop task --max-iterations 3" + " --auto-resume" * (how == "--auto-resume"))
    second.wait()
    psutil.Process(driver(owner)["pid"]).kill()
    worker.steps = {}
    window(*([] if how == "--auto-resume" else [how, driver(owner)["session"]]))
    owner.awaits(reason="max_iterations", iterations=3, kept=3)


@mainly_on("codex")
def test_a_wait_leaves_the_session_free_and_ends_by_itself(owner, window):
    asked = iter([Step(None, block("WAITING", wait="8s")), progress(1)])
    owner.script({1: lambda number: next(asked)})
    screen = window()
    screen.say(f"{owner.prefix}loop task --max-iterations 1")
    screen.wait_for("perpetuum wait")
    owner.awaits(reason="max_iterations", kept=1)
    first, second, _ = owner.desk.model.requests
    assert second.at - first.at >= 8


@mainly_on("claude")
def test_a_wait_outlives_its_session(owner, window):
    asked = iter([Step(None, block("WAITING", wait="25s")), progress(1)])
    owner.script({1: lambda number: next(asked)})
    window().say(f"{owner.prefix}loop task --max-iterations 1")
    owner.awaits(state="waiting")
    psutil.Process(driver(owner)["pid"]).kill()
    window().say(f"{owner.prefix}loop")
    owner.awaits(reason="max_iterations", kept=1)
    first, second, _ = owner.desk.model.requests
    assert second.at - first.at >= 25


def test_an_api_error_is_recorded_and_retried(owner, window):
    if owner.host == "codex":
        owner.desk.configure_codex(provider="request_max_retries = 0\nstream_max_retries = 0")
    worker = owner.script()
    journal = owner.desk.repo / ".git/perpetuum/task/journal.jsonl"

    def flaky(request):
        down = worker.numbers == [1] and "iteration 2" in request.fresh and '"outage"' not in journal.read_text()
        return Fail.overloaded(owner.host) if down else worker(request)

    owner.desk.model.policy = flaky
    window().say(f"{owner.prefix}loop task --max-iterations 2")
    owner.awaits(reason="max_iterations", iterations=2, kept=2)
    assert "overload" in journal.read_text()


@claude_only
def test_background_work_is_waited_for(owner, window):
    go = owner.desk.root / "go"
    slow = Tool("Bash", {"command": f"until [ -e {go} ]; do sleep 0.2; done; touch late", "run_in_background": True})
    worker = owner.script({1: Step(slow, "It is running.")})
    screen = window()
    screen.say("/perpetuum:loop task --max-iterations 1")
    screen.wait_for("1 background task")
    go.touch()
    owner.awaits(reason="max_iterations", kept=1)
    assert worker.numbers == [1]
    assert owner.git("show", "--name-only", "--format=") == "late"


@claude_only
def test_a_server_in_the_background_is_not_waited_for_all_night(owner, window):
    owner.script({1: Step(Tool("Bash", {"command": "sleep 600", "run_in_background": True}))})
    window().say("/perpetuum:loop task --max-iterations 2 --idle-timeout 3s")
    owner.awaits(reason="max_iterations", iterations=2)


@claude_only
def test_turns_without_tools_outlast_the_hosts_cap(owner, window):
    owner.script(default=Step())
    window().say("/perpetuum:loop task --max-iterations 12 --stall-after 0")
    owner.awaits(reason="max_iterations", iterations=12)


@claude_only
def test_prompts_for_the_owner_never_hold_the_loop(owner, window):
    options = [{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}]
    question = {"question": "Which colour?", "header": "Colour", "options": options, "multiSelect": False}
    owner.script({1: Step(Shell("touch forbidden")), 2: Step(Tool("AskUserQuestion", {"questions": [question]}))})
    screen = window(permissions=("--permission-mode", "default"))
    screen.say("/perpetuum:loop task --max-iterations 2")
    screen.wait_for("stops at the first edit")
    owner.awaits(reason="max_iterations")
    assert not (owner.desk.repo / "forbidden").exists()
    first, second = owner.status["open_questions"]
    assert "touch forbidden" in first["question"] and "Which colour?" in second["question"]


@pytest.mark.parametrize("host", ["codex"])
def test_codex_with_its_background_server(owner, window):
    asked = iter([Step(None, block("WAITING", wait="3s")), progress(2)])
    owner.script({2: lambda number: next(asked)})
    window(daemon=True).say("$perpetuum:loop task --max-iterations 3")
    owner.awaits(reason="max_iterations", kept=3)


@claude_only
def test_escape_before_the_models_first_word_pauses(owner, window):
    first = Held()
    worker, screen = owner.script({1: first}), window()
    screen.say("/perpetuum:loop task --max-iterations 1")
    first.wait()
    screen.press("Escape")
    assert until(lambda: '"released"' in (owner.desk.repo / ".git/perpetuum/task/state.json").read_text(), 60)
    assert owner.has(state="paused")
    worker.steps = {}
    owner.desk.must("perpetuum", "resume")
    owner.awaits(reason="max_iterations", kept=1)


@mainly_on("codex")
def test_the_owners_commit_after_a_cancel_and_escape_stays(owner, window):
    second = Held()
    owner.script({2: second})
    screen = window()
    screen.say(f"{owner.prefix}loop task")
    second.wait()
    owner.desk.must("perpetuum", "cancel")
    assert "still at work" in owner.desk.run("perpetuum", "run", "other", "--agent-command", "true").stderr
    screen.press("Escape")
    assert until(lambda: not (owner.desk.repo / ".git/perpetuum-active").exists(), 60)
    owner.git("commit", "--allow-empty", "-m", "Mine")
    owner.desk.model.policy = lambda request: Say("An answer that is not the loop's.")
    screen.press("C-u")
    screen.say("What time is it?")
    screen.wait_for("not the loop's")
    assert owner.subjects == ["Step 1", "Mine"]


@claude_only
def test_a_wait_ends_by_itself_after_clear(owner, window):
    asked = iter([Step(None, block("WAITING", wait="15s")), progress(1)])
    owner.script({1: lambda number: next(asked)})
    screen = window()
    screen.say("/perpetuum:loop task --max-iterations 1 --auto-resume")
    screen.wait_for("asked for 15s", 90)
    screen.say("/clear")
    screen.wait_for("loop task goes on", 90)
    owner.awaits(reason="max_iterations", kept=1)


@claude_only
def test_a_revived_loop_that_begins_with_a_wait_goes_on_under_a_higher_rate(owner, window):
    owner.script()
    screen = window()
    screen.say("/perpetuum:loop task --max-iterations 1 --max-per-hour 1")
    screen.wait_for("ended: max_iterations", 90)
    screen.say("/perpetuum:loop --max-iterations 2")
    owner.awaits(state="waiting")
    owner.desk.must("perpetuum", "config", "max_per_hour", "5")
    owner.awaits(reason="max_iterations", kept=2)


@claude_only
def test_a_loop_that_was_closed_with_ctrl_c_goes_on_when_resumed(owner, window):
    worker, screen = owner.script({1: Step("touch started; sleep 600")}), window()
    screen.say(f"{owner.prefix}loop task --max-iterations 1")
    assert until((owner.desk.repo / "started").exists, 90)
    host = psutil.Process(driver(owner)["pid"])
    screen.quit()
    assert until(lambda: not host.is_running() or host.status() == psutil.STATUS_ZOMBIE, 60)
    owner.script()
    window("--resume", driver(owner)["session"])
    owner.awaits(reason="max_iterations", kept=1)
    assert worker.numbers == [1]


def test_a_usage_limit_is_waited_out(owner, window):
    owner.desk.subscribe()
    worker, resets = owner.script(), []

    def limited(request):
        resets.append(resets[0] if resets else int(time.time()) + 10)
        return Fail.usage_limit(owner.host, resets[0]) if time.time() < resets[0] else worker(request)

    owner.desk.model.policy = limited
    window().say(f"{owner.prefix}loop task --max-iterations 1")
    owner.awaits(reason="max_iterations", iterations=1, kept=1)
    assert len(owner.desk.model.requests) == 3


@mainly_on("claude")
def test_a_host_killed_at_the_gate_ends_the_check_and_the_turn_is_judged_on_resuming(owner, window):
    worker, file = owner.script(), owner.desk.root / "check"
    slow_once = f"test ! -e step1.txt || test -e {file} || {{ echo $$ > {file}; sleep 600; }}"
    window().say(f"{owner.prefix}loop task --max-iterations 1 --check '{slow_once}'")
    check = psutil.Process(int(until(lambda: file.exists() and file.read_text(), 90)))
    psutil.Process(driver(owner)["pid"]).kill()
    assert until(lambda: not check.is_running() or check.status() == psutil.STATUS_ZOMBIE, 60)
    window("--resume" if owner.host == "claude" else "resume", driver(owner)["session"])
    owner.awaits(reason="max_iterations", kept=1)
    assert worker.numbers == [1]
