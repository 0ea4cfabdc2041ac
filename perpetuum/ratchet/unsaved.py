"""Finds work that would be lost with a branch, a worktree or a pin."""

import filecmp
from collections.abc import Sequence
from pathlib import Path

from perpetuum.ratchet.git import Git
from perpetuum.ratchet.objects import Objects
from perpetuum.ratchet.successors import log, successors

AS_PERPETUUM = ("-c", "user.name=perpetuum", "-c", "user.email=perpetuum@localhost")


def commits(objects: Objects, tip: str, targets: Sequence[str], staying: Sequence[str]) -> list[str]:
    """Those under `tip` that none of `staying` has, nor a target in some other form."""
    lacking = [each.id for each in log(objects.git, [tip], staying) if len(each.parents) < 2]
    for target in targets:
        found = successors(objects, lacking, target) if lacking else {}
        lacking = [each for each in lacking if each not in found]
    return lacking


def files(worktree: Path, home: Path) -> list[str]:
    """Uncommitted ones, apart from the copies of files that `home` has."""
    status = Git(worktree).fields("--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames")

    def is_copy(path: str) -> bool:
        both = home != worktree and (home / path).is_file() and (worktree / path).is_file()
        return both and filecmp.cmp(home / path, worktree / path, shallow=False)

    return [line[3:] for line in status if not is_copy(line[3:])]


def commit_files(objects: Objects) -> str:
    """A commit of a worktree as it is. No ref holds it."""
    with objects.scratch() as index:
        objects.git.run("read-tree", "HEAD", index=index)
        objects.git.run("add", "--all", index=index)
        tree = objects.write_tree(index)
    return objects.git.line(*AS_PERPETUUM, "commit-tree", "-p", "HEAD", "-m", "Uncommitted changes", tree)


def pinned(objects: Objects, ref: str, on_disk: str | None) -> list[str]:
    """The files of which `ref` has a version that neither a branch has had, nor the tree `on_disk`."""
    git, elsewhere = objects.git, ("--branches", "--remotes", "--tags")
    listed = git.line("rev-list", "--objects", "--filter=object:type=blob", ref, "--not", *elsewhere, "--")
    named = {blob: path for blob, _, path in (line.partition(" ") for line in listed.split("\n")) if path}
    committed = git.line("log", "--format=", "--raw", "--no-abbrev", "--no-renames", *elsewhere, f"^{ref}", "--")
    safe = {*committed.split(), *(entry.blob for entry in objects.entries(on_disk).values())}
    return sorted({path for blob, path in named.items() if blob not in safe})
