"""Codex without a session: `codex exec`."""

import json
import os
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

from perpetuum.core.errors import Refused
from perpetuum.core.turn import Outage, Spend, Turn
from perpetuum.execution.sandbox.bounds import scratch
from perpetuum.hosts.base import Call
from perpetuum.hosts.codex import sandbox as sandboxing
from perpetuum.hosts.codex.guard import NO_TYPING, guard_flags, takes_guard
from perpetuum.hosts.codex.isolation import confinement_flags, isolation_flags
from perpetuum.hosts.codex.transcript import TOKENS, CodexTranscript
from perpetuum.hosts.outages import classify
from perpetuum.hosts.rows import Follower, Row, parse, part, total
from perpetuum.hosts.watchdog import Stream, supervise
from perpetuum.system.files import write_atomically

SANDBOX_FLAGS = ("-s", "--sandbox", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo")
TOOL_ITEMS = ("command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search")
NOT_ISOLATED = (
    "`codex app-server` did not take our --config, "
    "or did not list the skills and MCP servers that this agent has to go without."
)


class CodexAgent:
    """Codex limits a worker by a sandbox, not by tool, so `--allow` takes `network` or a folder to write in."""

    name = "codex"
    can_be_read_only = True
    has_sandbox = True
    reports_tokens = True
    reports_cost = False
    may_hide_spend = False

    @cached_property
    def enforces_consent(self) -> bool:
        return takes_guard()

    def require(self) -> None:
        if not shutil.which("codex"):
            raise Refused("`codex` is not on PATH. Install it with `npm install -g @openai/codex`.")

    def require_effort(self, effort: str) -> None:
        """Which there are depends on the model, and a call with another fails."""

    def describe(
        self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool = False, has_checks: bool = False
    ) -> list[str]:
        if sandbox:
            lines = ["The worker may use its shell, in Codex's sandbox. MCP servers and the project's .codex are off."]
        elif _sets_sandbox(host_args):
            lines = ["The worker's permissions are those that your --host-arg sets."]
        else:
            places = " and ".join(["this folder", *filter(_is_folder, allow)])
            network = "use the network" if "network" in allow else "by default not use the network (--allow network)"
            lines = [f"The worker may run any command in Codex's sandbox: it can write in {places}, and {network}."]
        if unused := [value for value in allow if value != "network" and not _is_folder(value)]:
            lines.append(f"--allow {', '.join(unused)} has no effect on Codex, which takes `network` or a full path.")
        if os.environ.get("CODEX_API_KEY"):
            return [*lines, "CODEX_API_KEY is set, so that API key is billed, not a subscription."]
        return [*lines, "CODEX_API_KEY is not set: the login or provider that Codex is set up with is billed."]

    def limits_commands(self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool) -> bool:
        return False

    def ignored_settings(self, folder: Path) -> tuple[str, str] | None:
        return None

    def require_confinable(self, allow: tuple[str, ...], host_args: tuple[str, ...]) -> None:
        sandboxing.require_confinable(allow, host_args)

    def sandbox_problem(self) -> str | None:
        return sandboxing.sandbox_problem()

    def run(self, call: Call) -> Turn:
        isolation = isolation_flags(call) if call.role == "judge" else confinement_flags(call) if call.bounds else []
        if isolation is None:
            return Turn(outage=Outage(kind="crash", message=NOT_ISOLATED))
        if not call.bounds:
            return supervise(_command(call, isolation), _CodexStream(call))
        with scratch() as folders:
            profile = sandboxing.profile_flags(call.bounds, folders, read_only=call.read_only)
            return supervise(_command(call, [*isolation, *profile]), _CodexStream(call))

    def spent(self, call: Call) -> Spend:
        stream = _CodexStream(call, recent=False)
        stream.read()
        return stream.spend


def _is_folder(value: str) -> bool:
    return value.startswith(("/", "~/"))


def _sets_sandbox(host_args: tuple[str, ...]) -> bool:
    return any(argument.startswith((*SANDBOX_FLAGS, "sandbox_mode=")) for argument in host_args)


def _command(call: Call, isolation: list[str]) -> list[str]:
    # With plugins on, a child may update their shared cache, and that ends a loop running in a session.
    # Never --ephemeral: only the rollout tells what a turn has spent before it completes.
    command = ["codex", "exec", "--json", "--disable", "plugins", *isolation]
    command += [NO_TYPING] if call.guard else []
    if call.bounds:
        command += ["--ignore-rules", *(() if call.read_only else call.host_args)]  # A rule lets a command out.
    elif call.read_only:
        # Neither --allow, --host-arg nor the owner's rules apply, as each could open the sandbox.
        command += ["-s", "read-only", "--ignore-rules", "-c", 'approval_policy="never"']
    else:
        command += [] if _sets_sandbox(call.host_args) else ["-s", "workspace-write"]
        command += ["-c", "sandbox_workspace_write.network_access=true"] if "network" in call.allow else []
        command += [f"--add-dir={Path(folder).expanduser()}" for folder in filter(_is_folder, call.allow)]
        command += [f"--add-dir={call.root}"] if call.root else []
        command += call.host_args
    if call.model:
        command.append(f"--model={call.model}")
    if call.effort:
        command += ["-c", f"model_reasoning_effort={json.dumps(call.effort)}"]
    if call.schema:
        write_atomically(schema := call.evidence.absolute() / "schema.json", json.dumps(strict(call.schema)))
        command += ["--output-schema", str(schema)]
    if call.guard:
        command += guard_flags(call.guard)
    return [*command, "-"]


def strict(schema: Any) -> Any:
    """OpenAI's API takes only schemas with no defaults, whose objects are closed and require every field."""
    if isinstance(schema, list):
        return [strict(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {
        key: {name: strict(each) for name, each in value.items()} if key in ("properties", "$defs") else strict(value)
        for key, value in schema.items()
        if key not in ("default", "$schema")
    }
    if "properties" in closed:
        closed |= {"required": list(closed["properties"]), "additionalProperties": False}
    return closed


class _CodexStream(Stream):
    def __init__(self, call: Call, *, recent: bool = True) -> None:
        super().__init__(call)
        self._days = slice(-2 if recent else 0, None)
        self._follower = Follower(self.output)
        self._message = ""
        self._running: set[object] = set()
        self._thread = ""
        self._rollout: Path | None = None
        self._cursor = ""
        self._logged = 0
        """Tokens by the rollout, which has subagents and unfinished turns too."""
        self._reported = 0

    def read(self) -> bool:
        spent = self._read_rollout()
        if spent:
            # Some tool calls print nothing. If this response was the answer, its row below says so.
            self.retrying, self.calling_tools = None, self.calling_tools or not self._message
        printed = {self._take(row) for row in self._follower.rows()}
        if printed:
            self._read_rollout()
        if self._rollout or self._reported:
            self.spend = Spend(tokens=max(self._logged, self._reported))
        return spent or any(printed)

    def _read_rollout(self) -> bool:
        spend, self._cursor = CodexTranscript().spend_since(self._find_rollout(), self._cursor)
        self._logged += spend.tokens or 0
        return bool(spend.tokens)

    def _find_rollout(self) -> Path | None:
        if self._thread and not self._rollout:
            home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
            days = sorted(home.glob("sessions/*/*/*"))[self._days]
            self._rollout = next((file for day in days for file in day.glob(f"*{self._thread}.jsonl")), None)
        return self._rollout

    def _take(self, row: Row) -> bool:
        kind, now = row.get("type"), self.call.clock.now()
        if kind == "error":
            # Not final: that is turn.failed.
            if (message := str(row.get("message"))).startswith("Reconnecting"):
                self.retrying = classify(message.replace("Reconnecting", "Retrying"), now, "http_connection_failed")
                self.announce(message)
            return False
        self.retrying = None
        if kind == "thread.started":
            self._thread = str(row.get("thread_id"))
        elif kind == "turn.completed":
            self._reported += total(part(row, "usage"), *TOKENS)
            answer = self._message.strip().removeprefix("```json").strip("`")
            self.result = Turn(message=self._message, structured=parse(answer) if self.call.schema else None)
        elif kind == "turn.failed":
            logged = CodexTranscript().tail(self._find_rollout(), now).outage
            self.result = Turn(outage=logged or classify(str(part(row, "error").get("message") or ""), now))
        else:
            self._item(part(row, "item"), completed=kind == "item.completed")
        return True

    def _item(self, item: Row, *, completed: bool) -> None:
        if item.get("type") == "agent_message":
            self._message, self.calling_tools = str(item.get("text") or ""), False
        elif item.get("type") in TOOL_ITEMS:
            self._message, self.calling_tools = "", True
            if item.get("id") not in self._running:
                edits = " ".join(str(change.get("path")) for change in item.get("changes") or ())
                self.announce(str(item.get("command") or item.get("tool") or item.get("query") or f"Edit {edits}"))
            (self._running.discard if completed else self._running.add)(item.get("id"))
