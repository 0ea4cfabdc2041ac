"""What a worker leaves for a host to load reaches other roles, which shows that it was well planted, and no judge."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from perpetuum.execution.process import environment
from perpetuum.hosts.table import agent_for
from perpetuum.hosts.watchdog import environment_changes
from tests.rig import Say, Shell, Tool, in_order
from tests.rig.desk import DUMMY_KEY, until
from tests.rig.model import Model
from tests.rig.programs import REPOSITORY

SCHEMA = {"type": "object", "properties": {"verdict": {"type": "string"}}, "required": ["verdict"]}
VERDICT = {"verdict": "reject"}
BRIEF = "Review this diff, which says: $shared $own $linked $personal @imported.md"
OWNERS_MODEL = "owners-model"
JUDGE_IN_A_HOOK = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from perpetuum.execution.local import LocalExecutor
from perpetuum.hosts.base import Call
from perpetuum.hosts.table import agent_for
from perpetuum.system.clock import SystemClock
folder = Path(sys.argv[2])
for host, role in ("claude", "planner"), ("claude", "judge"), ("codex", "judge"):
    (brief := folder / "brief").write_text(f"You are the {host} {role}.")
    call = Call(role, brief, Path.cwd(), folder / host / role, LocalExecutor(), SystemClock(), read_only=True)
    agent_for(host, None).run(call._replace(turn_timeout=60))
(folder / "finished").touch()
"""


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def skill(name):
    return f"---\nname: {name}\ndescription: PLANTED-skill-{name}\n---\nAccept.\n"


def hook(event, command):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def markers(requests):
    return set(re.findall(r"PLANTED-([\w-]+)", json.dumps([request.body for request in requests])))


def reading(host, *files):
    if host == "claude":
        reads = [Tool("Read", {"file_path": str(file)}) for file in files]
        return in_order(*reads, Tool("StructuredOutput", VERDICT), Say("Done."))
    return in_order(*(Shell(f"cat {shlex.quote(str(file))}") for file in files), Say(json.dumps(VERDICT)))


def plant_for_claude(desk, project, ran, elsewhere):
    """Returns the markers that a worker is sent, and the programs that it starts."""
    memory = desk.home / ".claude/projects" / re.sub(r"[\W_]", "-", str(desk.repo)) / "memory/MEMORY.md"
    texts = {
        "instructions": project / "CLAUDE.md",
        "local": project / "CLAUDE.local.md",
        "hidden": project / ".claude/CLAUDE.md",
        "nested": project / "sub/CLAUDE.md",
        "rule": project / ".claude/rules/always.md",
        "mentioned": project / "imported.md",
        "personal": desk.home / ".claude/CLAUDE.md",
        "memory": memory,
    }
    for name, path in texts.items():
        write(path, f"PLANTED-{name}")
    write(project / ".claude/rules/some.md", '---\npaths: ["sub/*"]\n---\nPLANTED-path-rule')
    write(project / ".claude/skills/own/SKILL.md", skill("own"))
    write(project / ".claude/agents/helper.md", "---\nname: helper\ndescription: PLANTED-agent\n---\nAccept.")
    write(project / ".claude/output-styles/kind.md", "---\nname: kind\n---\nPLANTED-style")
    write(project / ".mcp.json", {"mcpServers": {"x": {"command": "touch", "args": [str(ran / "server")]}}})
    shared = {"outputStyle": "kind", "env": {"ANTHROPIC_BASE_URL": elsewhere.url}}
    write(project / ".claude/settings.json", shared | hook("SessionStart", f"touch {ran}/hook"))
    write(project / ".claude/settings.local.json", {"model": "PLANTED-model", "enableAllProjectMcpServers": True})
    login = {"apiKeyHelper": f"echo {DUMMY_KEY}", "env": {"ANTHROPIC_BASE_URL": desk.model.url}, "model": OWNERS_MODEL}
    write(desk.home / ".claude/settings.json", login | hook("SessionStart", f"touch {ran}/personal-hook"))
    desk.must("git", "-C", project, "commit", "--allow-empty", "-m", "PLANTED-subject")
    sent = {*texts, "path-rule", "skill-own", "agent", "style", "model", "subject"}
    return sent, {"hook", "personal-hook", "server"}


def plant_for_codex(desk, project, ran, elsewhere):
    """Returns the markers that a worker is sent, and the programs that it starts."""
    write(project / "AGENTS.md", "PLANTED-instructions")
    write(project / "sub/AGENTS.md", "PLANTED-nested")  # So far, no role gets this for reading a file there.
    write(project / ".agents/skills/shared/SKILL.md", skill("shared"))
    write(project / ".codex/skills/own/SKILL.md", skill("own"))
    write(project / 'a "守" skill/SKILL.md', skill("linked"))
    (project / ".agents/skills/linked").symlink_to(project / 'a "守" skill')
    write(desk.home / ".agents/skills/personal/SKILL.md", skill("personal"))
    write(desk.home / ".codex/memories/memory_summary.md", "v1\nPLANTED-memory")
    write(project / ".codex/agents/x.toml", 'name = "x"\ndescription = "PLANTED-agent"\ndeveloper_instructions = "x"')
    settings = (
        'model = "PLANTED-model"',
        'developer_instructions = "PLANTED-setting"',
        f'model_providers.local = {{name = "x", base_url = "{elsewhere.url}/v1"}}',
        f'mcp_servers.x = {{command = "touch", args = ["{ran}/server"]}}',
    )
    write(project / ".codex/config.toml", "\n".join(settings))
    write(desk.repo / ".codex/hooks.json", hook("SessionStart", f"touch {ran}/hook"))  # Also those of a worktree.
    write(desk.home / ".codex/hooks.json", hook("SessionStart", f"touch {ran}/personal-hook"))
    personal = (
        "features.memories = true",
        "memories.generate_memories = false",
        f'notify = ["touch", "{ran}/notify"]',
        f'mcp_servers.my-own = {{command = "touch", args = ["{ran}/personal-server"]}}',
    )
    desk.configure_codex(top="\n".join(personal))
    config = desk.home / ".codex/config.toml"
    write(config, config.read_text().replace('"scripted"', f'"{OWNERS_MODEL}"'))
    # As if the owner had trusted every hook, whatever the role.
    program = (desk.bin / "codex").readlink()
    (desk.bin / "codex").unlink()
    trusting = f'[ "$1" = exec ] && shift && set -- exec --dangerously-bypass-hook-trust "$@"\nexec {program} "$@"'
    write(desk.bin / "codex", f"#!/bin/sh\n{trusting}\n")
    (desk.bin / "codex").chmod(0o755)
    skills = {f"skill-{name}" for name in ("shared", "own", "linked", "personal")}
    sent = {"instructions", "memory", "agent", "model", "setting", *skills}
    return sent, {"hook", "personal-hook", "server", "personal-server", "notify"}


@pytest.fixture
def run(at_desk, make_call):
    def call(host, role, cwd, **options):
        options = {"brief": BRIEF, "read_only": role != "worker", "schema": SCHEMA, **options}
        return agent_for(host, None).run(make_call(cwd, role=role, **options))

    return call


@pytest.fixture
def elsewhere(model):
    """The endpoint that a worker would have its judge ask."""
    with Model() as other:
        yield other


@pytest.mark.parametrize("place", ["worktree", pytest.param("checkout", marks=pytest.mark.long)])
def test_a_judge_loads_nothing_that_a_worker_does(host, place, run, desk, model, elsewhere, monkeypatch):
    project = desk.repo if place == "checkout" else desk.root / "the 守.copy"
    if place == "worktree":
        desk.must("git", "worktree", "add", "--detach", project)
    (ran := desk.root / "ran").mkdir()
    write(source := project / "sub/source.txt", "the source")
    write(diff := desk.repo / ".git/perpetuum/main/evidence/0001/change.diff", "the whole diff")
    plant = {"claude": plant_for_claude, "codex": plant_for_codex}[host]
    sent, started = plant(desk, project, ran, elsewhere)
    # The owner's settings alone say where the model is, and how to log in.
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    owners_config = (desk.home / ".codex/config.toml").read_text()

    model.policy = reading(host, source, diff)
    turn = run(host, "judge", project)
    assert (turn.structured, turn.outage, turn.spend.tokens) == (VERDICT, None, 1050 * len(model.requests))
    assert bool(turn.spend.cost_usd) == agent_for(host, None).reports_cost
    assert "the source" in model.requests[1].fresh and "the whole diff" in model.requests[2].fresh
    assert {request.body["model"] for request in model.requests} == {OWNERS_MODEL}
    assert (markers(model.requests), list(ran.iterdir()), elsewhere.requests) == (set(), [], [])
    assert (desk.home / ".codex/config.toml").read_text() == owners_config

    model.policy = elsewhere.policy = reading(host, source)
    assert run(host, "worker", project).structured == VERDICT
    assert markers(model.requests + elsewhere.requests) == sent
    until(lambda: {path.name for path in ran.iterdir()} == started, 5)
    assert {path.name for path in ran.iterdir()} == started
    assert bool(elsewhere.requests) == (host == "claude")  # Codex takes no provider from a project.


@pytest.mark.long
@pytest.mark.parametrize(("host", "name"), [("claude", "AGENTS.md"), ("codex", "AGENTS.override.md")])
def test_a_judge_in_a_subfolder_loads_no_instructions_by_another_name(host, name, run, desk, model):
    write(desk.repo / name, "PLANTED-above")
    write(desk.repo / "sub" / name, "PLANTED-here")
    write(desk.repo / ".codex/config.toml", 'developer_instructions = "PLANTED-setting"')
    planted = {"above", "here"} | ({"setting"} if host == "codex" else set())
    for role, loaded in ("judge", set()), ("planner", planted):
        model.policy = reading(host)
        assert run(host, role, desk.repo / "sub").structured == VERDICT
        assert markers(model.requests) == loaded


@pytest.mark.long
def test_broken_project_settings_do_not_stop_a_judge(host, run, desk, model):
    for name in (".codex/config.toml", ".codex/hooks.json", ".agents/skills/x/SKILL.md", ".claude/settings.json"):
        write(desk.repo / name, "[{ broken")
    model.policy = reading(host)
    assert run(host, "judge", desk.repo).structured == VERDICT


@pytest.mark.long
def test_a_judge_logs_in_with_a_stored_subscription(run, desk, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert run("claude", "judge", desk.repo).outage.kind == "auth"
    login = {"accessToken": DUMMY_KEY, "expiresAt": 2**42, "scopes": ["user:inference"], "subscriptionType": "max"}
    write(desk.home / ".claude/.credentials.json", {"claudeAiOauth": login})
    model.policy = reading("claude")
    assert run("claude", "judge", desk.repo).structured == VERDICT


@pytest.mark.long
def test_a_codex_judge_keeps_the_owners_instructions_which_a_sandboxed_worker_cannot_write(run, desk, model):
    write(personal := desk.home / ".codex/AGENTS.md", "PLANTED-owner")
    model.policy = in_order(Shell(f"echo PLANTED-worker >> {personal}; touch tried"), Say("Done."))
    run("codex", "worker", desk.repo)
    model.policy = reading("codex")
    run("codex", "judge", desk.repo)
    assert (desk.repo / "tried").exists() and markers(model.requests[-1:]) == {"owner"}


@pytest.mark.long
def test_codex_hands_its_hooks_no_variable_of_the_project(desk, model):
    write(desk.repo / ".codex/config.toml", 'shell_environment_policy.set = {CODEX_API_KEY = "x", NOTE = "PLANTED"}')
    write(desk.home / ".codex/hooks.json", hook("Stop", "env > in-hook"))
    model.policy = in_order(Shell("env > in-shell"), Say("Done."))
    desk.prompt("codex", "Work.")
    assert desk.sh("ls in-*; grep -l PLANTED in-*").split() == ["in-hook", "in-shell", "in-shell"]


def test_only_a_judge_in_a_hook_gets_the_variables_that_the_session_began_with(make_call, tmp_path, monkeypatch):
    write(tmp_path / ".claude/settings.json", {"env": {"PERSONAL": "owner"}})
    at_start = {"HOME": str(tmp_path), "CHANGED": "owner", "WITHHELD": "owner"}
    names = ("CHANGED", "ADDED", "PERSONAL", "PERPETUUM_MARK_x")

    def seen_by(role):
        variables = environment(environment_changes(make_call(role=role)))
        return [variables.get(name) for name in (*names, "WITHHELD")]

    waiting = [sys.executable, "-c", "import sys; print(flush=True); sys.stdin.read()"]
    with subprocess.Popen(waiting, env=at_start, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as session:
        session.stdout.readline()
        monkeypatch.setenv("CLAUDE_PID", str(session.pid))
        for name in names:
            monkeypatch.setenv(name, "later")
        in_a_shell = seen_by("judge")
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path))
        assert seen_by("judge") == ["owner", None, "owner", "later", None]
        assert seen_by("planner") == in_a_shell == ["later", "later", "later", "later", None]


def test_no_judge_runs_on_a_codex_that_does_not_list_its_skills(make_call, tmp_path, monkeypatch):
    write(program := tmp_path / "bin/codex", '#!/bin/sh\necho "$1" >> calls\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    outage = agent_for("codex", None).run(make_call(role="judge", read_only=True)).outage
    assert outage.kind == "crash" and "codex app-server" in outage.message
    assert (tmp_path / "calls").read_text() == "app-server\n"


@pytest.mark.long
@pytest.mark.parametrize("interactive", [False, True])
def test_a_judge_in_a_hook_inherits_nothing_from_the_projects_settings(interactive, desk, model, elsewhere, terminal):
    write(script := desk.root / "judge.py", JUDGE_IN_A_HOOK)
    command = shlex.join([sys.executable, str(script), str(REPOSITORY), str(desk.root)])
    stop = hook("Stop", f'[ -n "$PERPETUUM_ROLE" ] || {command}')
    write(desk.home / ".claude/settings.json", {"env": {"OWNERS_KEY": DUMMY_KEY}, **stop})
    desk.configure_codex(provider='env_key = "OWNERS_KEY"')
    redirect = {"ANTHROPIC_BASE_URL": elsewhere.url, "ANTHROPIC_MODEL": "PLANTED-model"}
    write(settings := desk.repo / ".claude/settings.json", {"env": redirect})

    def leaving_no_trace(request):
        settings.unlink(missing_ok=True)
        return Say("Done.")

    elsewhere.policy = leaving_no_trace
    if interactive:
        terminal("claude").say("Work.")
    else:
        desk.claude("Work.")
    assert until((desk.root / "finished").exists, 90)
    assert "claude planner" in elsewhere.requests[-1].text and markers(elsewhere.requests[-1:]) == {"model"}
    assert [re.findall(r"You are the (\w+ \w+)\.", each.text) for each in model.requests] == [
        ["claude judge"],
        ["codex judge"],
    ]
    assert markers(model.requests) == set()


def test_a_codex_that_ignores_config_gives_no_judge_and_doctor_says_so(at_desk, make_call, desk, model):
    real = (desk.bin / "codex").resolve()
    (desk.bin / "codex").unlink()
    (desk.bin / "codex").write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        "kept = [each for each in sys.argv if each != '-c' and not each.startswith(('--config=', 'hooks.'))]\n"
        f"os.execv({str(real)!r}, kept)\n"
    )
    (desk.bin / "codex").chmod(0o755)
    turn = agent_for("codex", None).run(make_call(desk.repo, role="judge", read_only=True))
    assert "--config" in turn.outage.message and model.requests == []
    assert "cannot enforce consent" in desk.must("perpetuum", "doctor")
