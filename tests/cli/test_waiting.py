import json
import os
from datetime import UTC, datetime, timedelta


class RestlessClock:
    """Moves at every reading, so that a wait can end between any two."""

    def __init__(self):
        self.time = datetime.now(UTC)

    def now(self):
        self.time += timedelta(seconds=7)
        return self.time

    def sleep(self, seconds, wake):
        pass


def test_a_turn_that_waits_for_its_judge_is_never_taken_again(project, perpetuum, monkeypatch):
    overloaded = {"type": "result", "is_error": True, "result": "API Error: 529 Overloaded"}
    (judge := project.outside / "claude").write_text(f"#!/bin/sh\necho '{json.dumps(overloaded)}'\n")
    judge.chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.outside}:{os.environ['PATH']}")
    worker = "test ! -e work && touch work || { touch again; exit 1; }"
    printed = perpetuum("run", "task", "--agent-command", worker, "--judge-host=claude", exits=1, clock=RestlessClock())
    assert not (project.root / "again").exists()
    assert "The judge cannot be reached" in printed
