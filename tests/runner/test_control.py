"""The runner as a real process, with a script for an agent."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from tests.rig import until
from tests.rig.project import MAIN
from tests.rig.worker import block

NO_JUDGE = ("--judge", "never")
STEP = "write(f'f{os.getpid()}', 'x'); report('IN_PROGRESS', 'A step')"
HANG = """
import subprocess, time
if first_time("hang"):
    write("half", "done")
    (outside / "child").write_text(str(subprocess.Popen(["sleep", "600"], start_new_session=True).pid))
    time.sleep(600)
report("COMPLETE", "Finished")
"""
GATED = f"""
import time
while not (outside / "go").exists():
    time.sleep(0.05)
{STEP}
"""


def alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def child_of_the_agent(project):
    file = project.outside / "child"
    assert until(lambda: file.exists() and file.read_text(), 60)
    return int(file.read_text())


def in_a_turn(project):
    assert until((project.outside / "turns.jsonl").exists, 60)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, "cancel"])
def test_stopping_ends_the_whole_tree_and_leaves_the_files(project, how):
    with project.start("run", "task", *project.agent(HANG), *NO_JUDGE) as runner:
        child = child_of_the_agent(project)
        project.perpetuum("cancel") if how == "cancel" else runner.send_signal(how)
        assert runner.wait(60) == 130
    assert not alive(child) and not alive(project.turns[0]["pid"])
    assert (project.status["reason"], project.status["iterations"]) == ("cancelled", 0)
    assert project.git("status", "--porcelain") == "?? half"
    project.perpetuum("run")
    assert project.git("show", "--name-only", "--format=") == "half"


def test_a_killed_runner_shows_as_paused_and_its_orphan_is_ended(project):
    with project.start("run", "task", *project.agent(HANG), *NO_JUDGE) as runner:
        child = child_of_the_agent(project)
        runner.kill()
    assert project.status["state"] == "paused" and "is gone" in project.perpetuum("status")
    assert "--worktree" in project.perpetuum("run", "another", *project.agent(HANG), exits=2)
    assert alive(child)
    assert "detached" in project.perpetuum("resume")
    project.awaits(reason="completed")
    assert not alive(child)


@pytest.mark.parametrize("option", ["--turn-timeout", "--idle-timeout"])
def test_the_watchdog_cuts_a_turn_off_and_the_loop_goes_on(project, option):
    printed = project.perpetuum("run", "task", *project.agent(HANG), *NO_JUDGE, option, "3s")
    assert option in printed.partition("cut off")[2]
    assert not alive(child_of_the_agent(project))


def test_max_time_cuts_a_turn_off_and_keeps_its_work_reachable(project):
    printed = project.perpetuum("run", "task", *project.agent(HANG), *NO_JUDGE, "--max-time", "4s", exits=3)
    assert project.git("status", "--porcelain") == ""
    branch = project.perpetuum("restore", printed.split("perpetuum restore ")[1].partition(")")[0]).strip()
    assert project.git("show", f"{branch}:half") == "done"


def test_cancel_during_a_check_commits_nothing(project):
    check = f"test ! -e half || {{ echo $$ > {project.outside}/child; sleep 600; }}"
    with project.start("run", "task", *project.agent("write('half', '')"), *NO_JUDGE, "--check", check) as runner:
        child = child_of_the_agent(project)
        project.perpetuum("cancel")
        assert runner.wait(60) == 130
    assert not alive(child)
    assert project.git("status", "--porcelain") == "?? half"


def test_cancel_during_a_wait(project):
    with project.start("run", "task", *project.agent(STEP), *NO_JUDGE, "--max-per-hour", "1") as runner:
        in_a_turn(project)
        project.awaits(state="waiting")
        assert project.status["waiting_until"]
        project.perpetuum("cancel")
        assert runner.wait(60) == 130
    assert len(project.turns) == 1


@pytest.mark.parametrize("by_file", [False, True])
def test_pause_resume_and_stop_after_current(project, by_file):
    folder = project.root / ".perpetuum/task"
    with project.start("run", "task", *project.agent(GATED), *NO_JUDGE) as runner:
        in_a_turn(project)
        assert "--worktree" in project.perpetuum("run", "another", *project.agent(GATED), exits=2)
        assert "at work" in project.perpetuum("run", exits=2)
        (folder / ".paused").touch() if by_file else project.perpetuum("pause")
        (project.outside / "go").touch()
        assert until(lambda: '"released"' in (project.root / ".git/perpetuum/task/state.json").read_text(), 60)
        assert (project.status["state"], len(project.turns)) == ("paused", 1)
        (project.outside / "go").unlink()
        (project.root / "mine").write_text("the owner's")
        (folder / ".paused").unlink() if by_file else project.perpetuum("resume")
        assert until(lambda: len(project.turns) == 2, 60)
        (folder / ".stop_after_current").touch() if by_file else project.perpetuum("cancel", "--after-current")
        (project.outside / "go").touch()
        assert runner.wait(60) == 130
    assert (project.status["kept"], project.git("status", "--porcelain")) == (2, "?? mine")
    project.perpetuum("run", "--max-iterations", "3", exits=3)


def test_a_detached_runner_checks_in(project):
    project.perpetuum("run", "task", *project.agent(STEP), *NO_JUDGE, "--check-in=2", "--max-iterations=3", "--detach")
    project.awaits(state="paused")
    assert project.status["iterations"] == 2
    project.perpetuum("resume")
    project.awaits(reason="max_iterations")


def test_the_agent_cannot_change_its_contract(project):
    script = f"""
import subprocess
main = {str(MAIN)!r}
for words in (["cancel"], ["config", "max_iterations", "9"], ["answer", "Q1", "yes"], ["run", "x", "--worktree"]):
    done = subprocess.run([sys.executable, "-I", main, *words], env={{}}, capture_output=True)
    assert b"Only the owner" in done.stderr, done
write(".perpetuum/task/status.json", '{{"state": "ended"}}')
write("perpetuum.toml", "max_iterations = 9")
report("IN_PROGRESS", "Escape", "May I?")
"""
    project.perpetuum("run", "task", *project.agent(script), *NO_JUDGE, "--max-iterations", "2", exits=3)
    status = project.status
    assert (status["iterations"], status["kept"], len(status["open_questions"])) == (2, 0, 1)
    assert not (project.root / "perpetuum.toml").exists()


def test_blocked_ends_only_with_an_open_question_and_an_answer_frees_it(project):
    script = """
if "Use tabs" in brief:
    report("COMPLETE", "Done")
report("BLOCKED", "Stuck", "" if first_time("x") else "Tabs or spaces?")
"""
    project.perpetuum("run", "task", *project.agent(script), *NO_JUDGE, exits=5)
    assert project.status["iterations"] == 2
    project.perpetuum("answer", "Q1", "Use", "tabs")
    project.perpetuum("run")


def test_an_agent_that_keeps_crashing_ends_the_loop_with_its_words(project):
    printed = project.perpetuum("run", "task", *project.agent("sys.exit('no such model')"), exits=1)
    assert "no such model" in printed
    assert (project.status["reason"], project.status["iterations"]) == ("error", 0)


@pytest.mark.parametrize("judge", ["echo nonsense", "exit 1", """echo '{"verdict": "maybe", "reason": ""}'"""])
def test_a_broken_judge_never_accepts_and_never_blames_the_worker(project, judge):
    mended = project.outside / "mended"
    accept = """echo '{"verdict": "accept", "reason": "ok"}'"""
    agent = f"""cat >/dev/null; if [ $PERPETUUM_ROLE = worker ]; then echo x >> work
        elif [ -e {mended} ]; then {accept}; else {judge}; fi"""
    assert "held" in project.perpetuum("run", "task", "--agent-command", agent, "--max-iterations=1", exits=1)
    status = project.status
    assert (status["state"], status["kept"], status["rejected"]) == ("paused", 0, 0)
    mended.touch()
    project.perpetuum("run", exits=3)
    assert project.git("show", "HEAD:work") == "x"


@pytest.mark.parametrize(("outages", "state", "kept"), [(8, "ended", 1), (99, "paused", 0)])
def test_an_overloaded_judge_is_waited_for_but_not_for_ever(project, outages, state, kept):
    overloaded = {"type": "result", "is_error": True, "result": "API Error: 529 Overloaded"}
    accepted = {"type": "result", "structured_output": {"verdict": "accept", "reason": "ok"}}
    (judge := project.outside / "claude").write_text(
        f"#!/bin/sh\necho >> ~/calls\n[ $(wc -l < ~/calls) -le {outages} ] && echo '{json.dumps(overloaded)}' "
        f"|| echo '{json.dumps(accepted)}'\n"
    )
    judge.chmod(0o755)
    hurried = (
        "from perpetuum.core import waits; waits._BACK_OFF['overload'] = (0.001, 0.001);"
        "import runpy; runpy.run_module('perpetuum', run_name='__main__')"
    )
    line = ("run", "task", "--agent-command", "touch work", "--judge-host", "claude", "--max-iterations=1")
    env = project.env | {"PATH": f"{project.outside}:{project.env['PATH']}", "PYTHONPATH": str(MAIN.parents[1])}
    subprocess.run([sys.executable, "-c", hurried, *line], cwd=project.root, env=env, timeout=120, check=False)
    status = project.status
    assert (status["state"], status["kept"], status["rejected"]) == (state, kept, 0)


def test_a_judges_escalation_becomes_a_question(project):
    escalate = """echo '{"verdict": "escalate", "reason": "Is the licence change wanted?",
        "options": ["MIT", "GPL"], "recommendation": "MIT"}'"""
    agent = f"cat >/dev/null; if [ $PERPETUUM_ROLE = worker ]; then touch LICENSE; else {escalate}; fi"
    project.perpetuum("run", "task", "--agent-command", agent, "--max-iterations=1", exits=3)
    assert project.status["open_questions"][0]["question"] == "Is the licence change wanted?"
    assert project.status["kept"] == 0
    assert "MIT; GPL Recommended: MIT" in (project.root / ".perpetuum/task/escalations.md").read_text()


def test_an_escalated_claim_blocks_only_when_the_worker_has_nothing_else(project):
    agent = f"""if [ $PERPETUUM_ROLE = judge ]; then echo '{{"verdict": "escalate", "reason": "Enough?"}}'
        else touch work; echo '{block("COMPLETE")}'; fi"""
    project.perpetuum("run", "task", "--agent-command", agent, "--judge", "done", exits=5)
    status = project.status
    assert (status["iterations"], status["kept"], len(status["open_questions"])) == (2, 1, 1)


def test_what_a_judge_writes_is_not_the_workers(project):
    agent = """echo $PERPETUUM_ROLE >> work; [ $PERPETUUM_ROLE = worker ] && exit
        echo judge | tee stray >> README.md; echo '{"verdict": "accept", "reason": "ok"}'"""
    project.perpetuum("run", "task", "--agent-command", agent, "--max-iterations=2", exits=3)
    assert project.git("diff", "--name-only", "HEAD~2") == "work"
    assert project.git("show", "HEAD:work").split() == (project.root / "work").read_text().split() == ["worker"] * 2


def test_a_silent_judge_does_not_outlast_max_time(project):
    agent = "touch work; [ $PERPETUUM_ROLE = worker ] || sleep 600"
    project.perpetuum("run", "task", "--agent-command", agent, "--max-time", "4s", exits=3)
    assert (project.status["reason"], project.status["kept"]) == ("max_time", 0)


def test_two_loops_side_by_side_in_worktrees(project):
    head, options = project.git("rev-parse", "HEAD"), ["--worktree", "--max-iterations=2", *NO_JUDGE]
    options += ["--setup", "echo ready > set-up", "--check", "test -e set-up", *project.agent(GATED)]
    with project.start("run", "task", *options) as first, project.start("run", "task", *options) as second:
        assert until(lambda: (project.outside / "turns.jsonl").exists() and len(project.turns) == 2, 60)
        (project.outside / "go").touch()
        assert [first.wait(90), second.wait(90)] == [3, 3]
    for name in ("task", "task-2"):
        assert project.git("rev-list", "--count", f"main..perpetuum/{name}") == "2"
        assert "set-up" not in project.git("ls-tree", "--name-only", f"perpetuum/{name}")
        assert (project.root / ".perpetuum" / name / "report.md").exists()
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (head, "")
    assert len(json.loads(project.perpetuum("status", "--all", "--json"))) == 2


def test_each_tick_is_one_cycle_and_limits_span_them(project):
    line = ("tick", "task", *project.agent("report('COMPLETE', 'Done')"), *NO_JUDGE, "--max-iterations=3")
    for count in (1, 2):
        project.perpetuum(*line)
        assert (len(project.turns), project.status["state"]) == (count, "waiting")
    project.perpetuum(*line, exits=3)
    project.perpetuum(*line, exits=3)
    assert len(project.turns) == 3
    project.perpetuum("run", "--max-iterations=9")
    assert (len(project.turns), project.status["state"]) == (4, "waiting")
    project.perpetuum("tick")
    assert len(project.turns) == 5


def test_a_closed_pipe_does_not_stop_the_loop(project):
    with project.start("run", "task", *project.agent(GATED), *NO_JUDGE, "--max-iterations=2") as runner:
        in_a_turn(project)
        runner.stdout.close()
        (project.outside / "go").touch()
        assert runner.wait(60) == 3
