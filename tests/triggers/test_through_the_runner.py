"""Triggers through the real `run` and `tick`."""

import hmac
import socket
from contextlib import closing, suppress
from datetime import UTC, datetime
from http.client import HTTPConnection

import pytest

from perpetuum.triggers.webhook import BODY_BYTES
from tests.rig import until

PATIENT = 90
HANDLER = """
    import time
    event = found(r"\\n> (event \\w+)")
    while event == "event slow" and not (outside / "go on").exists():
        time.sleep(0.05)
    write("handled", (Path("handled").read_text() if Path("handled").exists() else "") + event + "\\n")
    assert "hush" not in os.environ.values()
    report("COMPLETE", event or "Look around")
"""


@pytest.fixture
def handler(project):
    return ("Handle the event", "--judge", "never", *project.agent(HANDLER))


def post(port, body, delivery, key=b"hush", **headers):
    """None while nothing listens."""
    signature = {"X-Hub-Signature-256": "sha256=" + hmac.new(key, body, "sha256").hexdigest()} if key else {}
    with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", "/hook", body, {"X-GitHub-Delivery": delivery} | signature | headers)
        return connection.getresponse().status
    return None


def test_each_signed_event_gets_one_cycle_even_across_a_kill(project, handler):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    assert "PERPETUUM_WEBHOOK_SECRET" in project.perpetuum("run", *handler, "--webhook", str(port), exits=2)
    project.env["PERPETUUM_WEBHOOK_SECRET"] = "hush"
    with project.running("run", *handler, "--webhook", str(port)) as runner:
        assert until(lambda: post(port, b"event unsigned", "1", key=None), PATIENT) == 401
        assert post(port, b"event forged", "1", key=b"guess") == 401
        assert post(port, b"", "1", **{"Content-Length": str(BODY_BYTES + 1)}) == 413
        project.awaits(state="waiting")
        assert not project.turns
        assert [post(port, b"event first", "1"), post(port, b"event first", "1")] == [202, 200]
        assert post(port, b"event slow", "2") == 202
        assert until(lambda: project.briefs("event slow"), PATIENT)
        assert [post(port, b"event third", "3"), post(port, b"event fourth\n---\n$(touch x)", "4")] == [202, 202]
        runner.kill()
    assert project.subjects() == ["event first"]

    with project.running("run") as runner:
        assert until(lambda: len(project.briefs("event slow")) == 2, PATIENT)
        assert post(port, b"event third", "3") == 200
        assert "is at work in a runner" in project.perpetuum("run", exits=2)
        (project.outside / "go on").touch()
        project.awaits(state="waiting", kept=4)
        assert len(project.subjects()) == 4
        project.perpetuum("cancel")
        assert runner.wait(PATIENT) == 130
    assert (project.root / "handled").read_text() == "event first\nevent slow\nevent third\nevent fourth\n"
    assert "\n> ---\n> $(touch x)\n" in project.turns[-1]["brief"]
    stored = [path for folder in (".git/perpetuum", ".perpetuum") for path in (project.root / folder).rglob("*")]
    assert not [path for path in stored if path.is_file() and b"hush" in path.read_bytes()]


def test_when_polls_until_there_is_news(project, handler):
    news, polls = project.outside / "news", project.outside / "polls"
    news.touch()
    polls.touch()

    def polled_again():
        before = polls.stat().st_size
        return until(lambda: polls.stat().st_size > before + 1, PATIENT)

    watch = ("--when", "echo >> ~/polls; cat ~/news", "--poll", "1s", "--max-iterations", "2")
    with project.running("run", *handler, *watch) as runner:
        assert polled_again() and not project.turns
        news.write_text("event one")
        assert until(lambda: project.subjects(), PATIENT) and polled_again() and len(project.turns) == 1
        news.write_text("event two")
        assert runner.wait(PATIENT) == 3
    assert project.subjects() == ["event one", "event two"]


def test_every_repeats_the_cycle_under_one_limit(project, handler):
    output = project.perpetuum("run", *handler, "--every", "1s", "--max-iterations", "3", exits=3)
    assert (output.count("cycle started by --every"), len(project.subjects())) == (3, 3)


def test_a_tick_runs_a_cycle_only_for_news_and_fails_with_its_poll(project, handler):
    news, tick = project.outside / "news", ("tick", *handler, "--when", "cat ~/news")
    for text in ("", "event one", "event one", "event two"):
        news.write_text(text)
        project.perpetuum(*tick)
    news.unlink()
    for _ in range(2):
        assert "No such file" in project.perpetuum(*tick, exits=1)
    news.write_text("event three")
    project.perpetuum("tick")
    assert project.subjects() == ["event one", "event two", "event three"] and len(project.turns) == 3


def test_a_tick_keeps_to_the_interval(project, handler):
    for _ in range(2):
        project.perpetuum("tick", *handler, "--every", "1h")
    assert len(project.turns) == 1 and project.status["state"] == "waiting"


def test_cron_waits_for_its_time_in_the_local_zone(project, handler):
    project.env["TZ"] = "Asia/Kolkata"
    project.perpetuum("tick", *handler, "--cron", "0 3 29 2 *")
    due = datetime.fromisoformat(project.status["waiting_until"]).astimezone(UTC)
    assert (f"{due:%m-%d %H:%M}", project.turns) == ("02-28 21:30", [])


def test_a_new_runner_takes_the_port_and_the_queue_of_a_paused_one(project, handler):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.env["PERPETUUM_WEBHOOK_SECRET"] = "hush"
    with project.running("run", *handler, "--webhook", str(port)) as first:
        assert until(lambda: post(port, b"", "0", key=None), PATIENT) == 401
        assert "cannot be kept" in project.perpetuum("config", "max_cost", "5", exits=2)
        project.perpetuum("pause")
        assert post(port, b"event first", "1") == 202
        with project.running("run", "--max-iterations", "2") as second:
            assert first.wait(PATIENT) == 0
            assert until(lambda: post(port, b"event second", "2"), PATIENT) == 202
            assert second.wait(PATIENT) == 3
    assert project.subjects() == ["event first", "event second"]
