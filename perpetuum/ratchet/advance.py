"""Adds one commit to a branch that may be checked out anywhere or nowhere, without touching uncommitted work."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.commit import HOOK_OUTPUT_BYTES, CommitRefused, commit_tree
from perpetuum.ratchet.git import INHERITED, Git, GitFailed, join_paths
from perpetuum.ratchet.history import History
from perpetuum.ratchet.item_branches import is_ancestor
from perpetuum.ratchet.objects import EXECUTABLE, FILE, Objects
from perpetuum.system.files import listing, read_tail, readable


class NewCommit(NamedTuple):
    tree: str
    parents: tuple[str, ...]
    message: str
    signoff: bool


class Holder(NamedTuple):
    """The checkout that has a branch."""

    root: Path
    git_dir: Path


def commit_as_owner(checkout: Checkout, new: NewCommit, timeout: float) -> str:
    """With their hooks and their key, and on no branch. `checkout` comes from `as_worktree`."""
    checkout.git.run("read-tree", new.tree)
    failure = _run_merge_hooks(checkout, timeout) if new.parents[1:] else None
    failure = failure or commit_tree(
        checkout, new.tree, new.message, timeout, stop=lambda: False, hooks=True, signoff=new.signoff
    )
    if isinstance(failure, CommitRefused):
        raise CheckoutTrouble(f"A commit hook refused:\n{failure}")
    if failure:
        raise failure
    commit, tree, *parents = checkout.git.line("rev-list", "--format=%T %P", "-1", "HEAD").split()[1:]
    if changed := checkout.objects.diff(new.tree, tree):
        raise CheckoutTrouble(f"A commit hook changed {listing(changed)} after the gate.")
    if tuple(parents) != new.parents:
        raise CheckoutTrouble("A commit hook made a commit of its own.")
    return commit


@contextmanager
def as_worktree(checkout: Checkout, copy: Path, parents: tuple[str, ...]) -> Iterator[Checkout]:
    """Joins a clean copy to the repository. Git gets no record of it, so a kill leaves none behind."""
    with checkout.objects.scratch() as git_dir:
        git_dir.mkdir()
        (git_dir / "commondir").write_bytes(bytes(checkout.history.common_dir.resolve()) + b"\n")
        (git_dir / "HEAD").write_text(f"{parents[0]}\n")
        if parents[1:]:
            (git_dir / "MERGE_HEAD").write_text(f"{parents[1]}\n")
            (git_dir / "MERGE_MODE").write_text("no-ff")
        shutil.rmtree(copy / ".git")
        (copy / ".git").write_bytes(b"gitdir: %b\n" % bytes(git_dir))
        yield Checkout(copy, git_dir, git_dir / "ratchet", checkout.loop)


def _run_merge_hooks(checkout: Checkout, timeout: float) -> Exception | None:
    """`git commit` leaves these to `git merge`."""
    with checkout.objects.scratch() as output:
        for line in checkout.git.hooks("pre-merge-commit"):
            if not LocalExecutor().run(Command(line, checkout.root, output, timeout, env=dict.fromkeys(INHERITED))).ok:
                return CommitRefused(read_tail(output, HOOK_OUTPUT_BYTES).strip() or "It printed nothing.")
    return None


def holder_of(git: Git, branch: str) -> Holder | None:
    """A checkout in the middle of a rebase of the branch still has it."""
    for entry in git.line("worktree", "list", "--porcelain").split("\n\n"):
        first, *lines = entry.split("\n")
        root = Path(first.removeprefix("worktree "))
        has_it = f"branch refs/heads/{branch}" in lines
        if (has_it or "detached" in lines) and (root / ".git").exists():
            git_dir = Path(Git(root).line("rev-parse", "--absolute-git-dir"))
            notes = (git_dir / name for name in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"))
            if has_it or any(read_tail(note, 1000).strip().removeprefix("refs/heads/") == branch for note in notes):
                return Holder(root, git_dir)
    return None


def require_way_clear(objects: Objects, holder: Holder, old: str, new: str) -> list[str]:
    """Returns the files that already are as `new` has them, as after a checkout that was killed halfway."""
    git, changes = Git(holder.root), objects.diff(old, new)
    if unfinished := History(git, holder.git_dir).unfinished_operation():
        raise CheckoutTrouble(f"In {holder.root}: {unfinished}.")
    status = git.fields("--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames")
    edited = {line[3:]: line[:2] for line in status if line[3:] in changes}

    def is_as_wanted(path: str) -> bool:
        wanted, file = changes[path].new, holder.root / path
        if not wanted.exists or edited[path][0] not in " ?":
            return edited[path] == " D"
        is_plain = wanted.mode in (FILE, EXECUTABLE) and file.is_file() and not file.is_symlink()
        return is_plain and git.ask("hash-object", "--", path) == wanted.blob

    if in_the_way := [readable(path) for path in edited if not is_as_wanted(path)]:
        raise CheckoutTrouble(
            f"In {holder.root}, uncommitted changes are in the way: {listing(in_the_way)}. Commit or stash them."
        )
    return list(edited)


def advance(checkout: Checkout, branch: str, old: str, new: str, why: str, timeout: float) -> bool:
    """`new` descends from `old`. False: the branch is no longer at `old`, and stays where it is."""
    ref, holder = f"refs/heads/{branch}", holder_of(checkout.git, branch)
    if checkout.history.resolve(ref) != old:
        return False
    try:
        if holder:
            _check_out(checkout.objects, holder, old, new, timeout)
        else:
            checkout.git.run("update-ref", "-m", f"perpetuum: {why}", ref, new, old)
    except GitFailed:
        if checkout.history.resolve(ref) == old:
            raise
    return is_ancestor(checkout.git, new, ref)


def _check_out(objects: Objects, holder: Holder, old: str, new: str, timeout: float) -> None:
    git = Git(holder.root)
    if ready := require_way_clear(objects, holder, old, new):
        git.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=join_paths(ready))
    # Spelled out, whatever the settings say: a stash could end in a conflict, and a squash would not move the branch.
    options = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--commit")
    with objects.scratch() as output:
        command = Command(["merge", *options, new], holder.root, output, timeout)
        if not git.run_as_owner(command, holder.git_dir / "index", ()).ok:
            raise GitFailed("merge", read_tail(output, HOOK_OUTPUT_BYTES).strip())
