"""The hooks with written payloads, for what a real host cannot be made to do on demand."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from perpetuum.hosts.codex.session import CodexSession
from perpetuum.session.entry import handle
from perpetuum.session.hook import Hook
from tests.rig import REPOSITORY
from tests.rig.project import project  # noqa: F401
from tests.rig.worker import block


class Clock:
    def __init__(self):
        self.time = datetime.now(UTC)

    def now(self):
        return self.time

    def sleep(self, seconds, wake):
        if not wake():
            self.time += timedelta(seconds=seconds)


class Session:
    def __init__(self, root, clock, name):
        self.root, self.clock, self.name, self.transcript = root, clock, name, None

    def hook(self, event, **payload):
        payload = {"session_id": self.name, "cwd": str(self.root), "transcript_path": self.transcript} | payload
        hook = Hook("claude", payload, self.clock)
        output = handle(event, hook)
        self.shown = hook.shown() or (output.get("stopReason", "") if isinstance(output, dict) else "")
        return output.get("hookSpecificOutput", {}).get("additionalContext") if isinstance(output, dict) else output

    def types(self, text):
        return self.hook("prompt", prompt=text)

    def works(self, message=None):
        with (self.root / "work").open("a") as file:
            file.write("more\n")
        return self.hook("stop", hook_event_name="Stop", last_assistant_message=message)

    @property
    def status(self):
        reader = Session(self.root, self.clock, "reader")
        reader.types("/perpetuum:status --json")
        return json.loads(reader.shown)


@pytest.fixture
def session(project, monkeypatch):  # noqa: F811
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX", "XDG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", project.env["HOME"])
    return Session(project.root, Clock(), "one")


def another(session, name="two"):
    return Session(session.root, session.clock, name)


@pytest.mark.parametrize("content", [None, b"", b'{"type": "assistant", "mess', b"\xff\x00" * 50_000])
def test_any_transcript_and_an_empty_message_go_on(session, tmp_path, content):
    session.transcript = str(tmp_path / "transcript.jsonl")
    session.types("/perpetuum:loop task")
    if content is not None:
        (tmp_path / "transcript.jsonl").write_bytes(content)
    assert "iteration 2" in session.works()


def test_an_empty_session_id_matches_nobody(session):
    assert another(session, "").types("/perpetuum:loop task") is None
    session.types("/perpetuum:loop task")
    assert another(session, "").works() is None
    assert session.status["iterations"] == 0


def test_a_pasted_command_is_a_command_and_a_subagents_prompt_is_not(session):
    assert session.hook("prompt", prompt="/perpetuum:loop task", agent_id="a") is None
    assert "a\nb" in session.types('<pasted_content id="1">\n/perpetuum:loop a\nb\n</pasted_content id="1">')


def test_a_signal_from_an_earlier_loop_is_ignored(session):
    session.types("/perpetuum:loop task")
    session.works(block("COMPLETE"))
    assert "iteration 1" in session.types("/perpetuum:loop task")
    assert "iteration 2" in session.works()
    assert session.status["name"] == "task-2"


def test_waits_pass_on_the_clock_and_honour_max_time(session):
    start = session.clock.now()
    session.types("/perpetuum:loop task --max-per-hour 2 --max-time 90m")
    session.works()
    assert "iteration 3" in session.works()
    assert timedelta(minutes=59) < session.clock.now() - start < timedelta(minutes=61)
    assert session.works(block("WAITING", wait="5h")) is None
    assert session.status["reason"] == "max_time"
    assert session.clock.now() - start < timedelta(minutes=91)


def test_background_work_is_left_to_the_host_where_its_news_cannot_be_seen(session):
    session.types("/perpetuum:loop task")
    assert session.hook("stop", background_tasks=[{"id": "b1", "status": "running"}]) is None
    assert (session.status["state"], session.status["iterations"]) == ("waiting", 0)
    assert "iteration 2" in session.works()


def test_an_agent_that_commits_and_cleans_makes_progress_and_one_that_goes_in_circles_stalls(session, project):  # noqa: F811
    session.types("/perpetuum:loop task")
    for text in "ABABABA":
        assert session.status["state"] == "running"
        (session.root / "file").write_text(text)
        project.git("add", "file")
        project.git("commit", "-m", f"Write {text}")
        project.git("clean", "-fdx")
        session.hook("stop")
    assert (session.status["reason"], session.status["iterations"]) == ("stalled", 7)


def test_a_wait_that_no_hook_outlives_pauses(session):
    session.types("/perpetuum:loop task")
    assert session.works(block("WAITING", wait="3d")) is None
    assert "perpetuum run" in session.shown and session.status["state"] == "paused"


def test_a_binding_renews_while_it_works_and_expires_in_silence(session):
    session.types("/perpetuum:loop task --session-expiry 1h")
    for number in (2, 3, 4):
        session.clock.time += timedelta(minutes=50)
        assert f"iteration {number}" in session.works()
    assert another(session).types("/perpetuum:loop") is None
    session.clock.time += timedelta(minutes=70)
    assert session.status["state"] == "paused"
    assert session.works() is None
    assert "iteration 4" in another(session).types("/perpetuum:loop")
    assert session.works() is None


@pytest.mark.parametrize("invited", [False, True])
def test_a_new_session_takes_over_only_when_invited(session, invited):
    session.types("/perpetuum:loop task" + " --auto-resume" * invited)
    session.works()
    session.hook("session_end")
    new = another(session)
    new.hook("session_start", source="startup")
    assert len(new.shown.splitlines()) == 1
    assert ("iteration 2" in (new.types("Hello") or "")) is invited


def test_briefs_and_the_checkpoint_stay_short(session):
    session.types("/perpetuum:loop task --check true")
    words = "many long words " * 30
    for number in range(12):
        brief = session.works(block(summary=f"{number} {words}", decisions=f"{number} {words}", next=words))
        assert len(brief.encode()) < 1200
    assert session.hook("pre_compact", trigger="auto")
    assert len((session.root / ".perpetuum/task/checkpoint.md").read_text().split()) <= 130
    assert "iteration 13" in session.hook("session_start", source="compact")


def test_a_cure_is_what_one_would_type_here(session):
    session.types("/perpetuum:loop task")
    (second := another(session)).types("/perpetuum:loop another")
    assert "/perpetuum:run --worktree" in second.shown and "`/perpetuum:cancel`" in second.shown


def test_typed_text_stays_text(session):
    session.types("/perpetuum:loop task")
    session.types("/perpetuum:nudge don't use --force; $(touch x)")
    session.types("/perpetuum:config check test -e work")
    brief = session.works(block("COMPLETE", question="Which?"))
    assert "don't use --force; $(touch x)" in brief
    session.types('/perpetuum:answer Q1 "the second"')
    assert "): the second\n" in session.works()


def test_a_fault_lets_the_session_stop_and_loses_nothing(session, project):  # noqa: F811
    session.types("/perpetuum:loop task")
    evidence = project.root / ".git/perpetuum/task/evidence/1"
    (evidence / "message.md").mkdir()
    (project.root / "work").write_text("precious")
    payload = json.dumps({"session_id": "one", "cwd": str(project.root), "hook_event_name": "Stop"})
    done = subprocess.run(
        [sys.executable, REPOSITORY / "hooks/stop.py", "claude"],
        input=payload,
        env=project.env | {"PYTHONPATH": str(REPOSITORY)},
        text=True,
        capture_output=True,
        check=True,
    )
    assert list(json.loads(done.stdout)) == ["systemMessage"] and "/perpetuum:resume" in done.stdout
    assert (session.status["state"], project.git("status", "--porcelain")) == ("paused", "?? work")
    (evidence / "message.md").rmdir()
    assert "iteration 1" in session.types("continue")
    session.works()
    assert project.git("show", "HEAD:work") == "preciousmore"


@pytest.fixture
def host_process(monkeypatch):
    """`host_process()` starts a stand-in for Claude Code, whose hooks are the ones that run from then on."""
    with ExitStack() as processes:

        def start():
            process = processes.enter_context(subprocess.Popen(["sleep", "600"]))
            processes.callback(process.kill)
            monkeypatch.setenv("CLAUDE_PID", str(process.pid))
            return process

        yield start


def test_a_session_resumed_without_the_interactive_program_takes_nothing_of_the_owners(session, host_process):
    first = host_process()
    session.types("/perpetuum:loop task --check '! test -e mine' --repairs 0")
    first.kill()
    first.wait()
    (session.root / "mine").write_text("written after the crash")
    host_process()
    session.hook("session_start", source="resume")
    assert "iteration 1" in session.types("continue")
    assert session.status["state"] == "running"
    session.works()
    assert (session.root / "mine").exists()


def test_the_same_session_in_a_second_terminal_is_left_alone(session, host_process):
    host_process()
    session.types("/perpetuum:loop task")
    host_process()
    assert session.works() is None
    assert session.types("/perpetuum:loop") is None and "another session" in session.shown
    session.hook("session_end")
    assert (session.status["state"], session.status["iterations"]) == ("running", 0)


def test_a_hook_does_not_wait_on_for_a_host_that_was_killed(session, host_process):
    host, start = host_process(), session.clock.now()
    session.types("/perpetuum:loop task")
    host.kill()
    host.wait()
    assert session.works(block("WAITING", wait="5h")) is None
    assert session.clock.now() - start < timedelta(hours=5)
    assert "closed" in session.shown


def test_clear_frees_the_loop_even_if_the_host_cut_session_end_short(session, host_process):
    host_process()
    session.types("/perpetuum:loop task")
    cleared = another(session)
    cleared.hook("session_start", source="clear")
    assert session.status["state"] == "paused"
    assert "iteration 1" in cleared.types("/perpetuum:loop")


def test_the_host_does_not_continue_a_cancelled_loop_after_a_usage_limit(session, tmp_path):
    session.transcript = str(tmp_path / "transcript.jsonl")

    def is_stopped():
        session.types("Your claude.ai usage limit has reset. Continue the task you were working on.")
        return "has ended" in session.shown

    def hit_the_limit():
        session.clock.time += timedelta(minutes=1)
        row = {"isApiErrorMessage": True, "timestamp": session.clock.now().isoformat()}
        Path(session.transcript).write_text(json.dumps(row | {"message": {"content": "You've hit your limit"}}) + "\n")
        session.clock.time += timedelta(minutes=1)

    session.types("/perpetuum:loop task")
    hit_the_limit()
    session.types("/perpetuum:cancel")
    assert is_stopped()
    hit_the_limit()  # In the owner's own work.
    assert not is_stopped()


def test_a_waker_stops_ringing_a_host_whose_hooks_no_longer_run(session, tmp_path, monkeypatch):
    transcript, rings = tmp_path / "rollout.jsonl", []
    payload = {"session_id": "one", "cwd": str(session.root), "transcript_path": str(transcript)}

    def to_the_model(*arguments):
        rings.append(session.clock.now())
        at = session.clock.now() + timedelta(seconds=1)
        transcript.write_text(json.dumps({"timestamp": at.isoformat(), "payload": {"type": "task_complete"}}) + "\n")

    def sleep(seconds, wake):
        session.clock.time += timedelta(seconds=20)
        if session.clock.now() > end:
            session.types("/perpetuum:cancel")

    monkeypatch.setattr(CodexSession, "wake", to_the_model)
    monkeypatch.setattr(CodexSession, "process", lambda self: None)
    monkeypatch.setattr(CodexSession, "attended", lambda self: False)
    handle("prompt", Hook("codex", payload | {"prompt": "$perpetuum:loop task"}, session.clock))
    monkeypatch.setattr(CodexSession, "attended", lambda self: True)
    monkeypatch.setattr(session.clock, "sleep", sleep)
    handle("stop", Hook("codex", payload | {"last_assistant_message": block("WAITING", wait="1m")}, session.clock))
    end = session.clock.now() + timedelta(minutes=10)
    handle("wake", Hook("codex", payload, session.clock))
    assert len(rings) == 1
