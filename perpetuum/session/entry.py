"""Where every hook script lands. A fault of ours lets the session stop, says why and loses nothing."""

import json
import sys
from contextlib import suppress
from importlib import import_module

from perpetuum.core.errors import PerpetuumError
from perpetuum.core.text import one_line
from perpetuum.engine.control import pause_for_fault
from perpetuum.session.hook import Hook, Output
from perpetuum.views.publish import publish

HANDLERS = {
    "stop": "stop.on_stop",
    "stop_failure": "stop.on_stop_failure",
    "interrupt": "stop.on_interrupt",
    "prompt": "prompt.on_prompt",
    "session_start": "lifecycle.on_session_start",
    "pre_compact": "lifecycle.on_pre_compact",
    "session_end": "lifecycle.on_session_end",
    "permission": "permission.on_permission_request",
    "errand": "errand.on_errand",
    "wake": "waker.on_wake",
}
CARRY_THE_LOOP = ("stop", "stop_failure", "prompt", "wake")
SHOW_NOTHING = ("wake", "stop_failure", "session_end", "interrupt")


def main(event: str, host: str) -> int:
    hook = Hook(host, {})
    try:
        hook.payload = dict(json.loads(sys.stdin.buffer.read().decode(errors="replace")))
        output = handle(event, hook)
    except Exception as fault:
        output = _after_fault(event, hook, fault)
    hook.lines += hook.confidential
    if isinstance(output, str):
        print(output)
    elif event not in SHOW_NOTHING and (output or hook.lines):
        print(json.dumps(output | ({"systemMessage": hook.shown()} if hook.lines else {})))
    return hook.status


def handle(event: str, hook: Hook) -> Output | str:
    module, _, function = HANDLERS[event].partition(".")
    output: Output | str | None = getattr(import_module(f"perpetuum.session.{module}"), function)(hook)
    return output or {}


def _after_fault(event: str, hook: Hook, fault: Exception) -> Output:
    known = isinstance(fault, PerpetuumError | OSError)
    why = one_line(str(fault) if known else f"A fault in perpetuum's {event} hook: {fault!r}", 600)
    hook.lines.append(f"perpetuum: {why}")
    with suppress(Exception):
        if event in CARRY_THE_LOOP and (loop := hook.own_loop()) and loop.state.active:
            hook.lines.append(f"The loop has stopped, and nothing is lost. To go on: {hook.host.prefix}resume")
            pause_for_fault(loop, why, fault)
            publish(loop)
    if event == "prompt" and "perpetuum:" in hook.text("prompt")[:200]:
        reason, hook.lines = hook.shown(), []
        return {"continue": False, "stopReason": reason}
    return {}
