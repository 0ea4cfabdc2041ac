"""Runs a command on this machine, as the owner."""

import os
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

from perpetuum.execution import posix, process, tokens
from perpetuum.execution.base import Command, Cut, Finished

MAX_OUTPUT_BYTES = 1024**3
POLL_SECONDS = 0.1


class LocalExecutor:
    def __init__(self, *tags: str) -> None:
        """Every descendant inherits `tags`, which is how `end_tagged` finds it even after we were killed."""
        self._tags = tags

    def run(self, command: Command) -> Finished:
        own_tag = f"CALL_{os.urandom(8).hex()}"
        tags = {process.TAG_PREFIX + tag: "1" for tag in (*self._tags, own_tag)}
        command.cwd.stat()  # If the repository has moved, making the output's folder would bring its path back.
        command.output.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as files:
            stdin, stdout = command.dialogue or (
                files.enter_context(command.stdin.open("rb")) if command.stdin else subprocess.DEVNULL,
                files.enter_context(command.output.open("wb")),
            )
            child = subprocess.Popen(
                posix.shell(command.line) if isinstance(command.line, str) else command.line,
                cwd=command.cwd,
                env=process.environment({**command.env, **tags}),
                stdin=stdin,
                stdout=stdout,
                stderr=files.enter_context(command.errors.open("wb")) if command.errors else subprocess.STDOUT,
                **posix.OWN_GROUP,
            )
        try:
            cut = _watch(child, command)
        finally:
            if child.returncode is None or not command.leaves_daemons:
                _end(child, own_tag, command.interrupt_first)
            for log in filter(None, (command.output, command.errors)):
                tokens.blot_out(log)
        return Finished(child.wait(), cut)


def _watch(child: subprocess.Popen[bytes], command: Command) -> Cut | None:
    started, outputs = time.monotonic(), (command.output, command.errors or command.output)
    # Popen.wait with a timeout polls, which would add its naps to every quick command.
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    while True:
        waiter.join(POLL_SECONDS)
        if not waiter.is_alive():
            return None
        if command.stop():
            return "stopped"
        if command.timeout and time.monotonic() - started > command.timeout:
            return "timeout"
        if any(path.exists() and path.stat().st_size > MAX_OUTPUT_BYTES for path in outputs):
            return "output"


def _end(child: subprocess.Popen[bytes], tag: str, interrupt_first: bool) -> None:
    if interrupt_first and child.returncode is None:
        posix.interrupt_group(child.pid)  # The child may be a launcher.
        with suppress(subprocess.TimeoutExpired):
            child.wait(process.GRACE_SECONDS)
    process.end_tagged(tag, child.pid if child.returncode is None else None)
    process.end_group(child.pid)  # A process that is just starting a program shows no environment, and so no tag.
