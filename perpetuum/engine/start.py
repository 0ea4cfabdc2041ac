"""Creates a loop, and hands one to a driver. A start that is refused leaves nothing behind."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from perpetuum.core import events as on
from perpetuum.core.contract import Contract
from perpetuum.core.errors import Obstacle, Refused
from perpetuum.core.phases import Driver
from perpetuum.engine import tickets, worktrees
from perpetuum.engine.baseline import Baseline
from perpetuum.engine.control import configure, drives, note_death
from perpetuum.engine.custody import Custody
from perpetuum.engine.flags import PAUSED, STOP_AFTER_CURRENT, clear_flags
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.owners_environment import OwnersEnvironment
from perpetuum.engine.setting_up import set_up_at_the_start
from perpetuum.execution.process import end_tagged
from perpetuum.gate.memory import forget_runs
from perpetuum.hosts.table import transcript_for
from perpetuum.liveness import expired, how_to_go_on, in_a_turn, process_lives
from perpetuum.ratchet import handover
from perpetuum.ratchet.repository import require_ready
from perpetuum.steering.sync import sync
from perpetuum.store import catalog, tool_paths
from perpetuum.store.loop import Loop, sole_writer
from perpetuum.store.place import Place
from perpetuum.store.register import register
from perpetuum.system.clock import Clock
from perpetuum.workspace import branches
from perpetuum.workspace.starting_branch import owners_branch

ELSEWHERE = "give another loop a checkout of its own: perpetuum run --worktree TASK"


@contextmanager
def creating(
    home: Place,
    clock: Clock,
    contract: Contract,
    imported: Loop | None = None,
    show: Callable[[str], None] = lambda line: None,
) -> Iterator[Loop]:
    """Yields the loop, measured and not yet bound, while this process is its checkout's sole writer."""
    with ExitStack() as held:
        name = imported.name if imported else held.enter_context(catalog.claim_name(home, contract))
        contract = contract.model_copy(update={"name": name, "started_from": owners_branch(home.root, contract)})
        with ExitStack() as undo:
            loop = Loop(home, contract.name, clock)
            if imported:
                sync(imported)
                undo.callback(loop.write_contract, imported.contract)
            else:
                undo.callback(shutil.rmtree, loop.folder, ignore_errors=True)
            place = worktrees.make(home, contract, undo) if contract.settings.worktree else home
            require_free(place, clock, loop.name)
            held.enter_context(sole_writer(place))
            require_free(place, clock, loop.name)
            loop.write_contract(contract.model_copy(update={"git_dir": place.relative_git_dir}))
            _measure(home, loop, undo, show)
            undo.pop_all()
        register(home)
        if place != home:
            worktrees.link_owner_folder(home, loop)
        yield loop


@contextmanager
def continuing(
    home: Place, loop: Loop, contract: Contract, driver: Driver, show: Callable[[str], None]
) -> Iterator[None]:
    """While this process is the sole writer of the loop's checkout, under the contract as it is amended."""
    worktrees.register_again(home, loop)
    with sole_writer(loop.place):
        require_available(loop, driver)
        configure(loop, contract.model_copy(update={"git_dir": loop.contract.git_dir}))
        try:
            worktrees.remake_if_gone(home, loop, show)
        except Obstacle as obstacle:
            raise Refused(str(obstacle)) from obstacle
        yield


def require_free(place: Place, clock: Clock, name: str) -> None:
    other = catalog.active_loop(place, clock)
    if other is None or other.name == name or expired(other, other.state):
        return
    if other.state.phase == "ended":
        _require_turn_over(other)
        return
    note_death(other)
    state = other.state
    cure = "See `perpetuum status`" if state.active else f"Continue it with `{how_to_go_on(other, state)}`"
    raise Refused(
        f"Loop {other.name} is {state.phase} in this checkout. {cure}, end it with `perpetuum cancel`, or {ELSEWHERE}"
    )


def require_available(loop: Loop, driver: Driver) -> None:
    """Two agents never work in one checkout."""
    note_death(loop)
    state = loop.state
    require_free(loop.place, loop.clock, loop.name)
    if state.driver is None or drives(state.driver, driver):
        return
    if state.active and process_lives(state.driver):
        where = "another session" if state.driver.kind == "session" else f"a runner (process {state.driver.pid})"
        raise Refused(f"Loop {loop.name} is at work in {where}. Stop it first with `perpetuum pause`, or {ELSEWHERE}")
    _require_turn_over(loop)


def _require_turn_over(loop: Loop) -> None:
    if in_a_turn(loop, loop.state):
        raise Refused(
            f"The agent of loop {loop.name} is still at work in its session. Let its turn end or press Esc there, "
            f"or {ELSEWHERE}"
        )


def bind(loop: Loop, driver: Driver, *, fresh: bool = False) -> None:
    """The caller is the sole writer. `fresh` is for a loop that this process has just measured."""
    clear_flags(loop, PAUSED, *([STOP_AFTER_CURRENT] if loop.state.phase == "ended" else []))
    if not fresh:
        tickets.forget_reading(loop)
        for each in (loop, *loop.slots):
            forget_runs(each.private)
    register(loop.place)  # The repository may have moved.
    tool_paths.note(loop)
    cursor = transcript_for(driver.host).cursor(Path(driver.transcript)) if driver.transcript else ""
    with loop.locked() as state:
        lost = [on.Lost()] if state.worker.ownership.with_agent and not fresh else []
        loop.place.claim(loop.name, driver.session)
        loop.record(*lost, on.Bound(driver=driver, cursor=cursor), *_cut_off(loop))
        for slot in loop.slots:
            slot.record(*[on.Lost()] * slot.state.worker.ownership.with_agent, *_cut_off(slot))


def _cut_off(loop: Loop) -> list[on.TurnDropped]:
    """A turn on another machine has gone on meanwhile."""
    return [on.TurnDropped(outage=True)] if loop.state.worker.in_turn and not loop.job else []


def _measure(home: Place, loop: Loop, undo: ExitStack, show: Callable[[str], None]) -> None:
    settings, custody = loop.settings, Custody(loop)
    end_tagged(loop.tag)  # A start that was killed may have left a check running.
    try:
        require_ready(custody.checkout)
        if settings.worktree:
            worktrees.prepare(home, loop)
        elif settings.branch:
            undo.enter_context(branches.switched_to(home.root, settings.branch))
        set_up_at_the_start(loop, show)
        kit, position = GateKit(custody, show=show), handover.baseline(custody.checkout)
        Baseline(kit).measure_first(position, OwnersEnvironment(home, kit, position) if settings.worktree else None)
    except Obstacle as obstacle:
        raise Refused(str(obstacle)) from obstacle
