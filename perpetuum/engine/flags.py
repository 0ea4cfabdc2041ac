"""The empty files `.paused` and `.stop_after_current`, which work like the commands."""

from perpetuum.core.events import Paused, Resumed, StopRequested
from perpetuum.engine.tickets import forget_reading
from perpetuum.gate.memory import forget_runs
from perpetuum.store.loop import Loop

PAUSED = ".paused"
STOP_AFTER_CURRENT = ".stop_after_current"


def flags_changed(loop: Loop) -> bool:
    return bool(_events(loop))


def read_flags(loop: Loop) -> None:
    if flags_changed(loop):
        with loop.locked():
            loop.record(*_events(loop))


def clear_flags(loop: Loop, *names: str) -> None:
    for name in names:
        (loop.owner_folder / name).unlink(missing_ok=True)


def _events(loop: Loop) -> list[Paused | Resumed | StopRequested]:
    state, folder = loop.state, loop.owner_folder
    if state.phase == "ended":
        return []
    events: list[Paused | Resumed | StopRequested] = []
    if not state.stop_after_current and (folder / STOP_AFTER_CURRENT).exists():
        events.append(StopRequested())
    if (folder / PAUSED).exists():
        if state.active:
            events.append(Paused(cause="flag", why=f"The file {PAUSED} is in the loop's folder."))
    elif state.pause_cause == "flag":
        forget_runs(loop.folder)
        forget_reading(loop)
        events.append(Resumed())
    return events
