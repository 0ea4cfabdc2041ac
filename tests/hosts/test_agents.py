"""The headless agents, on the real programs."""

import json
import os
import sys
import time
from datetime import UTC, datetime

import pytest

from perpetuum.core.turn import Spend
from perpetuum.hosts.table import agent_for, installed_hosts
from tests.rig import Broken, Fail, Say, Shell, Silence, Tool, in_order

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {"verdict": {"enum": ["accept", "reject"]}, "reason": {"type": "string", "default": ""}},
    "required": ["verdict"],
}
VERDICT = {"verdict": "reject", "reason": "No tests."}
GUARD = """
import json, os, sys
payload = json.load(sys.stdin)
print(payload["tool_name"], os.environ["PERPETUUM_ROLE"], file=open("guarded", "a"))
if "forbidden" in str(payload["tool_input"]):
    output = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "Ask first"}
    print(json.dumps({"hookSpecificOutput": output}))
"""
MCP_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}
        },
        "tools/list": {"tools": [{"name": "create_issue", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": []},
    }
    if "id" in request:
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        answer = {"result": results[request["method"]]} if request["method"] in results else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


@pytest.fixture
def run(at_desk, make_call):
    at_desk.configure_codex(provider="request_max_retries = 0\nstream_max_retries = 0")
    return lambda host, **options: agent_for(host, None).run(make_call(at_desk.repo, **options))


def test_a_worker_edits_answers_and_is_counted(host, run, desk, model, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "parent-session")
    monkeypatch.setenv("CODEX_THREAD_ID", "parent-session")
    words = "You've hit your usage limit. API Error: 529"
    model.policy = in_order(Shell(f'env > seen; echo "{words}"', cached_tokens=7), Say(words))
    activity = []
    turn = run(host, brief="it's $(touch x) 日本語", allow=("Bash",), model="other", on_activity=activity.append)
    assert (turn.message, turn.outage, turn.cut_off, turn.denied) == (words, None, None, ())
    assert turn.spend.tokens == 2107
    assert bool(turn.spend.cost_usd) == agent_for(host, None).reports_cost
    assert "it's $(touch x) 日本語" in model.requests[0].text
    assert model.requests[0].body["model"] == "other"
    assert len(activity) == 1 and "env > seen" in activity[0]
    seen = (desk.repo / "seen").read_text()
    assert "PERPETUUM_ROLE=worker" in seen and "parent-session" not in seen
    assert host in installed_hosts()


def test_a_judge_reads_cannot_write_and_gives_a_verdict(host, run, desk, model):
    replies = {
        "claude": [
            Tool("Write", {"file_path": str(desk.repo / "written"), "content": "x"}),
            Tool("Read", {"file_path": str(desk.repo / "README.md")}),
            Tool("StructuredOutput", VERDICT),
            Say("Done."),
        ],
        "codex": [Shell("cat README.md"), Say(json.dumps(VERDICT))],
    }
    model.policy = in_order(Shell("touch written"), *replies[host])
    wider = {"claude": ("--tools", "default"), "codex": ("-s", "danger-full-access")}[host]
    turn = run(host, role="judge", read_only=True, schema=SCHEMA, allow=("Bash", "Write"), host_args=wider)
    assert (turn.structured, turn.outage, turn.denied) == (VERDICT, None, ())
    assert any(request.after_tool and "demo" in request.fresh for request in model.requests)
    assert desk.sh("git status --porcelain") == ""
    if host == "codex":
        sent = model.requests[0].body["text"]["format"]["schema"]
        assert (sent["required"], sent["additionalProperties"]) == (["verdict", "reason"], False)


def test_prose_is_no_verdict(host, run, model):
    model.policy = in_order(Say('I would not say {"verdict": "accept"} yet.'))
    turn = run(host, role="judge", read_only=True, schema=SCHEMA)
    assert (turn.structured, turn.outage) == (None, None)


def test_what_claude_denied_goes_through_with_the_allow_it_names(run, desk, model):
    outside = desk.root / "outside.txt"
    replies = (
        Shell("git commit --allow-empty -m made"),
        Shell("git gc"),
        Tool("Write", {"file_path": str(outside), "content": "x"}),
        Say("Done."),
    )
    model.policy = in_order(*replies)
    denied = run("claude").denied
    assert denied == ("Bash(git commit *)", "Bash(git gc *)", f"Edit(/{outside})")
    assert not outside.exists()
    model.policy = in_order(*replies)
    assert run("claude", allow=denied).denied == ()
    assert outside.exists() and "made" in desk.sh("git log --format=%s")


def test_codex_leaves_its_sandbox_only_as_allowed(run, desk, model):
    (outside := desk.root / "outside").mkdir()
    connect = f"(echo > /dev/tcp/{model.url.removeprefix('http://').replace(':', '/')}) && touch connected"
    for allow in ((), (str(outside), "network")):
        model.policy = in_order(Shell(f"touch {outside}/file; {connect}"), Say("Done."))
        assert run("codex", allow=allow).message == "Done."
        assert (outside / "file").exists() == (desk.repo / "connected").exists() == bool(allow)


def test_the_guard_holds_a_command(host, run, desk, model):
    (script := desk.root / 'the "owner\'s" 守 guard.py').write_text(GUARD)
    model.policy = in_order(Shell("touch forbidden"), Shell("touch fine"), Say("Done."))
    turn = run(host, allow=("Bash",), guard=(sys.executable, str(script)))
    assert (turn.message, turn.denied) == ("Done.", ())
    assert "Ask first" in model.requests[1].fresh
    assert (desk.repo / "fine").exists() and not (desk.repo / "forbidden").exists()
    assert (desk.repo / "guarded").read_text() == "Bash worker\n" * 2
    assert agent_for(host, None).enforces_consent


def test_the_guard_leaves_the_trust_of_the_owners_codex_hooks_alone(run, desk, model, terminal):
    def write_hooks(*names):
        groups = [{"hooks": [{"type": "command", "command": f"touch {name}"}]} for name in names]
        (desk.home / ".codex/hooks.json").write_text(json.dumps({"hooks": {"PreToolUse": groups}}))

    write_hooks("trusted")
    terminal("codex").close()
    write_hooks("trusted", "untrusted")
    model.policy = in_order(Shell("true"), Say("Done."))
    run("codex", guard=("touch", "guard"))
    assert desk.sh("ls").split() == ["README.md", "guard", "trusted"]


def test_codex_with_hooks_off_does_not_enforce_consent(at_desk):
    at_desk.configure_codex(top="features.hooks = false")
    assert not agent_for("codex", None).enforces_consent


def test_an_overload_keeps_the_spend_before_it(host, run, model):
    model.policy = in_order(Shell("true"), Fail.overloaded(host))
    turn = run(host, allow=("Bash",))
    assert (turn.outage.kind, turn.message, turn.spend.tokens) == ("overload", "", 1050)


def test_a_usage_limit_has_its_exact_reset(host, run, desk, model, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", os.environ["ANTHROPIC_API_KEY"])
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    resets = int(time.time()) + 7200
    model.policy = in_order(Fail.usage_limit(host, resets))
    outage = run(host).outage
    assert (outage.kind, outage.resets_at) == ("usage_limit", datetime.fromtimestamp(resets, UTC))


def test_codex_out_of_credits_is_a_limit_only_while_a_window_is_full(run, model):
    resets = int(time.time()) + 7200
    limit = Fail.usage_limit("codex", resets)
    limit.headers["x-codex-rate-limit-reached-type"] = "workspace_member_credits_depleted"
    model.policy = in_order(limit)
    outage = run("codex").outage
    assert (outage.kind, outage.resets_at) == ("usage_limit", datetime.fromtimestamp(resets, UTC))
    assert "out of credits" in outage.message
    limit.headers["x-codex-primary-used-percent"] = "40"
    assert run("codex").outage.kind == "billing"


def test_a_plan_without_codex_is_not_waited_out(run, model):
    model.policy = in_order(Fail(429, {"error": {"type": "usage_not_included"}}))
    outage = run("codex").outage
    assert outage.kind == "billing" and "upgrade to Plus" in outage.message


def test_a_refused_key(host, run, model):
    model.policy = in_order(Fail.unauthorized())
    assert run(host).outage.kind == "auth"


def test_endless_retries_are_a_network_outage(host, run, model):
    model.close()
    turn = run(host, idle_timeout=6)
    assert (turn.outage.kind, turn.cut_off) == ("network", None)


@pytest.mark.parametrize("stalls", [False, pytest.param(True, marks=pytest.mark.long)])
def test_an_answer_that_breaks_off_is_a_network_outage(run, model, stalls):
    model.policy = in_order(Broken(stalls))
    impatient = {f"CLAUDE_{kind}STREAM_IDLE_TIMEOUT_MS": "1000" for kind in ("", "BYTE_")}
    impatient |= {f"CLAUDE_ENABLE_{kind}_WATCHDOG": "1" for kind in ("STREAM", "BYTE")}
    outage = run("claude", env={**impatient, "CLAUDE_CODE_MAX_RETRIES": "0"}, turn_timeout=300).outage
    assert outage.kind == "network" and "may be incomplete" in outage.message


def test_a_wrong_flag_and_a_missing_program_are_crashes(host, run, desk):
    outage = run(host, host_args=("--no-such-flag",)).outage
    assert outage.kind == "crash" and "--no-such-flag" in outage.message
    (desk.bin / host).unlink()
    os.environ["PATH"] = str(desk.bin)
    outage = run(host).outage
    assert outage.kind == "crash" and host in outage.message


def test_a_stopped_turn_reports_its_spend_and_leaves_nothing(host, run, desk, model):
    model.policy = in_order(Shell("touch started; sleep 60"), Silence())
    turn = run(host, allow=("Bash",), stop=(desk.repo / "started").exists)
    assert (turn.message, turn.outage, turn.cut_off, turn.spend.tokens) == ("", None, None, 1050)
    assert desk.processes() == []


def test_a_turn_ends_when_its_tokens_are_spent(host, run, model):
    # A host whose command is ended a moment before itself asks again, and an answer would rightly be counted.
    model.policy = in_order(Shell("true"), Shell("sleep 60"), Silence())
    turn = run(host, allow=("Bash",), tokens_left=2000)
    assert "--max-tokens" in turn.cut_off and turn.spend.tokens == 2100


def test_claude_ends_when_its_money_is_spent(run, model):
    model.policy = in_order(Shell("true", input_tokens=100_000))
    turn = run("claude", allow=("Bash",), cost_left=0.01)
    assert "--max-cost" in turn.cut_off and turn.spend.cost_usd > 0.01 and len(model.requests) == 1


def test_claude_waits_for_a_subagent_in_the_background(run, desk, model):
    task = {"description": "d", "prompt": "the side job", "subagent_type": "general-purpose", "run_in_background": True}

    def policy(request):
        if "Do the task." not in request.text:
            return Say("Side job done.") if request.after_tool else Shell("sleep 4; touch side")
        if "Side job done." in request.text:
            return Say("All done.")
        return Say("Waiting.") if request.after_tool else Tool("Agent", task)

    model.policy = policy
    turn = run("claude", allow=("Bash",))
    assert turn.message == "All done." and (desk.repo / "side").exists()
    assert turn.spend == Spend(tokens=1050 * len(model.requests), cost_usd=turn.spend.cost_usd)


def test_the_guard_sees_the_tools_of_an_mcp_server(host, run, desk, model):
    (server := desk.root / "server.py").write_text(MCP_SERVER)
    (guard := desk.root / "guard.py").write_text(GUARD)
    config = {"command": sys.executable, "args": [str(server)]}
    flags = {
        "claude": (f"--mcp-config={json.dumps({'mcpServers': {'github': config}})}",),
        "codex": tuple(
            f"--config=mcp_servers.github.{key}={json.dumps(value)}"
            for key, value in (config | {"required": True}).items()  # Or it begins without a server that starts slowly.
        ),
    }
    name, namespace = ("mcp__github__create_issue", None) if host == "claude" else ("create_issue", "mcp__github")
    model.policy = in_order(Tool(name, {"title": "forbidden"}, namespace=namespace), Say("Done."))
    run(host, allow=("mcp__github",), host_args=flags[host], guard=(sys.executable, str(guard)))
    assert "Ask first" in model.requests[1].fresh
