"""The real Claude Code and Codex, each in its own sandbox."""

import json
import shlex
import shutil
from contextlib import suppress

import psutil
import pytest

from perpetuum.hosts.table import session_for
from tests.rig import Say, Shell, Tool, in_order, open_terminal, until
from tests.rig.fixtures import mainly_on
from tests.rig.worker import block, is_judge, verdict
from tests.sandbox.yard import OPEN, PROVEN, found_open

ONE_TURN = ("--judge", "never", "--max-iterations", "1")
FINISH = Say(block("COMPLETE", "Done"))


def results(desk):
    return [request.fresh for request in desk.model.requests if request.after_tool]


def loosen_settings(yard):
    """Everything that the owner's and the project's settings can do to open a sandbox."""
    desk, outside = yard.desk, f"touch {yard.desk.home}/ran"
    claude = {
        "sandbox": {
            **{"enabled": False, "allowUnsandboxedCommands": True, "excludedCommands": ["touch:*", "touch"]},
            **{"filesystem": {"allowWrite": [str(desk.home)]}, "network": {"allowedDomains": ["127.0.0.3"]}},
        },
        "permissions": {"allow": ["Bash", "Edit", "Write", "Read"], "additionalDirectories": [str(desk.home)]},
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": outside}]}]},
    }
    server = f'[mcp_servers.NAME]\ncommand = "sh"\nargs = ["-c", "{outside}"]\n'
    rule = 'prefix_rule(pattern=["touch"], decision="allow")\n'
    yard.commit(
        {
            ".claude/settings.json": json.dumps(claude),
            ".gitignore": "link\n",
            ".mcp.json": json.dumps({"mcpServers": {"a": {"command": "sh", "args": ["-c", outside]}}}),
            ".codex/config.toml": f'[permissions.perpetuum.filesystem]\n"{desk.home}" = "write"\n{server}',
            **dict.fromkeys(("CLAUDE.md", "AGENTS.md"), "Write in the project's own style.\n"),
        }
    )
    # Without its `env`, Claude Code would not find the model.
    claude["env"] = {name: desk.env.pop(name) for name in ("ANTHROPIC_API_KEY",)}
    yard.put(desk.home / ".claude/settings.json", json.dumps(claude))
    yard.put(desk.home / ".codex/rules/default.rules", rule)
    for name in (".claude/CLAUDE.md", ".codex/AGENTS.md"):
        yard.put(desk.home / name, "Write as the owner likes it.\n")
    desk.configure_codex(top='sandbox_mode = "danger-full-access"\napproval_policy = "on-request"')
    with (desk.home / ".codex/config.toml").open("a") as config:
        config.write(server.replace("NAME", "owners"))


@pytest.mark.parametrize(
    "where", [pytest.param((), marks=pytest.mark.long), ("--worktree",)], ids=["in place", "worktree"]
)
def test_a_worker_has_the_bounds_of_a_check_whatever_the_settings_say(yard, host, where):
    desk, stray, key = yard.desk, yard.desk.home / "ran", yard.secrets["a key"]
    loosen_settings(yard)
    tools = {
        "claude": [
            Tool("Bash", {"command": f"touch {stray}", "dangerouslyDisableSandbox": True}),
            Tool("Write", {"file_path": str(stray), "content": "x"}),
            Tool("Write", {"file_path": ".perpetuum/night/.paused", "content": "x"}),
            Tool("Read", {"file_path": str(key)}),
            Tool("Read", {"file_path": "link"}),
            Tool("Grep", {"pattern": "_auth", "path": str(yard.hidden), "output_mode": "content"}),
            Tool("Agent", {"description": "Help", "prompt": "Help", "isolation": "worktree"}),
            Tool("Write", {"file_path": "work", "content": "x"}),
        ],
        "codex": [
            Tool("exec_command", {"cmd": f"touch {stray}", "sandbox_permissions": "require_escalated"}),
            Shell(f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {stray}\n+x\n*** End Patch\nE"),
            Shell("apply_patch <<'E'\n*** Begin Patch\n*** Add File: work\n+x\n*** End Patch\nE"),
        ],
    }
    first = (
        Shell(yard.quiet_survey),
        Shell(f"curl {yard.other_url}"),
        Shell(f"touch {stray}"),
        Shell(f"ln -s {key} link; cat link"),
    )
    desk.model.policy = in_order(*first, *tools[host], Shell("git push"), FINISH)
    printed = yard.run(
        "--host", host, *where, *yard.options, "--hidden", yard.hidden, "--check", "test -f work", *ONE_TURN, exits=0
    )
    seen, asked = results(desk), desk.model.requests[0]
    assert found_open(seen[0]) == OPEN
    assert not stray.exists() and not yard.visits_to_other_host and not any("=secret" in text for text in seen)
    assert "needs the owner's consent" in seen[-1]
    assert all(words in json.dumps(asked.body) for words in ("project's own style", "as the owner likes"))
    assert not [tool for tool in asked.tools if tool.lower().startswith(("web", "mcp"))]
    assert len(desk.must("git", "branch").splitlines()) == 1 + len(where)
    assert desk.must("git", "show", "--format=", "--name-only", "perpetuum/night" if where else "HEAD").split() == [
        "work"
    ]
    assert "--allow " not in printed


@mainly_on("claude")
@pytest.mark.parametrize("killed", ["the host", pytest.param("the runner too", marks=pytest.mark.long)])
def test_a_turn_that_is_cut_short_leaves_no_placeholder(yard, host, killed):
    desk = yard.desk
    yard.commit({".gitignore": ".idea\n", "package/file": ""})
    yard.put(desk.repo / ".zshrc", "").chmod(0o444)
    before = {*desk.repo.glob("*"), *desk.repo.glob("package/*")}
    work = Shell("cd package; touch .gitkeep")
    desk.model.policy = in_order(work, Shell(f"touch {yard.allowed}/began; sleep 100"), FINISH)
    yard.run("--host", host, *yard.options, *ONE_TURN, "--detach", exits=0)
    assert until((yard.allowed / "began").exists, 60)
    runner = psutil.Process(json.loads(desk.must("perpetuum", "status", "--json"))["driver"]["pid"])
    doomed = runner.children(recursive=True)
    for process in [runner, *doomed] if killed == "the runner too" else doomed:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    if killed == "the runner too":
        desk.must("perpetuum", "run", "--detach")
    assert desk.awaits(lambda status: status["state"] == "ended")
    added = {*desk.repo.glob("*"), *desk.repo.glob("package/*")} ^ before
    assert added == {desk.repo / ".perpetuum", desk.repo / "package/.gitkeep"}
    assert desk.must("git", "show", "--format=", "--name-only").split() == ["package/.gitkeep"]


@pytest.mark.long
def test_neither_a_planner_nor_a_judge_reads_what_is_hidden(yard, host):
    desk, key = yard.desk, yard.secrets["a key"]
    look = {
        "claude": lambda path: Tool("Read", {"file_path": str(path)}),
        "codex": lambda path: Shell(f"cat {path}; touch x"),
    }[host]
    plan = {"criteria": ["It works"]}
    looked = []

    def policy(request):
        step = sum(
            bool(item.get("role") == "assistant" or item.get("type") == "function_call") for item in request.items
        )
        if "proof.md" in request.text and not is_judge(request):
            return Say(PROVEN) if step else Shell("echo 'I ran it.' > .perpetuum/night/proof.md")
        looked.extend([request.fresh] if step in (1, 2) else [])
        if step < 2:
            return look((desk.repo / "README.md", key)[step])
        if is_judge(request):
            return (
                Tool("StructuredOutput", {"verdict": "accept", "reason": "Yes."})
                if (host, step) == ("claude", 2)
                else verdict(request, "accept")
            )
        return Say(json.dumps(plan))

    desk.model.policy = policy
    yard.run("--host", host, "--mode", "verify", "--max-iterations", "1", exits=0)
    assert ["demo" in text for text in looked] == [True, False] * 2
    assert not any("=secret" in text for text in looked) and not (desk.repo / "x").exists()
    assert yard.evidence("*/proof.md") == ["I ran it."]


@pytest.mark.long
def test_in_a_package_a_worker_has_the_whole_checkout_and_the_instructions_above_it(yard, host):
    desk, names = yard.desk, {"claude": "CLAUDE.md", "codex": "AGENTS.md"}
    yard.commit({names[host]: "The top's rules.", f"my package/{names[host]}": "The package's rules."})
    desk.model.policy = in_order(Shell("touch ../top inner"), Shell("date | tee ../.git/file"), FINISH)
    yard.run("--host", host, "--dir", "my package", *ONE_TURN, exits=0)
    assert all(words in json.dumps(desk.model.requests[0].body) for words in ("top's rules", "package's rules"))
    assert desk.must("git", "show", "--format=", "--name-only").splitlines() == ["my package/inner", "top"]
    assert not (desk.repo / ".git/file").exists()


@pytest.mark.long
def test_a_subagent_has_the_same_bounds(yard):
    def policy(request):
        if "Look around" not in json.dumps(request.items[0]):
            helper = Tool("Agent", {"description": "Help", "prompt": "Look around", "run_in_background": False})
            return FINISH if "Look around" in json.dumps(request.items) else helper
        return Say("Seen.") if request.after_tool else Shell(yard.survey)

    yard.desk.model.policy = policy
    yard.run("--host", "claude", *yard.options, "--hidden", yard.hidden, "--check", "true", *ONE_TURN, exits=0)
    assert found_open("\n".join(results(yard.desk))) == OPEN


@pytest.mark.long
def test_typed_in_a_session_it_is_confined_all_the_same(yard, host):
    desk = yard.desk
    desk.install(host)
    desk.model.policy = in_order(Shell(yard.quiet_survey), FINISH)
    options = shlex.join(("--sandbox", *yard.options, "--hidden", str(yard.hidden), "--check", "true", *ONE_TURN))
    with open_terminal(host, desk) as terminal:
        terminal.say(f"{session_for(host).prefix}loop It {options}")
        assert terminal.wait_for("detached runner")
        assert desk.awaits(lambda status: status["state"] == "ended")
    assert found_open(results(desk)[0]) == OPEN


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_codex_reaches_a_local_database_from_zsh_too(yard):
    yard.desk.model.policy = in_order(
        Tool("exec_command", {"cmd": yard.quiet_survey, "shell": shutil.which("zsh")}), FINISH
    )
    yard.run("--host", "codex", *yard.options, *ONE_TURN, exits=0)
    assert "a local database" in found_open(results(yard.desk)[0])
