"""A throw-away checkout of one tree, in which the owner's commands can run and change nothing of the owner's."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from perpetuum.core.position import Trees
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.copies import check_out_copy
from perpetuum.ratchet.exclusions import Exclusions, is_ours
from perpetuum.ratchet.relocation import Relocations
from perpetuum.workspace.base import Unwatched

DEPENDENCY_FOLDERS = frozenset({"node_modules", "bower_components", "vendor", "Pods", ".bundle", "__pypackages__"})
SMALL_BYTES = 20 * 1024**2
SMALL_FILES = 2000
"""An ignored file or folder beyond either is left out."""


class CleanCopy:
    """A `Workspace`. Whatever commands do to it goes when it does."""

    def __init__(self, checkout: Checkout, root: Path, trees: Trees) -> None:
        self.root, self.trees, self.ignored, self._checkout = root, trees, Unwatched(), checkout

    def patch(self, trees: Trees, limit: int) -> str:
        return self._checkout.patch(trees.base, trees.tree, limit)

    def tidy(self, ran: Mapping[str, bool] | None) -> tuple[Trees, tuple[str, ...]]:
        return self.trees, ()


@contextmanager
def clean_copy(checkout: Checkout, head: str | None, tree: str, exact: str | None) -> Iterator[CleanCopy]:
    """Outside the checkout, or tools that look upward for their settings would find the original's."""
    with tempfile.TemporaryDirectory(prefix="perpetuum-copy-", ignore_cleanup_errors=True) as scratch:
        root = Path(scratch).resolve() / checkout.root.name
        submodules = check_out_copy(checkout, root, head, tree, exact)
        exclusions, relocations = Exclusions.load(checkout.folder), Relocations.load(checkout.folder)
        owners = {*relocations.owners, *exclusions.owners, *submodules} - exclusions.leftovers
        for path in sorted({*relocations.known, *owners}):
            source, target = checkout.root / path, root / path
            if is_ours(path) or not source.exists() or (os.path.lexists(target) and path not in submodules):
                continue
            if not target.parent.resolve().is_relative_to(root):  # Through a link of the tree's.
                continue
            if source.name in DEPENDENCY_FOLDERS or (source / "pyvenv.cfg").exists():
                _link_dependencies(source, target, checkout.root, root)
            elif path in owners:
                _copy_if_small(source, target)
        yield CleanCopy(checkout, root, Trees(tree, tree, (), head))


def _link_dependencies(source: Path, target: Path, original: Path, copy: Path) -> None:
    """Package by package where a package may be a link back into the checkout, as in a JavaScript workspace."""
    target.parent.mkdir(parents=True, exist_ok=True)
    real = source.resolve()
    if source.is_symlink() and real.is_relative_to(original) and (copy / real.relative_to(original)).exists():
        target.symlink_to(copy / real.relative_to(original))
    elif source.is_dir() and (source.name == "node_modules" or source.name.startswith("@")):
        target.mkdir()
        for package in source.iterdir():
            _link_dependencies(package, target / package.name, original, copy)
    else:
        target.symlink_to(source)


def _copy_if_small(source: Path, target: Path) -> None:
    """Through links too, so that nothing in the copy leads to the owner's data."""
    files = [source] if source.is_file() else list(islice(_files_in(source), SMALL_FILES + 1))
    with suppress(OSError):
        if len(files) <= SMALL_FILES and sum(file.stat().st_size for file in files) <= SMALL_BYTES:
            for file in files:
                (copied := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, copied)


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (file for name in names if name != ".git" and (file := Path(parent, name)).is_file())
