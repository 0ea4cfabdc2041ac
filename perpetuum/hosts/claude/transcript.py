"""Reads the transcript of a Claude Code session. It holds no cost until the session exits."""

import json
from dataclasses import replace
from datetime import datetime
from itertools import islice, takewhile
from pathlib import Path

from perpetuum.core.turn import Outage, Spend
from perpetuum.hosts.base import TranscriptTail
from perpetuum.hosts.outages import classify
from perpetuum.hosts.rows import Follower, Row, Tail, parse, part, total, unix_time, written_at

TOKENS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
INTERRUPTED = "[Request interrupted by user"
OVERRULED = "A hook blocked the turn from ending"
"""The host gives a Stop hook eight more turns in a row without a tool call, and no ninth."""
REMEMBERED_MESSAGES = 2
INTERLEAVED_MESSAGES = 1000
"""Subagents mix their rows, but no message goes on after so many others."""


class Tally:
    """Counts each message once, though each of its blocks is a row that repeats the usage so far."""

    def __init__(self, counted: dict[str, int] | None = None) -> None:
        self.counted = counted or {}
        self.tokens = 0

    def add(self, row: Row) -> None:
        if row.get("type") == "assistant":
            name, tokens = str(part(row, "message").get("id")), total(part(row, "message", "usage"), *TOKENS)
            self.tokens += max(0, tokens - self.counted.get(name, 0))
            self.counted[name] = max(tokens, self.counted.pop(name, 0))
            if len(self.counted) > INTERLEAVED_MESSAGES:
                del self.counted[next(iter(self.counted))]

    def recent(self) -> dict[str, int]:
        return dict(list(self.counted.items())[-REMEMBERED_MESSAGES:])


class ClaudeTranscript:
    """A cursor maps the session's file and each subagent's to an offset and the messages counted last."""

    def tail(self, path: Path | None, now: datetime) -> TranscriptTail:
        tail = Tail(path)
        queue = _queue(tail)
        typed = tuple(str(content) for content in queue if _from_owner(content))
        return replace(_ending(tail, now), queued=typed, task_finished=len(typed) < len(queue))

    def cursor(self, path: Path | None) -> str:
        marks = {}
        for file in _files(path):
            tail, tally = Tail(file), Tally()
            for row in reversed(list(islice(tail.newest_first(b'"usage"'), 20))):
                tally.add(row)
            marks[file.stem] = {"offset": tail.end, "counted": tally.recent()}
        return json.dumps(marks)

    def spend_since(self, path: Path | None, cursor: str) -> tuple[Spend, str]:
        files, marks, tokens = _files(path), parse(cursor) or {}, 0
        if not files:
            return Spend(), cursor
        for file in files:
            follower = Follower(file, total(part(marks, file.stem), "offset"))
            tally = Tally(part(marks, file.stem, "counted"))
            for row in follower.rows(b'"usage"'):
                tally.add(row)
            tokens += tally.tokens
            marks[file.stem] = {"offset": follower.offset, "counted": tally.recent()}
        return Spend(tokens=tokens), json.dumps(marks)


def _files(path: Path | None) -> list[Path]:
    if path is None or not path.is_file():
        return []
    return [path, *sorted(path.with_suffix("").glob("subagents/**/*.jsonl"))]


def _ending(tail: Tail, now: datetime) -> TranscriptTail:
    for row in tail.newest_first():
        if row.get("isSidechain"):
            continue
        if row.get("type") == "user" and text_of(row).startswith(INTERRUPTED):
            return TranscriptTail(interrupted=True, stopped_at=written_at(row, now))
        if row.get("isApiErrorMessage"):
            outage = outage_of(text_of(row), written_at(row, now), row.get("error"), part(row, "quotaLimits"))
            return TranscriptTail(outage=outage, stopped_at=written_at(row, now))
        if row.get("type") == "system" and str(row.get("content")).startswith(OVERRULED):
            return TranscriptTail(capped=True, stopped_at=written_at(row, now))
        # The host also writes rows in the model's name, such as "No response requested."
        if row.get("type") == "assistant" and part(row, "message").get("model") != "<synthetic>":
            break
    return TranscriptTail()


def _queue(tail: Tail) -> list[object]:
    # A prompt is "typed" only when the host is idle. What looks queued before one died with an earlier process.
    rows = takewhile(
        lambda row: row.get("promptSource") != "typed", tail.newest_first(b'"queue-operation"', b'"typed"')
    )
    queue: list[object] = []
    for row in reversed([row for row in rows if row.get("type") == "queue-operation"]):
        operation, content = row.get("operation"), row.get("content")
        if operation == "enqueue":
            queue.append(content)
        elif operation == "popAll":
            queue.clear()
        elif content in queue:
            queue.remove(content)
        elif content is None and queue:
            queue.remove(next(filter(_from_owner, queue), queue[0]))  # The owner goes first.
    return queue


def _from_owner(content: object) -> bool:
    return isinstance(content, str) and not content.startswith("<task-notification>")


def is_from_a_person(path: Path | None, prompt_id: str) -> bool:
    """Or from the program that runs a headless session. False for a prompt that is not found."""
    rows = (row for row in Tail(path).newest_first(b'"promptSource"') if row.get("promptId") == prompt_id)
    return any(row.get("turnOrigin") in ("human", "sdk") and not row.get("isMeta") for row in rows)


def blocks(row: Row) -> list[Row]:
    content = part(row, "message").get("content")
    if isinstance(content, list):
        return [block for block in content if isinstance(block, dict)]
    return [{"type": "text", "text": content or ""}]


def text_of(row: Row) -> str:
    return "\n".join(str(block.get("text")) for block in blocks(row) if block.get("type") == "text")


def outage_of(message: str, now: datetime, code: object, limit: Row) -> Outage:
    """`limit` is the host's record of the subscription's window, which is exact where the message is rounded."""
    rejected = limit.get("status") == "rejected"
    code = "usage_limit_reached" if rejected and code == "rate_limit" else code
    outage = classify(message, now, code if isinstance(code, str) else None)
    if rejected and outage.kind == "usage_limit":
        return outage.model_copy(update={"resets_at": unix_time(limit.get("resetsAt")) or outage.resets_at})
    return outage
