"""Takes an item out of a slot, and a slot's worktree off the disk. Neither loses anything."""

import shutil
from contextlib import suppress
from pathlib import Path

from perpetuum.core.commit_message import squashed
from perpetuum.core.errors import Obstacle
from perpetuum.core.events import Left, Placed, Planned
from perpetuum.engine.custody import Custody, checkout_of
from perpetuum.engine.spending import count_orphan
from perpetuum.engine.worktrees import is_gone, path_of
from perpetuum.ratchet import item_branches, laying
from perpetuum.ratchet.exclusions import is_dependency_folder
from perpetuum.ratchet.pins import way_back
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.store.loop import Loop
from perpetuum.system.files import listing
from perpetuum.system.installation import require_extra
from perpetuum.workspace import branches


def save_branch(slot: Loop) -> None:
    if not (state := slot.state).slots[slot.slot].has_kept:
        return
    checkout = checkout_of(slot, anywhere=slot.whole.place)
    if left := item_branches.save(checkout, state.item, state.items[state.item]):
        branch = item_branches.branch_of(slot.name, state.item)
        Custody(slot.whole).warn(
            f"{branch} had commits from elsewhere. To get them back: git branch saved-{left:.7} {left:.12}"
        )


def leave(slot: Loop, *, given_up: bool = False) -> None:
    """An attempt that has not passed the gate is set aside."""
    count_orphan(slot)
    call_back([slot])
    if slot.state.worker.position and not is_gone(slot):
        custody = Custody(slot, marked=True)
        laying.leave_branch(custody.checkout)
        if not slot.state.slots[slot.slot].is_clean:
            custody.set_unfinished_aside()
    save_branch(slot)
    state, own = slot.state, slot.state.slots[slot.slot]
    work = state.items[state.item]
    latest = item_branches.messages(checkout_of(slot.whole), work) if own.has_kept else []
    was_finished = work.clashes or work.times_red  # What came since is then only a repair.
    messages = [work.message, *latest] if was_finished else [*latest, work.message]
    message = squashed(messages, slot.name, work.iteration, state.item)
    with slot.locked() as state:
        resting = [unit for unit in state.plan.units if unit.id == state.item and unit.status == "active"]
        waits = () if state.items[state.item].closing else tuple(unit.now("pending", unit.note) for unit in resting)
        slot.record(
            *[Planned(units=waits)] * bool(waits), Left(message=message if work.head else "", given_up=given_up)
        )


def call_back(slots: list[Loop]) -> None:
    """The jobs that they have on other machines."""
    if any(slot.job for slot in slots):
        require_extra("fleet")
        from perpetuum.engine.jobs.watching import call_back_all

        call_back_all(slots)


def sweep_remote(loop: Loop) -> None:
    if loop.settings.fleet:
        require_extra("fleet")
        from perpetuum.engine.jobs.watching import sweep

        sweep(loop)


def holds_strays(slot: Loop) -> bool:
    """Whether a free slot's worktree has anything that no item accounts for. If so, that is pinned and told."""
    checkout, own = checkout_of(slot), Custody(slot.whole)
    head = checkout.history.head() or ""
    with checkout.writing():
        found, pins = checkout.snapshots.take(checkout.objects.tree_of(head)), checkout.pins()
        _save_left_out(slot, own, found)
        furnished = own.checkout.owners_work(own.position)
        files = checkout.objects.diff(head, found.tree)
        files = {
            path: delta for path, delta in files.items() if path not in furnished or furnished[path].new != delta.new
        }
        holders = ("refs/heads", "refs/remotes", f"refs/perpetuum/{slot.name}/items")
        if not files and checkout.git.line("for-each-ref", "--count=1", f"--contains={head}", *holders):
            return bool(checkout.history.unfinished_operation())
        commit = pins.owner(found.tree, found.exact, "As found in a worker's worktree", head)
        pins.write()
    what, how = (listing(files), way_back(commit, files)) if files else ("A commit", f"git branch saved {head:.12}")
    own.warn(f"Saved from the worktree of worker {slot.slot}, as part of no item: {what}. To get it back: {how}")
    return True


def _save_left_out(slot: Loop, own: Custody, found: Snapshot) -> None:
    """Such as a file too large to commit, which no ref can hold and the next item must not see."""
    shelf = slot.folder / "left-out" / slot.own_label(str(slot.state.iterations))
    if paths := shelve_left_out(slot.place.root, found, shelf):
        own.warn(f"Never committed, and moved from the worktree of worker {slot.slot} to {shelf}: {listing(paths)}")


def shelve_left_out(root: Path, found: Snapshot, shelf: Path) -> list[str]:
    paths = [path for path in found.left_out if not ((root / path).is_symlink() or is_dependency_folder(root / path))]
    for path in paths:
        (shelf / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(root / path, shelf / path)
    return paths


def remove_worktree(slot: Loop) -> None:
    branches.remove_worktree(slot.place.common_dir, path_of(slot))
    if slot.state.slots[slot.slot].git_dir:
        slot.record(Placed())


def clear_up(loop: Loop) -> None:
    """After an ending. After an error the items stay where they are, so that continuing takes them up there."""
    with suppress(Obstacle, OSError):
        call_back(loop.slots)
    for slot in loop.slots if not is_gone(loop) else ():
        with suppress(Obstacle, OSError):
            if slot.state.item and loop.state.reason != "error":
                leave(slot)
            if not slot.state.item and (slot.state.slots[slot.slot].git_dir or path_of(slot).exists()):
                if not is_gone(slot):
                    holds_strays(slot)
                remove_worktree(slot)
