"""`--tickets` against a forge, and on the real hosts."""

import json
import re
from datetime import timedelta

import pytest

from perpetuum.core.errors import ForgeTrouble
from perpetuum.core.events import Warned
from perpetuum.core.tickets import Ticket
from perpetuum.engine import ticket_sources, tickets
from tests.forges.conftest import gitea, gitea_server, github, hub  # noqa: F401
from tests.modes.test_on_hosts import DONE
from tests.rig import Say, Shell, until
from tests.rig.fixtures import mainly_on


def test_a_forges_issues_are_worked_after_their_blockers(tracker, hub):  # noqa: F811
    closed, unlabelled = hub.issue("Closed"), hub.issue("Not ours", labels=())
    hub.close(closed)
    hub.issue("Pay", f"Depends on #4 and #{closed}")
    hub.issue("Order")
    hub.issue("Ship", f"- [ ] #{unlabelled}")
    hub.issue("Bill", blocked_by=[3])
    script = 'assert not any("TOKEN" in name for name in os.environ)'
    output = tracker.run(script, source=f"{hub.kind}:agent", exits=5)
    assert f"4 open tickets from {hub.kind}:agent" in output and "T5 by #2" in output
    assert tracker.landed == ["T4", "T3", "T6"] and "/issues/4\n" in tracker.briefs("T4")[0]
    hub.close(unlabelled)
    tracker.run(script, source=f"{hub.kind}:agent")
    assert tracker.landed == ["T4", "T3", "T6", "T5"]


def test_a_rate_limit_is_kept_even_by_a_continued_loop(tracker, monkeypatch):
    tracker.lists(1, 2)
    tracker.project.perpetuum("tick", *tracker.command("", "--max-per-hour", "1", workers=1)[1:])
    loop, readings = tracker.loop, []
    start = now = loop.clock.now()
    loop.clock.now = lambda: now

    def read(source):
        readings.append((now - start) // timedelta(minutes=1))
        if len(readings) < 3:
            raise ForgeTrouble("Too many.", retry_at=now + timedelta(minutes=30))
        return [Ticket(key="#3", title="New")]

    monkeypatch.setattr(ticket_sources.Printed, "read", read)
    for minute in range(10, 80):
        now = start + timedelta(minutes=minute)
        tickets.refresh_if_due(loop)
        if minute == 20:
            tickets.forget_reading(loop)
            assert tracker.statuses == {"T1": "done", "T2": "pending"}
    assert readings == [10, 40, 70, 75]
    assert tracker.statuses == {"T1": "done", "T2": "skipped", "T3": "pending"}
    assert sum("Too many" in event.text for event in tracker.events(Warned)) == 1


@mainly_on("claude")
@pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_real_host_can_read_a_long_ticket_and_has_no_token(host, sandbox, make_desk, model, request):
    desk = make_desk(path=str(request.getfixturevalue("srt_folder"))) if sandbox else make_desk()
    desk.env["JIRA_API_TOKEN"] = "plainword-one"
    (listed := desk.repo.parent / "tickets.json").write_text(
        json.dumps([{"key": "SHOP-7", "title": "Long", "body": "Some words.\n" * 3000 + "The end."}])
    )

    def policy(asked):
        path = re.search(r"Read all of it in (\S+) first", asked.text)[1]
        return Say(DONE.format("Read")) if asked.after_tool else Shell(f"(tail -1 {path}; env | grep JIRA) > seen")

    model.policy = policy
    options = ("--allow", "Bash") * (host == "claude") + ("--sandbox",) * sandbox
    source = f'command:test "$JIRA_API_TOKEN" && cat {listed}'
    done = desk.run("perpetuum", "run", "--tickets", source, "--host", host, "--judge", "never", *options, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    assert desk.must("git", "show", "perpetuum/tickets:seen").strip() == "> The end."


@pytest.mark.long
def test_typed_in_a_session_the_tickets_go_to_a_detached_runner(host, desk, model, terminal):
    desk.env["JIRA_API_TOKEN"] = "plainword-one"
    (listed := desk.repo.parent / "tickets.json").write_text('[{"key": "SHOP-7", "title": "Ship"}]')
    model.policy = lambda asked: Say(DONE.format("Ship")) if asked.after_tool else Shell("env > seen")
    desk.install(host)
    source = f'command:test -n "$JIRA_API_TOKEN" && cat {listed}'
    options = f"--tickets '{source}' --every 1h --judge never" + " --allow Bash" * (host == "claude")
    (screen := terminal(host)).say(f"{'/' if host == 'claude' else '$'}perpetuum:loop {options}")
    screen.wait_for("1 open ticket from a command")
    assert until(lambda: desk.run("git", "show", "perpetuum/tickets:seen").returncode == 0, 90, 1)
    seen = desk.must("git", "show", "perpetuum/tickets:seen")
    desk.must("perpetuum", "cancel")
    assert "PERPETUUM_ITEM=SHOP-7" in seen and "plainword" not in seen
