"""The git ratchet: no file is overwritten until a ref holds it, and every iteration's commit passed the gate."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from perpetuum.core.errors import Refused
from perpetuum.core.position import Position
from perpetuum.ratchet import collecting, holding, keeping, packing, setting_aside
from perpetuum.ratchet.branches import find_attempt, identity_problem
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.command import readable
from perpetuum.ratchet.objects import news
from perpetuum.ratchet.outside import Outside, fingerprint, is_bytecode, is_ours
from perpetuum.ratchet.results import Attempt, CommitRefused, Hold, Kept, Rewritten

__all__ = ["Attempt", "CommitRefused", "Hold", "Kept", "Ratchet", "Rewritten"]


class Ratchet:
    """One loop's hold on one checkout. Whatever needs the owner is raised as `Obstacle`."""

    def __init__(self, root: Path, git_dir: Path, folder: Path, loop: str) -> None:
        """`git_dir` is this worktree's. `folder` is private to the ratchet, inside git's common directory."""
        self._checkout = Checkout(root.absolute(), git_dir.absolute(), folder.absolute(), loop)

    def require_ready(self) -> None:
        checkout = self._checkout
        if checkout.git.ask("rev-parse", "--is-inside-work-tree") != "true":
            raise Refused("This is a bare repository, or none. Start the loop in a checkout, or type `git init`.")
        if unfinished := checkout.history.unfinished_operation() or checkout.staging.conflicts():
            raise Refused(f"{unfinished}, then start the loop again.")
        if problem := identity_problem(checkout.root):
            raise Refused(problem)

    def baseline(self) -> Position:
        with self._checkout.step():
            return holding.baseline(self._checkout)

    def collect(self, position: Position, label: str) -> Attempt:
        """Snapshot and pin the turn's work. The branch and the index go back to the position; the files stay."""
        with self._checkout.step():
            return collecting.collect(self._checkout, position, label)

    def after_checks(self, attempt: Attempt, label: str, *, may_reformat: bool = True) -> Attempt:
        """Sort out what the checks did to the files. A new tree has to pass the gate again. Only new notes return."""
        with self._checkout.step():
            return collecting.after_checks(self._checkout, attempt, label, may_reformat)

    def keep(self, attempt: Attempt, message: str, *, timeout: float) -> Kept:
        """Commit the attempt. After an `Obstacle` the commit may exist: `recover_keep` finishes the job."""
        with self._checkout.step():
            return keeping.keep(self._checkout, attempt, message, timeout)

    def set_aside(self, attempt: Attempt, label: str) -> None:
        with self._checkout.step():
            setting_aside.set_aside(self._checkout, attempt.position, attempt.snapshot, label, recovering=False)

    def release(self, position: Position, label: str) -> Attempt:
        """Let go. Whatever differs from the returned tree at `take_hold` is the owner's."""
        return self.collect(position, label)

    def take_hold(self, position: Position, released: str | None) -> Hold:
        """Go on, from the tree that `release` returned, or from None after a crash."""
        with self._checkout.step():
            return holding.take_hold(self._checkout, position, released)

    def recover_keep(self, position: Position, tree: str, iteration: int) -> Kept | None:
        """Finish a `keep` that was cut short, or undo its half steps and return None."""
        with self._checkout.step():
            return keeping.recover(self._checkout, position, tree, iteration)

    def recover_set_aside(self, position: Position, tree: str, label: str) -> None:
        """Finish a `set_aside` that was cut short, leaving alone any file that changed since."""
        with self._checkout.step():
            setting_aside.recover(self._checkout, position, tree, label)

    def diff(self, old: str, new: str, limit: int) -> str:
        return self._checkout.git.patch("diff-tree", "-r", "--end-of-options", old, new, limit=limit)

    def ignored_fingerprints(self, wanted: Callable[[str], bool]) -> dict[str, str]:
        """The content hash and mode of each wanted file that is outside the latest snapshot."""
        checkout = self._checkout
        leftovers = Outside.load(checkout.folder).leftovers
        found = {}
        for path in self._files_outside():
            skipped = path in leftovers or is_ours(path) or (is_bytecode(path) and path.endswith(".pyc"))
            if not skipped and wanted(name := readable(path)):
                with suppress(FileNotFoundError):
                    found[name] = fingerprint(checkout.root / path)
        return found

    def branch_from(self, label: str) -> str:
        """Put an attempt on a new branch, on top of the commit that it started from. Returns the branch's name."""
        checkout = self._checkout
        git, objects = checkout.git, checkout.objects
        pinned = find_attempt(git, checkout.loop, label)
        tree = objects.graft(pinned.head, news(objects.diff(pinned.start, pinned.tree)))
        message = f"Restore attempt {label} of loop {checkout.loop}\n\nThis work has not passed the gate."
        commit = git.line("commit-tree", *(("-p", pinned.head) if pinned.head else ()), "-m", message, tree)
        stem = f"perpetuum-{checkout.loop}-attempt-{label}"
        names = (stem if number == 1 else f"{stem}.{number}" for number in count(1))
        name = next(name for name in names if not checkout.history.resolve(f"refs/heads/{name}"))
        git.run("update-ref", f"refs/heads/{name}", commit, "")
        return name

    def prune(self, labels: Iterable[str]) -> None:
        """Drop these attempts' refs. What was pinned of the owner's stays."""
        pins = self._checkout.pins()
        pins.drop(labels)
        pins.write()

    def pack(self) -> None:
        packing.pack_loose_objects(self._checkout)

    def _files_outside(self) -> Iterator[str]:
        root, index = self._checkout.root, self._checkout.camera.index
        for path in self._checkout.git.fields("ls-files", "-z", "--others", index=index if index.exists() else None):
            if not path.endswith("/"):
                yield path
                continue
            for folder, folders, files in os.walk(root / path):  # Git does not look inside a nested repository.
                folders[:] = [name for name in folders if name != ".git"]
                yield from (Path(folder, name).relative_to(root).as_posix() for name in files)
