"""The pinned npm builds of both hosts and of srt, installed on first use."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

REPOSITORY = Path(__file__).resolve().parents[2]
PINS = {"@anthropic-ai/claude-code": "2.1.358", "@openai/codex": "0.177.3"}
CACHE = Path(os.environ.get("RIG_CACHE") or Path(tempfile.gettempdir(), "-".join(["hosts", *PINS.values()])))
SRT_PIN = {"@anthropic-ai/sandbox-runtime": "0.0.84"}
SRT_CACHE = CACHE.with_name("-".join(["srt", *SRT_PIN.values()]))
OPENCODE_PIN = {"opencode-ai": "1.19.5"}
OPENCODE_CACHE = CACHE.with_name("-".join(["opencode", *OPENCODE_PIN.values()]))
GEMINI_PIN = {"@google/gemini-cli": "0.72.0"}
GEMINI_CACHE = CACHE.with_name("-".join(["gemini", *GEMINI_PIN.values()]))
# The native programs, because the packages' own launchers want a recent Node.
NATIVE = {"claude": "@anthropic-ai/claude-code-*/claude", "codex": "@openai/codex-*/vendor/*/bin/codex"}
HOSTS = tuple(NATIVE)
OWN_ENVIRONMENT = dict(os.environ)
"""From before any test replaced the home, where npm and pip have their settings."""
REJOIN_NETWORK = []
"""While a test has only loopback, what gives a new process the machine's network back."""


class Unavailable(Exception):
    """This machine cannot run the real hosts."""


@cache
def programs():
    """Each host's program by name. The first call may need the network."""
    _provide(CACHE, PINS)
    found = {name: min(CACHE.glob(f"node_modules/{pattern}"), default=None) for name, pattern in NATIVE.items()}
    if missing := [name for name, path in found.items() if path is None]:
        raise Unavailable(f"npm has no native build of {' or '.join(missing)} for this system")
    return found


@cache
def srt():
    """A folder for PATH with `srt` and its `node`. The first call may need the network."""
    _provide(SRT_CACHE, SRT_PIN)
    folder = SRT_CACHE / "bin"
    folder.mkdir(exist_ok=True)
    node = shutil.which("node", path=OWN_ENVIRONMENT["PATH"])
    for name, program in {"srt": SRT_CACHE / "node_modules/.bin/srt", "node": node}.items():
        with suppress(FileExistsError):
            (folder / name).symlink_to(program)
    return folder


@cache
def opencode():
    """OpenCode's native program. The first call may need the network."""
    _provide(OPENCODE_CACHE, OPENCODE_PIN, "--ignore-scripts")  # Its script only picks a build, and runs it.
    if not (found := min(OPENCODE_CACHE.glob("node_modules/opencode-*-*/bin/opencode"), default=None)):
        raise Unavailable("npm has no native build of opencode for this system")
    return found


@cache
def gemini():
    """The command that starts Gemini CLI. The first call may need the network."""
    _provide(GEMINI_CACHE, GEMINI_PIN, "--ignore-scripts")
    return shlex.join([shutil.which("node", path=OWN_ENVIRONMENT["PATH"]), f"{GEMINI_CACHE}/node_modules/.bin/gemini"])


def run_installer(command):
    """With the machine's network, whichever test is the first to need a download."""
    rejoin = next(iter(REJOIN_NETWORK), None)
    return subprocess.run(command, env=OWN_ENVIRONMENT, capture_output=True, text=True, preexec_fn=rejoin)


def _provide(folder, pins, *flags):
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "install.lock"):
        # npm writes this file last, so an install that was cut short does not count.
        lock = folder / "node_modules/.package-lock.json"
        if not (lock.exists() and all(f'"version": "{version}"' in lock.read_text() for version in pins.values())):
            _install(folder, pins, *flags)


def _install(folder, pins, *flags):
    if not shutil.which("npm"):
        raise Unavailable("npm is not installed")
    packages = [f"{name}@{version}" for name, version in pins.items()]
    install = ["npm", "install", "--prefix", folder, *flags, *packages]
    done = run_installer(install)
    if done.returncode:
        raise Unavailable(f"npm could not install {' '.join(packages)}: {done.stderr[-500:]}")
