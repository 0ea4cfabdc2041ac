"""What the examinations of both hosts share."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.doctor.findings import Finding, fault, note

PATIENCE_SECONDS = 30
LOOP_PLUGIN = re.compile(r"ralph|loop|autopilot", re.IGNORECASE)


@contextmanager
def scratch_home(variable: str, home: Path, *patterns: str) -> Iterator[dict[str, str]]:
    """An environment in which a host sees a copy of its settings, because both write there even to answer a question.

    Logins are not copied, and git cannot fetch, so no marketplace updates itself.
    """
    with TemporaryDirectory(prefix="perpetuum-doctor-", ignore_cleanup_errors=True) as scratch:
        for found in (found for pattern in patterns for found in home.glob(pattern)):
            copy = Path(scratch, found.relative_to(home))
            copy.parent.mkdir(parents=True, exist_ok=True)
            if found.is_dir():
                shutil.copytree(found, copy, symlinks=True)
            else:
                shutil.copyfile(found, copy)
        yield {**os.environ, variable: scratch, "GIT_ALLOW_PROTOCOL": "none"}


def ask(command: list[str], cwd: Path, env: dict[str, str]) -> str:
    """What a host prints. Raises OSError, with its complaint, if it fails."""
    try:
        done = subprocess.run(
            command, cwd=cwd, env=env, input="", capture_output=True, errors="replace", timeout=PATIENCE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"`{' '.join(command)}` gave no answer in {PATIENCE_SECONDS} seconds") from None
    if done.returncode:
        raise OSError(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()[-300:]}")
    return done.stdout


def is_our_plugin(plugin: str) -> bool:
    return plugin.partition("@")[0] == "perpetuum"


def not_installed(host: str, install: str) -> Finding:
    return note(f"The plugin is not installed in {host}. `perpetuum run` works without it.", install)


def rival(host: str, plugin: str, disable: str) -> Finding:
    """Many a Stop hook only rings a bell, so only a plugin that is named like a loop is a fault."""
    if LOOP_PLUGIN.search(plugin):
        return fault(f"{plugin} is another loop plugin in {host}, and would fight over the Stop hook.", disable)
    return note(f"{plugin} has a Stop hook in {host} too. If it keeps the agent going, it fights a loop.", disable)
