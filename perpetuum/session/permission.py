"""The host's own permission prompt, which nobody is there to answer."""

import json

from perpetuum.core.prompts import render
from perpetuum.core.questions import ask
from perpetuum.core.text import one_line
from perpetuum.session.hook import Hook, Output
from perpetuum.views.publish import publish


def on_permission_request(hook: Hook) -> Output | None:
    loop = hook.own_loop()
    if loop is None or not loop.state.guards_agent:
        return None
    given = hook.payload.get("tool_input") or {}
    subject = given.get("command") or given.get("file_path") or given.get("url") or json.dumps(given)
    question = f"The host wanted permission for {hook.text('tool_name')}: {one_line(str(subject), 300)}"
    with loop.locked() as state:
        context = "It was denied. Only the host's own permission settings can allow it."
        loop.record(*ask(state, question, context=context))
    hook.lines += publish(loop)
    decision = {"behavior": "deny", "message": render(loop.contract.prompts, "denied", kind="permission", ids="")}
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
