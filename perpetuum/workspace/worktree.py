"""Gives a loop's worktree what the project needs and no commit holds."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.submodules import fill_submodules, submodules_of
from perpetuum.system.files import read_tail
from perpetuum.workspace.copier import INCLUDE_BYTES
from perpetuum.workspace.surroundings import INCLUDE_FILE, copy_files, copy_included, included_patterns


def furnish(home: Path, worktree: Path, settings: Settings, wanted: Sequence[str], *, again: bool = False) -> None:
    """`wanted` are files that it gets as they are in `home`, whatever git makes of them."""
    if not again and settings.dir and not (worktree / settings.dir).is_dir() and any((home / settings.dir).glob("*")):
        raise Refused(f"A worktree starts from a commit, and none holds {settings.dir}. Commit it first.")
    list(fill_submodules(home, worktree, submodules_of(worktree), lasting=True))
    listed = read_tail(home / INCLUDE_FILE, INCLUDE_BYTES).encode()
    copy_included(home, worktree, included_patterns(settings.copy, listed))
    copy_hooks(home, worktree)
    for path in wanted:
        is_free = (worktree / path).resolve().is_relative_to(worktree) and not (again and (worktree / path).exists())
        if (home / path).is_file() and is_free:
            (worktree / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(home / path, worktree / path)


def copy_hooks(home: Path, worktree: Path) -> None:
    """Git runs no hook, and says nothing, where core.hooksPath leads to a folder that is not there."""
    hooks = Git(worktree).hooks_folder()
    if worktree in hooks.parents:
        folder = hooks.relative_to(worktree).as_posix()
        untracked = Git(home).fields("--literal-pathspecs", "ls-files", "-z", "--others", "--", folder)
        copy_files(home, worktree, (home / path for path in untracked))
