"""Who may read and act, over plain HTTP."""

import socket
import subprocess
from datetime import timedelta
from urllib.parse import urlsplit

import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from perpetuum.system.installation import own_command
from perpetuum.views.web_board.access import Access
from tests.board.machine import ask_about_a_test, serving
from tests.views.stories import Clock

ACTIONS = ("answer", "nudge", "pause", "resume", "cancel", "finish")


def test_no_page_or_action_is_open_to_other_machines_sites_or_users(machine, server):
    story = machine.loop()
    story.ask("May the agent push?", action="git push origin main")
    page, form = server.page_of(story), server.form(story, "Answer Q1", choice="yes", text="")
    secret, port, before = server.address.split("/")[3], urlsplit(page).port, story.loop.journal.path.read_bytes()

    process = psutil.Process(server.pid)
    assert {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
    assert secret not in str([process.cmdline(), process.environ()])
    rebound = {"Host": f"rebound.example:{port}", "Origin": f"http://rebound.example:{port}"}
    strangers = [rebound, {"Origin": "https://other.example"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}]
    for address in (server.address, page, f"{page}iteration", f"{server.address}assets/board.js"):
        for wrong in ("", secret[:-1], secret + "x", "%C3%A9"):
            status, text, headers = server.request(address.replace(secret, wrong))
            assert status == 403 and secret not in f"{text}{headers}"
        assert {server.request(address, **headers)[0] for headers in strangers} == {403}
    for action in ACTIONS:
        sent = form | {"action": action}
        assert server.request(page.replace(secret, secret[::-1]), sent)[0] == 403
        assert {server.request(page, sent, **headers)[0] for headers in (*strangers, {"Origin": ""})} == {403}
    for broken in ({"action": "config"}, {"offset": "-1"}, {"name": "other"}):
        assert server.request(page, form | broken)[0] == 400
    assert server.request(page, form | {"text": "x" * 70_000})[0] == 413
    assert story.loop.journal.path.read_bytes() == before
    assert server.request(page, form)[0] == 200 and story.loop.state.questions[0].granted


def test_read_only_shows_commands_and_takes_no_action(machine, home, server):
    story = machine.loop()
    story.ask("Which one?", options="A) this B) that")
    ask_about_a_test(story)
    form, before = server.form(story, "Answer Q1", choice="A"), story.loop.journal.path.read_bytes()
    with serving(home, "--read-only") as reader:
        for address in (reader.address, reader.page_of(story)):
            page = reader.request(address)[1]
            assert "B) that" in page and "answer Q2 yes --name parser" in page and 'method="post"' not in page
        assert {reader.send(story, form | {"action": action})[0] for action in ACTIONS} == {403}
    assert story.loop.journal.path.read_bytes() == before


@pytest.mark.parametrize(("minutes", "answer"), [(9, web.HTTPSeeOther), (11, web.HTTPForbidden)])
def test_a_link_that_a_host_has_kept_does_not_last(minutes, answer):
    access = Access(clock := Clock(), by_ticket=True)
    clock.time += timedelta(minutes=minutes)
    with pytest.raises(answer):
        access.guard(make_mocked_request("GET", f"/{access.entrance}/", {"Host": "localhost"}), None).send(None)


def test_a_name_leads_to_that_loop(machine, home):
    story = machine.loop()
    with serving(home, "--name", "parser", cwd=story.root) as served:
        assert "<title>parser: running" in served.request(served.address)[1]


def test_a_port_in_use_is_refused(machine, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [*own_command(), "board", "--web", "--port", str(taken.getsockname()[1])]
        done = subprocess.run(command, cwd=home, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Leave --port out" in done.stderr) == (2, True)
