"""Runs a command in `srt`, Anthropic's sandbox runtime."""

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from perpetuum.core.errors import Obstacle
from perpetuum.core.text import one_line
from perpetuum.execution import posix
from perpetuum.execution.base import Command, Executor, Finished
from perpetuum.execution.process import environment
from perpetuum.execution.sandbox.bounds import ALWAYS_OPEN, Bounds, Scratch, scratch
from perpetuum.execution.sandbox.loopback import relay_line
from perpetuum.system.files import read_tail

NOT_INSTALLED = "`srt` is not on PATH."
ENDED_FROM_OUTSIDE = 143


class CannotStart(Obstacle):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The sandbox did not start, so nothing ran: {cause} For the cure, type `perpetuum doctor`.")
        self.cause = cause


class SrtExecutor:
    def __init__(self, inner: Executor, bounds: Bounds) -> None:
        self._inner, self._bounds = inner, bounds

    def run(self, command: Command) -> Finished:
        command.cwd.stat()
        bounds = self._bounds
        command = command._replace(env={**bounds.variables, **command.env})
        path = _out_of_reach(os.get_exec_path(), bounds)
        if not (srt := shutil.which("srt", path=path)):
            raise CannotStart(NOT_INSTALLED)
        with scratch() as folders:
            settings, script, status = (folders.private / name for name in ("settings.json", "run.sh", "status"))
            status.touch()
            settings.write_text(json.dumps(srt_settings(bounds, folders.temporary, status, *command.scratch)))
            script.write_bytes(os.fsencode(_script(command, folders, status)))
            # Where srt starts, it makes placeholders for files such as .bashrc, so it never starts in a checkout.
            # Nor does it get the command's variables, by which node would load a file that the command can write.
            outside = command._replace(
                line=[srt, "--settings", str(settings), "-c", shlex.join(posix.shell(f". {shlex.quote(str(script))}"))],
                cwd=folders.private,
                env={"PATH": path, "NODE_OPTIONS": None, "TMPDIR": str(folders.private)},
            )
            return _as_reported(self._inner.run(outside), read_tail(status, 20).split(), command)


def srt_settings(bounds: Bounds, *also_writable: Path) -> dict[str, Any]:
    """Claude Code's sandbox is built on srt, and takes these too."""
    domains = [f"[{host}]" if ":" in host else host for host in (*ALWAYS_OPEN, *bounds.domains)]
    return {
        "network": {"allowedDomains": domains, "deniedDomains": [], "allowLocalBinding": True},
        "filesystem": {
            "allowWrite": [str(path) for path in (bounds.checkout, *bounds.writable, *also_writable)],
            "denyWrite": [str(path) for path in (*bounds.read_only, *bounds.unreadable)],
            "denyRead": [str(path) for path in bounds.unreadable],
        },
    }


def _out_of_reach(folders: list[str], bounds: Bounds) -> str:
    """A PATH for srt, which looks up its helpers outside the sandbox."""
    resolved = {folder: Path(folder).resolve() for folder in folders if Path(folder).is_absolute()}
    return os.pathsep.join(folder for folder, real in resolved.items() if not real.is_relative_to(bounds.checkout))


def _script(command: Command, folders: Scratch, status: Path) -> str:
    wanted = environment(command.env)
    names = (name for name in (*command.env, "PATH", "NODE_OPTIONS") if wanted.get(name) != _ours(name))
    changes = {name: wanted.get(name) for name in names} | {"TMPDIR": str(folders.temporary)}
    line = posix.shell(command.line) if isinstance(command.line, str) else command.line
    return "\n".join(
        (
            f"echo started > {shlex.quote(str(status))}",
            relay_line(),
            f"cd {shlex.quote(str(command.cwd))} && {shlex.join(posix.with_variables(changes, line))}",
            f"echo started $? > {shlex.quote(str(status))}\n",
        )
    )


def _ours(name: str) -> str | None:
    """The value that a variable has inside unless we set it. One that we leave alone keeps srt's, such as a proxy."""
    return None if name in ("PATH", "NODE_OPTIONS") else os.environ.get(name)


def _as_reported(finished: Finished, words: list[str], command: Command) -> Finished:
    """srt itself exits with 0 when a signal ends its child, which would pass for a green check."""
    if finished.cut:
        return finished
    if not words:
        raise CannotStart(one_line(read_tail(command.errors or command.output, 400), 400))
    return Finished(int(words[-1]) if words[-1].isdecimal() else ENDED_FROM_OUTSIDE, None)
