"""Finds a checkout and its git directories by reading files, as the hooks' shell guard does."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perpetuum.core.errors import Refused
from perpetuum.system.files import write_atomically

MARKER = "perpetuum-active"


@dataclass(frozen=True)
class Place:
    root: Path
    git_dir: Path
    common_dir: Path

    @classmethod
    def around(cls, folder: Path) -> "Place":
        folder = folder.resolve()
        for root in (folder, *folder.parents):
            git_dir = root / ".git"
            if git_dir.is_file():
                git_dir = (root / git_dir.read_text().removeprefix("gitdir:").strip()).resolve()
            if (git_dir / "HEAD").exists():
                pointer = git_dir / "commondir"
                common_dir = (git_dir / pointer.read_text().strip()).resolve() if pointer.exists() else git_dir
                return cls(root, git_dir, common_dir)
        raise Refused(f"{folder} is not in a git repository, and perpetuum keeps its work as commits. Run: git init")

    @property
    def loops_dir(self) -> Path:
        return self.common_dir / "perpetuum"

    @cached_property
    def relative_git_dir(self) -> str:
        return self.git_dir.relative_to(self.common_dir).as_posix()

    def sibling(self, relative_git_dir: str) -> "Place":
        """Another checkout of this repository. The root of one that was removed does not exist."""
        if relative_git_dir == self.relative_git_dir:
            return self
        git_dir = self.common_dir / relative_git_dir
        pointer = git_dir / "gitdir"
        if relative_git_dir == ".":
            return Place(self.common_dir.parent, git_dir, self.common_dir)
        root = (git_dir / pointer.read_text().strip()).resolve().parent if pointer.exists() else git_dir / "removed"
        return Place(root, git_dir, self.common_dir)

    def git_in(self, root: Path) -> str:
        """The start of a command that the owner types here, and that acts on that checkout."""
        return "git" if root == self.root else f"git -C {shlex.quote(str(root))}"

    def claimed_by(self) -> str | None:
        """The loop that has this checkout."""
        try:
            return (self.git_dir / MARKER).read_text().partition("\n")[0]
        except FileNotFoundError:
            return None

    def claim(self, loop: str, session: str) -> None:
        """The marker is how the shell guard knows, without Python, that a hook has work to do."""
        write_atomically(self.git_dir / MARKER, f"{loop}\n{session}\n")

    def free(self, loop: str) -> None:
        if self.claimed_by() == loop:
            (self.git_dir / MARKER).unlink(missing_ok=True)
