"""Puts a loop on a branch or in a worktree of its own."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock

from perpetuum.core.errors import Refused
from perpetuum.ratchet.git import Git, GitFailed


def switch_to(root: Path, name: str) -> None:
    """Switch to a branch, creating it if need be. Uncommitted work comes along."""
    git = Git(root)
    create = () if _branch_exists(git, name) else ("--no-track", "--create")
    if git.ask("symbolic-ref", "--quiet", "HEAD") == f"refs/heads/{name}":
        return
    try:
        git.run("switch", "--no-guess", "--no-overwrite-ignore", *create, name)
    except GitFailed as error:
        raise Refused(
            f"Cannot switch to {name}: {error.output}\nCommit your changes first, or give --branch a new name."
        ) from None


def add_worktree(root: Path, path: Path, branch: str, *, empty_from: str | None = None) -> None:
    """Check `branch` out at `path`. A new branch starts at HEAD; a worktree that is already there is reused.

    With `empty_from` a new branch starts at that commit, and no file is written.
    """
    git, path = Git(root), path.absolute()
    with _one_at_a_time(root / git.line("rev-parse", "--git-common-dir")):
        exists = _branch_exists(git, branch)
        if (path / ".git").is_file() and Git(path).ask("symbolic-ref", "HEAD") == f"refs/heads/{branch}":
            return
        if not exists and not git.ask("rev-parse", "--verify", "HEAD"):
            raise Refused("A worktree needs a commit to start from. Make one with `git commit`, or drop --worktree.")
        if not path.exists():
            git.ask("worktree", "remove", str(path))  # Git may still list one whose folder was deleted.
        target = (str(path), branch) if exists else ("--no-track", "-b", branch, str(path), empty_from or "HEAD")
        try:
            git.run("worktree", "add", "--quiet", *(["--no-checkout"] if empty_from else []), *target)
        except GitFailed as error:
            cure = f"and switch away from {branch} there" if empty_from else "or choose another --name"
            raise Refused(
                f"Cannot add a worktree at {path}: {error.output}\nSee `git worktree list`, {cure}."
            ) from None


def add_detached_worktree(common_dir: Path, path: Path, commit: str) -> None:
    """Its files are written outside the lock, so that many can be made at once."""
    with _one_at_a_time(common_dir):
        Git(common_dir).run("--git-dir=.", "worktree", "add", "--quiet", "--no-checkout", "--detach", str(path), commit)
    Git(path).run("reset", "--quiet", "--hard", "--no-recurse-submodules")


def remove_worktree(common_dir: Path, path: Path) -> None:
    """With all that is in it, and however much of it is left."""
    shutil.rmtree(path, ignore_errors=True)
    with _one_at_a_time(common_dir):
        # `git worktree remove` fails on one that a kill has left half made.
        for pointer in common_dir.glob("worktrees/*/gitdir"):
            if (pointer.parent / os.fsdecode(pointer.read_bytes()).strip()).resolve() == path.resolve() / ".git":
                shutil.rmtree(pointer.parent)


def _one_at_a_time(common_dir: Path) -> AbstractContextManager[object]:
    """Git reads its other worktrees while it adds one, and fails on one that is half made."""
    return FileLock(common_dir / "perpetuum-worktrees.lock").acquire(poll_interval=0.005)


@contextmanager
def switched_to(root: Path, name: str) -> Iterator[None]:
    """For a start that may yet be refused: on an error, the checkout is back on the branch that it had."""
    git = Git(root)
    before, existed = git.ask("symbolic-ref", "--quiet", "--short", "HEAD"), _branch_exists(git, name)
    switch_to(root, name)
    try:
        yield
    except (Exception, KeyboardInterrupt):  # Not GeneratorExit: a start that succeeds just drops this.
        if (
            before != name
            and git.ask("switch", "--no-overwrite-ignore", *([before] if before else ["-d", "-"])) is None
        ):
            raise
        if not existed:
            git.ask("branch", "--delete", name)  # Git refuses if the branch holds work.
        raise


@contextmanager
def worktree_added(root: Path, path: Path, branch: str) -> Iterator[None]:
    """For a start that may yet be refused: on an error, a worktree and a branch that it made are removed again."""
    git = Git(root)
    had_folder, had_branch = path.exists(), _branch_exists(git, branch)
    add_worktree(root, path, branch)
    try:
        yield
    except (Exception, KeyboardInterrupt):  # Not GeneratorExit: a start that succeeds just drops this.
        if not had_folder:
            git.ask("worktree", "remove", "--force", str(path))
        if not had_branch:
            git.ask("branch", "--delete", branch)
        raise


def _branch_exists(git: Git, name: str) -> bool:
    if git.ask("check-ref-format", "--branch", name) != name:
        raise Refused(f"{name!r} cannot be the name of a branch. Choose one such as `night-work`.")
    return git.ask("rev-parse", "--quiet", "--verify", f"refs/heads/{name}") is not None
