"""The examples of docs/tickets.md."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from perpetuum.core.tickets import Ticket
from perpetuum.engine.ticket_sources import Printed
from perpetuum.onboarding.blockers import stated_blockers
from tests.docs.pages import block
from tests.tickets.test_reading import LINEAR


def test_the_stated_blockers():
    ticket = Ticket(key="#1", title="T", body=block("tickets.md", "Blocked by"))
    assert stated_blockers(ticket, ["ENG-1"]) == ["#3", "#4", "ENG-7", "other/repository#5", "#6", "#7"]


@pytest.mark.skipif(not shutil.which("curl"), reason="The example needs curl.")
def test_the_script_for_linear(tmp_path, monkeypatch):
    asked = []

    class Linear(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(
                (self.headers["Authorization"], json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": {"issues": {"nodes": LINEAR}}}).encode())

    monkeypatch.setenv("LINEAR_API_KEY", "key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Linear) as server:
        script, address = block("tickets.md", "curl"), f"http://127.0.0.1:{server.server_port}"
        assert "https://api.linear.app" in script
        (tmp_path / "linear.sh").write_text(script.replace("https://api.linear.app", address))
        threading.Thread(target=server.handle_request, daemon=True).start()
        tickets = Printed("sh linear.sh", tmp_path, lambda: False, ()).read()
    assert [(ticket.key, ticket.blocked_by) for ticket in tickets] == [("ENG-1", ()), ("ENG-2", ("ENG-1",))]
    assert asked[0][0] == "key" and 'eq: "agent"' in asked[0][1]["query"]
