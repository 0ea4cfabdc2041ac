"""Keeps copies of files that change under a commit hook. One that fails may reset the checkout, as lint-staged does."""

import time
from collections import defaultdict
from contextlib import suppress

from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.git import GitFailed
from perpetuum.ratchet.objects import EXECUTABLE, FILE, TreeEntry, copy_index, news
from perpetuum.ratchet.pins import way_back
from perpetuum.system.files import listing

LOOK_SECONDS = 0.2


class HookWatch:
    def __init__(self, checkout: Checkout, attempt: Attempt) -> None:
        self._checkout, self._attempt = checkout, attempt
        self._next_look = time.monotonic() + LOOK_SECONDS
        self._seen: dict[str, list[TreeEntry]] = defaultdict(list)

    def look(self) -> None:
        """May be called as often as one likes. In a large checkout it looks less often."""
        if (began := time.monotonic()) < self._next_look:
            return
        with suppress(GitFailed, OSError):  # The hook is moving files under us.
            for path, entry in self._changed().items():
                if entry.mode in (FILE, EXECUTABLE) and entry not in self._seen[path][-1:]:
                    self._seen[path].append(entry)
        self._next_look = time.monotonic() + max(LOOK_SECONDS, 4 * (time.monotonic() - began))

    def save_what_was_undone(self) -> list[str]:
        """Returns notes for the owner."""
        if not self._seen:
            return []
        objects, attempt, still_changed = self._checkout.objects, self._attempt, self._changed()
        committed = news(objects.diff(attempt.tree, attempt.position.head))  # A hook may hide what is not staged.
        undone = {
            path: entry
            for path, entries in self._seen.items()
            for entry in entries
            if path not in still_changed and entry != committed.get(path)
        }
        if not undone:
            return []
        pins = self._checkout.pins()
        saved = pins.owner(objects.graft(attempt.tree, undone), None, "As seen while a commit hook ran")
        pins.write()
        changed = f"Changed while a commit hook ran, and changed back: {listing(undone)}."
        return [f"{changed} If that was your edit: {way_back(saved, undone)}"]

    def _changed(self) -> dict[str, TreeEntry]:
        checkout = self._checkout
        with checkout.objects.scratch() as index:
            copy_index(checkout.snapshots.index, index)
            checkout.git.run("add", "--update", index=index)
            return news(checkout.objects.diff(self._attempt.tree, checkout.objects.write_tree(index)))
