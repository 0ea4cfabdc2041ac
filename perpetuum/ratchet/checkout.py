"""The parts that every step of the ratchet works with, and the clean-up after a step that was killed."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perpetuum.core.errors import Obstacle
from perpetuum.core.position import Position
from perpetuum.ratchet.command import Git
from perpetuum.ratchet.history import History
from perpetuum.ratchet.objects import Deltas, Objects, signature
from perpetuum.ratchet.outside import Outside
from perpetuum.ratchet.pins import Pins
from perpetuum.ratchet.restore import Restorer
from perpetuum.ratchet.snapshot import Camera
from perpetuum.ratchet.staging import Staging

REF_LOCK_SECONDS = 1.0


class Checkout:
    def __init__(self, root: Path, git_dir: Path, folder: Path, loop: str) -> None:
        self.root, self.folder, self.loop = root, folder, loop
        self.git = Git(root, folder)
        self.objects = Objects(self.git, folder)
        self.history = History(self.git, git_dir)
        self.staging = Staging(self.objects, git_dir, folder)
        self.camera = Camera(self.objects, self.staging.file, folder)

    def pins(self) -> Pins:
        return Pins(self.objects, self.history, self.loop)

    @contextmanager
    def outside(self) -> Iterator[Outside]:
        outside = Outside.load(self.folder)
        yield outside
        outside.save(self.folder)

    def owners_work(self, position: Position) -> Deltas:
        """The owner's uncommitted changes to the working tree."""
        return self.objects.diff(position.gated or position.head, position.tree)

    def undo(self, deltas: Deltas, exact: str | None) -> None:
        if deltas:
            Restorer(self.objects, self.loop).undo(deltas, exact, Outside.load(self.folder).sparse)

    @contextmanager
    def step(self) -> Iterator[None]:
        """Wraps each step that writes. A marker that is still there tells the next step that this one was killed."""
        marker = self.folder / "busy"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if marker.exists():
                self._clean_up(since=marker.stat().st_mtime_ns)
            marker.touch()
            try:
                yield
            except Exception:
                self.staging.remove_stale_lock()
                marker.unlink(missing_ok=True)
                raise
            marker.unlink()
        except OSError as error:
            raise Obstacle(
                f"A file could not be read or written: {error}. "
                "Check the free space and the permissions, then type `perpetuum resume`."
            ) from error

    def _clean_up(self, since: int) -> None:
        self.git.await_orphans()
        self.staging.remove_stale_lock()
        self.camera.forget()
        shutil.rmtree(self.objects.scratch_folder, ignore_errors=True)
        common = self.history.common_dir
        private = [path.with_suffix(".lock") for path in (self.camera.index, self.staging.next)]
        for lock in (*private, *(common / "refs/perpetuum" / self.loop).rglob("*.lock")):
            lock.unlink(missing_ok=True)
        # Git holds these for an instant. One that dates from our killed step and then stays is that step's.
        shared = [self.history.git_dir / "HEAD.lock", common / f"{self.history.branch()}.lock"]
        shared += [common / "packed-refs.lock", common / "packed-refs.new"]
        found = {lock: signature(lock) for lock in shared if lock.exists()}
        if found:
            time.sleep(REF_LOCK_SECONDS)
        for lock, seen in found.items():
            if seen and seen == signature(lock) and lock.stat().st_mtime_ns >= since and not self._git_is_running():
                lock.unlink()

    def _git_is_running(self) -> bool:
        import psutil

        places = (self.root.resolve(), self.history.common_dir.resolve().parent)
        return any(
            process.info["name"] == "git" and any(Path(process.info["cwd"] or "/").is_relative_to(at) for at in places)
            for process in psutil.process_iter(["name", "cwd"])
        )
