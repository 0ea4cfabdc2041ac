"""A scripted model on loopback. Its policy is a function from a `Request` to one of `tests.rig.replies`."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile

from tests.rig.replies import Broken, Fail, Say, Script, Shell, Silence, Tool, claude_events, codex_events, gemini_chunk

ENDPOINTS = {"messages": "claude", "responses": "codex", "streamGenerateContent": "gemini"}
TITLE_REQUESTS = {"claude": "</session>\n\nWrite the title", "codex": "Do not answer the request"}


@dataclass
class Request:
    host: str
    body: dict
    at: float = field(default_factory=time.time)

    @property
    def items(self):
        return self.body.get("messages") or self.body.get("input") or self.body.get("contents") or []

    @property
    def tools(self):
        """Codex lists those of its default model in the conversation, by namespace."""
        groups = (group for item in self.items if item.get("type") == "additional_tools" for group in item["tools"])
        listed = [*(self.body.get("tools") or []), *(tool for group in groups for tool in group.get("tools", [group]))]
        return [tool.get("name") or tool.get("type") for tool in listed]

    @property
    def text(self):
        """The whole conversation."""
        return _text_of(self.items)

    @property
    def fresh_items(self):
        """What the host has added since the model last spoke."""
        return list(takewhile(lambda item: not _from_model(item), reversed(self.items)))[::-1]

    @property
    def fresh(self):
        return _text_of(self.fresh_items)

    @property
    def wants_summary(self):
        """The host is compacting its context."""
        return any(words in self.fresh for words in ("create a detailed summary", "CONTEXT CHECKPOINT"))

    @property
    def wants_title(self):
        """An interactive program is naming the session, on the side."""
        return not self.body.get("tools") and self.host in TITLE_REQUESTS and TITLE_REQUESTS[self.host] in self.fresh

    @property
    def after_tool(self):
        added = json.dumps(self.fresh_items)
        return '"type": "tool_result"' in added or '_call_output"' in added or '"functionResponse"' in added


def _from_model(item):
    return item.get("role") in ("assistant", "model") or item.get("type") in ("function_call", "custom_tool_call")


def _text_of(value):
    if isinstance(value, dict):
        value = [value.get(key) for key in ("text", "content", "output", "input", "arguments", "command", "parts")]
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text_of, value)))
    return value if isinstance(value, str) else ""


def _stream_of(events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def in_order(*replies):
    """A policy that gives each reply once, then the last for ever."""
    remaining = iter(replies)
    return lambda request: next(remaining, replies[-1])


class Model:
    """Serves `policy`, which may be replaced at any time, and keeps every request but those for a title."""

    def __init__(self, policy=lambda request: Say("ok")):
        self.policy = policy
        self.requests = []
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        endpoint = self.path.partition("?")[0].rpartition("/")[2].rpartition(":")[2]
        if endpoint == "count_tokens":
            self._send(200, '{"input_tokens": 1000}')
        elif endpoint in ENDPOINTS:
            self._answer(Request(ENDPOINTS[endpoint], json.loads(body)))
        else:
            self._send(404, "{}")

    def _answer(self, request):
        if request.wants_title:
            reply = Say('{"title": "Scripted"}')
        else:
            self.server.model.requests.append(request)
            reply = self.server.model.policy(request)
        if isinstance(reply, Silence):
            self.server.model.closed.wait()
            return
        if isinstance(reply, Fail):
            self._send(reply.status, json.dumps(reply.body), reply.headers)
            return
        if isinstance(reply, Broken):
            self._break_off(claude_events(Say("Half a"), request.body.get("model"))[:-2], reply.stalls)
            return
        if request.host == "gemini":
            self._send(200, f"data: {json.dumps(gemini_chunk(reply))}\n\n", {"content-type": "text/event-stream"})
            return
        if isinstance(reply, Shell) and "exec" in request.tools:
            reply = Script.running(reply)
        if isinstance(reply, Shell) and "bash" in request.tools:  # OpenCode's.
            reply = Tool("bash", {"command": reply.command, "description": "A step"}, reply.input_tokens)
        events = claude_events(reply, request.body.get("model")) if request.host == "claude" else codex_events(reply)
        self._send(200, _stream_of(events), {"content-type": "text/event-stream"})

    def _break_off(self, events, stalls):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(_stream_of(events).encode())
        if stalls:
            self.server.model.closed.wait()

    def _send(self, status, text, headers=None):
        data = text.encode()
        with suppress(ConnectionError):  # Tests end hosts in mid-request.
            self.send_response(status)
            for name, value in {"content-type": "application/json", **(headers or {})}.items():
                self.send_header(name, value)
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        """Quiet: `Model.requests` is the log."""
