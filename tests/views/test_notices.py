import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from perpetuum.core import events as on
from perpetuum.ratchet.repository import init_repository
from perpetuum.system import installation
from perpetuum.system.installation import own_command
from perpetuum.views import notices, outbox
from perpetuum.views.publish import publish
from perpetuum.views.sender import send_notices
from tests.rig import until
from tests.views.stories import HOSTILE, NOTIFY, NOTIFY_TOKEN, SHOWN


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.status, server.may_answer = [], 200, threading.Event()
        server.url = f"json://127.0.0.1:{server.server_port}/{NOTIFY_TOKEN}"
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def no_sender(monkeypatch):
    """For a test that sends in its own process, to set the time limit."""
    monkeypatch.setattr(notices, "_start_sender", lambda view: None)


def tell(story):
    publish(story.loop)
    notices.linger(120)


def test_each_kind_arrives_once_by_both_ways(story, server, tmp_path):
    inbox = tmp_path / "notices.jsonl"
    loop = story(notify=(server.url,), notify_command=f"cat >> '{inbox}'")
    loop.iterate("Not worth a notice")
    loop.wait(minutes=2)
    loop.loop.record(on.Woke(), on.Paused(cause="owner", why="Paused by the owner."), on.Resumed())
    loop.ask(f"$(touch ran) {HOSTILE}")
    loop.ask("May the agent push?", action="git push")
    loop.wait(minutes=90)
    loop.loop.record(on.Paused(cause="check_in", why="Time for a check-in."))
    news = loop.loop.unpublished.copy()
    tell(loop)
    loop.passes(minutes=90)
    loop.wait(minutes=30)  # The same outage, probed again.
    loop.end()
    loop.loop.unpublished += news
    tell(loop)

    events = [json.loads(line) for line in inbox.read_text().splitlines()]
    assert [each["event"] for each in events] == ["question", "consent", "waiting", "check_in", "ended"]
    assert events[0]["text"] == f"Q1 $(touch ran) {SHOWN}"
    assert not (loop.root / "ran").exists()
    assert (events[-1]["reason"], events[-1]["kept"]) == ("max_iterations", 1)
    assert [(path, body["title"]) for path, body in server.received] == [
        (f"/{NOTIFY_TOKEN}", each["title"]) for each in events
    ]
    assert server.received[1][1]["message"].endswith("\nperpetuum answer Q2 yes --name parser")
    assert outbox.failure(loop.loop) == ""


def test_the_loop_does_not_wait_for_a_notice(story, server):
    server.may_answer.clear()
    loop = story(notify=(server.url,))
    loop.ask("Which?")
    assert "asks Q1" in publish(loop.loop)[0]
    assert any(thread.name == notices.SEND_COMMAND for thread in threading.enumerate())
    server.may_answer.set()
    notices.linger(120)
    assert len(server.received) == 1


def test_a_silent_server_and_a_hung_command_meet_the_time_limit(story, server, no_sender):
    server.may_answer.clear()
    loop = story(notify=(server.url + "?rto=600",), notify_command="sleep 600")
    loop.end()
    publish(loop.loop)
    send_notices(loop.loop, time_limit=0.5)
    assert "json://… gave no answer in 0.5s; --notify-command did not finish in 0.5s" in loop.say("status")


def test_a_failure_is_shown_without_the_token_and_not_tried_again(story, server):
    server.status = 500
    loop = story(notify=(server.url, NOTIFY), notify_command=f"echo cannot reach {NOTIFY_TOKEN}; exit 7")
    loop.end("error", f"Something printed {server.url}")
    tell(loop)
    send_notices(loop.loop)
    shown = loop.say("status")
    for part in ("refused it or is down", "is not an address that Apprise knows", "status 7 (cannot reach [redacted])"):
        assert part in shown
    assert len(server.received) == 1
    written = [*outbox.folder(loop.loop).iterdir(), *loop.loop.owner_folder.iterdir()]
    for text in (shown, json.dumps(server.received[0][1]), *(path.read_text() for path in written)):
        assert NOTIFY_TOKEN not in text


@pytest.mark.parametrize("command", ["echo {}; exit 3", "(echo {}) && exit 3", "echo {}|cat; exit 3"])
def test_an_address_in_the_command_ends_where_the_shell_ends_it(story, no_sender, command):
    loop = story(notify_command=command.format("http://127.0.0.1/hook/T0KEN1234"))
    loop.end()
    publish(loop.loop)
    send_notices(loop.loop)
    assert "status 3 (" in (shown := loop.say("status")) and "T0KEN1234" not in shown


def test_without_apprise_status_says_how_to_get_it(story, no_sender, monkeypatch):
    monkeypatch.setitem(installation.EXTRA_MODULES, "notify", ("not_installed",))
    loop = story(notify=(NOTIFY,))
    loop.end()
    publish(loop.loop)
    send_notices(loop.loop)
    assert 'pip install ".[notify]"' in loop.say("status")


def run(project, *options):
    agent = "echo more >> parser.py; echo 'Added a line.'"
    arguments = ["run", "Add a line", "--agent-command", agent, "--judge", "never", "--max-iterations", "1", *options]
    return subprocess.run([*own_command(), *arguments], cwd=project, capture_output=True, text=True)


@pytest.fixture
def project(tmp_path):
    init_repository(tmp_path / "project")
    return tmp_path / "project"


def test_a_real_run_sends_its_ending_and_prints_no_token(project, server):
    done = run(project, "--notify", server.url)
    assert done.returncode == 3, done.stderr
    assert until(lambda: server.received, 120)
    assert server.received[0][1]["title"] == "perpetuum: add-a-line ended: max_iterations"
    assert "1 kept" in (project / ".perpetuum/add-a-line/report.md").read_text()
    settings = subprocess.check_output([*own_command(), "config"], cwd=project, text=True)
    journal = (project / ".git/perpetuum/add-a-line/journal.jsonl").read_text()
    assert NOTIFY_TOKEN not in done.stdout + done.stderr + settings + journal


def test_an_address_that_apprise_does_not_know_is_refused_at_the_start(project):
    done = run(project, "--notify", NOTIFY)
    assert done.returncode == 2
    assert "--notify nowhere://… is not an address" in done.stderr
    assert NOTIFY_TOKEN not in done.stdout + done.stderr
    assert not (project / "parser.py").exists()
