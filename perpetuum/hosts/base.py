"""What the drivers need from a host."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from perpetuum.core.turn import Outage, Role, Spend, Turn
from perpetuum.execution.base import Executor
from perpetuum.execution.sandbox.bounds import Bounds
from perpetuum.system.clock import Clock


class Call(NamedTuple):
    """One fresh agent process."""

    role: Role
    """A judge loads no instructions, memory, hook, skill, server or setting from where a worker writes."""
    brief: Path
    cwd: Path
    evidence: Path
    """A folder for the raw output of this call alone."""
    executor: Executor
    clock: Clock
    read_only: bool = False
    root: Path | None = None
    """The checkout's top folder, where `cwd` is below it. The agent may reach all of it."""
    bounds: Bounds | None = None
    """With --sandbox, for an agent that has a sandbox of its own."""
    is_confined: bool = False
    """With --sandbox, for any other agent: the executor confines all of it."""
    schema: dict[str, Any] | None = None
    model: str | None = None
    effort: str | None = None
    allow: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    """The owner's, which a worker may run as they are written without an `allow`."""
    host_args: tuple[str, ...] = ()
    guard: tuple[str, ...] = ()
    """The command that the host runs as its PreToolUse hook; empty for none."""
    env: Mapping[str, str] = {}
    cost_left: float | None = None
    tokens_left: int | None = None
    turn_timeout: float | None = None
    idle_timeout: float | None = None
    retry_timeout: float | None = None
    """How long the host may retry its API, where another could work meanwhile."""
    explain_refusals: Callable[[list[str]], str] = "\n".join
    """Makes a message of the reasons for refusals, for an agent whose protocol carries none."""
    stop: Callable[[], bool] = lambda: False
    on_activity: Callable[[str], None] = lambda text: None


class Agent(Protocol):
    """A host without a session."""

    name: str
    reports_tokens: bool
    reports_cost: bool
    may_hide_spend: bool
    """Only a call shows whether it really reports those two."""
    enforces_consent: bool
    can_be_read_only: bool
    has_sandbox: bool
    """Otherwise --sandbox hands it an executor that confines it whole."""

    def require(self) -> None:
        """Raise `Refused` if the program is missing."""

    def require_effort(self, effort: str) -> None:
        """Raise `Refused` for one that the program would ignore."""

    def describe(
        self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool = False, has_checks: bool = False
    ) -> list[str]:
        """Lines for the banner: what a worker may do, and who is billed."""

    def limits_commands(self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool) -> bool:
        """Whether a worker is sure only of the checks, and of the commands that `allow` names."""

    def ignored_settings(self, folder: Path) -> tuple[str, str] | None:
        """Permissions of the project that a worker in `folder` will not get, and the cure."""

    def require_confinable(self, allow: tuple[str, ...], host_args: tuple[str, ...]) -> None:
        """Raise `Refused` for what contradicts --sandbox."""

    def sandbox_problem(self) -> str | None:
        """Why the installed program cannot keep to `Call.bounds`, with the cure."""

    def run(self, call: Call) -> Turn:
        """Returns also when `call.stop()` ended it, with the spend so far."""

    def spent(self, call: Call) -> Spend:
        """What a call that nobody saw to its end has spent, by the output that it left."""


@dataclass(frozen=True)
class TranscriptTail:
    """How a session's latest turn stands."""

    interrupted: bool = False
    """The owner pressed Esc, and the model has not spoken since."""
    outage: Outage | None = None
    """The turn ended in an API error, and the model has not spoken since."""
    capped: bool = False
    """The host has refused the Stop hook another turn."""
    queued: tuple[str, ...] = ()
    """What the owner has typed that waits for the turn to end."""
    task_finished: bool = False
    """The news of a background task waits for the turn to end."""
    stopped_at: datetime | None = None
    """When the turn ended in a way that runs no Stop hook, or overrules one."""


class Transcript(Protocol):
    """Reads a session's transcript at a cost that does not grow with it. A missing or torn one is no error."""

    def tail(self, path: Path | None, now: datetime) -> TranscriptTail: ...

    def cursor(self, path: Path | None) -> str:
        """An opaque mark of the transcript's present end."""

    def spend_since(self, path: Path | None, cursor: str) -> tuple[Spend, str]:
        """What was spent after `cursor`, and the next cursor."""


class SessionHost(Protocol):
    """What a loop needs from the program that a session runs in."""

    prefix: str
    """What the owner types before a command's name."""
    queues_commands: bool
    """A command typed during a turn waits for its end. Otherwise it joins the turn."""
    runs_waker: bool
    """The host itself starts the waker, as a hook. Otherwise we do."""
    session_variable: str
    """Holds the session's id in the agent's shell."""
    folder_variable: str
    """Holds the folder where the session was opened, if a hook's `cwd` follows the agent's `cd`."""
    escapes_briefs: bool
    """A Stop hook's text reaches the model XML-escaped."""
    process_per_session: bool
    """A terminal's process drives one session at a time, and starts it without waiting for a prompt."""

    def process(self) -> int | None:
        """The host's process, seen from a hook."""

    def attended(self) -> bool:
        """Whether this is the interactive program, which stays after a turn and can be woken."""

    def idle_since(self, transcript: Path, pid: int | None) -> datetime | None:
        """When the session went idle, for a host that can end a turn with no trace in its transcript."""

    def go_on(self, brief: str) -> dict[str, Any]:
        """The output of a Stop hook that gives the agent another turn."""

    def wake(self, session: str, next_brief: Callable[[], str | None]) -> int | None:
        """Starts a turn in an idle session. Returns an exit status if the waker has to end for that."""

    def permission_mode(self, stated: str, transcript: Path | None) -> str:
        """`stated` is what a hook's payload says."""

    def permission_warning(self, mode: str) -> str | None:
        """For the banner, if the session's permission mode will keep the agent from working."""
