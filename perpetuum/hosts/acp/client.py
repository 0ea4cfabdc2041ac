"""Our side of one conversation. It writes down what it hears and decides, and a `Stream` reads that."""

import asyncio
import json
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TextIO

from acp import AGENT_METHODS, CLIENT_METHODS, PROTOCOL_VERSION, RequestError
from acp.connection import Connection, StreamDirection, StreamEvent

from perpetuum.core.status_block import read_report
from perpetuum.core.text import last_object
from perpetuum.hosts.acp.permissions import Refusal, refusal_of
from perpetuum.hosts.acp.reply import Reply
from perpetuum.hosts.base import Call
from perpetuum.hosts.rows import Row, part

HANDSHAKE_SECONDS = 120
MOST_EXPLANATIONS = 3
MOST_LISTED = 12

logging.getLogger("acp").addHandler(logging.NullHandler())  # What goes wrong is in the record, not on the terminal.


class Unfit(Exception):
    """The agent cannot do as the owner has asked."""


@contextmanager
def conversation(call: Call) -> Iterator[tuple[tuple[int, int], Callable[[], None]]]:
    """Gives the agent's stdin and stdout, and what hangs up and completes the record.

    We stay outside its sandbox, where the guard can save a question.
    """
    call.evidence.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        record = stack.enter_context((call.evidence / "stdout").open("w", encoding="utf-8", buffering=1))
        (to_agent, stdin), (from_agent, stdout) = socket.socketpair(), socket.socketpair()
        thread = threading.Thread(target=asyncio.run, args=(_Client(call, record).talk(from_agent, to_agent),))
        thread.start()
        stack.callback(thread.join)
        for end in (stdin, stdout):
            stack.enter_context(end)
            stack.callback(_hang_up, end)
        yield (stdin.fileno(), stdout.fileno()), stack.close


def _hang_up(end: socket.socket) -> None:
    """Closing would not do, if a process that got away holds a copy."""
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class _Client:
    def __init__(self, call: Call, record: TextIO) -> None:
        self._call, self._record = call, record
        self._tools: dict[str, Row] = {}
        self._reply = Reply()
        self._unexplained: list[str] = []

    async def talk(self, from_agent: socket.socket, to_agent: socket.socket) -> None:
        reader, unused = await asyncio.open_connection(sock=from_agent)
        _, writer = await asyncio.open_connection(sock=to_agent)
        async with Connection(self._handle, writer, reader, observers=[self._hear]) as agent:
            try:
                await self._take_turn(agent)
            except RequestError as error:
                self._write({"ending": {"error": error.to_error_obj()}})
            except Unfit as error:
                self._write({"ending": {"unfit": str(error)}})
            except OSError:
                pass  # The agent has gone, and its exit says why.
            except Exception as error:
                self._write({"ending": {"unfit": f"The agent does not keep to the protocol: {error!r}"}})
            writer.close()  # That asks it to exit.
            await agent.main_loop()
        unused.close()

    async def _take_turn(self, agent: Connection) -> None:
        call = self._call
        try:
            session = await asyncio.wait_for(self._open_session(agent), HANDSHAKE_SECONDS)
        except TimeoutError:
            raise Unfit(f"It did not answer in {HANDSHAKE_SECONDS}s. Does that command start an ACP server?") from None
        text = call.brief.read_text(encoding="utf-8", errors="replace")
        for _ in range(1 + MOST_EXPLANATIONS):
            prompt = {"sessionId": session, "prompt": [{"type": "text", "text": text}]}
            result = await agent.send_request(AGENT_METHODS["session_prompt"], prompt)
            # The protocol carries no reason for a refusal, and some agents end their turn at one.
            if not self._unexplained or self._has_answered():
                break
            text, self._unexplained = call.explain_refusals(list(dict.fromkeys(self._unexplained))[-10:]), []
        self._write({"ending": {"stop": result.get("stopReason"), "message": self._reply.text}})

    def _has_answered(self) -> bool:
        text = self._reply.text
        return bool(read_report(text).status or "<promise>" in text or (self._call.read_only and last_object(text)))

    async def _open_session(self, agent: Connection) -> str:
        call = self._call
        greeting = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        if (spoken := (await agent.send_request("initialize", greeting)).get("protocolVersion")) != PROTOCOL_VERSION:
            raise Unfit(f"It speaks version {spoken} of the protocol, and perpetuum speaks {PROTOCOL_VERSION}.")
        offer = await agent.send_request(AGENT_METHODS["session_new"], {"cwd": str(call.cwd), "mcpServers": []})
        session = str(offer["sessionId"])
        if (
            call.model and offer.get("models") and not _option(offer, "model")
        ):  # As agents did before there were options.
            await agent.send_request("session/set_model", {"sessionId": session, "modelId": call.model})
        elif call.model:
            offer = await _choose(agent, session, offer, "model", call.model)
        if call.effort:
            await _choose(agent, session, offer, "thought_level", call.effort)
        return session

    def _hear(self, event: StreamEvent) -> None:
        if event.direction == StreamDirection.INCOMING:
            self._write(event.message)
            self._reply.take(update := part(event.message, "params", "update"))
            self._remember(update)

    def _remember(self, tool: Row) -> Row:
        """A request for permission may give only what has changed since the call was announced."""
        if "toolCallId" not in tool:
            return tool
        key = str(tool["toolCallId"])
        known = self._tools.pop(key, {}) | {name: value for name, value in tool.items() if value}
        if tool.get("status") not in ("completed", "failed"):
            self._tools[key] = known
        return known

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Row | None:
        if is_notification:
            return None
        if method != CLIENT_METHODS["session_request_permission"]:
            raise RequestError.method_not_found(method)
        tool = self._remember(part(params, "toolCall"))
        try:
            refusal = await asyncio.to_thread(refusal_of, tool, self._call)
        except Exception as error:
            refusal = Refusal(f"perpetuum could not tell whether this is allowed: {error!r}")
        offered = {each["kind"]: each["optionId"] for each in reversed(params["options"])}
        if refusal is None and "allow_once" not in offered:  # After "always" it would ask no more.
            refusal = Refusal(f"{tool.get('title')}: it cannot be allowed just once.")
        if refusal:
            self._unexplained.append(refusal.reason)
            self._write({"refused": refusal._asdict()})
        chosen = offered.get("reject_once" if refusal else "allow_once")
        return {"outcome": {"outcome": "cancelled"} if chosen is None else {"outcome": "selected", "optionId": chosen}}

    def _write(self, row: Row) -> None:
        self._record.write(json.dumps(row) + "\n")


def _option(offer: Row, category: str) -> Row | None:
    return next((each for each in offer.get("configOptions") or () if each.get("category") == category), None)


async def _choose(agent: Connection, session: str, offer: Row, category: str, wanted: str) -> Row:
    """Returns what is on offer then. An agent might ignore a value that it does not know."""
    what = "model" if category == "model" else "effort"
    if (option := _option(offer, category)) is None:
        raise Unfit(f"The agent offers no choice of {what}, so it cannot use {wanted!r}. Leave that option out.")
    known = [str(each["value"]) for group in option["options"] for each in group.get("options", [group])]
    if wanted not in known:
        likeliest = sorted(known, key=lambda each: wanted not in each)[:MOST_LISTED]
        raise Unfit(f"The agent has no {what} {wanted!r}. It offers {len(known)}, such as: {', '.join(likeliest)}")
    choice = {"sessionId": session, "configId": option["id"], "value": wanted}
    return dict(await agent.send_request(AGENT_METHODS["session_set_config_option"], choice) or offer)
