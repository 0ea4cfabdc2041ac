import re
import socket
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from perpetuum.system.installation import own_command
from tests.rig import until
from tests.views.stories import CLAUDE

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}


@pytest.fixture
def served(night):
    with subprocess.Popen([*own_command(), "board", "--web"], cwd=night.root, stdout=subprocess.PIPE) as server:
        yield psutil.Process(server.pid), urlsplit(server.stdout.readline().decode().split()[-1])
        server.terminate()
    assert server.returncode == 0


def get(address, path, **headers):
    connection = HTTPConnection(address.netloc, timeout=60)
    connection.request("GET", path, headers=headers)
    status = connection.getresponse().status
    connection.close()
    return status


def test_a_browser_shows_the_live_board_and_takes_keys(night, served, browser):
    server, address = served
    page, drawn, asked_for = browser.new_page(), [], []
    page.on("request", lambda request: asked_for.append(request.url))
    page.on("websocket", lambda channel: channel.on("framereceived", lambda frame: drawn.append(frame)))

    def shows(text):
        page.wait_for_timeout(100)
        return text.encode() in b"".join(frame for frame in drawn if isinstance(frame, bytes))

    page.goto(address.geturl())
    assert until(lambda: shows("Read in chunks"), 90)
    page.locator("#starting").wait_for(state="hidden")
    assert page.locator(".xterm-screen").is_visible()
    night.iterate("Handle a byte-order mark")
    assert until(lambda: shows("Handle a byte-order mark"), 60)
    page.keyboard.press("v")
    page.keyboard.press("Enter")
    assert until(lambda: shows("+step_8 = True"), 60)
    assert page.evaluate("window.hit") is None
    assert all(url.startswith(address.geturl()) for url in asked_for)
    page.close()
    assert until(lambda: not server.children(recursive=True), 60)


def test_it_is_closed_to_other_machines_sites_and_users(served):
    server, address = served
    assert get(address, address.path) == 200
    assert {each.laddr.ip for each in server.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
    assert address.path.strip("/") not in " ".join(server.cmdline())
    for path in ("/", "/ws", "/static/js/textual.js", address.path[:-2] + "/"):
        assert get(address, path, **UPGRADE) == 403
    assert get(address, address.path, Host=f"rebound.example:{address.port}") == 403
    assert get(address, address.path + "ws", Origin="https://other.example", **UPGRADE) == 403
    assert not server.children()


def test_from_a_host_it_starts_alone_and_gives_its_address(story):
    said = story().say("board", "--web", session=CLAUDE)
    server = psutil.Process(int(said.split()[-1]))
    try:
        address = urlsplit(re.search(r"http://\S+", said)[0])
        assert get(address, address.path) == 200
    finally:
        server.terminate()
        server.wait(60)


def test_a_port_in_use_is_refused(story):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, said = story().call("board", "--web", "--port", str(taken.getsockname()[1]))
    assert (status, "Leave --port out" in said) == (2, True)
