"""The pinned npm builds of both hosts, installed on first use."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from filelock import FileLock

REPOSITORY = Path(__file__).resolve().parents[2]
PINS = {"@anthropic-ai/claude-code": "2.1.358", "@openai/codex": "0.177.3"}
CACHE = Path(os.environ.get("RIG_CACHE") or Path(tempfile.gettempdir(), "-".join(["hosts", *PINS.values()])))
# The native programs, because the packages' own launchers want a recent Node.
NATIVE = {"claude": "@anthropic-ai/claude-code-*/claude", "codex": "@openai/codex-*/vendor/*/bin/codex"}
HOSTS = tuple(NATIVE)
OWN_ENVIRONMENT = dict(os.environ)
"""From before any test replaced the home, where npm and pip have their settings."""


class Unavailable(Exception):
    """This machine cannot run the real hosts."""


@cache
def programs():
    """Each host's program by name. The first call may need the network."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "install.lock"):
        if not _installed():
            _install()
    found = {name: min(CACHE.glob(f"node_modules/{pattern}"), default=None) for name, pattern in NATIVE.items()}
    if missing := [name for name, path in found.items() if path is None]:
        raise Unavailable(f"npm has no native build of {' or '.join(missing)} for this system")
    return found


def _installed():
    # npm writes this file last, so an install that was cut short does not count.
    lock = CACHE / "node_modules/.package-lock.json"
    return lock.exists() and all(f'"version": "{version}"' in lock.read_text() for version in PINS.values())


def _install():
    if not shutil.which("npm"):
        raise Unavailable("npm is not installed")
    packages = [f"{name}@{version}" for name, version in PINS.items()]
    install = ["npm", "install", "--prefix", CACHE, *packages]
    done = subprocess.run(install, env=OWN_ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"npm could not install the hosts: {done.stderr[-500:]}")
