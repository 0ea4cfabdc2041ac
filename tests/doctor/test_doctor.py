"""Each fault is made on the real hosts, found, and cured the way that doctor says."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time

import pytest

from perpetuum.doctor import claude, codex
from tests.rig import REPOSITORY, until
from tests.rig.programs import PINS


def files_of(desk):
    return {path: path.lstat().st_mtime_ns for top in (desk.home, desk.repo) for path in top.rglob("*")}


def doctor(desk, faults=0):
    before, calls = files_of(desk), len(desk.model.requests)
    done = desk.run("perpetuum", "doctor")
    assert (done.stdout.count("FAULT"), done.returncode, done.stderr) == (faults, min(faults, 1), ""), done.stdout
    assert (files_of(desk), len(desk.model.requests)) == (before, calls)
    assert not list(desk.tmp.glob("perpetuum-doctor-*"))
    return done.stdout


def cure(desk, said):
    desk.must("sh", "-c", re.search(r"FAULT.*\n.*[Rr]un: (.*)", said)[1])


def only(desk, host):
    (desk.bin / {"claude": "codex", "codex": "claude"}[host]).unlink()


def install_other(desk, host, name):
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    offer = {"name": name, "owner": {"name": name}, "plugins": [{"name": name, "source": "./plugin"}]}
    files = {".claude-plugin/marketplace.json": offer, "plugin/hooks/hooks.json": hooks}
    files["plugin/.claude-plugin/plugin.json"] = {"name": name, "version": "1.0.0"}
    for path, content in files.items():
        (file := desk.root / name / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(content))
    desk.must(host, "plugin", "marketplace", "add", desk.root / name)
    desk.must(host, "plugin", {"claude": "install", "codex": "add"}[host], f"{name}@{name}")


def test_the_versions_that_it_calls_tested_are_the_tested_ones():
    assert {host.PACKAGE: host.TESTED for host in (claude, codex)} == PINS


def test_a_new_machine_has_no_fault_and_is_told_how_to_install(desk):
    said = doctor(desk)
    assert f"Claude Code {claude.TESTED}" in said and f"Codex {codex.TESTED}" in said
    assert said.count("plugin marketplace add") == 2


def test_claude_code_with_the_plugin_disabled_and_with_hooks_off(desk):
    only(desk, "claude")
    desk.install("claude")
    desk.must("claude", "plugin", "disable", "perpetuum@perpetuum")
    cure(desk, doctor(desk, faults=1))
    assert "hooks are enabled in Claude Code" in doctor(desk)

    (folder := desk.repo / ".claude").mkdir()
    (folder / "settings.json").write_text('{"disableAllHooks": true}')
    assert f"Remove disableAllHooks from {folder}/settings.json" in doctor(desk, faults=1)
    (folder / "settings.local.json").write_text('{"disableAllHooks": false}')
    doctor(desk)
    (folder / "settings.local.json").write_text('{"disableAllHooks": false')
    assert "not a JSON object" in doctor(desk, faults=2)
    shutil.rmtree(folder)
    shutil.rmtree(desk.plugin())
    assert "cannot load the plugin" in doctor(desk, faults=1)


def test_codex_from_untrusted_to_trusted_to_changed_to_disabled(desk, terminal):
    only(desk, "codex")
    desk.install("codex")
    assert "not trusted yet" in doctor(desk, faults=1)
    terminal("codex").close()
    assert until(lambda: not desk.processes())
    assert "enabled and trusted in Codex" in doctor(desk)

    (installed,) = desk.home.glob(".codex/plugins/cache/perpetuum/perpetuum/*")
    (installed / "README.md").write_text("changed")
    assert "have changed since you trusted them" in doctor(desk, faults=1)

    desk.must("codex", "features", "disable", "hooks")
    cure(desk, doctor(desk, faults=1))
    config = desk.home / ".codex/config.toml"
    config.write_text(re.sub(r'(.*codex.json:stop:0:0"\]\n)', r"\1enabled = false\n", config.read_text()))
    assert "These hooks are off in Codex: stop." in doctor(desk, faults=1)
    config.write_text(config.read_text().replace("enabled = true", "enabled = false"))
    assert "The plugin is disabled in Codex" in doctor(desk, faults=1)
    config.write_text("not toml")
    assert "config.toml" in doctor(desk, faults=1)


def test_a_rival_loop_is_a_fault_and_any_other_stop_hook_a_note(desk, host):
    only(desk, host)
    install_other(desk, host, "bell")
    install_other(desk, host, "ralph-loop")
    said = doctor(desk, faults=1)
    assert "FAULT  ralph-loop@ralph-loop is another loop plugin" in said and "note   bell@bell has a Stop hook" in said
    cure(desk, said)
    assert "ralph" not in doctor(desk)


@pytest.fixture
def hostless(desk):
    for host in ("claude", "codex"):
        (desk.bin / host).unlink()
    if any(shutil.which(host, path=desk.env["PATH"]) for host in ("claude", "codex")):
        pytest.skip("a host is in a system folder")
    (desk.repo / "perpetuum.toml").write_text('agent_command = "true"')
    return desk


def test_identity_settings_and_agent(hostless):
    (hostless.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    (hostless.repo / "perpetuum.toml").write_text("max_iteration = 3")
    said = doctor(hostless, faults=3)
    assert "git config --global user.name" in said and "max_iterations" in said and "no agent" in said


@pytest.mark.parametrize(
    ("line", "cause", "faults"),
    [
        ('recipe = "migraton"', "No recipe is named", 1),
        ('cron = "61 * * * *"', "is not a schedule", 1),
        ('notify = "bogus://T0KEN"', "not an address that Apprise knows", 1),
        ("notify = json://127.0.0.1/T0KEN", "'notify = json://[redacted]'", 2),
        ('metric = "echo 1"', "needs a direction", 0),
    ],
)
def test_settings_that_a_start_would_refuse(hostless, line, cause, faults):
    (hostless.repo / "perpetuum.toml").write_text(f'agent_command = "true"\n{line}\n')
    said = doctor(hostless, faults)
    assert cause in said and "T0KEN" not in said and "is valid" not in said


def test_a_lock_is_stale_only_if_it_is_old_and_no_git_runs(hostless):
    (lock := hostless.repo / ".git/index.lock").touch()
    os.utime(lock, (time.time() + 600,) * 2)  # Still new, however slowly doctor starts.
    assert "index.lock blocks commits, but it is new" in doctor(hostless)
    os.utime(lock, (0, 0))
    with subprocess.Popen(["git", "hash-object", "--stdin"], cwd=hostless.repo, stdin=subprocess.PIPE):
        assert "A running git may be holding" in doctor(hostless)
    cure(hostless, doctor(hostless, faults=1))
    assert "no stale locks" in doctor(hostless)


def test_an_old_host_a_broken_host_and_no_repository(hostless):
    shutil.rmtree(hostless.repo / ".git")
    scripts = {"claude": '[ "$1" = --version ] && echo 2.0.9 || echo []', "codex": "echo no libc >&2; exit 1"}
    for name, script in scripts.items():
        (hostless.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (hostless.bin / name).chmod(0o755)
    said = doctor(hostless, faults=1)
    assert "git init" in said and "2.0.9 is older" in said and "no libc" in said


def test_without_git(hostless):
    hostless.env["PATH"] = str(hostless.bin)
    assert "git is not on PATH" in doctor(hostless, faults=1)


def test_a_missing_library_is_named(hostless):
    pins = hostless.plugin() / "requirements/base.txt"
    pins.write_text((REPOSITORY / "requirements/base.txt").read_text() + "not-installed==1\n")
    command = shlex.join([sys.executable, "-I", str(hostless.plugin() / "perpetuum/__main__.py")])
    (hostless.bin / "perpetuum").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    assert "lacks not-installed." in doctor(hostless, faults=1)


def test_a_killed_runner_and_a_damaged_loop(hostless):
    argv = ["perpetuum", "run", "task", "--name", "night", "--agent-command", "touch started; sleep 60"]
    with subprocess.Popen(argv, cwd=hostless.repo, env=hostless.env, stdout=subprocess.DEVNULL) as runner:
        assert until((hostless.repo / "started").exists, 60)
        runner.kill()
    assert "To go on: perpetuum run --name night" in doctor(hostless)
    (hostless.repo / ".git/perpetuum/night/contract.json").write_text("{")
    assert "missing or damaged" in doctor(hostless, faults=1)
