"""Puts an agent's final message together from the pieces that it sends."""

from perpetuum.core.status_block import read_report
from perpetuum.hosts.rows import Row, part

MAX_CHARACTERS = 256 * 1024


class Reply:
    def __init__(self) -> None:
        self._report = self._latest = ""

    def take(self, update: Row) -> None:
        kind = update.get("sessionUpdate")
        if kind == "agent_message_chunk":
            self._latest = (self._latest + str(part(update, "content").get("text") or ""))[-MAX_CHARACTERS:]
        elif kind == "tool_call" and self._latest:
            # After its report, a model may still tick off its list of things to do, and add a remark.
            self._report, self._latest = self._latest if read_report(self._latest).status else self._report, ""

    @property
    def text(self) -> str:
        return (self._latest if read_report(self._latest).status else f"{self._report}\n\n{self._latest}").strip()
