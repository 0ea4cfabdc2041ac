"""The parts that every step of the ratchet works with, and the clean-up after a step that was killed."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.position import Position
from perpetuum.execution.process import runs_in
from perpetuum.ratchet.exclusions import Exclusions
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.history import History
from perpetuum.ratchet.index import OwnersIndex
from perpetuum.ratchet.objects import Deltas, Objects
from perpetuum.ratchet.pins import Pins
from perpetuum.ratchet.restore import Restorer
from perpetuum.ratchet.snapshot import Snapshotter
from perpetuum.system.files import signature

REF_LOCK_SECONDS = 1.0
P = ParamSpec("P")
R = TypeVar("R")


class Checkout:
    def __init__(self, root: Path, git_dir: Path, folder: Path, loop: str, slot: int = 0) -> None:
        """`git_dir` is this worktree's. `folder` is private to the ratchet, inside git's common directory."""
        self.root, self.folder, self.loop = root, folder, loop
        self.slot = slot
        self.git = Git(root, folder)
        self.objects = Objects(self.git, folder)
        self.history = History(self.git, git_dir)
        self.index = OwnersIndex(self.objects, git_dir, folder)
        self.snapshots = Snapshotter(self.objects, self.index.file, folder)

    def pins(self) -> Pins:
        return Pins(self.objects, self.history, self.loop, self.slot)

    @contextmanager
    def exclusions(self) -> Iterator[Exclusions]:
        exclusions = Exclusions.load(self.folder)
        yield exclusions
        exclusions.save(self.folder)

    def owners_work(self, position: Position) -> Deltas:
        """The owner's uncommitted changes to the working tree."""
        return self.objects.diff(position.gated or position.head, position.tree)

    def patch(self, old: str, new: str, limit: int) -> str:
        return self.git.patch("diff-tree", "-r", "--end-of-options", old, new, limit=limit)

    def undo(self, deltas: Deltas, exact: str | None) -> None:
        if deltas:
            Restorer(self.objects, self.loop).undo(deltas, exact, Exclusions.load(self.folder).sparse)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A marker that is still there tells the next step that this one was killed."""
        marker = self.folder / "busy"
        if not self.root.is_dir():  # Or its folders would be made again.
            raise CheckoutTrouble(f"The folder {self.root} is gone. Put it back.")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if marker.exists():
                self._clean_up(since=marker.stat().st_mtime_ns)
            marker.touch()
            try:
                yield
            except Exception:
                self.index.remove_stale_lock()
                marker.unlink(missing_ok=True)
                raise
            marker.unlink()
        except OSError as error:
            raise CheckoutTrouble(
                f"A file could not be read or written: {error}. Check the free space and the permissions."
            ) from error

    def recover(self) -> None:
        """From a step that was killed, if there was one."""
        if (self.folder / "busy").exists():
            with self.writing():
                pass

    def _clean_up(self, since: int) -> None:
        self.git.await_orphans()
        self.index.remove_stale_lock()
        self.snapshots.forget()
        shutil.rmtree(self.objects.scratch_folder, ignore_errors=True)
        common = self.history.common_dir
        private = [path.with_suffix(".lock") for path in (self.snapshots.index, self.index.next)]
        for lock in (*private, *(common / "refs/perpetuum" / self.loop).rglob("*.lock")):
            lock.unlink(missing_ok=True)
        # Git holds these for an instant. One that dates from our killed step and then stays is that step's.
        shared = [self.history.git_dir / "HEAD.lock", common / f"{self.history.branch()}.lock"]
        shared += [common / "packed-refs.lock", common / "packed-refs.new"]
        shared += (common / "refs/heads/perpetuum").glob(f"{self.loop}.*.lock")
        found = {lock: signature(lock) for lock in shared if lock.exists()}
        if found:
            time.sleep(REF_LOCK_SECONDS)
        places = (self.root.resolve(), common.resolve().parent)
        for lock, seen in found.items():
            if seen and seen == signature(lock) and lock.stat().st_mtime_ns >= since and not runs_in("git", *places):
                lock.unlink()


def writes(function: Callable[Concatenate[Checkout, P], R]) -> Callable[Concatenate[Checkout, P], R]:
    """For each function that writes to a checkout."""

    def guarded(checkout: Checkout, /, *arguments: P.args, **options: P.kwargs) -> R:
        with checkout.writing():
            return function(checkout, *arguments, **options)

    return guarded
