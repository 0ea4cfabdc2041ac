"""The hook definitions, the shell guard and the launcher, with a stand-in for the session driver behind them."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.rig import REPOSITORY

SESSION = "5e55-10n"
STAND_IN = """
import json, os, sys

def main(event, host):
    payload = json.load(sys.stdin)
    print(json.dumps({"event": event, "host": host, "payload": payload, "file": __file__}))
    return payload.get("status", 0)
"""


def definitions(host):
    file = {"claude": "hooks.json", "codex": "codex.json"}[host]
    groups = json.loads((REPOSITORY / "hooks" / file).read_text())["hooks"].values()
    hooks = [hook for matchers in groups for matcher in matchers for hook in matcher["hooks"]]
    return {re.search(r"set -- (\w+)", hook["command"])[1]: hook for hook in hooks}


EVERY_HOOK = [(host, event) for host in ("claude", "codex") for event in definitions(host)]


class Machine:
    def __init__(self, root, shell):
        self.root, self.shell = root, shell
        self.plugin, self.repo = root / "the plugin", root / "my repo"
        for name in ("hooks", "requirements", "bin"):
            shutil.copytree(REPOSITORY / name, self.plugin / name, ignore=shutil.ignore_patterns("__pycache__"))
        for folder in (self.plugin / "templates", self.plugin / "perpetuum/session", self.repo / ".git", root / "bin"):
            folder.mkdir(parents=True)
        (self.plugin / "perpetuum/__init__.py").touch()
        (self.plugin / "perpetuum/session/entry.py").write_text(STAND_IN)
        # Nothing is on PATH, so the guard cannot lean on any program.
        self.env = {"HOME": str(root), "PATH": str(root / "bin"), "CLAUDE_PLUGIN_ROOT": str(self.plugin)}
        self.env["CLAUDE_CODE_SESSION_ATTENDED"] = "1"
        self.use_python("echo started")

    def use_python(self, script):
        program = self.root / "python"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        self.env["PERPETUUM_PYTHON"] = str(program)

    def start_loop(self, session=SESSION, git_dir=None):
        ((git_dir or self.repo / ".git") / "perpetuum-active").write_text(f"night\n{session}\n")

    def fire(self, event, host="claude", cwd=None, expect=0, **fields):
        done = subprocess.run(
            [self.shell, "-c", definitions(host)[event]["command"]],
            input=json.dumps({"session_id": SESSION, **fields}),
            cwd=cwd or self.repo,
            env=self.env,
            text=True,
            capture_output=True,
            timeout=60,
        )
        assert done.returncode == expect, done.stderr
        assert done.stdout or not done.stderr or event == "wake"
        return done.stdout.strip()


@pytest.fixture(params=["/bin/sh", "/bin/bash"])
def machine(request, tmp_path):
    return Machine(tmp_path, request.param)


@pytest.fixture
def real(tmp_path):
    """A machine with a loop and a real interpreter."""
    machine = Machine(tmp_path, "/bin/sh")
    machine.env["PERPETUUM_PYTHON"] = sys.executable
    machine.start_loop()
    return machine


def test_hooks_that_wait_are_not_timed_out():
    for host, event in EVERY_HOOK:
        hook = definitions(host)[event]
        assert (hook["timeout"] == 86400) == (event in ("stop", "prompt", "stop_failure", "wake", "pre_tool"))
        assert hook.get("asyncRewake", False) == (event in ("stop_failure", "wake"))


def test_python_starts_only_for_the_session_that_has_the_loop(machine):
    def started(**fields):
        return {(host, event) for host, event in EVERY_HOOK if machine.fire(event, host, prompt="hi", **fields)}

    openings = {hook for hook in EVERY_HOOK if hook[1] in ("session_start", "wake")}
    assert started() == started(cwd=machine.root) == set()
    machine.start_loop()
    assert started() == set(EVERY_HOOK)
    assert started(session_id="another", hook_event_name="SessionStart") == openings
    assert started(session_id="another", hook_event_name="Stop") == openings - {("claude", "wake")}
    machine.start_loop(session="")
    assert started(session_id="", hook_event_name="SessionStart") == openings
    machine.start_loop()
    machine.env["PERPETUUM_ROLE"] = "worker"
    assert started() == set()
    assert machine.fire("prompt", prompt="/perpetuum:cancel") == ""


def test_a_waker_starts_only_in_the_interactive_program_and_only_once(machine):
    machine.start_loop()
    machine.env["CLAUDE_PID"] = "77"
    session = (machine.repo / ".git/perpetuum-active").read_text().split()[1]
    for serves, starts in {"night 78": "started", "day 77": "started", "night 77": ""}.items():
        (machine.repo / ".git/perpetuum-waker").write_text(f"{os.getpid()} {serves} {session}\n")
        assert machine.fire("wake") == starts
    assert machine.fire("wake", session_id="after-clear", hook_event_name="SessionStart") == "started"
    (machine.repo / ".git/perpetuum-active").unlink()
    assert machine.fire("wake", prompt="/perpetuum:loop task") == "started"
    assert machine.fire("wake", prompt="What is /perpetuum:loop?") == ""
    del machine.env["CLAUDE_CODE_SESSION_ATTENDED"]
    assert machine.fire("wake") == ""


def test_only_a_prompt_that_begins_with_a_command_starts_python(machine):
    for prompt in ["/perpetuum:help", " \r\n\t$perpetuum:loop x", '\n<pasted_content id="1">\n/perpetuum:loop a\nb']:
        assert machine.fire("prompt", prompt=prompt) == "started"
    for prompt in ["", "use /perpetuum:loop", "perpetuum:loop", 'x "prompt":"/perpetuum:a"', "<b>/perpetuum:loop"]:
        assert machine.fire("prompt", prompt=prompt, later="/perpetuum:loop") == ""


def test_only_a_command_of_ours_or_a_reply_to_a_contract_starts_python_without_a_loop(machine):
    machine.use_python('echo "$4"')

    def script_for(command, **fields):
        return machine.fire("pre_tool", tool_name="Bash", tool_input={"command": command}, **fields)

    assert script_for("perpetuum pause") == "errand"
    for command in (
        "ls",
        "cat perpetuum.toml",
        "cd perpetuum && make",
        "bin/perpetuum pause",
        '"command":"perpetuum a',
    ):
        assert script_for(command) == ""
    (machine.repo / ".git/perpetuum-offer").write_text(f"{SESSION}\nthe rest")
    assert machine.fire("prompt", prompt="yes") == "prompt"
    assert machine.fire("prompt", prompt="yes", session_id="another") == machine.fire("stop") == ""
    machine.start_loop()
    assert script_for("perpetuum pause") == "pre_tool"
    assert script_for("perpetuum pause", session_id="another") == "errand"


def test_the_loop_is_found_from_below_through_links_and_in_worktrees(machine):
    (below := machine.repo / "a/b").mkdir(parents=True)
    (machine.root / "link").symlink_to(below)
    machine.start_loop()
    assert machine.fire("stop", cwd=below) == "started"
    for git_dir in (machine.repo / ".git/worktrees/one", "../.git/worktrees/two\r"):
        (machine.repo / "a/.git").write_text(f"gitdir: {git_dir}\n")
        assert machine.fire("stop", cwd=below) == ""
        (found := machine.repo / "a" / str(git_dir).strip()).mkdir(parents=True)
        machine.start_loop(git_dir=found)
        assert machine.fire("stop", cwd=below) == "started"
    machine.env["CLAUDE_PROJECT_DIR"] = str(machine.root / "link")
    assert machine.fire("stop", cwd="/") == "started"
    machine.env["CLAUDE_PROJECT_DIR"] = str(machine.root / "gone")
    assert machine.fire("stop") == ""


FAULTS = {
    "status 2": lambda machine: machine.use_python("exit 2"),
    "status 137": lambda machine: machine.use_python("kill -9 $$"),
    "PERPETUUM_PYTHON": lambda machine: (machine.root / "python").unlink(),
    "Python 3.11 or newer": lambda machine: machine.env.pop("PERPETUUM_PYTHON"),
    "hooks/launcher/launch.py": lambda machine: (machine.plugin / "hooks/launcher/launch.py").unlink(),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_never_blocks_and_says_why(machine, host, cause):
    machine.start_loop()
    FAULTS[cause](machine)
    ((key, message),) = json.loads(machine.fire("stop", host)).items()
    assert key == "systemMessage" and cause in message
    assert json.loads(machine.fire("prompt", host, prompt="/perpetuum:loop x")) == {
        "continue": False,
        "stopReason": message,
    }
    assert machine.fire("wake") == ""


def test_a_missing_or_torn_guard_never_blocks(real, host):
    (real.plugin / "hooks/guard.sh").write_text("case x in")
    assert "Install the plugin again" in json.loads(real.fire("stop", host))["systemMessage"]
    shutil.rmtree(real.plugin)
    assert "Install the plugin again" in json.loads(real.fire("stop", host))["systemMessage"]


def test_each_script_gets_its_event_and_the_payload_unchanged(real):
    text = 'it\'s "x" $(touch x) `touch x` \\n\nPAYLOAD\n%s 日本語' * 3000
    for host, event in EVERY_HOOK:
        if event != "pre_tool":
            seen = json.loads(real.fire(event, host, text=text))
            assert (seen["event"], seen["host"], seen["payload"]["text"]) == (event, host, text)
    assert [path.name for path in real.repo.iterdir()] == [".git"]


def test_only_a_waking_hook_may_exit_with_2(real):
    for event, status in {"wake": 2, "stop_failure": 2, "stop": 1, "prompt": 1}.items():
        assert json.loads(real.fire(event, status=2, expect=status))["event"] == event


def test_a_missing_dependency_is_named(real):
    (real.plugin / "perpetuum/session/entry.py").write_text("import no_such_library")
    assert "no_such_library" in json.loads(real.fire("prompt", prompt="/perpetuum:help"))["stopReason"]


def test_the_projects_modules_shadow_nothing(real):
    (real.repo / "json.py").write_text("raise SystemExit(7)")
    real.env["PYTHONPATH"] = str(real.repo)
    assert json.loads(real.fire("stop"))["event"] == "stop"


def test_bytecode_goes_to_a_copy_that_follows_the_plugin_and_outlives_it(real):
    before = set(real.plugin.rglob("*"))
    first = json.loads(real.fire("stop"))["file"]
    assert set(real.plugin.rglob("*")) == before
    assert list((real.root / ".cache/perpetuum").rglob("entry.*.pyc"))
    assert json.loads(real.fire("stop"))["file"] == first
    (real.plugin / "templates/new.md").touch()
    second = json.loads(real.fire("stop"))["file"]
    assert second != first
    shutil.rmtree(real.plugin)
    assert json.loads(real.fire("stop"))["file"] == second


def test_a_cache_that_cannot_be_written_costs_only_speed(real):
    (real.root / ".cache").touch()
    assert json.loads(real.fire("stop"))["event"] == "stop"
    assert not list(real.plugin.rglob("*.pyc"))


def test_only_a_typed_command_builds(real):
    del real.env["PERPETUUM_PYTHON"]
    (real.root / "bin/python3").symlink_to(sys.executable)
    assert "$perpetuum:status" in json.loads(real.fire("stop", "codex"))["systemMessage"]
    assert not (real.root / ".cache").exists()


def test_an_old_python_says_what_to_install(real, python_of):
    real.env["PERPETUUM_PYTHON"] = str(python_of("3.9"))
    assert "older than 3.11" in json.loads(real.fire("prompt", prompt="/perpetuum:help"))["stopReason"]
    (real.root / "bin/python3").symlink_to(real.env.pop("PERPETUUM_PYTHON"))
    assert "needs Python 3.11 or newer" in json.loads(real.fire("prompt", prompt="/perpetuum:help"))["stopReason"]
