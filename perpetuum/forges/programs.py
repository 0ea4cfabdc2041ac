"""Asks git, ssh or gh for one line. The answer may be a secret, so it passes through no file."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

from perpetuum.execution.process import environment

SECONDS = 20


def answer_of(*command: str, cwd: Path, without: Iterable[str] = ()) -> str:
    """Empty if the program is missing, fails or hangs."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=environment(dict.fromkeys(without)),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.strip()
