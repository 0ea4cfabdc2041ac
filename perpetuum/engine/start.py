"""Creates a loop, and hands one to a driver. A start that is refused leaves nothing behind."""

import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from perpetuum.core import events as on
from perpetuum.core.contract import Contract
from perpetuum.core.errors import Obstacle, PerpetuumError, Refused
from perpetuum.core.phases import Driver
from perpetuum.core.text import one_line
from perpetuum.engine.baseline import Baseline
from perpetuum.engine.control import drives, note_death
from perpetuum.engine.custody import Custody
from perpetuum.engine.flags import PAUSED, STOP_AFTER_CURRENT, clear_flags
from perpetuum.engine.gate_kit import GateKit
from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.process import end_tagged
from perpetuum.hosts.table import transcript_for
from perpetuum.liveness import expired, how_to_go_on, in_a_turn, process_lives
from perpetuum.ratchet import handover
from perpetuum.ratchet.repository import require_ready
from perpetuum.steering.sync import sync
from perpetuum.store import catalog
from perpetuum.store.loop import Loop, make_owner_root, sole_writer
from perpetuum.store.place import Place
from perpetuum.system.clock import Clock
from perpetuum.system.files import read_tail
from perpetuum.workspace import branches
from perpetuum.workspace.copier import INCLUDE_BYTES
from perpetuum.workspace.surroundings import INCLUDE_FILE, copy_included, included_patterns

SETUP_SECONDS = 3600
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
        contract = contract.model_copy(update={"name": name})
        with ExitStack() as undo:
            loop = Loop(home, contract.name, clock)
            if imported:
                sync(imported)
                undo.callback(loop.write_contract, imported.contract)
            else:
                undo.callback(shutil.rmtree, loop.folder, ignore_errors=True)
            place = _new_worktree(home, contract, undo) if contract.settings.worktree else home
            require_free(place, clock, loop.name)
            held.enter_context(sole_writer(place))
            require_free(place, clock, loop.name)
            loop.write_contract(contract.model_copy(update={"git_dir": place.relative_git_dir}))
            if place != home:
                _copy_included(home, place, contract)
            _measure(loop, undo, show)
            undo.pop_all()
        catalog.register(home)
        if place != home:
            _link_owner_folder(home, loop)
        yield loop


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
    cursor = transcript_for(driver.host).cursor(Path(driver.transcript)) if driver.transcript else ""
    with loop.locked() as state:
        lost = [on.Lost()] if state.worker.ownership.with_agent and not fresh else []
        cut_off = [on.TurnDropped(outage=True)] if state.worker.in_turn else []
        loop.place.claim(loop.name, driver.session)
        loop.record(*lost, on.Bound(driver=driver, cursor=cursor), *cut_off)


def _measure(loop: Loop, undo: ExitStack, show: Callable[[str], None]) -> None:
    settings, root, custody = loop.settings, loop.place.root, Custody(loop)
    end_tagged(loop.tag)  # A start that was killed may have left a check running.
    try:
        require_ready(custody.checkout)
        if settings.worktree and settings.setup:
            _set_up(loop, settings.setup)
        elif settings.branch and not settings.worktree:
            undo.enter_context(branches.switched_to(root, settings.branch))
        Baseline(GateKit(custody, show=show)).measure_first(handover.baseline(custody.checkout))
    except Obstacle as obstacle:
        raise Refused(str(obstacle)) from obstacle


def _copy_included(home: Place, worktree: Place, contract: Contract) -> None:
    listed = read_tail(home.root / INCLUDE_FILE, INCLUDE_BYTES).encode()
    copy_included(home.root, worktree.root, included_patterns(contract.settings.copy, listed))


def _set_up(loop: Loop, command: str) -> None:
    output = loop.evidence("baseline") / "setup.log"
    finished = LocalExecutor(loop.tag).run(Command(command, loop.place.root, output, SETUP_SECONDS))
    if not finished.ok:
        how = "ran out of time" if finished.cut else f"ended with status {finished.status}"
        raise Refused(f"--setup {how}: {one_line(read_tail(output, 600), 600)} Correct it, and start again.")


def _new_worktree(home: Place, contract: Contract, undo: ExitStack) -> Place:
    """Outside the checkout, where no test runner or editor of the owner's stumbles on it."""
    from platformdirs import user_data_path

    repository = f"{home.root.name}-{zlib.crc32(bytes(home.common_dir)):08x}"
    path = user_data_path("perpetuum") / "worktrees" / repository / contract.name
    branch = contract.settings.branch or f"perpetuum/{contract.name}"
    undo.enter_context(branches.worktree_added(home.root, path, branch))
    return Place.around(path)


def _link_owner_folder(home: Place, loop: Loop) -> None:
    with suppress(OSError, PerpetuumError):
        (make_owner_root(home) / loop.name).symlink_to(loop.make_owner_folder())
