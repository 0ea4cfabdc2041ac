"""Plays Claude Code's part: keeps a transcript, and calls the command lines in hooks.json."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.bench import TASK, UNBRAKED, Bench, Timing, edit, expect
from perpetuum.core import events as on
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock

FINAL_MESSAGE = """\
---PERPETUUM_STATUS---
STATUS: IN_PROGRESS
SUMMARY: Parse one more kind of field
NEXT: Take the next failing test
---END_PERPETUUM_STATUS---
"""


@dataclass
class Session:
    bench: Bench
    root: Path
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    pid: int = field(default_factory=os.getpid)

    @property
    def transcript(self) -> Path:
        return self.bench.root / f"{self.id}.jsonl"

    def hook(self, event: str, **fields: Any) -> Timing:
        """Only the first command of an event holds the host up. The waker runs beside it."""
        hooks = json.loads((self.bench.plugin / "hooks/hooks.json").read_text())["hooks"]
        payload = {"session_id": self.id, "transcript_path": str(self.transcript), "cwd": str(self.root)}
        return self.bench.run(
            "sh",
            "-c",
            hooks[event][0]["hooks"][0]["command"],
            cwd=self.root,
            stdin=json.dumps(payload | {"hook_event_name": event, "permission_mode": "acceptEdits"} | fields),
            CLAUDE_PLUGIN_ROOT=str(self.bench.plugin),
            CLAUDE_PROJECT_DIR=str(self.root),
            CLAUDE_PID=str(self.pid),
            CLAUDE_CODE_SESSION_ATTENDED="1",
        )

    def start(self, *options: str) -> str:
        """Returns the first brief."""
        with self.transcript.open("a") as file:
            print(json.dumps({"type": "user", "promptSource": "typed", "message": {"content": TASK}}), file=file)
        return brief_in(self.hook("UserPromptSubmit", prompt=" ".join(("/perpetuum:loop", TASK, *UNBRAKED, *options))))

    def talk(self, size: int) -> None:
        with self.transcript.open("a") as file:
            end = file.tell() + size
            while file.tell() < end:
                file.write(tool_call())

    def turn(self) -> Timing:
        """Changes a file and stops. Only the Stop hook is timed."""
        edit(self.root)
        self.talk(5000)
        timing = self.hook("Stop", last_assistant_message=FINAL_MESSAGE, stop_hook_active=True)
        expect(" kept " in timing.output and bool(brief_in(timing)), f"the Stop hook said {timing.output}")
        return timing

    def age(self, iterations: int) -> None:
        """Repeats the records and the evidence of the last real iteration, all within this hour."""
        loop = Loop(Place.around(self.root), "bench", SystemClock())
        events = [entry.event for entry in loop.entries()]
        starts = [at for at, event in enumerate(events) if isinstance(event, on.TurnStarted)]
        last = loop.state.iterations
        for number in range(last + 1, iterations + 1):
            shutil.copytree(loop.evidence(str(last)), loop.evidence(str(number)), dirs_exist_ok=True)
        model = events[starts[-2] + 1 : starts[-1] + 1]
        loop.record(*(event for number in range(last + 1, iterations + 1) for event in _renumbered(model, number)))
        expect(loop.state.kept == iterations, f"the loop aged to {loop.state.kept} iterations")


def brief_in(timing: Timing) -> str:
    expect("additionalContext" in timing.output, f"a hook gave no brief: {timing.output}")
    return str(json.loads(timing.output)["hookSpecificOutput"]["additionalContext"])


def tool_call() -> str:
    """Two rows, in the shape that both a transcript and the output of `claude -p` have."""
    name = uuid.uuid4().hex
    call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": "pytest"}}
    result = {"type": "tool_result", "tool_use_id": name, "content": "tests/test_parser.py ....\n" * 60}
    rows = (
        {"type": "assistant", "message": {"id": name, "content": [call], "usage": {"output_tokens": 50}}},
        {"type": "user", "message": {"content": [result]}},
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def _renumbered(events: list[on.Event], number: int) -> Iterator[on.Event]:
    tree = hashlib.sha1(str(number).encode()).hexdigest()
    for event in events:
        if isinstance(event, on.Intended | on.Concluded):
            iteration = event.iteration.model_copy(update={"number": number, "label": str(number), "tree": tree})
            yield event.model_copy(update={"iteration": iteration})
        elif isinstance(event, on.TurnStarted):
            yield on.TurnStarted(turn=event.turn.model_copy(update={"label": str(number + 1)}))
        else:
            yield event
