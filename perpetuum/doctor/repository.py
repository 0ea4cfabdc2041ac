"""The checkout: locks that were left behind, and loops that cannot go on."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perpetuum.core.errors import PerpetuumError
from perpetuum.doctor.findings import Finding, explained, fault, note, ok
from perpetuum.execution.process import runs_in
from perpetuum.liveness import how_to_go_on, why_dead
from perpetuum.store.catalog import loops_in
from perpetuum.store.place import Place
from perpetuum.system.clock import Clock

STALE_SECONDS = 10


def examine_locks(place: Place, clock: Clock) -> list[Finding]:
    """Only git's can go stale. The system frees ours when their holder dies."""
    locks = [place.git_dir / "index.lock", place.git_dir / "HEAD.lock", place.common_dir / "packed-refs.lock"]
    locks += sorted((place.common_dir / "refs").rglob("*.lock"))
    if not (locks := [lock for lock in locks if lock.exists()]):
        return [ok("no stale locks")]
    if runs_in("git", place.root, place.common_dir.parent):
        cure = "Let that git command finish, and close any editor that it waits for."
        return [note(f"A running git may be holding {lock}.", cure) for lock in locks]
    return [_unheld(lock, clock) for lock in locks]


def examine_loops(place: Place, clock: Clock) -> Iterator[Finding]:
    for loop in loops_in(place, clock):
        try:
            state, name = loop.state, loop.contract.name
            if why := why_dead(loop, state):
                yield note(f"Loop {name} has stopped. {why}", f"To go on: {how_to_go_on(loop, state)}")
        except PerpetuumError as error:
            yield explained(str(error))


def _unheld(lock: Path, clock: Clock) -> Finding:
    remove = f"rm {shlex.quote(str(lock))}"
    if _age(lock, clock) > STALE_SECONDS:
        return fault(f"{lock} was left by a git that no longer runs, and blocks commits.", f"Run: {remove}")
    return note(f"{lock} blocks commits, but it is new: an editor may hold it.", f"If it stays, run: {remove}")


def _age(lock: Path, clock: Clock) -> float:
    with suppress(FileNotFoundError):
        return clock.now().timestamp() - lock.stat().st_mtime
    return 0
