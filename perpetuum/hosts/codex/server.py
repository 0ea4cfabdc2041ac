"""Asks `codex app-server` about Codex's own set-up, at no model cost."""

import json
import os
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from perpetuum.execution import posix
from perpetuum.hosts.rows import Row, parse

TIMEOUT_SECONDS = 15
GREETING: tuple[Row, ...] = (
    {"id": "initialize", "method": "initialize", "params": {"clientInfo": {"name": "perpetuum", "version": "1"}}},
    {"method": "initialized"},
)


def ask(
    questions: Mapping[str, Row], *flags: str, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> dict[str, Row]:
    """Takes parameters by method, and gives answers by method. One that Codex did not give is empty."""
    requests = [*GREETING, *({"id": method, "method": method, "params": questions[method]} for method in questions)]
    answers: dict[str, Row] = {method: {} for method in questions}
    command = ["codex", "app-server", *flags]
    pipe = subprocess.PIPE
    with (
        suppress(OSError),
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=cwd, env=env, **posix.OWN_GROUP
        ) as server,
    ):
        assert server.stdin and server.stdout
        deadline = threading.Timer(TIMEOUT_SECONDS, posix.kill_group, [server.pid])
        deadline.start()
        try:
            os.write(server.stdin.fileno(), "".join(json.dumps(each) + "\n" for each in requests).encode())
            for row in filter(None, map(parse, server.stdout)):
                if row.get("id") in answers:
                    answers[row["id"]] = row
                if all(answers.values()):
                    break
        finally:
            deadline.cancel()
            posix.kill_group(server.pid)
    return answers
