"""A throw-away checkout of one tree, in which the owner's commands can run and change nothing of the owner's."""

import hashlib
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from perpetuum.core.position import Trees
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.copies import check_out_copy
from perpetuum.workspace.base import Unwatched
from perpetuum.workspace.surroundings import Surroundings, copy_included


class CleanCopy:
    """A `Workspace`. Whatever commands do to it goes when it does."""

    def __init__(self, checkout: Checkout, root: Path, trees: Trees) -> None:
        self.root, self.trees, self.ignored, self._checkout = root, trees, Unwatched(), checkout

    def patch(self, trees: Trees, limit: int) -> str:
        return self._checkout.patch(trees.base, trees.tree, limit)

    def tidy(self, ran: Mapping[str, bool] | None, *, takes_updates: bool = False) -> tuple[Trees, tuple[str, ...]]:
        return self.trees, ()

    def rewritten_leftovers(self) -> list[str]:
        return []

    def admit(self, paths: Collection[str]) -> Trees:
        return self.trees


@contextmanager
def clean_copy(
    checkout: Checkout,
    head: str | None,
    tree: str,
    exact: str | None,
    ignored: Iterable[str] = (),
    included: Sequence[str] = (),
    *,
    bare: bool = False,
) -> Iterator[CleanCopy]:
    """Outside the checkout, or tools that look upward for their settings would find the original's.

    `ignored` adds what has appeared since the turn began. `included` has the patterns of --copy.
    """
    prefix = f"perpetuum-copy-{hashlib.sha256(bytes(checkout.folder)).hexdigest()[:12]}-"
    for left in Path(tempfile.gettempdir()).glob(f"{prefix}*"):  # By a kill: a loop has one copy at a time.
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True) as scratch:
        root = Path(scratch).resolve() / checkout.root.name
        entries = check_out_copy(checkout, root, head, tree, exact)
        Surroundings(checkout, ignored).furnish(root, entries, bare=bare)
        copy_included(checkout.root, root, included)
        yield CleanCopy(checkout, root, Trees(tree, tree, (), head))
