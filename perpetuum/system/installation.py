"""Where this copy of perpetuum lives, and how to start it again."""

import shlex
import shutil
import site
import subprocess
import sys
from functools import cache
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from perpetuum.core.errors import Refused

PACKAGE = Path(__file__).resolve().parents[1]
LAUNCHER = PACKAGE.parent / "hooks" / "launcher" / "launch.py"
EXTRA_MODULES = {"board": ("textual",), "notify": ("apprise",), "acp": ("acp",), "fleet": ("temporalio",)}


def templates_dir() -> Path:
    in_wheel = PACKAGE / "templates"
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent / "templates"


def own_command() -> list[str]:
    """The argv prefix that runs our command line with this interpreter."""
    return [sys.executable, "-I", str(PACKAGE / "__main__.py")]


@cache
def shell_program() -> str:
    """What starts our command line in the owner's shell. Someone with only the plugin has no `perpetuum` there."""
    found, script = shutil.which("perpetuum"), PACKAGE.parent / "bin" / "perpetuum"
    if found and "plugins" not in Path(found).parts:  # A host puts a plugin's folder on its own PATH alone.
        return "perpetuum"
    return shlex.join([str(script)] if script.exists() else own_command())


def guard_command(folder: Path) -> tuple[str, ...]:
    """The argv of the PreToolUse hook that a runner hands to its worker."""
    return (*own_command(), "--consent-guard", str(folder))


def require_extra(extra: Literal["board", "notify", "acp", "fleet"]) -> None:
    """Make the extra importable. Only the launcher's private environment is ours to install into."""
    if all(find_spec(module) for module in EXTRA_MODULES[extra]):
        return
    if not (Path(sys.prefix, "perpetuum-ready").exists() and LAUNCHER.exists()):
        raise Refused(
            f"This needs the '{extra}' extra, which {sys.executable} does not have. "
            f'In your clone of perpetuum, run: pip install ".[{extra}]"'
        )
    command = [sys.executable, "-I", str(LAUNCHER), "extra", extra]
    installed = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    if installed.returncode:
        raise Refused(installed.stdout.strip() or f"Installing the '{extra}' extra was cut short. Try again.")
    site.addsitedir(installed.stdout.strip())
    invalidate_caches()
