"""Any agent that speaks the protocol, through `--agent-acp`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from perpetuum.core.errors import Refused
from perpetuum.core.turn import Spend, Turn
from perpetuum.hosts.acp.stream import AcpStream
from perpetuum.hosts.base import Call
from perpetuum.hosts.claude.permissions import opens_shell
from perpetuum.hosts.watchdog import supervise
from perpetuum.system.installation import require_extra


class AcpAgent:
    name = "acp"
    can_be_read_only = True
    has_sandbox = False
    reports_tokens = True
    reports_cost = True
    may_hide_spend = True
    enforces_consent = True

    def __init__(self, command: str) -> None:
        self.command = command

    def require(self) -> None:
        if not self.command.strip():
            raise Refused("--agent-acp is empty. Give the command that starts your agent's ACP server.")
        require_extra("acp")

    def require_effort(self, effort: str) -> None:
        """Which there are depends on the model, and a call with another fails."""

    def describe(
        self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool = False, has_checks: bool = False
    ) -> list[str]:
        unused = ["--host-arg has no effect on it: put its options in --agent-acp."] * bool(host_args)
        unasked = "These limits and consent hold only where it asks first, so keep it in the mode in which it does."
        return [f"The agent is `{self.command}`.", *permitted(allow, sandbox, has_checks), unasked, *unused]

    def limits_commands(self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool) -> bool:
        return not (sandbox or opens_shell(allow))

    def ignored_settings(self, folder: Path) -> tuple[str, str] | None:
        return None

    def require_confinable(self, allow: tuple[str, ...], host_args: tuple[str, ...]) -> None:
        """The sandbox is around all of it, whatever it is allowed."""

    def sandbox_problem(self) -> str | None:
        return None

    def run(self, call: Call) -> Turn:
        return converse(self.command, AcpStream(call))

    def spent(self, call: Call) -> Spend:
        stream = AcpStream(call)
        stream.read()
        return stream.spend


def converse(line: str | Sequence[str], stream: AcpStream, scratch: tuple[Path, ...] = ()) -> Turn:
    require_extra("acp")
    from perpetuum.hosts.acp.client import conversation

    with conversation(stream.call) as (descriptors, finish):
        turn = supervise(line, stream, finish, dialogue=descriptors, scratch=scratch)
    return replace(turn, wrote_unasked=stream.call.read_only and bool(stream.beyond_reading))


def permitted(allow: tuple[str, ...], sandbox: bool, has_checks: bool) -> list[str]:
    if sandbox:
        return ["It may use its shell. All of it runs in the sandbox, so its model's host needs --allow-domain."]
    lines = [f"The worker may edit files in this folder{', and use ' * bool(allow)}{', '.join(allow)}."]
    if not opens_shell(allow):
        checks = "It may run your checks, exactly as you wrote them. " if has_checks else ""
        lines.append(f"{checks}Other commands are refused: add --allow Bash to let them run.")
    return lines
