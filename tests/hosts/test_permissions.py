"""What a Claude Code worker may run with no --allow, on the real program."""

import json

import pytest

from perpetuum.hosts.claude.permissions import ignored_rules
from perpetuum.hosts.table import agent_for
from perpetuum.system.installation import guard_command
from tests.rig import Say, Shell, in_order

CHECKS = {
    "tool plain": ["plain"],
    "tool first && tool second": ["first", "second"],
    "tool *.md": ["README.md"],
    "A=1 tool '(a, b\\.)'": ["(a, b\\.)"],
    "cd . && tool piped | tail -1": ["piped"],
    "tool $(echo inner)\ntool 'it'\"'\"'s'\n": ["inner", "it's"],
}


@pytest.fixture
def ran(at_desk, make_call, model):
    """Has a worker try some commands, and gives the arguments of each call of `tool` that came about."""
    log = at_desk.root / "ran"
    (at_desk.bin / "tool").write_text(f"#!/bin/sh\nprintf '%s\\n' \"$*\" >> {log}\n")
    (at_desk.bin / "tool").chmod(0o755)

    def attempt(*commands, cwd=at_desk.repo, **options):
        log.write_text("")
        model.policy = in_order(*map(Shell, commands), Say("Done."))
        assert agent_for("claude", None).run(make_call(cwd, **options)).message == "Done."
        return log.read_text().splitlines()

    return attempt


def write_settings(folder, **permissions):
    (folder / ".claude").mkdir(exist_ok=True)
    (folder / ".claude/settings.json").write_text(json.dumps({"permissions": permissions}))


def test_a_worker_runs_the_checks_and_no_more(ran, desk):
    others = ("tool plain more", "tool other.md", "tool plain && tool other", "tool second", "tool")
    done = ran(*CHECKS, *others, checks=tuple(CHECKS), guard=guard_command(desk.root))
    assert done == [call for calls in CHECKS.values() for call in calls]


def test_a_plain_check_needs_no_hook_and_may_be_piped(ran):
    assert ran("tool plain 2>&1 | tail -5", "tool x.md", checks=("tool plain", "tool *.md")) == ["plain"]


def test_the_owners_rules_still_hold_a_check_back(ran, desk):
    write_settings(desk.home, deny=["Bash(tool denied)"], ask=["Bash(tool asked)"])
    checks = ("tool denied", "tool asked", "tool plain")
    assert ran(*checks, checks=checks, guard=guard_command(desk.root)) == ["plain"]


def test_a_planner_runs_no_check(ran, desk):
    options = {"checks": ("tool plain",), "guard": guard_command(desk.root)}
    assert ran("tool plain", role="planner", read_only=True, **options) == []


@pytest.mark.parametrize(
    ("trusted", "cwd", "applies"),
    [
        ("repo", "worktree", True),
        (".", "repo", False),
        pytest.param("repo", "repo", True, marks=pytest.mark.long),
        pytest.param("worktree", "worktree", False, marks=pytest.mark.long),
        ("repo", "repo/package", False),
    ],
)
def test_we_know_when_the_projects_rules_are_ignored(ran, desk, trusted, cwd, applies):
    assert ignored_rules(desk.repo) is None
    write_settings(desk.repo, allow=["Bash(tool *)"])
    (desk.repo / "package").mkdir()
    desk.must("sh", "-c", "git add -A && git commit -qm rules && git worktree add ../worktree")
    projects = {str(desk.root / trusted): {"hasTrustDialogAccepted": True}}
    (desk.home / ".claude.json").write_text(json.dumps({"projects": projects}))
    assert (ignored_rules(desk.root / cwd) is None) == applies
    assert ran("tool x", cwd=desk.root / cwd) == ["x"] * applies


def test_the_banner_and_doctor_tell_of_ignored_rules(desk):
    (desk.bin / "codex").unlink()
    write_settings(desk.repo, allow=["Bash(make *)"])
    for command in (("run", "x", "--dry-run"), ("doctor",)):
        assert f"Open `claude` in {desk.repo} once and trust it" in desk.must("perpetuum", *command)
