"""Reads the transcript ("rollout") of a Codex session. It holds no cost, and Codex queues nothing."""

import json
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from perpetuum.core.turn import Outage, Spend
from perpetuum.hosts.base import TranscriptTail
from perpetuum.hosts.outages import classify
from perpetuum.hosts.rows import Row, Tail, parse, part, total, unix_time, written_at

TOKENS = ("input_tokens", "output_tokens")
"""Cached tokens are part of the input here, and reasoning is part of the output."""
ID_LENGTH = 36
HEADER_BYTES = 4096


class CodexTranscript:
    """A cursor maps the session's thread and each subagent's to its running total of tokens."""

    def tail(self, path: Path | None, now: datetime) -> TranscriptTail:
        tail = Tail(path)
        for row in tail.newest_first():
            event = part(row, "payload")
            kind = event.get("type")
            if kind == "turn_aborted":
                return TranscriptTail(interrupted=event.get("reason") == "interrupted", stopped_at=written_at(row, now))
            if kind == "task_complete":
                at, error = written_at(row, now), part(event, "error")
                return TranscriptTail(outage=_outage(error, at, tail) if error else None, stopped_at=at)
            if kind in ("function_call", "custom_tool_call") or event.get("role") == "assistant":
                break
        return TranscriptTail()

    def cursor(self, path: Path | None) -> str:
        return self.spend_since(path, "")[1]

    def spend_since(self, path: Path | None, cursor: str) -> tuple[Spend, str]:
        if path is None or not path.is_file():
            return Spend(), cursor
        marks, tokens = parse(cursor) or {}, 0
        for file in (path, *_subagents(path)):
            thread, size = file.stem[-ID_LENGTH:], file.stat().st_size
            mark = part(marks, thread)
            if size != mark.get("size") and (now := _running_total(Tail(file))) is not None:
                before = total(mark, "tokens")
                tokens += now - before if now >= before else now  # A total that fell was started again.
                marks[thread] = {"size": size, "tokens": now}
        return Spend(tokens=tokens), json.dumps(marks)


def _running_total(tail: Tail) -> int | None:
    # The record is written as soon as a response ends; the count only after that response's tools have run.
    for marker, keys in (
        (b'"token_usage_record"', ("thread_token_usage",)),
        (b'"token_count"', ("info", "total_token_usage")),
    ):
        for row in tail.newest_first(marker):
            if usage := part(row, "payload", *keys):
                return total(usage, *TOKENS)
    return None


def _subagents(path: Path) -> list[Path]:
    """Rollouts lie in sessions/YYYY/MM/DD, and a subagent's names the session at its start."""
    if len(path.parents) < 4 or path.parents[3].name != "sessions":
        return []
    ours = re.compile(rb'"session_id": ?"' + re.escape(path.stem[-ID_LENGTH:].encode()))
    days = [day for day in path.parents[3].glob("*/*/*") if day >= path.parent]
    started = path.name[: -ID_LENGTH - len(path.suffix)]
    found = []
    for file in (file for day in days for file in day.glob("*.jsonl") if file != path and file.name >= started):
        with suppress(OSError), file.open("rb") as opened:
            if ours.search(opened.readline(HEADER_BYTES)):
                found.append(file)
    return found


def _outage(error: Row, now: datetime, tail: Tail) -> Outage:
    info = error.get("codex_error_info")
    code = next(iter(info), None) if isinstance(info, dict) else info
    outage = classify(str(error.get("message") or ""), now, code if isinstance(code, str) else None)
    # A business plan words a full window so, since credits would lift it early.
    if outage.kind != "usage_limit" and not (outage.kind == "billing" and "out of credits" in outage.message):
        return outage
    limits = part(next(tail.newest_first(b'"rate_limits"'), {}), "payload", "rate_limits")
    full = [window for name in ("primary", "secondary") if (window := part(limits, name)).get("used_percent") == 100]
    ends = [end for window in full if (end := unix_time(window.get("resets_at"))) and end > now]
    return outage.model_copy(update={"kind": "usage_limit", "resets_at": max(ends)}) if ends else outage
