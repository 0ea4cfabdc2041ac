"""What the owner's commands do to a loop, from whichever process."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from traceback import format_exception

from perpetuum.core import events as on
from perpetuum.core.contract import Contract
from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.core.options import FIXED, option, overlay, require_coherent, show_value
from perpetuum.core.phases import Driver
from perpetuum.core.state import State
from perpetuum.engine.custody import Custody
from perpetuum.engine.flags import PAUSED, clear_flags
from perpetuum.engine.spending import count_orphan
from perpetuum.engine.tickets import forget_reading
from perpetuum.execution.process import end_tagged
from perpetuum.gate.memory import forget_runs
from perpetuum.hosts.table import transcript_for
from perpetuum.liveness import in_a_turn, process_lives, still_holds_checkout, why_dead
from perpetuum.store.loop import Loop, sole_writer
from perpetuum.system.files import write_atomically

COMMIT_SECONDS = 10
NEED_FOUR_RULES = ("final_check", "hidden")


def note_death(loop: Loop) -> None:
    """Before anything else is recorded, so that the time it lay dead is not charged to --max-time."""
    with loop.locked() as state:
        if why := why_dead(loop, state):
            loop.record(on.Lost(), *_uncounted(state), on.Paused(cause="fault", why=why))


def _uncounted(state: State) -> list[on.Spent]:
    """What a session spent in a turn that never reached its Stop hook."""
    if not (state.driver and state.driver.transcript and state.worker.in_turn):
        return []
    spend, cursor = transcript_for(state.driver.host).spend_since(Path(state.driver.transcript), state.worker.cursor)
    return [on.Spent(spend=spend, cursor=cursor)]


def cancel(loop: Loop, *, after_current: bool = False) -> None:
    with loop.locked() as state:
        if after_current and state.active and (state.worker.turn or state.busy_slots or state.finished_items):
            loop.record(on.StopRequested())
            return
        loop.record(on.Ended(reason="cancelled", why="Cancelled by the owner."))
    if not process_lives(loop.state.driver):
        for each in (loop, *loop.slots):
            count_orphan(each)
        for tag in (loop.tag, loop.poll_tag):
            end_tagged(tag)
    else:  # A commit that is under way is stopped, or else counted.
        loop.clock.sleep(
            COMMIT_SECONDS, lambda: loop.state.worker.intent is None or not process_lives(loop.state.driver)
        )
    settle(loop)


def pause(loop: Loop) -> None:
    loop.record(on.Paused(cause="owner", why="Paused by the owner."))
    settle(loop)


def await_release(loop: Loop) -> None:
    while still_holds_checkout(loop, loop.state):
        loop.clock.sleep(1, lambda: not any(each.ownership.with_agent for each in loop.state.workers))
        settle(loop)
    settle(loop)


def resume(loop: Loop) -> None:
    clear_flags(loop, PAUSED)
    for each in (loop, *loop.slots):
        forget_runs(each.private)
    forget_reading(loop)
    loop.record(on.Resumed())


def settle(loop: Loop) -> None:
    """Lets go for a loop that has no driver at work to do so."""
    with suppress(PerpetuumError), sole_writer(loop.place, patience=0):
        if not in_a_turn(loop, loop.state):
            for each in (loop, *loop.slots):
                if each.state.worker.ownership.with_agent:
                    each.record(on.Lost())
            Custody(loop).let_go()
            clear_slots(loop)
            free_checkout(loop)


def clear_slots(loop: Loop) -> None:
    if loop.state.slots and loop.state.phase == "ended":
        from perpetuum.engine import slots

        slots.clear_up(loop)
        slots.sweep_remote(loop)


def free_checkout(loop: Loop) -> None:
    if loop.state.phase == "ended":
        loop.place.free(loop.name)


def amended(contract: Contract, values: Mapping[str, object], source: str) -> Contract:
    for key in sorted(FIXED & values.keys()):
        if values[key] != getattr(contract.settings, key) and key != "name":
            raise Refused(f"{option(key)} is fixed when a loop starts. To change it, start a new loop with a task.")
    values = {key: value for key, value in values.items() if key not in FIXED}
    settings = overlay(contract.settings, values)
    require_coherent(settings)
    if settings.in_slots != contract.settings.in_slots or (settings.workers > 1 and not settings.in_slots):
        how = "several workers, so it needs at least 2" if contract.settings.in_slots else "one worker in one checkout"
        raise Refused(f"Loop {contract.name} began with {how}. To change that, start a new loop.")
    if newer := [] if contract.four_rules else [key for key in NEED_FOUR_RULES if getattr(settings, key)]:
        raise Refused(f"Loop {contract.name} began before {option(newer[0])} existed. To use it, start a new loop.")
    sources = contract.sources | dict.fromkeys(values, source)
    return contract.model_copy(update={"settings": settings, "sources": sources})


def configure(loop: Loop, contract: Contract) -> None:
    with loop.locked():
        before = dict(loop.settings)
        changes = {
            key: "changed" if key.startswith("notify") else show_value(value)
            for key, value in contract.settings
            if value != before[key]
        }
        if changes:
            loop.write_contract(contract)
            loop.record(on.Configured(changes=changes))


def drives(driver: Driver | None, other: Driver) -> bool:
    """Whether both are the same session, or the same process."""
    if driver is None or driver.kind != other.kind:
        return False
    if other.kind == "session":  # One session can be opened in a second terminal.
        return bool(other.session) and (driver.session, driver.pid) == (other.session, other.pid)
    return driver == other


def pause_for_fault(loop: Loop, why: str, fault: Exception) -> None:
    """Keeps the traceback, for a bug report."""
    loop.record(on.Lost(), on.Paused(cause="fault", why=why))
    with suppress(OSError):
        write_atomically(loop.folder / "fault.txt", "".join(format_exception(fault)))
