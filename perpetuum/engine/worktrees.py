"""A loop's own checkout: made at the start, and again if it is deleted."""

import shutil
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from perpetuum.core.contract import Contract
from perpetuum.core.errors import CheckoutTrouble, PerpetuumError
from perpetuum.core.events import Warned
from perpetuum.engine.custody import checkout_of
from perpetuum.engine.setting_up import set_up
from perpetuum.ratchet import turn_times
from perpetuum.ratchet.restore_checkout import restore_checkout
from perpetuum.store.loop import Loop, make_owner_root
from perpetuum.store.place import Place
from perpetuum.workspace import branches
from perpetuum.workspace.worktree import furnish

HALF_MADE = "worktree-half-made"
"""While this file is there, what the worktree lacks is no change of the owner's."""


def make(home: Place, contract: Contract, undo: ExitStack) -> Place:
    path = _path(home, contract.name)
    undo.enter_context(branches.worktree_added(home.root, path, _branch(contract)))
    return Place.around(path)


def prepare(home: Place, loop: Loop) -> None:
    furnish(home.root, loop.place.root, loop.settings, _plan_files(loop))


def path_of(slot: Loop) -> Path:
    """Beside the loop's own."""
    own = slot.whole.place.root
    return own.with_name(f"{own.name}.{slot.slot}")


def replenish(slot: Loop) -> None:
    """Gives a worktree what it still lacks: from the loop's own, and then from the main checkout."""
    for source in (slot.whole.place.root, slot.place.sibling(".").root):
        if (source / ".git").exists() and source != slot.place.root:
            furnish(source, slot.place.root, slot.settings, _plan_files(slot), again=True)


def link_owner_folder(home: Place, loop: Loop) -> None:
    with suppress(OSError, PerpetuumError):
        link, folder = make_owner_root(home) / loop.name, loop.make_owner_folder()
        if link.is_dir() and not link.is_symlink():  # `import` has written the plan there.
            for file in link.iterdir():
                shutil.move(file, folder / file.name)
            link.rmdir()
        link.symlink_to(folder)


def is_gone(loop: Loop) -> bool:
    return loop.settings.worktree and ((loop.private / HALF_MADE).exists() or not (loop.place.root / ".git").exists())


def register_again(home: Place, loop: Loop) -> None:
    """After `git worktree remove` or `prune`. It leaves the files to `remake_if_gone`."""
    if is_gone(loop) and (position := loop.state.worker.position) and not _is_registered(loop.place):
        path = _path(home, loop.name)
        (loop.folder / HALF_MADE).touch()
        branches.add_worktree(home.root, path, _branch(loop.contract), empty_from=position.head)
        loop.write_contract(loop.contract.model_copy(update={"git_dir": Place.around(path).relative_git_dir}))


def remake_if_gone(home: Place, loop: Loop, show: Callable[[str], None]) -> None:
    """With the files that the loop last saw there. The caller is the checkout's sole writer."""
    place, worker = loop.place, loop.state.worker
    if not (is_gone(loop) and worker.position):
        return
    if not _is_registered(place):
        raise CheckoutTrouble(f"The worktree of loop {loop.name} was removed. Going on makes it again.")
    (loop.folder / HALF_MADE).touch()
    place.root.mkdir(parents=True, exist_ok=True)
    (place.root / ".git").write_bytes(b"gitdir: %b\n" % bytes(place.git_dir))
    checkout = checkout_of(loop)
    turn_times.note(checkout.folder, at_work=False)
    restore_checkout(checkout, worker.position, worker.released_tree or worker.failed_tree or worker.position.tree)
    if (home.root / ".git").exists():
        furnish(home.root, place.root, loop.settings, _plan_files(loop), again=True)
    if fault := set_up(loop, "baseline", show):
        cure = f"Correct that in {place.root}, or give another --setup."
        raise CheckoutTrouble(f"The worktree of loop {loop.name} was gone, and in a new one {fault} {cure}")
    (loop.folder / HALF_MADE).unlink()
    loop.record(Warned(text=f"The worktree was gone, and has been made again in {place.root}."))


def _plan_files(loop: Loop) -> list[str]:
    from perpetuum.onboarding.plan_import import sources_named_in

    return sources_named_in(loop.contract.task)


def _is_registered(place: Place) -> bool:
    return (place.git_dir / "gitdir").exists()


def _branch(contract: Contract) -> str:
    return contract.settings.branch or f"perpetuum/{contract.name}"


def _path(home: Place, name: str) -> Path:
    """Outside the checkout, where no test runner or editor of the owner's stumbles on it."""
    from platformdirs import user_data_path

    repository = f"{home.root.name}-{zlib.crc32(bytes(home.common_dir)):08x}"
    return user_data_path("perpetuum") / "worktrees" / repository / name
