import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.core.turn import Spend
from perpetuum.hosts.base import TranscriptTail
from perpetuum.hosts.claude.transcript import INTERLEAVED_MESSAGES, Tally
from perpetuum.hosts.table import transcript_for
from tests.rig import Fail, Say, Shell, Tool, in_order, until

NOW = datetime.now(UTC)
RESUME = {"claude": ("--continue",), "codex": ("resume", "--last")}


def resume(desk, host):
    done = desk.claude("again", *RESUME[host]) if host == "claude" else desk.codex("again", *RESUME[host])
    assert done.returncode == 0, done.stderr


def test_tokens_are_counted_once_with_subagents_and_across_a_resume(host, desk, model):
    spawn = {
        "claude": Tool("Agent", {"description": "d", "prompt": "the side job", "run_in_background": False}),
        "codex": Tool("spawn_agent", {"message": "the side job", "fork_context": True}, namespace="multi_agent_v1"),
    }
    main = in_order(
        spawn[host], Shell("sleep 1; echo hit your usage limit", cached_tokens=7), Say("Prompt is too long")
    )
    model.policy = lambda request: Say("Side.", 7000) if request.fresh.count("the side job") else main(request)
    desk.prompt(host, "go")
    reader, path = transcript_for(host), min(desk.transcripts(host))
    spend, cursor = reader.spend_since(path, reader.cursor(None))
    assert spend == Spend(tokens=3 * 1050 + 7 + 7050)
    assert replace(reader.tail(path, NOW), stopped_at=None) == TranscriptTail()
    end = reader.cursor(path)
    assert reader.spend_since(path, cursor)[0].tokens == reader.spend_since(path, end)[0].tokens == 0
    resume(desk, host)
    assert reader.spend_since(path, cursor)[0].tokens == reader.spend_since(path, end)[0].tokens == 1050


def test_a_usage_limit_stands_until_the_model_speaks(host, desk, model):
    desk.subscribe()
    resets = int(time.time()) + 7200
    model.policy = in_order(Fail.usage_limit(host, resets))
    desk.prompt(host, "go")
    reader, [path] = transcript_for(host), desk.transcripts(host)
    outage = reader.tail(path, NOW + timedelta(days=3)).outage
    assert (outage.kind, outage.resets_at) == ("usage_limit", datetime.fromtimestamp(resets, UTC))
    model.policy = in_order(Say("Back."))
    resume(desk, host)
    assert replace(reader.tail(path, NOW), stopped_at=None) == TranscriptTail()


def test_escape_stands_until_the_model_speaks(host, desk, model, terminal):
    model.policy = in_order(Shell("touch started; sleep 60"), Say("Back again."))
    reader, ui = transcript_for(host), terminal(host)
    ui.say("go")
    assert until((desk.repo / "started").exists)
    [path] = until(lambda: desk.transcripts(host))
    assert not reader.tail(path, NOW).interrupted
    ui.press("Escape")
    assert until(lambda: reader.tail(path, NOW).interrupted)
    ui.say("something else")
    ui.wait_for("Back again")
    assert until(lambda: replace(reader.tail(path, NOW), stopped_at=None) == TranscriptTail())


def test_slash_commands_are_queued_until_claude_takes_them(desk, model, terminal):
    (desk.home / ".claude/commands").mkdir(parents=True)
    (desk.home / ".claude/commands/halt.md").write_text("Halt.")
    first, second = (Shell(f"touch at{n}; until [ -e go{n} ]; do sleep 0.1; done") for n in (1, 2))
    model.policy = in_order(first, Say("One."), second, Say("Two."))
    reader, ui = transcript_for("claude"), terminal("claude")
    ui.say("go")
    assert until((desk.repo / "at1").exists)
    [path] = until(lambda: desk.transcripts("claude"))
    for text in ("/halt now", "plain", "/halt again"):
        ui.say(text)
    assert until(lambda: reader.tail(path, NOW).queued == ("/halt now", "plain", "/halt again"))
    (desk.repo / "go1").touch()
    assert until((desk.repo / "at2").exists)
    assert until(lambda: reader.tail(path, NOW).queued == ("/halt again",))
    (desk.repo / "go2").touch()
    assert until(lambda: reader.tail(path, NOW).queued == ())


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_a_command_queued_in_a_killed_session_is_forgotten(tmp_path):
    queued = {"type": "queue-operation", "operation": "enqueue", "content": "/perpetuum:cancel"}
    (path := tmp_path / "t.jsonl").write_text(lines(queued, {"type": "user", "promptSource": "typed"}))
    assert transcript_for("claude").tail(path, NOW).queued == ()


def test_a_message_cut_by_the_cursor_is_counted_once(tmp_path):
    first, second = (
        lines({"type": "assistant", "message": {"id": "m", "usage": {"input_tokens": 100, "output_tokens": output}}})
        for output in (1, 30)
    )
    reader, path = transcript_for("claude"), tmp_path / "t.jsonl"
    path.write_text(first + second[:40])
    spend, cursor = reader.spend_since(path, "")
    end = reader.cursor(path)
    path.write_text(first + second)
    assert (spend.tokens, reader.spend_since(path, cursor)[0].tokens) == (101, 29)
    assert reader.spend_since(path, end)[0].tokens == 29


@pytest.mark.parametrize("name", [None, "missing.jsonl", "."])
def test_a_missing_transcript_is_no_error(host, name, tmp_path):
    reader, path = transcript_for(host), name and tmp_path / name
    assert replace(reader.tail(path, NOW), stopped_at=None) == TranscriptTail()
    assert reader.spend_since(path, reader.cursor(path))[0] == Spend()


def test_only_the_end_of_a_huge_damaged_transcript_is_read(host, tmp_path):
    def spent(number):
        usage = {"input_tokens": 10 * (number if host == "codex" else 1)}
        count = {"type": "token_count", "info": {"total_token_usage": usage}}
        return lines({"type": "assistant", "message": {"id": number, "usage": usage}, "payload": count}).encode()

    reader, path = transcript_for(host), tmp_path / "t.jsonl"
    with path.open("wb", buffering=0) as file:
        file.seek(100 * 1024**3)  # A hole too large for any test to read through.
        file.write(b'\n[]\n\xff\n{"type": "assistant", "message": 3, "payload": "usage"}\n' + spent(1))
        cursor = reader.cursor(path)
        file.write(spent(2) + b'{"type": "assi')
    assert reader.spend_since(path, cursor)[0].tokens == 10
    assert replace(reader.tail(path, NOW), stopped_at=None) == TranscriptTail()
    path.unlink()


def test_a_tally_of_a_long_turn_is_exact_and_does_not_grow():
    tally, messages = Tally(), 3 * INTERLEAVED_MESSAGES
    for number in range(messages):
        for name, tokens in ((number, 1), ("slow subagent", number + 1), (number, 2)):
            tally.add({"type": "assistant", "message": {"id": name, "usage": {"output_tokens": tokens}}})
    assert (tally.tokens, len(tally.counted)) == (3 * messages, INTERLEAVED_MESSAGES)
