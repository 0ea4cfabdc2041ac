"""Runs --setup."""

import threading
from collections.abc import Callable

from perpetuum.core.errors import Interrupted, Refused
from perpetuum.core.text import one_line
from perpetuum.engine.announcing import announce
from perpetuum.engine.executors import executor_for
from perpetuum.execution.base import Command
from perpetuum.gate.excerpts import excerpt
from perpetuum.store.loop import Loop
from perpetuum.workspace.base import working_folder

SETUP_SECONDS = 3600
_ONE_AT_A_TIME = threading.Lock()
"""Installers that run at once in several worktrees trip over what those share, such as git's configuration."""


def set_up_at_the_start(loop: Loop, show: Callable[[str], None]) -> None:
    """In the owner's own checkout, only if the project has not been installed there."""
    if not (settings := loop.settings).setup:
        return
    from perpetuum.onboarding.project_setup import suggestions_for

    is_needed = settings.worktree or not suggestions_for(loop.place.root, settings.dir).is_installed
    if is_needed and (fault := set_up(loop, "baseline", show)):
        raise Refused(f"{fault} Correct it, and start again.")


def set_up(loop: Loop, label: str, show: Callable[[str], None], stop: Callable[[], bool] = lambda: False) -> str:
    """Returns what went wrong, if anything did."""
    if not (line := loop.settings.setup):
        return ""
    folder, output = working_folder(loop.place.root, loop.settings), loop.evidence(label) / "setup.log"
    with announce(loop, show, "running --setup"), _ONE_AT_A_TIME:
        finished = executor_for(loop).run(Command(line, folder, output, SETUP_SECONDS, stop=stop))
    if finished.cut == "stopped":
        raise Interrupted
    how = "ran out of time" if finished.cut else f"ended with status {finished.status}"
    return "" if finished.ok else f"--setup {how}: {one_line(excerpt(output, 600), 640)}"
