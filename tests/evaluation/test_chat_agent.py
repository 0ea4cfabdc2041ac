"""The adapter writes what a reply gives, and adds no word to it."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.evaluation import chat_agent

FILES = {"test_a.py": "def test_one():\n    pass\n", "a.py": "def one():\n    pass\n", "b.py": "def two():\n    pass\n"}
CODE = "def one():\n    return 1\n"


@pytest.mark.parametrize(
    ("reply", "names"),
    [
        (f"b.py\n```python\n{CODE}```", ["b.py"]),
        (f"**File: `new.py`**\n\n```\n{CODE}```\nDone.", ["new.py"]),
        (f"```python:b.py\n{CODE}```\na.py:\n```python\n{CODE}```", ["b.py", "a.py"]),
        (f"```python\n# b.py\n{CODE}```", ["b.py"]),
        (f"This makes test_a.py pass:\n```python\n{CODE}```", ["a.py"]),
        ("test_a.py\n```python\ndef test_one():\n    assert 1\n```", ["test_a.py"]),
        ("You can test this code using the provided tests:\n\n```python\ndef test_one():\n    assert 1\n```", []),
        ("```python\ndef three():\n    pass\n```", []),
        ("a.py\n```sh\npytest\n```", []),
        (f"a.py\n```python\n{CODE}", []),
        (f"../a.py\n```python\n{CODE}```", []),
    ],
)
def test_which_file_a_block_is_for(reply, names):
    assert list(chat_agent.edits(reply, FILES)) == names


def test_new_functions_go_to_the_only_source_file_and_an_example_does_not():
    reply = "```python\ndef three():\n    pass\n```\nUse it so:\n```python\nprint(three())\n```"
    assert chat_agent.edits(reply, {"test_a.py": "", "a.py": CODE}) == {"a.py": "def three():\n    pass\n"}


def test_tests_with_a_helper_are_not_taken_for_the_only_source_file():
    reply = "```python\ndef sample():\n    pass\n\ndef test_one():\n    pass\n```"
    assert chat_agent.edits(reply, {"test_a.py": "", "a.py": CODE}) == {}


def test_a_quotation_does_not_replace_the_file_that_was_given_by_name():
    reply = f"a.py\n```python\n{CODE}```\nBefore, it was:\n```python\n{FILES['a.py']}```"
    assert chat_agent.edits(reply, FILES) == {"a.py": CODE}


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [self.server.choice]}).encode())


@pytest.fixture
def endpoint():
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.requests, server.status = [], 200
        server.choice = {"message": {"content": f"```python\n{CODE}```"}, "finish_reason": "stop"}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def run(folder, endpoint, role="worker", scheme="http"):
    (folder / "a.py").write_text(FILES["a.py"])
    command = (sys.executable, "-I", chat_agent.__file__, f"{scheme}://127.0.0.1:{endpoint.server_port}/v1")
    return subprocess.run(
        command, cwd=folder, env={"PERPETUUM_ROLE": role}, input="The brief.", text=True, capture_output=True
    )


@pytest.mark.parametrize(("role", "left"), [("worker", CODE), ("judge", FILES["a.py"])])
def test_the_model_sees_the_files_and_the_brief_and_only_a_worker_writes(tmp_path, endpoint, role, left):
    done = run(tmp_path, endpoint, role)
    assert (done.stdout, (tmp_path / "a.py").read_text()) == (f"```python\n{CODE}```\n", left)
    ((path, request),) = endpoint.requests
    assert path == "/v1/chat/completions"
    assert request["messages"][-1]["content"] == f"a.py\n```python\n{FILES['a.py']}```\n\nThe brief."


@pytest.mark.parametrize(("reason", "left"), [("stop", CODE), ("length", FILES["a.py"])])
def test_a_block_that_is_left_open_counts_unless_it_was_cut_short(tmp_path, endpoint, reason, left):
    endpoint.choice = {"message": {"content": f"```python\n{CODE.rstrip()}"}, "finish_reason": reason}
    run(tmp_path, endpoint)
    assert (tmp_path / "a.py").read_text() == left


def test_an_error_of_the_endpoint_is_no_reply(tmp_path, endpoint):
    endpoint.status = 429
    done = run(tmp_path, endpoint)
    assert (done.returncode, done.stdout) == (1, "")
    assert "429 Too Many Requests" in done.stderr


def test_an_address_that_is_not_plain_loopback_is_refused(tmp_path, endpoint, monkeypatch):
    assert run(tmp_path, endpoint, scheme="https").returncode == 2
    monkeypatch.setattr(chat_agent, "LOOPBACK", ("::1",))
    with pytest.raises(chat_agent.click.UsageError, match="on this machine"):
        chat_agent.ask(f"http://127.0.0.1:{endpoint.server_port}/v1", {})
    assert endpoint.requests == []
