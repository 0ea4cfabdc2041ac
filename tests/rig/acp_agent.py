"""The start of each scripted ACP agent. It writes the protocol by hand, so it shares no mistake with the SDK.

`Project.acp_agent` appends a `turn(text)`, which returns the final message.
"""

import json
import os
import sys
from pathlib import Path

role, outside, chosen = os.environ["PERPETUUM_ROLE"], Path(__file__).parent, {}
OPTIONS = [
    {"id": "m", "category": "model", "options": [{"group": "all", "options": [{"value": "big"}, {"value": "small"}]}]},
    {"id": "e", "category": "thought_level", "options": [{"value": "low"}, {"value": "high"}]},
]
CHOICES = ("allow_always", "allow_once", "reject_always", "reject_once")


class Failure(Exception):
    """Its arguments are a JSON-RPC error's code and message."""


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(name, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": name, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def request(method, **params):
    send(id="asked", method=method, params={"sessionId": "s", **params})
    return next(each for each in map(json.loads, sys.stdin) if each.get("id") == "asked")


def ask(kind, title="A call", choices=CHOICES, **fields):
    """Only the announcement says what the call is."""
    update("tool_call", toolCallId="t", kind=kind, title=title, **fields)
    options = [{"optionId": each, "name": each, "kind": each} for each in choices]
    outcome = request("session/request_permission", toolCall={"toolCallId": "t"}, options=options)["result"]["outcome"]
    return outcome.get("optionId", "cancelled")


def first_time(name):
    mark = outside / name
    return not mark.exists() and not mark.touch()


def block(status, summary="A step"):
    return f"---PERPETUUM_STATUS---\nSTATUS: {status}\nSUMMARY: {summary}\n---END_PERPETUUM_STATUS---"


def result_of(method, params, turn):
    if method == "session/set_config_option":
        chosen[params["configId"]] = params["value"]
    if method != "session/prompt":
        return {"protocolVersion": 1} if method == "initialize" else {"sessionId": "s", "configOptions": OPTIONS}
    text = params["prompt"][0]["text"]
    with (outside / "turns.jsonl").open("a") as log:
        print(json.dumps({"role": role, "brief": text, "pid": os.getpid(), **chosen}), file=log)
    message = turn(text) or ""
    for at in range(0, len(message), 7):
        say(message[at : at + 7])
    return {"stopReason": "end_turn"}


def serve(turn):
    while line := sys.stdin.readline():
        if "method" in (message := json.loads(line)):
            try:
                send(id=message["id"], result=result_of(message["method"], message["params"], turn))
            except Failure as failure:
                send(id=message["id"], error=dict(zip(("code", "message"), failure.args, strict=True)))
