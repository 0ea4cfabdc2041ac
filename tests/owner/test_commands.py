"""The real command line, with the owner at work beside a runner."""

import os
import pty
import subprocess
import sys

import pytest

from tests.rig import until
from tests.rig.project import MAIN

NO_JUDGE = ("--judge", "never")
HELD = """
import time
write("half", "done")
(outside / "working").touch()
while not (outside / "go").exists():
    time.sleep(0.05)
report("IN_PROGRESS", "A step")
"""


def holding(project):
    """A shell command that waits as the agent `HELD` does."""
    return f"touch {project.outside}/working; until [ -e {project.outside}/go ]; do sleep 0.05; done"


def at_work(project):
    assert until((project.outside / "working").exists, 60)


def let_finish(project):
    (project.outside / "go").touch()


def test_in_a_script_pause_says_pausing_and_returns(project):
    with project.running("run", "task", *project.agent(HELD), *NO_JUDGE):
        at_work(project)
        assert project.perpetuum("pause").startswith("perpetuum pausing")
        assert "pausing" in project.perpetuum("status")
        assert project.status["state"] == "paused"
        let_finish(project)
        assert until(lambda: "pausing" not in project.perpetuum("status"), 60)
        assert project.status["ungated_files"] == ["half"]


def test_on_a_terminal_pause_waits_until_the_checkout_is_the_owners(project):
    check, (screen, terminal) = ("--check", "! test -e half", "--repairs", "0"), pty.openpty()
    with project.running("run", "task", *project.agent(HELD), *NO_JUDGE, *check, "--max-iterations", "1") as runner:
        at_work(project)
        command = [sys.executable, "-I", MAIN, "pause"]
        with (
            subprocess.Popen(command, cwd=project.root, env=project.env, stdout=terminal) as pause,
            os.fdopen(screen) as shown,
        ):
            assert "pausing" in shown.readline()
            assert "Waiting" in shown.readline()
            assert pause.poll() is None
            let_finish(project)
            assert "The checkout is yours" in shown.readline()
            assert "still in the checkout: half." in shown.readline()
            os.close(terminal)
        (project.root / "README.md").write_text("mine\n")
        project.perpetuum("resume")
        assert runner.wait(60) == 3
    assert project.git("status", "--porcelain") == "M README.md"


def test_nothing_lands_after_a_cancel_in_a_commit_hook(project):
    hook = project.root / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\n{holding(project)}\n")
    hook.chmod(0o755)
    agent = project.agent("write('half', 'done'); report('IN_PROGRESS', 'A step')")
    with project.running("run", "task", *agent, *NO_JUDGE) as runner:
        at_work(project)
        assert "0 kept" in project.perpetuum("cancel")
        let_finish(project)
        assert runner.wait(60) == 130
    assert (project.subjects(), project.status["kept"]) == ([], 0)
    assert project.git("status", "--porcelain") == "?? half"


@pytest.mark.parametrize("phase", ["turn", "checks", "hook"])
def test_a_renamed_repository_is_named_and_goes_on_in_its_new_folder(project, phase):
    agent = project.agent(HELD if phase == "turn" else "write('half', 'done'); report('IN_PROGRESS', 'A step')")
    check = f"! test -e half || {{ {holding(project)}; }}" if phase == "checks" else "true"
    hook, old = project.root / ".git/hooks/pre-commit", project.root
    hook.write_text(f"#!/bin/sh\n{holding(project) if phase == 'hook' else ':'}\n")
    hook.chmod(0o755)
    with project.running("run", "task", *agent, *NO_JUDGE, "--check", check, "--max-iterations", "1") as runner:
        at_work(project)
        project.root = old.rename(old.with_name("renamed"))
        let_finish(project)
        printed = runner.communicate(timeout=60)[0]
    assert "was moved" in printed and "a fault in perpetuum" not in printed
    assert (runner.returncode, old.exists()) == (1, False)
    project.perpetuum("run", exits=3)
    assert project.git("show", "HEAD:half") == "done"


def test_a_tick_fails_while_the_branch_is_away_and_works_once_it_is_back(project):
    tick = ("tick", "task", *project.agent("write(f'f{os.getpid()}', 'x'); report('COMPLETE', 'Done')"), *NO_JUDGE)
    assert "Commits go to main." in project.perpetuum(*tick)
    project.git("switch", "-qc", "other")
    for _ in range(2):
        assert "git switch main" in project.perpetuum(*tick, exits=1)
    project.git("switch", "-q", "main")
    project.perpetuum(*tick)
    project.perpetuum("pause")
    assert "is paused" in project.perpetuum(*tick)
    assert project.subjects() == ["Done", "Done"]


def test_ungated_edits_are_named_until_they_are_gone(project):
    with project.running("run", "task", *project.agent(HELD), *NO_JUDGE) as runner:
        at_work(project)
        project.perpetuum("cancel")
        runner.wait(60)
    project.perpetuum("report", "--html", project.outside / "report.html")
    reports = project.outside / "report.html", project.root / ".perpetuum/task/report.md"
    for view in (project.perpetuum("status"), *(report.read_text() for report in reports)):
        assert "not passed the gate are still in the checkout: half." in " ".join(view.split())
    assert project.status["ungated_files"] == ["half"]
    (project.root / "half").unlink()
    assert project.status["ungated_files"] == []


def test_a_report_never_joins_an_attempt_or_replaces_a_tracked_file(project):
    with project.running("run", "task", *project.agent(HELD), *NO_JUDGE, "--max-iterations", "1") as runner:
        at_work(project)
        project.perpetuum("report", "--html", "out/night.html")
        assert "Git tracks" in project.perpetuum("report", "--html", "README.md", exits=2)
        let_finish(project)
        runner.wait(60)
    assert project.git("show", "--name-only", "--format=") == "half"
    assert project.git("status", "--porcelain") == "?? out/"


def test_the_next_loop_leaves_a_moved_ignored_file_out_too(project):
    project.commit({".gitignore": "/conf/local.ini\n", "conf/a": "", "conf/local.ini": "password"})
    for name, old, new in (("one", "conf", "cfg"), ("two", "cfg", "etc")):
        agent = project.agent(f"os.rename('{old}', '{new}'); report('COMPLETE', 'Move')")
        project.perpetuum("run", name, *agent, *NO_JUDGE)
    assert project.git("log", "--all", "--format=%s", "--", "*local.ini") == ""
    assert project.git("status", "--porcelain") == "?? etc/local.ini"
