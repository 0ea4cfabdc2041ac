"""Fills the submodules of a second checkout from the first one's, with no network."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from perpetuum.core.position import Change
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.objects import SUBMODULE, TreeEntry


def fill_submodules(source: Path, target: Path, entries: Mapping[str, TreeEntry], *, lasting: bool) -> Iterator[str]:
    """Yields each that it filled, nested ones too. One that `source` has not checked out stays empty.

    Unless it is `lasting`, it only borrows the objects, and has no remote.
    """
    for path, entry in entries.items():
        if entry.mode == SUBMODULE and _clone(source / path, target / path, entry.blob, lasting):
            yield path
            inner = fill_submodules(source / path, target / path, submodules_of(target / path), lasting=lasting)
            yield from (f"{path}/{each}" for each in inner)


def follow_pointers(checkout: Checkout, entries: Mapping[str, TreeEntry]) -> None:
    """Puts a worktree's submodules at these commits, as far as the main checkout's have them."""
    home = checkout.history.common_dir.resolve().parent
    list(fill_submodules(home, checkout.root, entries, lasting=True))
    for path, (mode, commit) in entries.items():
        if mode == SUBMODULE and (checkout.root / path / ".git").exists():
            inner = Git(checkout.root / path)
            if inner.ask("cat-file", "-e", commit) is None:
                inner.ask("fetch", "--quiet", "--no-tags", str(home / path), commit)
            inner.ask("checkout", "--quiet", "--detach", commit)


def save_new_commits(checkout: Checkout, changes: Iterable[Change]) -> Iterator[str]:
    """A worktree's submodules go when it does, so the main checkout's get a ref. Yields notes for the owner."""
    for path, commit in ((change.path, change.new_blob) for change in changes if change.new_mode == SUBMODULE):
        here, home = checkout.root / path, checkout.history.common_dir.resolve().parent / path
        if not (here / ".git").exists():
            continue
        holder = home if (home / ".git").exists() else here
        if holder.resolve() != here.resolve():
            Git(home).ask(
                "fetch", "--quiet", "--no-tags", str(here), f"+{commit}:refs/perpetuum/{checkout.loop}/{commit}"
            )
        if not Git(holder).ask("for-each-ref", "--count=1", f"--contains={commit}", "refs/remotes"):
            yield (
                f"The submodule {path} now points to {commit:.7}, which no remote is known to have. "
                f"Push it from {holder}, or a fresh clone will fail."
            )


def submodules_of(root: Path) -> dict[str, TreeEntry]:
    rows = (line.split(None, 3) for line in Git(root).fields("ls-files", "-z", "--stage") if line.startswith(SUBMODULE))
    return {path: TreeEntry(mode, commit) for mode, commit, _, path in rows}


def _clone(source: Path, target: Path, commit: str, lasting: bool) -> bool:
    if not (source / ".git").exists() or (target / ".git").exists():
        return False
    original, copy = Git(source), Git(target)
    if original.ask("cat-file", "-e", f"{commit}^{{commit}}") is None:
        return False
    options = ("--quiet", "--no-checkout", "--origin=origin", *(() if lasting else ("--shared", "--template=")))
    original.run("clone", *options, str(source), str(target))
    if copy.ask("cat-file", "-e", commit) is None:  # Of a shallow repository, a clone gets only what its refs lead to.
        copy.run("fetch", "--quiet", "--update-shallow", "origin", commit)
    copy.run("checkout", "--quiet", "--detach", commit)
    if address := lasting and original.ask("remote", "get-url", "origin"):
        copy.run("remote", "set-url", "origin", address)
    else:
        copy.run("remote", "remove", "origin")
    return True
