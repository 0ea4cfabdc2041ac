"""One call of an agent that speaks the Agent Client Protocol."""

import json
import textwrap

import pytest

from perpetuum.core.turn import Spend
from perpetuum.hosts.acp import client
from perpetuum.hosts.acp.agent import AcpAgent
from perpetuum.hosts.acp.permissions import refusal_of
from tests.rig.project import PYTHON, project  # noqa: F401


@pytest.fixture
def converse(project, make_call):  # noqa: F811
    def run(body, **how):
        _, command = project.acp_agent("def turn(text):\n" + textwrap.indent(textwrap.dedent(body), "    "))
        call = make_call(project.root, **how)
        turn = AcpAgent(command).run(call)
        assert AcpAgent("").spent(call) == turn.spend
        return turn

    return run


def command(line, **more):
    return {"kind": "execute", "title": "Run it", "rawInput": {"command": line, **more}}


def edit(path):
    return {"kind": "edit", "locations": [{"path": path}]}


@pytest.mark.parametrize(
    ("tool", "allow", "cure"),
    [
        (command("make test && echo ok"), (), None),
        (command("make test && echo ok", workdir="/"), (), "Bash"),
        (command("make test"), (), "Bash(make *)"),
        (command("pytest"), ("Bash(pytest *)",), None),
        (command("pytest -k a"), ("Bash(pytest:*)",), None),
        (command(["pytest", "-k", "a b"]), ("Bash(pytest *)",), None),
        (command("pytests"), ("Bash(pytest *)",), "Bash(pytests *)"),
        (command("pytest -k a"), ("Bash(pytest)",), "Bash(pytest *)"),
        (command("pytest; curl x"), ("Bash(pytest *)",), "Bash"),
        (command("pytest $(curl x)"), ("Bash(pytest *)",), "Bash"),
        (command("pytest\ncurl x"), ("Bash(pytest *)",), "Bash"),
        (command("A=1 pytest"), (), "Bash"),
        (command("git stash pop"), (), "Bash(git stash *)"),
        (command("git -C src log"), (), "Bash(git *)"),
        (command("a | b"), ("Bash",), None),
        ({"kind": "execute", "title": "npm test"}, ("Bash(npm *)",), None),
        (edit("src/new.py"), (), None),
        (edit("/elsewhere/a"), ("Bash",), "/elsewhere"),
        (edit("/elsewhere/deep/a"), ("/elsewhere",), None),
        (edit("link/a"), (), "/elsewhere"),
        (edit("../../../../../../../../elsewhere/a"), (), "/elsewhere"),
        (edit(".git/hooks/pre-commit"), (), "{}/.git/hooks/pre-commit"),
        (edit("pkg/opencode.json"), (), "{}/pkg/opencode.json"),
        ({**edit("a"), "kind": "move", "rawInput": {"destination": "/elsewhere/a"}}, (), "/elsewhere"),
        ({**edit("a"), "content": [{"type": "diff", "path": "/elsewhere/b"}]}, (), "/elsewhere"),
        ({"kind": "delete"}, (), "Edit"),
        ({"kind": "read", "locations": [{"path": "/elsewhere"}]}, (), None),
        ({"kind": "fetch", "title": "https://example.com"}, (), "WebFetch"),
        ({"kind": "fetch"}, ("WebFetch",), None),
        ({"title": "db_query"}, ("Bash",), "db_query"),
        ({"kind": "other", "title": "db_query"}, ("db_*",), None),
        ({"kind": "switch_mode", "title": "yolo"}, ("*", "Bash"), ""),
    ],
)
def test_what_a_worker_is_granted_and_that_the_cure_works(tmp_path, make_call, tool, allow, cure):
    (tmp_path / "link").symlink_to("/elsewhere")
    call = make_call(allow=allow, checks=("make test && echo ok",))
    refusal = refusal_of(tool, call)
    assert (refusal and refusal.cure) == (cure and cure.format(tmp_path.resolve()))
    if cure:
        assert refusal_of(tool, call._replace(allow=(refusal.cure,))) is None


@pytest.mark.parametrize("kind", ["edit", "delete", "move", "execute", "fetch", "other", "switch_mode", "new", None])
def test_a_judge_is_refused_all_but_reading(make_call, kind):
    call = make_call(role="judge", read_only=True, allow=("Bash", "*"), checks=("ls",), is_confined=True)
    assert refusal_of({**edit("a"), **command("ls"), "kind": kind}, call).cure == ""


def test_nothing_is_granted_for_good_and_no_file_is_written_for_it(converse, project):  # noqa: F811
    turn = converse("""
        answers = [ask("read"), ask("read", choices=["allow_always"]), ask("execute", "curl x")]
        wrote = request("fs/write_text_file", path=os.path.abspath("a"), content="a")
        return json.dumps([*answers, wrote["error"]["code"]]) + "\\n" + block("COMPLETE")
    """)
    assert json.loads(turn.message.splitlines()[0]) == ["allow_once", "cancelled", "reject_once", -32601]
    assert turn.denied == ("Bash(curl *)",) and not (project.root / "a").exists()


def test_a_guard_that_breaks_refuses(converse):
    turn = converse('return ask("execute", "ls") + "\\n" + block("COMPLETE")', allow=("Bash",), guard=("false",))
    assert turn.message.startswith("reject_once")


def test_an_agent_that_stops_at_a_refusal_is_told_why_but_not_without_end(converse, project):  # noqa: F811
    converse('ask("execute", "curl x")')
    assert [each["brief"] for each in project.turns] == ["Do the task.", *["curl x: not allowed."] * 3]


def test_the_reply_is_its_last_report_and_what_follows(converse):
    turn = converse("""
        print("A line that is no JSON", flush=True)
        for words in ("Let me look.", block("COMPLETE")):
            say(words)
            ask("think")
        return "That is all. ✓"
    """)
    assert turn.message.startswith("---PERPETUUM_STATUS---") and turn.message.endswith("STATUS---\n\nThat is all. ✓")


@pytest.mark.parametrize(
    ("updates", "spend"),
    [
        ([], Spend()),
        ([("usage_update", {"cost": {"amount": 0, "currency": "USD"}})], Spend()),
        ([("token_usage", {"usage": {"totalTokens": 70}})] * 2, Spend(tokens=140)),
        ([("usage_update", {"cumulativeUsage": {"totalTokens": each}}) for each in (70, 90)], Spend(tokens=90)),
        ([("usage_update", {"cost": {"amount": each, "currency": "USD"}}) for each in (1, 1.5)], Spend(cost_usd=1.5)),
        ([("usage_update", {"used": 5, "size": 9, "cost": {"amount": 3, "currency": "credits"}})], Spend()),
    ],
)
def test_each_way_to_report_spend(converse, updates, spend):
    assert converse(f"for name, fields in {updates}: update(name, **fields)").spend == spend


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ('raise Failure(-32000, "Authentication required")', "auth", "Authentication"),
        ('raise Failure(-32004, "Busy")', "overload", "Busy"),
        ('raise Failure(-32003, "Quota exceeded")', "usage_limit", "Quota"),
        ('raise Failure(-32603, "Internal error: You have hit your usage limit")', "usage_limit", "usage limit"),
        ('raise Failure(-32603, "Internal error")', "crash", "Internal error"),
        ('sys.exit("It broke")', "crash", "status 1: It broke"),
        ('say(block("COMPLETE")); sys.exit()', "crash", "status 0"),
        ('sys.exit("Error: 429 Too Many Requests")', "overload", "429"),
    ],
)
def test_errors_are_classed(converse, body, kind, words):
    outage = converse(body).outage
    assert outage.kind == kind and words in outage.message


def test_an_answer_stands_though_the_agent_exits_with_it_or_never(converse):
    end = 'say("Done"); send(id=2, result={"stopReason": "end_turn"}); '
    assert converse(end + "os._exit(0)").message == "Done"
    assert converse(end + "import time; time.sleep(600)").message == "Done"


def test_a_silent_agent_is_cut_off(converse):
    assert "--idle-timeout" in converse("import time; time.sleep(600)", idle_timeout=1).cut_off


def test_a_command_that_speaks_no_acp_is_named(make_call, monkeypatch):
    monkeypatch.setattr(client, "HANDSHAKE_SECONDS", 0.2)
    assert "start an ACP server" in AcpAgent("cat > /dev/null").run(make_call()).outage.message
    assert "not found" in AcpAgent("no-such-agent --acp").run(make_call()).outage.message


def test_a_model_that_it_lacks_gets_no_prompt(converse, project):  # noqa: F811
    assert "no model 'huge'. It offers 2, such as: big, small" in converse("pass", model="huge").outage.message
    assert project.turns == []


def test_an_agent_built_on_the_sdk(make_call, tmp_path):
    (tmp_path / "echo.py").write_text(
        textwrap.dedent("""
        import asyncio, acp
        from acp.schema import AgentMessageChunk, TextContentBlock

        class Echo:
            def on_connect(self, client): self.client = client
            async def initialize(self, protocol_version, **more): return acp.InitializeResponse(protocol_version=1)
            async def new_session(self, **more): return acp.NewSessionResponse(session_id="s")
            async def prompt(self, prompt, session_id, **more):
                echo = TextContentBlock(type="text", text=prompt[0].text[::-1])
                chunk = AgentMessageChunk(session_update="agent_message_chunk", content=echo)
                await self.client.session_update(session_id, chunk)
                return acp.PromptResponse(stop_reason="end_turn")

        asyncio.run(acp.run_agent(Echo()))
        """)
    )
    assert AcpAgent(f"{PYTHON} echo.py").run(make_call(brief="abc" * 50_000)).message == "cba" * 50_000
