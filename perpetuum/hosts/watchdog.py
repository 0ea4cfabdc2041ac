"""Runs one headless agent, and ends it when it overruns, falls silent or outstays its result."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from perpetuum.core.turn import Outage, Spend, Turn
from perpetuum.execution.base import Command
from perpetuum.execution.local import MAX_OUTPUT_BYTES
from perpetuum.hosts.base import Call
from perpetuum.hosts.claude.environment import without_project_settings
from perpetuum.system.files import read_tail

MAX_ACTIVITY = 100
ERROR_TAIL_BYTES = 1000

# What a host tells its hooks and shells about their session. A child that saw it would pass for part of that session.
PARENT_SESSION = (
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_MESSAGING_",
    "CLAUDE_CODE_SESSION_",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_EFFORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PLUGIN_",
    "CLAUDE_PROJECT_DIR",
    "CODEX_INTERNAL_ORIGINATOR_",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "PLUGIN_DATA",
    "PLUGIN_ROOT",
)


class Stream:
    """What an agent has printed so far. Each host says how to read it."""

    linger_seconds = 3.0
    """How long the agent may live on after its result."""
    answers_interrupt = False
    """On Ctrl-C the agent may report what it has spent."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.output = call.evidence / "stdout"
        self.errors = call.evidence / "stderr"
        self.spend = Spend()
        self.denied: tuple[str, ...] = ()
        self.result: Turn | None = None
        """Set while the agent's last word is a final one."""
        self.provisional: Turn | None = None
        """What it has replied while work of its own goes on. That stands if the turn is cut off."""
        self.held_up_by = ""
        self.retrying: Outage | None = None
        """Set while its last word is that it will try the API again."""
        self.calling_tools = False

    def read(self) -> bool:
        """Take in what is new. True if any of it shows the agent at work."""
        raise NotImplementedError

    def exited(self, status: int) -> Turn:
        """The turn of an agent that ended by itself."""
        return self.result or self.crashed(status)

    def crashed(self, status: int) -> Turn:
        cause = read_tail(self.errors, ERROR_TAIL_BYTES).strip() or read_tail(self.output, ERROR_TAIL_BYTES).strip()
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return Turn(outage=Outage(kind="crash", message=f"The agent {ending}: {cause or 'it printed nothing'}"))

    def announce(self, activity: str) -> None:
        line = " ".join("".join(each if each.isprintable() else " " for each in activity[:1000]).split())
        self.call.on_activity(line if len(line) <= MAX_ACTIVITY else line[: MAX_ACTIVITY - 1] + "…")


class _Watch:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.active_at = time.monotonic()
        self.cut_off: str | None = None

    def should_end(self) -> bool:
        stream, call = self.stream, self.stream.call
        if stream.read():
            self.active_at = time.monotonic()
        quiet = time.monotonic() - self.active_at
        if call.stop() or (stream.result and quiet > stream.linger_seconds):
            return True
        if stream.retrying and call.retry_timeout is not None and quiet > call.retry_timeout:
            self.cut_off = "retrying"
        elif call.idle_timeout and quiet > call.idle_timeout:
            how = f"held up by {stream.held_up_by}" if stream.held_up_by else "silent"
            self.cut_off = f"{how} for {call.idle_timeout:g}s (--idle-timeout)"
        # An answer that is on its way costs no more, so it may arrive.
        elif stream.calling_tools and call.tokens_left is not None and (stream.spend.tokens or 0) >= call.tokens_left:
            self.cut_off = "out of tokens (--max-tokens)"
        elif stream.calling_tools and call.cost_left is not None and (stream.spend.cost_usd or 0) > call.cost_left:
            self.cut_off = "out of money (--max-cost)"
        return self.cut_off is not None


def supervise(line: str | Sequence[str], stream: Stream, finish: Callable[[], None] = lambda: None, **how: Any) -> Turn:
    """`finish` completes the output once the agent has ended. `how` holds further fields of the `Command`."""
    call, watch = stream.call, _Watch(stream)
    command = Command(
        line,
        cwd=call.cwd,
        stdin=call.brief,
        output=stream.output,
        errors=stream.errors,
        env=environment_changes(call),
        timeout=call.turn_timeout,
        stop=watch.should_end,
        interrupt_first=stream.answers_interrupt,
        **how,
    )
    try:
        finished = call.executor.run(command)
    except OSError as error:
        return Turn(outage=Outage(kind="crash", message=f"The agent could not be run: {error}"))
    # What an agent prints as we end it counts for its spend alone.
    result, provisional, retrying = stream.result, stream.provisional, stream.retrying
    finish()
    stream.read()
    if finished.cut is None:
        turn = stream.exited(finished.status)
    elif result:
        turn = result
    else:
        why = {
            "timeout": f"still running after {call.turn_timeout or 0:g}s (--turn-timeout)",
            "output": f"printed more than {MAX_OUTPUT_BYTES // 1024**2} MB",
        }.get(finished.cut, watch.cut_off)
        turn = Turn(outage=retrying) if why and retrying else replace(provisional or Turn(), cut_off=why)
    return replace(turn, spend=stream.spend, denied=stream.denied)


def environment_changes(call: Call) -> dict[str, str | None]:
    """How an agent's environment differs from ours. None removes a name."""
    restored = without_project_settings() if call.role == "judge" else {}
    return {**restored, **dict.fromkeys(parent_session()), **call.env, "PERPETUUM_ROLE": call.role}


def parent_session() -> list[str]:
    """The names in our environment that a child must not inherit."""
    return [name for name in os.environ if name.startswith(PARENT_SESSION)]
