"""Each way to install, outside the checkout and in an empty home. Each one runs a loop."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from perpetuum.core.errors import Refused
from perpetuum.system import installation
from tests.rig import Say, Shell, in_order, until

WORK = "echo more >> work.txt"
LOOP = ("run", "task", "--judge", "never", "--max-iterations", "2", "--agent-command")
BUILDING = "building its Python environment"


def kept(desk):
    return desk.must("git", "log", "--format=%B").count("Perpetuum-Iteration")


def run_a_loop(desk, command):
    done = desk.run(command, *LOOP, WORK)
    assert (done.returncode, kept(desk)) == (3, 2), done.stdout + done.stderr


def work(request):
    return Say("Added a line.") if request.after_tool or not request.tools else Shell(WORK)


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def environments(desk):
    return [marker.parent for marker in desk.home.glob(".cache/perpetuum/environments/*/perpetuum-ready")]


def publish_an_update(plugin):
    """A new version, whose requirements need a new environment."""
    for manifest in plugin.glob("**/plugin.json"):
        manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "version": "99.0.0"}))
    with (plugin / "requirements/base.txt").open("a") as pins:
        pins.write("# changed\n")


def test_the_wheel_on_the_newest_python(newcomer):
    desk = newcomer("3.13")
    desk.must("uv", "build", "--wheel", "--python", "python3", "--out-dir", desk.tmp, desk.plugin())
    shutil.rmtree(desk.plugin())
    desk.must("uv", "venv", "--python", "python3", venv := desk.home / "venv")
    desk.must("uv", "pip", "install", "--python", venv, *desk.tmp.glob("*.whl"))
    run_a_loop(desk, venv / "bin/perpetuum")
    assert "ended: completed, verified" in desk.must(venv / "bin/perpetuum", "demo")
    assert "No faults" in desk.must(venv / "bin/perpetuum", "doctor")

    script = "from perpetuum.system import installation as i; print(*i.guard_command('.'), sep='\\n')"
    guard = desk.must(venv / "bin/python", "-c", script).splitlines()
    push = json.dumps({"tool_name": "Bash", "tool_input": {"command": "echo git push"}})
    assert ((done := desk.run(*guard, stdin=push)).returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.long
def test_a_git_url_on_the_oldest_python(newcomer):
    desk = newcomer("3.11", uv=False)
    desk.must("sh", "-c", 'cd "$0" && git init -q && git add -A && git commit -qm release', desk.plugin())
    desk.must("python3", "-m", "venv", venv := desk.home / "venv")
    desk.must(venv / "bin/pip", "install", "--no-compile", f"git+{desk.plugin().as_uri()}", timeout=300)
    run_a_loop(desk, venv / "bin/perpetuum")
    desk.must(venv / "bin/pip", "uninstall", "--yes", "perpetuum")
    assert not list(venv.rglob("perpetuum*"))


@pytest.mark.parametrize(
    ("host", "uv"),
    [
        pytest.param("claude", False, id="claude-pip"),
        pytest.param("codex", True, id="codex-uv"),
        pytest.param("claude", True, id="claude-uv", marks=pytest.mark.long),
        pytest.param("codex", False, id="codex-pip", marks=pytest.mark.long),
    ],
)
def test_the_marketplace_from_first_build_to_removal(newcomer, host, uv):
    desk = newcomer("3.13" if (host == "claude") == uv else "3.11", uv=uv)
    desk.install(host)
    folders = [desk.plugin(), *desk.home.glob(f".{host}/plugins/cache/perpetuum/perpetuum/*/hooks")]
    before = list(map(files_in, folders))
    desk.prompt(host, "hello")
    assert not (desk.home / ".cache/perpetuum").exists()

    desk.model.policy = work
    done = desk.prompt(host, '/perpetuum:loop "task" --max-iterations 2', timeout=300)
    assert kept(desk) == 2, done.stdout + done.stderr
    (environment,) = environments(desk)
    assert ("uv = " in (environment / "pyvenv.cfg").read_text()) == uv
    assert list(map(files_in, folders)) == before

    desk.must(host, "plugin", {"claude": "uninstall", "codex": "remove"}[host], "perpetuum@perpetuum")
    shutil.rmtree(desk.home / ".cache/perpetuum")
    desk.prompt(host, '$perpetuum:loop "task" --max-iterations 4')
    assert kept(desk) == 2
    assert not (desk.home / ".cache/perpetuum").exists()


def test_an_update_during_a_sessions_loop(newcomer):
    desk = newcomer()
    desk.install("claude")

    def update_then_work(request):
        if request.after_tool and kept(desk) == 0:
            publish_an_update(desk.plugin())
            desk.must("claude", "plugin", "marketplace", "update", "perpetuum")
            desk.must("claude", "plugin", "update", "perpetuum@perpetuum")
        return work(request)

    desk.model.policy = update_then_work
    done = desk.claude('/perpetuum:loop "task" --max-iterations 2', timeout=300)
    assert (kept(desk), len(environments(desk))) == (2, 1), done.stdout + done.stderr
    desk.claude("/perpetuum:status", timeout=300)
    assert len(environments(desk)) == 2


def test_an_update_costs_codex_its_trust_and_the_loop_goes_on_in_the_next_session(desk, terminal):
    desk.install("codex")
    terminal("codex").close()

    def update_then_work(request):
        if request.after_tool and kept(desk) == 1:
            publish_an_update(desk.plugin())
            desk.must("codex", "plugin", "add", "perpetuum@perpetuum")
        return work(request)

    desk.model.policy = update_then_work
    desk.codex('$perpetuum:loop "task" --max-iterations 3', "-s", "workspace-write")
    assert kept(desk) == 1
    assert "changed since you trusted them" in desk.run("perpetuum", "doctor").stdout

    terminal("codex").close()
    desk.model.policy = work
    desk.codex("$perpetuum:loop", "-s", "workspace-write")
    assert (kept(desk), (desk.repo / "work.txt").read_text().count("more")) == (3, 4)


def test_a_clone_as_the_plugin_of_one_session(desk):
    desk.model.policy = work
    done = desk.claude('/perpetuum:loop "task" --max-iterations 2', "--plugin-dir", desk.plugin())
    assert kept(desk) == 2, done.stdout + done.stderr


def test_a_detached_runner_outlives_the_plugins_folder(make_desk):
    desk = make_desk()
    go = desk.tmp / "go"
    agent = f"until [ -e {shlex.quote(str(go))} ]; do sleep 0.1; done; {WORK}"
    desk.must(desk.plugin() / "bin/perpetuum", *LOOP, agent, "--detach")
    shutil.rmtree(desk.plugin())
    go.touch()
    assert until(lambda: not desk.processes(), 60)
    status = json.loads(desk.must("perpetuum", "status", "--json"))
    assert (status["reason"], kept(desk)) == ("max_iterations", 2)


def test_a_clone_survives_failed_interrupted_and_racing_builds_in_paths_with_spaces(newcomer):
    desk = newcomer(repo="my repo")
    desk.env["XDG_CACHE_HOME"] = str(cache := desk.home / "my cache")
    clone = desk.plugin().rename(desk.root / "my clone")
    (command := desk.bin / "perpetuum").symlink_to(clone / "bin/perpetuum")
    before = files_in(clone)

    def start(**env):
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([command, "help"], cwd=desk.repo, env=desk.env | env, start_new_session=True, **pipes)

    without_an_index = start(UV_FIND_LINKS=str(desk.tmp))
    assert "Installing its dependencies failed" in without_an_index.communicate()[1]
    assert without_an_index.returncode == 2

    with start() as interrupted:
        assert until(lambda: list(cache.glob("perpetuum/environments/*/lib/*/site-packages/pydantic")), 120)
        os.killpg(interrupted.pid, signal.SIGKILL)
    assert not list(cache.glob("perpetuum/environments/*/perpetuum-ready"))

    racers = [start(), start()]
    said = [racer.communicate()[1] for racer in racers]
    assert [racer.returncode for racer in racers] == [0, 0], said
    assert "".join(said).count(BUILDING) == 1

    # Once it is built, no other Python is looked for.
    (desk.bin / "python3").unlink()
    (desk.bin / "python3").write_text(f"#!/bin/sh\ntouch {shlex.quote(str(desk.tmp / 'looked'))}\n")
    (desk.bin / "python3").chmod(0o755)
    run_a_loop(desk, command)
    assert not (desk.tmp / "looked").exists()
    assert files_in(clone) == before


def test_the_launcher_finds_a_newer_python_and_installs_an_extra_by_itself(newcomer, python_of):
    desk = newcomer("3.9")
    (desk.bin / "python3.13").symlink_to(python_of("3.13"))
    assert BUILDING in desk.run(desk.plugin() / "bin/perpetuum", "help").stderr
    (environment,) = environments(desk)
    script = (
        "import sys; sys.path.insert(0, sys.argv[1]); from perpetuum.system.installation import require_extra; "
        "require_extra('notify'); import apprise; print(sys.version)"
    )
    command = [environment / "bin/python", "-I", "-c", script, desk.home / ".cache/perpetuum/last-cli"]
    first, second = desk.run(*command), desk.run(*command)
    assert first.stdout.startswith("3.13") and "installing its 'notify' extra" in first.stderr
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_nothing_is_installed_into_the_owners_environment(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(Refused, match=r'pip install "\.\[notify\]"'):
        installation.require_extra("notify")


def test_templates_are_found_in_a_clone():
    assert installation.templates_dir() == Path(__file__).resolve().parents[2] / "templates"


@pytest.mark.long
def test_the_first_command_may_be_the_agents(newcomer):
    desk = newcomer()
    desk.install("codex")
    desk.model.policy = in_order(Shell("perpetuum recipes"), Say("These."))
    desk.prompt("codex", "what can perpetuum do?")
    assert "ci-triage" in desk.model.requests[-1].fresh and len(environments(desk)) == 1
