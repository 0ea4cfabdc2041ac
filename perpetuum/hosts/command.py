"""Any other agent, through `--agent-command`: the brief on stdin, the final message on stdout."""

import re
from contextlib import suppress

from perpetuum.core.errors import Refused
from perpetuum.core.status_block import read_report
from perpetuum.core.text import last_object
from perpetuum.core.turn import Spend, Turn
from perpetuum.hosts.base import Call
from perpetuum.hosts.outages import classify
from perpetuum.hosts.watchdog import Stream, supervise
from perpetuum.system.files import read_tail

MAX_MESSAGE_BYTES = 256 * 1024
TAIL_BYTES = 8192
WAITED_OUT = ("usage_limit", "spend_limit", "overload")
ANSWER_KEYS = frozenset({"verdict", "items", "criteria", "tickets", "goal"})
CLOSING = re.compile(r"(END_\w+_STATUS|(?P<promise>^<promise>.*</promise>))[-*`\s]*\Z", re.MULTILINE | re.IGNORECASE)


class CommandAgent:
    name = "command"
    can_be_read_only = False
    has_sandbox = False
    reports_tokens = False
    reports_cost = False
    enforces_consent = False

    def __init__(self, command: str) -> None:
        self.command = command

    def require(self) -> None:
        if not self.command.strip():
            raise Refused("--agent-command is empty. Give the command that runs your agent, or leave the option out.")

    def describe(self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool = False) -> list[str]:
        how = "in the sandbox, so its model's host needs --allow-domain" if sandbox else "as you, with no sandbox"
        lines = [f"The agent is `{self.command}`. In every role it runs {how}."]
        if allow or host_args:
            lines.append("--allow and --host-arg have no effect on it: put its options in --agent-command.")
        return lines

    def require_confinable(self, allow: tuple[str, ...], host_args: tuple[str, ...]) -> None:
        """Neither has any effect on it."""

    def sandbox_problem(self) -> str | None:
        return None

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
            self.result = self._answer() if self._is_final(read_tail(self.output, TAIL_BYTES)) else None
        return self._sizes != before

    def exited(self, status: int) -> Turn:
        if not status:
            return self._answer()
        # The last line on stderr of a command that failed is the only error field that it has.
        last_words = read_tail(self.errors, TAIL_BYTES).strip().rpartition("\n")[2]
        outage = classify(last_words, self.call.clock.now())
        return Turn(outage=outage) if outage.kind in WAITED_OUT else self.crashed(status)

    def _is_final(self, tail: str) -> bool:
        if self.call.role != "worker" and tail.rstrip("` \r\n").endswith("}"):
            return not ANSWER_KEYS.isdisjoint(last_object(tail) or ())
        # A real status, so that an agent which echoes the brief's template is not taken for finished.
        closing = CLOSING.search(tail)
        return closing is not None and bool(closing["promise"] or read_report(tail).status)

    def _answer(self) -> Turn:
        message = read_tail(self.output, MAX_MESSAGE_BYTES).strip()
        return Turn(message=message, structured=last_object(message) if self.call.schema else None)
