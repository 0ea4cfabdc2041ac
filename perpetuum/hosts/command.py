"""Any other agent, through `--agent-command`: the brief on stdin, the final message on stdout."""

import re
from contextlib import suppress

from perpetuum.core.errors import Refused
from perpetuum.core.text import last_object
from perpetuum.core.turn import Spend, Turn
from perpetuum.hosts.base import Call
from perpetuum.hosts.watchdog import Stream, supervise
from perpetuum.system.files import read_tail

MAX_MESSAGE_BYTES = 256 * 1024
# A real status, so that an agent which echoes the brief's template is not taken for finished.
CLOSING_BLOCK = re.compile(r"^STATUS: \w+\s*$(?:(?!STATUS:).)*^---END_\w+_STATUS---\s*\Z", re.MULTILINE | re.DOTALL)


class CommandAgent:
    name = "command"
    reports_tokens = False
    reports_cost = False
    enforces_consent = False

    def __init__(self, command: str) -> None:
        self.command = command

    def require(self) -> None:
        if not self.command.strip():
            raise Refused("--agent-command is empty. Give the command that runs your agent, or leave the option out.")

    def describe(self, allow: tuple[str, ...], host_args: tuple[str, ...]) -> list[str]:
        lines = [f"The agent is `{self.command}`. In every role it runs as you, with no sandbox."]
        if allow or host_args:
            lines.append("--allow and --host-arg have no effect on it: put its options in --agent-command.")
        return lines

    def run(self, call: Call) -> Turn:
        return supervise(self.command, _PlainStream(call))

    def spent(self, call: Call) -> Spend:
        return Spend()


class _PlainStream(Stream):
    linger_seconds = 10.0  # Longer than for a host, because the end of a plain message is only a guess.
    _sizes = (0, 0)

    def read(self) -> bool:
        before = self._sizes
        with suppress(OSError):
            self._sizes = (self.output.stat().st_size, self.errors.stat().st_size)
        if self._sizes[0] != before[0]:
            self.result = self._answer() if CLOSING_BLOCK.search(read_tail(self.output, 8192)) else None
        return self._sizes != before

    def exited(self, status: int) -> Turn:
        return self.crashed(status) if status else self._answer()

    def _answer(self) -> Turn:
        message = read_tail(self.output, MAX_MESSAGE_BYTES).strip()
        return Turn(message=message, structured=last_object(message) if self.call.schema else None)
