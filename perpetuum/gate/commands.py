"""What the checks and the metric share: the care around running the owner's commands, and words for their faults."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from perpetuum.core.contract import Settings
from perpetuum.core.durations import show_duration
from perpetuum.core.errors import Interrupted
from perpetuum.core.position import Change
from perpetuum.core.text import one_line
from perpetuum.execution.base import Command, Finished
from perpetuum.execution.local import MAX_OUTPUT_BYTES
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.workspace.base import working_folder


def run(line: str, terms: Terms, tools: Tools, output: Path, **how: Any) -> Finished:
    timeout = terms.settings.check_timeout.total_seconds()
    folder = working_folder(tools.workspace.root, terms.settings)
    finished = tools.executor.run(Command(line, folder, output, timeout, stop=tools.stop, **how))
    if finished.cut == "stopped":
        raise Interrupted
    return finished


@contextmanager
def measuring(verdict: Verdict, tools: Tools, *, at_baseline: bool) -> Iterator[None]:
    forget_bytecode(verdict.trees.changes, tools.workspace.root)
    try:
        yield
    finally:
        forget_bytecode(verdict.trees.changes, tools.workspace.root)
    tools.workspace.ignored.after_commands(verdict.measured, at_baseline=at_baseline)


def forget_bytecode(changes: Sequence[Change], root: Path) -> None:
    """Python trusts bytecode whose source has the same size and second, as a quick edit or restore leaves it."""
    for source in (root / change.path for change in changes if change.path.endswith(".py")):
        with suppress(OSError):
            for cached in (source.parent / "__pycache__").glob(f"{glob.escape(source.stem)}.*.pyc"):
                cached.unlink()


def breakdown(finished: Finished, settings: Settings) -> tuple[str, str] | None:
    """What happened, and the owner's cure, if the command gave no verdict at all."""
    if finished.cut == "timeout":
        cause = f"did not finish within {show_duration(settings.check_timeout)}"
        return cause, "Turn off any watch mode, or raise --check-timeout."
    if finished.cut:
        return f"printed over {MAX_OUTPUT_BYTES // 1024**2:,} MB", "Make it print less."
    if finished.status == 126:
        return "cannot be run (exit status 126)", "Make it executable with chmod +x, or name its interpreter."
    if finished.status == 127:
        return "names a command that was not found (exit status 127)", "Install it, or give its whole path."
    return None


def quoted(command: str) -> str:
    return f"`{one_line(command, 80)}`"
