"""What the checks and the metric share: the care around running the owner's commands, and words for their faults."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from perpetuum.core.contract import Settings
from perpetuum.core.durations import show_duration
from perpetuum.core.text import one_line
from perpetuum.gate import ignored
from perpetuum.gate.trial import Trial
from perpetuum.system.process import MAX_OUTPUT_BYTES, Finished


@contextmanager
def measuring(trial: Trial, *, at_baseline: bool) -> Iterator[None]:
    forget_bytecode(trial)
    try:
        yield
    finally:
        forget_bytecode(trial)
    ignored.Watch(trial.loop, trial.ratchet).after_commands(trial.standing, at_baseline=at_baseline)


def forget_bytecode(trial: Trial) -> None:
    """Python trusts bytecode whose source has the same size and second, as a quick edit or restore leaves it."""
    for source in (trial.root / change.path for change in trial.attempt.changes if change.path.endswith(".py")):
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
