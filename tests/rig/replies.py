"""What the scripted model can answer, and each answer in each host's wire formats."""

import json
from dataclasses import dataclass, field
from uuid import uuid4

OUTPUT_TOKENS = 50


@dataclass
class Say:
    text: str
    input_tokens: int = 1000
    cached_tokens: int = 0
    """Read from the prompt cache, on top of `input_tokens`."""


@dataclass
class Shell:
    """A call of the host's own shell tool."""

    command: str
    input_tokens: int = 1000
    cached_tokens: int = 0


@dataclass
class Tool:
    name: str
    arguments: dict
    input_tokens: int = 1000
    cached_tokens: int = 0
    namespace: str | None = None
    """Codex groups some tools, such as those for subagents."""


@dataclass
class Script:
    """JavaScript for `exec`, the one tool through which Codex's default model reaches the others."""

    source: str
    input_tokens: int = 1000
    cached_tokens: int = 0

    @classmethod
    def running(cls, shell):
        call = json.dumps({"cmd": shell.command, "login": False})
        return cls(f"text(await tools.exec_command({call}))", shell.input_tokens, shell.cached_tokens)


@dataclass
class Fail:
    """An HTTP error."""

    status: int
    body: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)

    @classmethod
    def overloaded(cls, host):
        if host == "claude":
            return cls(529, _error("overloaded_error", "Overloaded"))
        return cls(500, _error("server_error", "Internal error"))

    @classmethod
    def unauthorized(cls):
        return cls(401, _error("authentication_error", "invalid x-api-key"), {"x-should-retry": "false"})

    @classmethod
    def usage_limit(cls, host, resets_at):
        """A subscription's limit until a Unix time. Claude Code reads it so only after `Desk.subscribe()`."""
        if host == "codex":
            window = {"used-percent": "100", "window-minutes": "300", "reset-at": str(int(resets_at))}
            headers = {f"x-codex-primary-{key}": value for key, value in window.items()}
            return cls(429, _error("usage_limit_reached", "Limit reached", resets_at=int(resets_at)), headers)
        window = {"status": "rejected", "reset": str(int(resets_at)), "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in window.items()}
        return cls(429, _error("rate_limit_error", "Limit reached"), headers)


@dataclass
class Broken:
    """For Claude Code, an answer that breaks off: the connection closes, or stays open and silent."""

    stalls: bool = False


class Silence:
    """No answer, for as long as the model lives."""


def _error(kind, message, **more):
    return {"type": "error", "error": {"type": kind, "message": message, **more}}


def claude_events(reply, model):
    name = uuid4().hex
    if isinstance(reply, Say):
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}, "end_turn"
    else:
        tool = Tool("Bash", {"command": reply.command}) if isinstance(reply, Shell) else reply
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": tool.name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(tool.arguments)}, "tool_use"
    usage = {
        "input_tokens": reply.input_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "output_tokens": OUTPUT_TOKENS,
    }
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": model, "content": []}
    return [
        {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def gemini_chunk(reply):
    tool = Tool("run_shell_command", {"command": reply.command}) if isinstance(reply, Shell) else reply
    part = (
        {"text": reply.text}
        if isinstance(reply, Say)
        else {"functionCall": {"name": tool.name, "args": tool.arguments}}
    )
    usage = {"promptTokenCount": reply.input_tokens, "candidatesTokenCount": OUTPUT_TOKENS}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


def codex_events(reply):
    name = uuid4().hex
    if isinstance(reply, Say):
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content}
    elif isinstance(reply, Script):
        item = {"type": "custom_tool_call", "call_id": f"call_{name}", "name": "exec", "input": reply.source}
    else:
        tool = Tool("exec_command", {"cmd": reply.command, "login": False}) if isinstance(reply, Shell) else reply
        arguments = json.dumps(tool.arguments)
        item = {"type": "function_call", "call_id": f"call_{name}", "name": tool.name, "arguments": arguments}
        item["namespace"] = tool.namespace
    read = reply.input_tokens + reply.cached_tokens
    usage = {
        "input_tokens": read,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": read + OUTPUT_TOKENS,
    }
    return [
        {"type": "response.created", "response": {"id": f"resp_{name}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{name}", "usage": usage}},
    ]
