"""Any other agent, through `--agent-command`: the brief on stdin, the final message on stdout."""

import re
from contextlib import suppress
from pathlib import Path

from perpetuum.core.errors import Refused
from perpetuum.core.status_block import read_report
from perpetuum.core.text import last_object
from perpetuum.core.turn import Spend, Turn
from perpetuum.hosts.base import Call
from perpetuum.hosts.last_words import limit_in
from perpetuum.hosts.watchdog import Stream, supervise
from perpetuum.system.files import read_tail

MAX_MESSAGE_BYTES = 256 * 1024
TAIL_BYTES = 8192
ANSWER_KEYS = frozenset({"verdict", "items", "criteria", "tickets", "goal"})
PROMISE = r"(?m)^<promise>.*</promise>"


class CommandAgent:
    name = "command"
    can_be_read_only = False
    has_sandbox = False
    reports_tokens = False
    reports_cost = False
    may_hide_spend = False
    enforces_consent = False

    def __init__(self, command: str) -> None:
        self.command = command

    def require(self) -> None:
        if not self.command.strip():
            raise Refused("--agent-command is empty. Give the command that runs your agent, or leave the option out.")

    def require_effort(self, effort: str) -> None:
        """It means what the command makes of it."""

    def describe(
        self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool = False, has_checks: bool = False
    ) -> list[str]:
        how = "in the sandbox, so its model's host needs --allow-domain" if sandbox else "as you, with no sandbox"
        lines = [f"The agent is `{self.command}`. In every role it runs {how}."]
        if allow or host_args:
            lines.append("--allow and --host-arg have no effect on it: put its options in --agent-command.")
        return lines

    def limits_commands(self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool) -> bool:
        return False

    def ignored_settings(self, folder: Path) -> tuple[str, str] | None:
        return None

    def require_confinable(self, allow: tuple[str, ...], host_args: tuple[str, ...]) -> None:
        """Neither has any effect on it."""

    def sandbox_problem(self) -> str | None:
        return None

    def run(self, call: Call) -> Turn:
        chosen = {"PERPETUUM_MODEL": call.model or "", "PERPETUUM_EFFORT": call.effort or ""}
        return supervise(self.command, _PlainStream(call._replace(env={**call.env, **chosen})))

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
            tail = read_tail(self.output, TAIL_BYTES)
            if self.call.role == "worker":  # It may apply and lint its edits after its reply, and print nothing.
                self.provisional = self._answer() if self.provisional or _has_report(tail) else None
            else:
                self.result = self._answer() if _ends_in_answer(tail) else None
        return self._sizes != before

    def exited(self, status: int) -> Turn:
        if not status:
            return self._answer()
        limit = limit_in(read_tail(self.errors, TAIL_BYTES), read_tail(self.output, TAIL_BYTES), self.call.clock.now())
        return Turn(outage=limit) if limit else self.crashed(status)

    def _answer(self) -> Turn:
        message = read_tail(self.output, MAX_MESSAGE_BYTES).strip()
        return Turn(message=message, structured=last_object(message) if self.call.schema else None)


def _has_report(tail: str) -> bool:
    """A real status, so that an agent which echoes the brief's template is not taken for finished."""
    return bool(re.search(PROMISE, tail) or read_report(tail).status)


def _ends_in_answer(tail: str) -> bool:
    return tail.rstrip("` \r\n").endswith("}") and not ANSWER_KEYS.isdisjoint(last_object(tail) or ())
