"""What a check can see beside the tree, and whether any of it has changed since some moment.

Noting it is cheap, as every iteration does that. Looking at each file waits until a result could be used again.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.exclusions import Exclusions, is_ours
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.workspace.ignored import CACHES
from perpetuum.workspace.surroundings import CACHE

SECOND = 10**9
TICKS_AWAITED = 20


class Environment(NamedTuple):
    root: Path
    outside: tuple[str, ...]
    """The files and folders of the checkout that no tree holds."""
    exact: str | None

    @staticmethod
    def of(checkout: Checkout, snapshot: Snapshot) -> "Environment":
        barred = Exclusions.load(checkout.folder)
        paths = {*snapshot.ignored, *snapshot.left_out, *snapshot.dirty_submodules, *barred.leftovers, *barred.owners}
        present = (path for path in paths if _matters(path) and os.path.lexists(checkout.root / path))
        return Environment(checkout.root, tuple(sorted(present)), snapshot.exact)

    @property
    def outline(self) -> str:
        """Differs if a variable does, or if one of those files has come or gone."""
        return hashlib.sha256(ascii((self, sorted(os.environ.items()))).encode()).hexdigest()

    def is_untouched_since(self, moment: int) -> bool:
        """A folder's time moves when something is put into it or taken out."""
        try:
            return all(changed_at(path) < moment for path in self._watched())
        except OSError:
            return False

    def _watched(self) -> Iterator[str | Path]:
        for programs in map(Path, os.get_exec_path()):  # Where an install from outside the checkout shows.
            if programs.is_absolute() and programs.is_dir():
                yield from (programs.resolve(), *programs.parent.glob("lib/python*/*-packages"))
        for path in self.outside:
            yield self.root / path
            if (real := Path(os.path.realpath(self.root / path))).exists():
                yield real
            for folder, folders, files in os.walk(self.root / path):
                inside = os.path.relpath(folder, self.root)
                folders[:] = [name for name in folders if name != ".git" and _matters(f"{inside}/{name}/")]
                yield from (f"{folder}/{name}" for name in (*folders, *files) if _matters(f"{inside}/{name}"))


def changed_at(path: str | Path) -> int:
    """At the latest: some file systems keep only whole seconds, or every other one."""
    changed = os.lstat(path).st_ctime_ns
    return changed if changed % SECOND else changed + 2 * SECOND


def this_moment(file: Path) -> int:
    """By the file system's clock, and just after it has ticked, so that whatever was written before is older."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    first = file.stat().st_mtime_ns
    for _ in range(TICKS_AWAITED):
        file.touch()
        if (now := file.stat().st_mtime_ns) != first:
            return now
        time.sleep(0.001)
    return first


def _matters(path: str) -> bool:
    return not (is_ours(path) or CACHE.search(path) or CACHES.search(path))
