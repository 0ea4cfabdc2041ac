"""Claude Code without a session: `claude -p`."""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from perpetuum.core.errors import Refused
from perpetuum.core.status_block import read_report
from perpetuum.core.turn import Spend, Turn
from perpetuum.execution.sandbox.bounds import Bounds, scratch
from perpetuum.hosts.base import Call
from perpetuum.hosts.claude import permissions
from perpetuum.hosts.claude import sandbox as sandboxing
from perpetuum.hosts.claude.transcript import Tally, blocks, outage_of
from perpetuum.hosts.outages import classify
from perpetuum.hosts.rows import Follower, Row, part, total
from perpetuum.hosts.watchdog import Stream, supervise

READING_TOOLS = "Read,Grep,Glob"
GUARDED_TOOLS = "^(Bash|Monitor|AskUserQuestion|EnterWorktree|Agent|mcp__.*)$"
MODEL_TOKENS = ("inputTokens", "outputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
SUBJECT_FIELDS = ("command", "file_path", "pattern", "url", "query", "description")
# Safe mode alone still takes the model and the endpoint from the project's settings. --bare breaks subscriptions.
JUDGE_FLAGS = ("--safe-mode", "--setting-sources=user")
# Or an `@file` in the brief would load that file, and the worker's commit subjects would come as the host's words.
JUDGE_VARIABLES = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"}


class ClaudeAgent:
    name = "claude"
    can_be_read_only = True
    has_sandbox = True
    reports_tokens = True
    reports_cost = True
    may_hide_spend = False
    enforces_consent = True

    def require(self) -> None:
        if not shutil.which("claude"):
            raise Refused("`claude` is not on PATH. Install it with `npm install -g @anthropic-ai/claude-code`.")

    def require_effort(self, effort: str) -> None:
        with suppress(OSError, subprocess.TimeoutExpired):
            command = ["claude", f"--effort={effort}", "--version"]
            said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
            if unknown := re.search(r"Unknown --effort.*?(Valid values.*)?$", said.stdout + said.stderr, re.MULTILINE):
                raise Refused(f"Claude Code knows no effort {effort!r}. {unknown[1] or ''}".strip())

    def describe(
        self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool = False, has_checks: bool = False
    ) -> list[str]:
        flags = {argument.partition("=")[0] for argument in host_args}
        if "--settings" in flags and not sandbox:
            raise Refused(
                "--host-arg --settings would replace the consent guard, as Claude Code takes that option once. "
                "Put those settings in .claude/settings.local.json."
            )
        if sandbox:
            lines = ["The worker may use its shell, in Claude Code's sandbox. Hooks, plugins and MCP servers are off."]
        elif _sets_permissions(host_args):
            lines = ["The worker's permissions are those that your --host-arg sets."]
        else:
            also = f"use {', '.join(allow)} and " if allow else "use "
            lines = [f"The worker may edit files in this folder, and {also}what your Claude Code settings allow."]
            if self.limits_commands(allow, host_args, sandbox=False):
                checks = "It may run your checks, exactly as you wrote them. " if has_checks else ""
                lines.append(
                    f"{checks}Other commands that run code are denied to it: add --allow Bash to let them run."
                )
        if flags & {"--bare", "--safe-mode"}:
            lines.append("Your --host-arg turns hooks off, so consent is not enforced.")
        if os.environ.get("ANTHROPIC_API_KEY"):
            return [*lines, "ANTHROPIC_API_KEY is set, so that API key is billed, not a subscription."]
        return [*lines, "No API key is inherited: the account that Claude Code is set up with is billed."]

    def limits_commands(self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool) -> bool:
        return not (sandbox or _sets_permissions(host_args) or permissions.opens_shell(allow))

    def ignored_settings(self, folder: Path) -> tuple[str, str] | None:
        return permissions.ignored_rules(folder)

    def require_confinable(self, allow: tuple[str, ...], host_args: tuple[str, ...]) -> None:
        sandboxing.require_confinable(allow, host_args)

    def sandbox_problem(self) -> str | None:
        return sandboxing.sandbox_problem()

    def run(self, call: Call) -> Turn:
        checks = () if call.read_only or call.bounds else call.checks
        settings = _guard_settings(call, checks)
        if rules := permissions.rules_for_checks(checks):
            settings["permissions"] = {"allow": rules}
        if call.role == "judge":
            call = call._replace(env={**call.env, **JUDGE_VARIABLES})
            settings |= {"permissions": {"deny": sandboxing.unreadable_rules(call.bounds)}} if call.bounds else {}
        elif call.bounds:
            return _run_confined(call, call.bounds, settings)
        return supervise(
            _command(call, *(["--settings", json.dumps(settings)] if settings else [])), _ClaudeStream(call)
        )

    def spent(self, call: Call) -> Spend:
        stream = _ClaudeStream(call)
        stream.read()
        return stream.spend


def _sets_permissions(host_args: tuple[str, ...]) -> bool:
    return any(each.startswith(("--permission-mode", "--dangerously-skip-permissions")) for each in host_args)


def _run_confined(call: Call, bounds: Bounds, settings: dict[str, Any]) -> Turn:
    with scratch() as folders:
        # In a file that the agent cannot read, since the owner's `env` may hold a key.
        file = folders.private / "settings.json"
        file.write_text(
            json.dumps(settings | sandboxing.settings(bounds._replace(unreadable=(*bounds.unreadable, file))))
        )
        call = call._replace(env={**call.env, **sandboxing.variables(folders)}, allow=(), root=None)
        flags = sandboxing.flags(bounds, call.cwd, read_only=call.read_only)
        return supervise(_command(call, *flags, f"--settings={file}"), _ClaudeStream(call))


def _guard_settings(call: Call, checks: tuple[str, ...]) -> dict[str, Any]:
    hook = {"matcher": GUARDED_TOOLS, "hooks": [{"type": "command", "command": shlex.join((*call.guard, *checks))}]}
    return {"hooks": {"PreToolUse": [hook]}} if call.guard else {}


def _command(call: Call, *flags: str) -> list[str]:
    command = ["claude", "-p", "--output-format", "stream-json", "--verbose", *flags]
    if call.role == "judge":
        command += JUDGE_FLAGS
    if call.read_only:
        # Neither --allow nor --host-arg applies, as either could hand it a tool that writes.
        command += ["--tools", READING_TOOLS, "--allowedTools", READING_TOOLS, "--permission-mode", "dontAsk"]
        command += ["--strict-mcp-config", "--no-session-persistence"]
    else:
        command += ["--permission-mode", "acceptEdits", *(f"--allowedTools={rule}" for rule in call.allow)]
        command += call.host_args
    if call.root:
        command.append(f"--add-dir={call.root}")
    if call.model:
        command.append(f"--model={call.model}")
    if call.effort:
        command.append(f"--effort={call.effort}")
    if call.schema:
        command += ["--json-schema", json.dumps({key: value for key, value in call.schema.items() if key != "$schema"})]
    if call.cost_left is not None:
        command += ["--max-budget-usd", f"{max(call.cost_left, 1e-6):.6f}"]
    return command


class _ClaudeStream(Stream):
    answers_interrupt = True

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._follower = Follower(self.output)
        self._tally = Tally()
        self._limit: Row = {}
        self._error_code: object = None
        self._asked_for: dict[str, str] = {}
        """By the id of each tool call under way, the rule that would allow it."""
        self._background: set[str] = set()
        self._has_news = False
        """A task has finished since the last result."""
        self._report = ""
        self._last_result: Turn | None = None

    def read(self) -> bool:
        active = False
        for row in self._follower.rows():
            kind = row.get("subtype") if row.get("type") == "system" else row.get("type")
            if kind == "api_retry":
                self._retry(row)
                continue
            active = True
            if kind == "assistant":
                self._assistant(row)
            elif kind == "result":
                self._result(row)
            else:
                self._note(kind, row)
        # A command or a subagent in the background wakes the agent again, so a reply before then is not its last.
        last = self._last_result
        waits = last and not (last.outage or last.cut_off) and (self._background or self._has_news)
        self.result, self.provisional = (None, last) if waits else (last, None)
        self.held_up_by = "a task left running in the background" if waits and self._background else ""
        return active

    def exited(self, status: int) -> Turn:
        return self._last_result or self.crashed(status)

    def _note(self, kind: object, row: Row) -> None:
        if kind == "rate_limit_event":
            self._limit = part(row, "rate_limit_info")
        elif kind == "task_started":
            self._background.add(str(row.get("task_id")))
        elif kind == "task_notification":
            self._background.discard(str(row.get("task_id")))
            self._has_news = True
        elif kind == "init":
            self._last_result = None
        elif kind == "user":
            for block in blocks(row):
                self._asked_for.pop(str(block.get("tool_use_id")), None)
        # No --allow overrules a hook or a deny rule.
        elif kind == "permission_denied" and row.get("decision_reason_type") not in ("hook", "rule"):
            rule = self._asked_for.get(str(row.get("tool_use_id")))
            if rule and rule not in self.denied and not (self.call.read_only or self.call.bounds):
                self.denied += (rule,)

    def _retry(self, row: Row) -> None:
        status = row.get("error_status")
        message = f"The API answers with status {status}." if status else "Claude Code cannot connect to the API."
        self.retrying = classify(message, self.call.clock.now(), str(row.get("error")))
        self.announce(f"{message} Retrying.")

    def _assistant(self, row: Row) -> None:
        before = self._tally.tokens
        self._tally.add(row)
        self.spend += Spend(tokens=self._tally.tokens - before)
        self.retrying, self._error_code, self.calling_tools = None, row.get("error"), False
        if not row.get("parent_tool_use_id"):
            self._last_result = None
        for block in blocks(row):
            if block.get("type") == "tool_use" and (tool := str(block.get("name"))) != "StructuredOutput":
                given = part(block, "input")
                self.calling_tools = True
                self._asked_for[str(block.get("id"))] = _rule_for(tool, given)
                self.announce(f"{tool} {next((given[key] for key in SUBJECT_FIELDS if key in given), '')}")

    def _result(self, row: Row) -> None:
        models = part(row, "modelUsage")
        tokens = sum(total(part(models, model), *MODEL_TOKENS) for model in models)
        self.spend = Spend(tokens=max(tokens, self._tally.tokens), cost_usd=row.get("total_cost_usd"))
        self.retrying, self.calling_tools, self._has_news = None, False, False
        text = str(row.get("result") or "; ".join(map(str, row.get("errors") or ())))
        if row.get("subtype") == "error_max_budget_usd":
            self._last_result = Turn(cut_off="out of money (--max-cost)")
        elif row.get("subtype") == "error_max_turns":
            self._last_result = Turn(cut_off="out of turns (--host-arg --max-turns)")
        elif row.get("subtype") == "error_max_structured_output_retries":
            self._last_result = Turn()
        elif row.get("is_error"):
            self._last_result = Turn(outage=outage_of(text, self.call.clock.now(), self._error_code, self._limit))
        else:
            # To the news of a task, a model often adds only a remark.
            self._report = text if read_report(text).status else self._report
            message = text if self._report in ("", text) else f"{self._report}\n\n{text}"
            self._last_result = Turn(message=message, structured=part(row, "structured_output") or None)


def _rule_for(tool: str, given: Row) -> str:
    """The narrowest `--allow` that is sure to cover the call."""
    if tool == "Bash":
        return permissions.rule_for_command(str(given.get("command")))
    if tool in ("Read", "Edit", "Write") and re.fullmatch(r"/[\w./ -]+", path := str(given.get("file_path"))):
        return f"{'Read' if tool == 'Read' else 'Edit'}(/{path})"
    return tool
