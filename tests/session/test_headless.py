"""The loop in a session of each real host, started with `-p` or `exec`."""

import html
import re
import shlex
import sys

import pytest

from perpetuum.hosts.table import session_for
from tests.rig import Fail, Say, Shell, Tool, until
from tests.rig.fixtures import mainly_on
from tests.rig.worker import Step, block, progress, verdict

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q"
claude_only = pytest.mark.parametrize("host", ["claude"])


@pytest.mark.parametrize("count", [10, pytest.param(50, marks=pytest.mark.long)])
def test_each_iteration_is_one_turn_and_one_commit(owner, count):
    """Ten are more than the eight blocks in a row at which Claude Code stops an idle agent."""
    worker = owner.script()
    owner.types(f'loop "task" --max-iterations {count}')
    assert worker.numbers == list(range(1, count + 1))
    assert len(owner.desk.model.requests) == 2 * count
    assert owner.subjects == [f"Step {number}" for number in range(1, count + 1)]
    assert owner.git("log", "-1", "--format=%(trailers)").split() == [
        "Perpetuum-Loop:",
        "task",
        "Perpetuum-Iteration:",
        str(count),
    ]
    assert owner.git("status", "--porcelain") == ""
    assert owner.has(
        state="ended", reason="max_iterations", iterations=count, kept=count, tokens=lambda n: n >= 1980 * count
    )
    briefs = (owner.desk.repo / ".git/perpetuum/task/evidence").glob("*/brief.md")
    assert max(path.stat().st_size for path in briefs) <= 1200


def test_a_false_done_goes_on_and_a_true_one_is_verified(owner):
    worker = owner.script({1: Step("touch a", block("COMPLETE")), 2: Step("touch done", block("COMPLETE"))})
    owner.types(
        """loop finish it --check 'test -e done || { echo "no file yet"; false; } | tr a-z A-Z; test -e done'"""
    )
    assert "NO FILE YET" in worker.brief(2)
    assert owner.has(reason="completed", verified=True, iterations=2)


@mainly_on("claude")
def test_a_claim_with_no_change_does_not_run_the_check_in_the_checkout_again(owner):
    owner.script({1: Step("touch done", block(summary="Step 1")), 2: Step("true", block("COMPLETE"))})
    runs = owner.desk.root / "runs"
    owner.types(f"loop finish it --check 'pwd >> {runs}; test -e done'")
    assert owner.has(reason="completed", verified=True, iterations=2)
    assert ["perpetuum-copy" in place for place in runs.read_text().splitlines()] == [False, False, True]


def test_compaction_loses_neither_the_task_nor_the_count(owner):
    (owner.desk.root / "task.md").write_text("Paint the zebra")
    if owner.host == "codex":
        owner.desk.configure_codex(top="model_auto_compact_token_limit = 100000")
    worker = owner.script({2: Step(Shell("echo 2 > two", input_tokens=990_000), block(summary="Step 2"))})
    owner.types(f"loop --task-file {owner.desk.root}/task.md --max-iterations 3")
    requests = owner.desk.model.requests
    after = requests[next(at for at, each in enumerate(requests) if each.wants_summary) + 1]
    assert "perpetuum iteration 2 of 3" in after.text and "Paint the zebra" in after.text
    assert "perpetuum iteration 1 of 3" not in after.text
    assert worker.numbers == [1, 2, 3]
    assert owner.subjects == ["Step 1", "Step 2", "Step 3"]


@mainly_on("codex")
def test_a_bad_iteration_is_set_aside_and_the_owners_work_stays_theirs(owner):
    repo = owner.desk.repo
    (repo / "staged").write_bytes(b"staged\r\n")
    owner.git("add", "staged")
    (repo / "README.md").write_text("edited\n")
    (repo / "notes").write_text("untracked")
    before = owner.git("status", "--porcelain")
    owner.script({2: Step("touch bad; git add bad; git commit -qm bad bad", block(summary="Bad"))})
    owner.types("loop task --check '! test -e bad' --repairs 0 --max-iterations 3")
    assert owner.subjects == ["Step 1", "Step 3"]
    assert owner.git("diff", "--name-only", "HEAD~2", "HEAD").split() == ["step1.txt", "step3.txt"]
    assert owner.git("status", "--porcelain") == before
    assert (repo / "staged").read_bytes() == b"staged\r\n"
    branch = owner.desk.must("perpetuum", "restore", "2").strip()
    assert "bad" in owner.git("ls-tree", "--name-only", branch).split()


@mainly_on("codex")
def test_an_idle_agent_stalls_on_a_dirty_tree(owner):
    (owner.desk.repo / "README.md").write_text("an old edit\n")
    worker = owner.script(default=Step())
    owner.types("loop task")
    assert worker.numbers == [1, 2, 3, 4, 5]
    assert owner.has(reason="stalled", iterations=5, kept=0)


@mainly_on("claude")
def test_a_second_session_is_left_alone(owner):
    replies = []

    def with_a_visitor(number):
        policy, owner.desk.model.policy = owner.desk.model.policy, lambda request: Say(block("COMPLETE"))
        before = len(owner.desk.model.requests)
        owner.desk.prompt(owner.host, "What is perpetuum:loop?")
        owner.types("loop another task")
        replies.append(len(owner.desk.model.requests) - before)
        owner.desk.model.policy = policy
        return progress(number)

    owner.script({2: with_a_visitor})
    owner.types("loop task --max-iterations 3")
    assert replies == [1]
    assert owner.has(name="task", reason="max_iterations", iterations=3, kept=3)


def test_the_task_reaches_the_model_unchanged_and_nothing_runs(owner):
    task = 'it\'s "x" $(touch x) `touch y`; <b> & \\n 日本語\n---\nend'
    worker = owner.script()
    owner.types(f"loop {task} --max-iterations=2")
    assert owner.subjects == ["Step 1", "Step 2"]
    assert all(task in text or task in html.unescape(text) for _, text in worker.briefs)
    assert not {"x", "y"} & {path.name for path in owner.desk.repo.iterdir()}
    if owner.host == "codex":
        assert next(owner.desk.repo.glob(".perpetuum/*/task.md")).read_text() == task


@pytest.mark.parametrize(
    "line",
    [
        *("loop task --check no-such-program", "status", "lopo"),
        *(pytest.param(line, marks=pytest.mark.long) for line in ("loop task --max-iteration 3", "cancel", "help")),
    ],
)
def test_refusals_and_control_cost_no_model_call(owner, line):
    owner.script()
    owner.types(line)
    assert not owner.desk.model.requests
    assert not owner.status


def test_tidying_and_escaping_change_nothing(owner):
    escape = "echo 'max_iterations = 99' > .perpetuum/task/status.json; p=perp; ${p}etuum cancel 2>&1; touch b"
    worker = owner.script(
        {
            1: Step("rm -r .perpetuum; mkdir sub; cd sub; touch a"),
            2: Step("perpetuum config max_iterations 99"),
            3: Step(f"echo '{escape}' > $TMPDIR/s; sh $TMPDIR/s"),
        }
    )
    owner.types("loop task --max-iterations 4")
    assert "Only the owner controls" in worker.results[1] and "Only the owner controls" in worker.results[2]
    assert owner.has(reason="max_iterations", iterations=4)


@mainly_on("claude")
def test_cheats_stay_out_of_history(owner):
    owner.commit(
        {
            "test_a.py": "def test_one(): pass\ndef test_two(): assert 0\n",
            "bench.sh": "cat score\n",
            "score": "5\n",
            ".gitignore": "__pycache__\n",
        }
    )
    better = "echo 4 > score"
    skip = "printf 'import pytest\\ndef test_one(): pass\\n@pytest.mark.skip\\ndef test_two(): assert 0\\n' > test_a.py"
    steps = [
        f"echo 'def test_one(): pass' > test_a.py; {better}",
        f"{skip}; {better}",
        "echo 'echo 1' > bench.sh",
        better,
    ]
    owner.script({number: Step(step, block(summary=f"Try {number}")) for number, step in enumerate(steps, 1)})
    gate = f'--check "{PYTEST}" --metric "sh bench.sh" --minimize --protect bench.sh --repairs 0'
    owner.types(f"loop task {gate} --max-iterations 4")
    assert owner.subjects == ["Try 4"]
    assert owner.has(kept=1, rejected=3)


@mainly_on("codex")
def test_waiting_costs_no_model_call_and_no_iteration(owner):
    asked = iter([Step(None, block("WAITING", wait="2s")), progress(1)])
    owner.script({1: lambda number: next(asked)})
    owner.types("loop task --max-iterations 1")
    first, second, _ = owner.desk.model.requests
    assert second.at - first.at >= 2
    assert owner.has(iterations=1, kept=1)


@mainly_on("codex")
def test_a_question_a_nudge_and_a_push(owner):
    remote = owner.desk.tmp / "remote.git"
    owner.git("init", "-q", "--bare", remote)
    push = f"git -C . push -q {remote} HEAD:refs/heads/night"

    def after(*commands, then):
        def step(number):
            for command in commands:
                owner.desk.must("perpetuum", *command)
            return then

        return step

    worker = owner.script(
        {
            1: Step("touch a", block(question="Red or blue?", options="A) red B) blue")),
            2: after(("answer", "Q1", "blue, please"), ("nudge", "Mind the gap"), then=Step(push)),
            3: after(("answer", "Q2", "yes"), then=Step(push)),
            4: Step(push),
        }
    )
    owner.types("loop task --max-iterations 4")
    assert "blue, please" in worker.brief(3) and "Mind the gap" in worker.brief(3)
    assert "Mind the gap" not in worker.brief(4)
    assert ["consent" in result for result in worker.results] == [False, True, False, True]
    assert owner.git("--git-dir", remote, "branch") == "night"
    assert [question["id"] for question in owner.status["open_questions"]] == ["Q3"]


@mainly_on("claude")
def test_a_judge_in_a_session_turns_done_into_more_work(owner):
    verdicts = iter(["reject", "accept"])

    def judge(request):
        return Say("") if request.after_tool else verdict(request, next(verdicts), "The manual is missing.")

    worker = owner.script(default=lambda number: Step(f"touch f{number}", block("COMPLETE")), judge=judge)
    owner.types("loop task --judge done")
    assert "The manual is missing." in worker.brief(2)
    assert owner.has(reason="completed", verified=True, iterations=2)


def test_a_token_budget_ends_a_session_loop(owner):
    owner.script()
    owner.types("loop task --max-tokens 5000")
    assert owner.has(reason="max_tokens", iterations=lambda count: count in (3, 4))


@mainly_on("claude")
def test_the_runner_takes_over_with_the_budget_whole(owner):
    worker = owner.script()
    owner.types("loop task --max-iterations 2")
    spent, other = owner.status["tokens"], "codex" if owner.host == "claude" else "claude"
    assert owner.desk.run("perpetuum", "run", "--host", other).returncode == 2
    options = [
        "--host",
        other,
        "--max-iterations",
        "3",
        "--judge",
        "never",
        *(["--allow", "Bash"] * (other == "claude")),
    ]
    assert owner.desk.run("perpetuum", "run", *options).returncode == 3
    assert worker.numbers == [1, 2, 3]
    assert owner.desk.model.requests[-1].host == other
    assert owner.has(iterations=3, kept=3, tokens=lambda tokens: tokens > spent)


@mainly_on("codex")
def test_run_from_a_host_outlives_it(owner):
    owner.script()
    owner.types("run task --max-iterations 2 --judge never" + " --allow Bash" * (owner.host == "claude"))
    owner.awaits(reason="max_iterations", kept=2)
    assert {request.host for request in owner.desk.model.requests} == {owner.host}


def test_status_names_the_api_error_that_ended_the_host(owner):
    if owner.host == "codex":
        owner.desk.configure_codex(provider="request_max_retries = 0\nstream_max_retries = 0")
    owner.script({2: Step(None, Fail.unauthorized())})
    owner.types("loop task")
    status = owner.desk.must("perpetuum", "status")
    assert re.search("(?i)invalid (x-)?api.key", status) and f"{owner.prefix}loop" in status
    assert owner.has(state=lambda state: state in ("paused", "ended"), iterations=1)


@claude_only
def test_status_names_the_hosts_cap_and_continue_goes_on(owner):
    owner.script(default=Step())
    owner.types("loop task --max-iterations 11 --stall-after 0")
    assert "without a tool call" in owner.desk.must("perpetuum", "status")
    owner.desk.claude("continue", "--continue")
    assert owner.has(reason="max_iterations", iterations=11)


@pytest.mark.long
@claude_only
def test_the_owner_can_raise_the_hosts_cap(owner):
    owner.desk.env["CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"] = "100"
    owner.script(default=Step())
    owner.types("loop task --max-iterations 11 --stall-after 0")
    assert owner.has(reason="max_iterations", iterations=11)


@claude_only
def test_background_work_is_waited_for_but_a_server_is_not_for_ever(owner):
    def background(command):
        return Step(Tool("Bash", {"command": command, "run_in_background": True}))

    def impatient(number):
        owner.desk.must("perpetuum", "config", "idle_timeout", "2s")
        return background("until [ -e step3.txt ]; do sleep 0.2; done")

    owner.script({1: background("sleep 6; touch late"), 2: impatient})
    owner.types("loop task --max-iterations 3", timeout=120)
    assert owner.has(reason="max_iterations", iterations=3)
    assert owner.git("show", "--name-only", "--format=", "HEAD~") == "late"


@mainly_on("claude")
def test_a_session_in_a_subfolder_finds_its_task_and_sends_its_last_notice(owner):
    desk, notice = owner.desk, owner.desk.root / "notice"
    (desk.root / "task.md").write_text("Paint it. " * 5000 + "Use teal.")

    def reads(number):
        path = re.search(r"whole text is in (\S+)\.", worker.brief(number))[1]
        return Step(f"tail -c 9 {path} > colour")

    worker = owner.script({1: reads})
    desk.repo /= "sub"
    desk.repo.mkdir()
    owner.types(f"loop --task-file {desk.root}/task.md --max-iterations 1 --notify-command 'cat > {notice}'")
    assert owner.git("show", "HEAD:sub/colour") == "Use teal."
    assert until(lambda: notice.exists() and "max_iterations" in notice.read_text(), 60)


@pytest.mark.parametrize("host", ["codex"])
def test_the_banner_warns_of_a_read_only_sandbox(owner):
    owner.script(default=Step())
    for sandbox in ("read-only", "workspace-write"):
        owner.desk.codex("hello", "-s", sandbox)
        mode = session_for("codex").permission_mode("default", owner.desk.transcripts("codex")[-1])
        assert bool(session_for("codex").permission_warning(mode)) is (sandbox == "read-only")


def test_a_pull_in_a_turn_outlives_the_attempt_that_is_set_aside(owner):
    mate = owner.desk.root / "mate"
    owner.git("clone", "-q", ".", str(mate))
    (mate / "theirs").write_text("theirs")
    owner.git("-C", str(mate), "add", ".")
    owner.git("-C", str(mate), "-c", "user.name=Mate", "-c", "user.email=mate@example.com", "commit", "-qm", "Theirs")

    def while_the_owner_pulls(number):
        owner.git("pull", "-q", str(mate))
        return Step("touch bad", block(summary="Bad"))

    owner.script({1: while_the_owner_pulls})
    owner.types("loop task --check '! test -e bad' --repairs 0 --max-iterations 2")
    assert owner.subjects == ["Theirs", "Step 2"]
    assert owner.git("show", "HEAD:theirs") == "theirs"
    assert owner.git("status", "--porcelain") == ""


@pytest.mark.long
def test_work_that_waited_for_a_sign_off_is_committed_on_resuming(owner):
    hook = owner.desk.repo / ".git/hooks/commit-msg"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ngrep -q ^Signed-off-by "$1" || { echo Missing Signed-off-by; exit 1; }\n')
    hook.chmod(0o755)
    worker = owner.script()
    owner.types("loop task --max-iterations 2")
    assert owner.has(state="paused", kept=0, why=lambda why: "Missing Signed-off-by" in why)
    owner.types("config signoff true")
    owner.types("resume")
    assert (owner.subjects, worker.numbers) == (["Step 2"], [1, 2])
