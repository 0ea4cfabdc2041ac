"""`--agent-command`, and through it the watchdog that all agents share."""

import tracemalloc

import pytest

from perpetuum.core.errors import Refused
from perpetuum.core.turn import Turn
from perpetuum.execution.process import started_at
from perpetuum.hosts import command
from perpetuum.hosts.table import agent_for

BLOCK = "---PERPETUUM_STATUS---\nSTATUS: {}\nSUMMARY: x\n---END_PERPETUUM_STATUS---"


@pytest.fixture
def run(make_call, monkeypatch):
    monkeypatch.setattr(command._PlainStream, "linger_seconds", 0.1)
    return lambda line, **options: agent_for("claude", line).run(make_call(**options))


def test_the_brief_goes_in_and_the_message_comes_out(run, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    turn = run('cat; echo " $PERPETUUM_ROLE ${CLAUDECODE-unset}"; echo noise >&2', brief="hit your usage limit $(x)")
    assert turn == Turn(message="hit your usage limit $(x) worker unset")


def test_a_failure_is_a_crash_unless_stderr_ends_in_a_limit(run):
    outage = run("echo 'hit your usage limit'; echo 'no such model' >&2; exit 3").outage
    assert (outage.kind, outage.message) == ("crash", "The agent exited with status 3: no such model")
    assert run("echo COMPLETE; echo 'hit your usage limit' >&2; exit 3").outage.kind == "usage_limit"


@pytest.mark.parametrize(
    ("errors", "output", "kind"),
    [
        ("Error: 429 Too Many Requests: rate limit exceeded\n    at async main (cli.js:10:5)", "", "overload"),
        ("\x1b[31mYou've hit your usage limit.\x1b[0m\nSee the log.\nBye.", "", "usage_limit"),
        ("openai.RateLimitError: Error code: 429\n" + "  header: x\n" * 100, "", "overload"),
        ("", "You've hit your monthly spend limit.\nTokens: 0 sent", "spend_limit"),
        ("You've hit your limit\n/login to switch accounts", "", "usage_limit"),
        ("DeprecationWarning: punycode", "5-hour limit reached", "usage_limit"),
        ("The command failed.", "API Error: 529 Overloaded\nGiving up.", "overload"),
        ('  File "rate_limit.py", line 1\n    raise RateLimitError\nKeyError: 1', "", "crash"),
        ("FAILED test_rate_limit.py::test_rate_limited\n1 failed", "", "crash"),
        ("Error: 429 Too Many Requests, retrying\nInvalid API key\nBye.", "", "crash"),
        ("", "I added a rate limit, and an overloaded function.", "crash"),
        ("", "It now answers Too Many Requests.\n" + BLOCK.format("COMPLETE"), "crash"),
        ("Too Many Requests\n" + "Something else.\n" * 1000, "", "crash"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_near_the_end_is_a_limit_and_a_mention_is_not(run, errors, output, kind):
    assert run('cat; printf %s "$ERRORS" >&2; exit 1', brief=output, env={"ERRORS": errors}).outage.kind == kind


def test_the_reset_may_follow_on_another_line(run):
    assert run("cat >&2; exit 1", brief="Usage limit reached.\nTry again in 2 hours.").outage.resets_at


@pytest.mark.parametrize(
    ("printed", "structured"),
    [
        ('Like {"a": 0}, so:\n```json\n{\n "a": {"b": "}"}\n}\n```\n{"torn', {"a": {"b": "}"}}),
        ("[1] {nonsense}", None),
        ('{"a":' * 1200, None),
    ],
    ids=["last", "none", "deep"],
)
def test_the_last_object_answers_a_schema(run, printed, structured):
    assert run("cat", brief=printed, schema={"type": "object"}).structured == structured


def test_a_silent_agent_is_ended_with_its_children(run, tmp_path):
    turn = run("sleep 60 & echo $! > pid; wait", idle_timeout=0.5)
    assert "--idle-timeout" in turn.cut_off
    assert started_at(int((tmp_path / "pid").read_text())) is None


def test_a_talkative_agent_meets_the_turn_timeout(run):
    turn = run("while :; do echo . >&2; sleep 0.05; done", idle_timeout=1, turn_timeout=1.5)
    assert "--turn-timeout" in turn.cut_off


@pytest.mark.parametrize(
    ("role", "result"),
    [("judge", '{"verdict": "accept", "reason": "ok"}'), ("planner", '```json\n{"items": []}\n```')],
)
def test_an_agent_that_outstays_its_result_keeps_it(run, role, result):
    assert run("cat; sleep 600", brief=result, role=role) == Turn(message=result)


def test_a_worker_may_work_on_after_its_reply(run, tmp_path):
    reply = BLOCK.format("COMPLETE")
    assert run("cat; sleep 0.6; touch applied", brief=reply) == Turn(message=reply)
    assert (tmp_path / "applied").exists()


@pytest.mark.parametrize(
    "reply",
    [
        BLOCK.format("COMPLETE") + "\nApplied the edit.",
        f"```\n{BLOCK.format('COMPLETE').lower()}\n```",
        "All done.\n<promise>DONE</promise>",
    ],
)
def test_a_worker_that_hangs_after_its_reply_keeps_it(run, reply):
    turn = run("cat; sleep 600", brief=reply, idle_timeout=1)
    assert turn.message == reply and "--idle-timeout" in turn.cut_off


def test_an_echoed_template_is_no_result(run):
    assert run("cat; sleep 0.6; echo later", brief=BLOCK.format("IN_PROGRESS | COMPLETE")).message.endswith("later")


@pytest.mark.parametrize("host", ["claude", "codex", "command"])
def test_memory_stays_flat_on_a_giant_line_and_the_result_counts(host, make_call, tmp_path, monkeypatch):
    rows = {
        "claude": '{"type":"rate_limit_event","rate_limit_info":{"status":"allowed","overageStatus":"rejected"}}\n'
        '{"type":"result","result":"the end"}',
        "codex": '{"type":"item.completed","item":{"type":"agent_message","text":"the end"}}\n'
        '{"type":"turn.completed"}',
        "command": "the end",
    }
    monkeypatch.setattr("perpetuum.hosts.watchdog.Stream.linger_seconds", 0.1)
    stay = "" if host == "command" else "exec sleep 600"
    (tmp_path / host).write_text(f"#!/bin/sh\nhead -c 100000000 /dev/zero; echo; cat; echo; {stay}\n")
    (tmp_path / host).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    call = make_call(brief=rows[host])
    tracemalloc.start()
    turn = agent_for(host, "./command" if host == "command" else None).run(call)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (call.evidence / "stdout").unlink()
    assert turn.message.endswith("the end") and (turn.outage, turn.cut_off) == (None, None)
    assert peak < 40_000_000


def test_an_empty_command_is_refused():
    with pytest.raises(Refused, match="empty"):
        agent_for("claude", " ").require()
