"""Lets a file that a check once left behind into the attempt, after the agent has written it."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from perpetuum.core import file_kinds
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.exclusions import Exclusions, is_within, reason_to_leave_out
from perpetuum.ratchet.objects import as_changes, news
from perpetuum.ratchet.turn_times import TurnTimes

SNIFF_BYTES = 8000


def written_by_the_agent(checkout: Checkout, attempt: Attempt) -> list[str]:
    """Last of all in a turn, whether by its own hand or by a command that it ran."""
    if not (leftovers := Exclusions.load(checkout.folder).leftovers):
        return []
    turns, found = TurnTimes(checkout.folder), []
    for path in sorted(leftovers):
        with suppress(OSError):
            file = checkout.root / path
            wanted = not (file_kinds.CACHE.search(path) or is_within(path, attempt.snapshot.ignored))
            if wanted and turns.include(file.lstat().st_ctime_ns) and not _is_built(file, path):
                found += [] if file.is_symlink() or reason_to_leave_out(file) else [path]
    return found


@writes
def admit(checkout: Checkout, attempt: Attempt, paths: Collection[str]) -> Attempt:
    objects, pins = checkout.objects, checkout.pins()
    now = checkout.snapshots.take(attempt.tree, include=paths, admit_new=False)
    tree = objects.graft(attempt.tree, news(objects.diff(attempt.tree, now.tree), paths))
    snapshot = replace(attempt.snapshot, tree=tree, exact=now.exact if now.tree == tree else attempt.snapshot.exact)
    pins.attempt(attempt.label, attempt.position, tree, snapshot.exact)
    pins.write()
    with checkout.exclusions() as exclusions:
        exclusions.leftovers.difference_update(paths)
    return attempt._replace(tree=tree, changes=as_changes(objects.diff(attempt.position.tree, tree)), snapshot=snapshot)


def _is_built(file: Path, path: str) -> bool:
    """A build skips what the agent's own run has just built, so that it leaves one alone shows nothing."""
    with file.open("rb") as content:
        is_program = b"\0" in content.read(SNIFF_BYTES) and os.access(file, os.X_OK)
    return is_program or bool(file_kinds.BUILT.search(path) or file_kinds.COMPILED.search(path))
