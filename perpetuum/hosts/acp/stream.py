"""Reads the record of a conversation: what the agent is doing, what it has spent and how its turn has ended."""

import json

from perpetuum.core.text import last_object
from perpetuum.core.turn import Outage, Spend, Turn
from perpetuum.hosts.acp.permissions import READS, as_meant
from perpetuum.hosts.base import Call
from perpetuum.hosts.last_words import limit_in
from perpetuum.hosts.outages import classify
from perpetuum.hosts.rows import Follower, Row, part, total
from perpetuum.hosts.watchdog import Stream
from perpetuum.system.files import read_tail

TAIL_BYTES = 8192
QUOTA_EXCEEDED = -32003
ERROR_CODES = {-32000: "authentication_failed", -32004: "overloaded", 429: "rate_limit"}
CUT_OFF = {
    "max_tokens": "the model's answer grew too long",
    "max_turn_requests": "the agent's own limit on requests",
    "refusal": "the model refused",
}


class AcpStream(Stream):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._follower = Follower(self.output)
        self._announced = ""
        self._asked: set[str] = set()
        self._tokens = dict.fromkeys(("running total", "by request", "by prompt"), 0)
        """Agents count in one or more of these ways."""
        self._cost: float | None = None
        self.session = ""
        self.beyond_reading: set[str] = set()
        """The ids of the calls that could change something, unless they were put to us."""

    def read(self) -> bool:
        active = False
        for row in self._follower.rows():
            active = True
            self._take_update(part(row, "params", "update"))
            if tool := part(row, "params", "toolCall"):
                self._asked.add(str(tool.get("toolCallId")))
                self.beyond_reading -= self._asked
            self._take_result(part(row, "result"))
            if (cure := part(row, "refused").get("cure")) and cure not in self.denied:
                self.denied += (str(cure),)
            if ending := part(row, "ending"):
                self.result, self.calling_tools = self._turn(ending), False
        self.spend = Spend(tokens=max(self._tokens.values()) or None, cost_usd=self._cost)
        return active

    def exited(self, status: int) -> Turn:
        limit = None if self.result else limit_in(read_tail(self.errors, TAIL_BYTES), "", self.call.clock.now())
        return self.result or (Turn(outage=limit) if limit else self.crashed(status))

    def _take_update(self, update: Row) -> None:
        kind = update.get("sessionUpdate")
        if kind in ("tool_call", "tool_call_update"):
            self.calling_tools, title = True, as_meant(str(update.get("title") or ""))
            if update.get("kind") not in (None, *READS) and (key := str(update.get("toolCallId"))) not in self._asked:
                self.beyond_reading.add(key)
            if title and title != self._announced and update.get("status") in (None, "in_progress"):
                self.announce(title)
                self._announced = title
        elif kind == "agent_message_chunk":
            self.calling_tools = False
        elif kind == "token_usage":
            self._tokens["by request"] += total(part(update, "usage"), "totalTokens")
        elif kind == "usage_update":
            if running := total(part(update, "cumulativeUsage"), "totalTokens"):
                self._tokens["running total"] = running
            cost = part(update, "cost")
            if cost.get("currency") == "USD" and isinstance(amount := cost.get("amount"), int | float):
                self._cost = max(amount, self._cost or 0) or None  # A model of unknown price costs 0.

    def _take_result(self, result: Row) -> None:
        self.session = str(result.get("sessionId") or self.session)
        self._tokens["by prompt"] += total(part(result, "usage"), "totalTokens")

    def _turn(self, ending: Row) -> Turn:
        if error := part(ending, "error"):
            detail = "" if error.get("data") in (None, {}) else f" {json.dumps(error['data'])}"
            message, code = f"{error.get('message')}{detail}", total(error, "code")
            if code == QUOTA_EXCEEDED:  # From Codex, those words mean an unpaid bill.
                message = f"The usage limit is reached. {message}"
            return Turn(outage=classify(message, self.call.clock.now(), ERROR_CODES.get(code)))
        if unfit := ending.get("unfit"):
            return Turn(outage=Outage(kind="crash", message=str(unfit)))
        message = str(ending.get("message"))
        structured = last_object(message) if self.call.schema else None
        return Turn(message=message, structured=structured, cut_off=CUT_OFF.get(str(ending.get("stop"))))
