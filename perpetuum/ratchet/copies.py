"""Checks a tree out into a repository of its own, which borrows the objects and can write to none of the original's."""

import shutil
from pathlib import Path

from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.exclusions import Exclusions
from perpetuum.ratchet.git import Git, join_paths
from perpetuum.ratchet.objects import TreeEntry


def check_out_copy(
    checkout: Checkout, root: Path, head: str | None, tree: str, exact: str | None
) -> dict[str, TreeEntry]:
    """Returns what it checked out. Submodules are left to `fill_submodules`."""
    objects, source = checkout.objects, str(checkout.history.common_dir)
    checkout.git.run(
        "clone", "--quiet", "--shared", "--no-checkout", "--template=", "--origin=origin", source, str(root)
    )
    copy = Git(root)
    copy.run("remote", "remove", "origin")
    if (hooks := checkout.history.common_dir / "hooks").is_dir():  # To show what a formatter among them does.
        shutil.copytree(hooks, root / ".git/hooks", symlinks=True, ignore=shutil.ignore_patterns("*.sample"))
    if head:
        copy.run("update-ref", "--no-deref", "HEAD", head)
        copy.run("read-tree", head)
    sparse = Exclusions.load(checkout.folder).sparse
    entries = {path: entry for path, entry in objects.entries(tree).items() if path not in sparse}
    with objects.scratch() as index:
        checkout.git.run("read-tree", tree, index=index)
        checkout.git.run("checkout-index", f"--prefix={root}/", "-z", "--stdin", index=index, stdin=join_paths(entries))
    for path, entry in objects.entries(exact).items():
        if path in entries and not (root / path).is_symlink():
            (root / path).write_bytes(checkout.git.run("cat-file", "blob", entry.blob))
    return entries
