"""The owner's index. It is edited in a copy and swapped in whole, so a kill never leaves it half done."""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.ratchet.exclusions import Exclusions, note_reports, reports_in
from perpetuum.ratchet.git import GitFailed, join_paths
from perpetuum.ratchet.objects import Objects, TreeEntry, copy_index
from perpetuum.system import side_files
from perpetuum.system.files import listing, signature

LOCK_SECONDS = 3.0


class OwnersIndex:
    def __init__(self, objects: Objects, git_dir: Path, folder: Path) -> None:
        self._objects = objects
        self._git = objects.git
        self._folder = folder
        self.file = git_dir / "index"
        self._lock = git_dir / "index.lock"
        self.next = folder / "next-index"
        self._cache = folder / "staged.json"

    def tree(self) -> str:
        now, known = signature(self.file), side_files.load(self._cache)
        if known.get("signature") == now:
            return str(known["tree"])
        with self._objects.scratch() as copy:
            copy_index(self.file, copy)
            try:
                tree = self._objects.write_tree(copy)
            except GitFailed:
                if conflicts := self.conflicts():
                    raise CheckoutTrouble(f"{conflicts}.") from None
                raise
        side_files.save(self._cache, signature=now, tree=tree)
        return tree

    def forget(self) -> None:
        """While no loop had hold, `git gc` may have taken a tree that we remember."""
        self._cache.unlink(missing_ok=True)

    def conflicts(self) -> str | None:
        paths = {line.partition("\t")[2] for line in self._git.fields("ls-files", "-z", "--unmerged")}
        return f"There are conflicts in {listing(paths)}. Resolve them and `git add` the files" if paths else None

    def tags(self) -> dict[str, str]:
        """Every path, with S for skip-worktree and in lower case for assume-unchanged."""
        return {line[2:]: line[0] for line in self._git.fields("ls-files", "-z", "-v")}

    def note_flags(self, exclusions: Exclusions) -> None:
        tags, git_dir = self.tags(), self.file.parent
        note_reports(git_dir, reports_in(git_dir) - tags.keys())  # The owner has made that one a file like any other.
        exclusions.skip_worktree = {path for path, tag in tags.items() if tag in "Ss"}
        exclusions.assume_unchanged = {path for path, tag in tags.items() if tag.islower()}
        exclusions.sparse = {path for path in exclusions.skip_worktree if not os.path.lexists(self._git.root / path)}

    def wait_until_free(self) -> None:
        deadline = time.monotonic() + LOCK_SECONDS
        while self._lock.exists():
            if time.monotonic() > deadline:
                raise self._busy()
            time.sleep(0.02)

    def put(self, entries: Mapping[str, TreeEntry]) -> str:
        """Replace these entries and no others. Returns the tree that is staged now."""
        if not entries:
            return self.tree()
        exclusions = Exclusions.load(self._folder)
        flags = {"--skip-worktree": exclusions.skip_worktree, "--assume-unchanged": exclusions.assume_unchanged}
        for _ in range(10):
            self.wait_until_free()
            before = signature(self.file)
            self.next.unlink(missing_ok=True)
            copy_index(self.file, self.next)
            self._objects.put(self.next, entries)
            for flag, flagged in flags.items():
                if paths := [path for path, entry in entries.items() if entry.exists and path in flagged]:
                    self._git.run("update-index", flag, "-z", "--stdin", index=self.next, stdin=join_paths(paths))
            tree = self._objects.write_tree(self.next)
            if self._swap_in(before):
                side_files.save(self._cache, signature=signature(self.file), tree=tree)
                return tree
        raise self._busy()

    def remove_stale_lock(self) -> None:
        if self._lock.exists() and self.next.exists() and self._lock.samefile(self.next):
            self._lock.unlink()

    def _swap_in(self, before: list[int]) -> bool:
        try:
            self._take_lock()
        except FileExistsError:
            return False
        if signature(self.file) != before:
            self._lock.unlink()
            return False
        self._lock.replace(self.file)
        self.next.unlink()
        return True

    def _take_lock(self) -> None:
        try:
            # A hard link, which proves after a kill that the lock is ours.
            self._lock.hardlink_to(self.next)
        except FileExistsError:
            raise
        except OSError:  # Some file systems have no links.
            self._lock.touch(exist_ok=False)
            try:
                copy_index(self.next, self._lock)
            except OSError:
                self._lock.unlink()
                raise

    def _busy(self) -> CheckoutTrouble:
        return CheckoutTrouble(
            f"Another program holds {self._lock}. Close the editor or git command that uses it, "
            "or remove the file if none is running."
        )
