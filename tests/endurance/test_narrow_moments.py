"""Kills that the random ones reach too seldom to guard against."""

import json
import os
import signal
import subprocess
import sys

import pytest

from perpetuum.execution.process import started_at
from tests.rig import REPOSITORY

KILLED_AT = """
import os
from perpetuum.cli.main import main
from perpetuum.engine import custody, start
{} = lambda *_, **__: os.kill(os.getpid(), 9)
main()
"""


def python(project, *arguments, stdin="", **env):
    env |= {**project.env, "PYTHONPATH": str(REPOSITORY)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=project.root, env=env, input=stdin, text=True, capture_output=True)


def test_a_start_that_is_killed_before_it_has_a_driver_keeps_its_limits_and_checks(project):
    agent = ("--agent-command", "touch bad", "--judge", "never")
    contract = ("--check", "! test -e bad", "--repairs", "0", "--max-iterations", "1")
    killed = python(project, "-c", KILLED_AT.format("start.bind"), "run", "Work", *agent, *contract)
    assert killed.returncode == -signal.SIGKILL
    project.perpetuum("run", *agent, exits=3)
    assert (project.status["kept"], project.status["rejected"]) == (0, 1)


def test_what_the_owner_writes_after_a_hook_was_killed_is_not_set_aside(project):
    def hook(event, **payload):
        stdin = json.dumps({"session_id": "one", "cwd": str(project.root), **payload})
        return python(project, REPOSITORY / f"hooks/{event}.py", "claude", stdin=stdin, CLAUDE_PID=str(os.getpid()))

    (project.outside / "check").write_text("if rm ~/strike; then kill -9 $PPID; fi; ! test -e bad")
    hook("prompt", prompt="/perpetuum:loop Work --check '. ~/check' --repairs 0")
    (project.root / "bad").touch()
    (project.outside / "strike").touch()
    assert hook("stop").returncode == -signal.SIGKILL
    (project.root / "README.md").write_text("The owner's\n")
    assert "They may be yours" in hook("prompt", prompt="continue").stdout
    assert (project.root / "README.md").read_text() == "The owner's\n"


def test_a_commit_that_is_recovered_is_not_called_the_owners(project):
    agent = ("--agent-command", "touch good", "--judge", "never", "--max-iterations", "1")
    killed = python(project, "-c", KILLED_AT.format("custody.Custody.conclude"), "run", "Work", *agent)
    assert killed.returncode == -signal.SIGKILL
    assert "has not passed the gate" not in project.perpetuum("run", exits=3)
    assert (project.status["kept"], project.subjects()) == (1, ["Iteration 1"])


@pytest.mark.parametrize("option", ["--check", "--when"])
def test_a_command_that_outlives_a_killed_runner_is_ended_by_the_next(project, option):
    hangs_once = "if mkdir ~/once; then echo $$ > ~/pid; kill -9 $PPID; exec sleep 600; fi; echo news"
    start = ("run", "Work", option, hangs_once, "--agent-command", "true", "--judge", "never", "--max-iterations", "1")
    project.perpetuum(*start, exits=-signal.SIGKILL)
    orphan = int((project.outside / "pid").read_text())
    assert started_at(orphan)
    project.perpetuum(*(start if option == "--check" else ["run"]), exits=3)
    assert started_at(orphan) is None
