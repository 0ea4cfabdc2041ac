"""Where HEAD is, what was committed since a position, and which of those commits may be taken back."""

import os
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.position import Position
from perpetuum.ratchet.git import Git
from perpetuum.system.files import readable

OPERATIONS = {
    "rebase-merge": ("A rebase", "git rebase --abort"),
    "rebase-apply/applying": ("A `git am`", "git am --abort"),
    "rebase-apply": ("A rebase", "git rebase --abort"),
    "MERGE_HEAD": ("A merge", "git merge --abort"),
    "CHERRY_PICK_HEAD": ("A cherry-pick", "git cherry-pick --abort"),
    "REVERT_HEAD": ("A revert", "git revert --abort"),
    "sequencer": ("A cherry-pick or revert", "git cherry-pick --quit"),
    "BISECT_LOG": ("A bisect", "git bisect reset"),
}


class Commit(NamedTuple):
    id: str
    tree: str
    parent: str | None
    message: str


class Published(NamedTuple):
    commit: str
    holder: str


class History:
    def __init__(self, git: Git, git_dir: Path) -> None:
        self.git = git
        self.git_dir = git_dir

    @property
    def common_dir(self) -> Path:
        pointer = self.git_dir / "commondir"
        return self.git_dir / os.fsdecode(pointer.read_bytes()).rstrip("\n") if pointer.exists() else self.git_dir

    def resolve(self, ref: str) -> str | None:
        """What a full ref name points to. Git is asked only when the plain files do not settle it."""
        common = self.common_dir
        if not (common / "reftable").exists():
            loose, packed = (self.git_dir if ref == "HEAD" else common) / ref, common / "packed-refs"
            try:
                if (value := loose.read_bytes().strip()).isalnum():
                    return value.decode()
            except OSError:
                if not (packed.exists() and b" " + os.fsencode(ref) + b"\n" in packed.read_bytes()):
                    return None
        return self.git.ask("rev-parse", "--quiet", "--verify", ref)

    def branch(self) -> str:
        """The full name of the checked-out ref; empty when HEAD is detached."""
        file = self.git_dir / "HEAD"
        if file.is_symlink() or (self.common_dir / "reftable").exists():
            return self.git.ask("symbolic-ref", "--quiet", "HEAD") or ""
        return os.fsdecode(file.read_bytes()).rstrip("\r\n").partition("ref: ")[2]

    def head(self) -> str | None:
        return self.resolve(self.branch() or "HEAD")

    def unfinished_operation(self) -> str | None:
        for marker, (name, cure) in OPERATIONS.items():
            if (self.git_dir / marker).exists():
                return f"{name} is in progress. Finish it, or type `{cure}`"
        return None

    def require_branch_of(self, position: Position) -> None:
        if operation := self.unfinished_operation():
            raise CheckoutTrouble(f"{operation}.")
        if (branch := readable(self.branch())) != position.branch:
            now, then = (name.removeprefix("refs/heads/") for name in (branch, position.branch))
            create = "-c " if then and position.head and not self.resolve(position.branch) else ""
            raise CheckoutTrouble(
                f"The checkout moved from {then or 'a detached HEAD'} to {now or 'a detached HEAD'}. "
                f"Type `git switch {create}{then or f'--detach {position.head}'}`."
            )

    def commits(self, since: str | None, tip: str | None) -> list[Commit]:
        """The line of first parents that leads to `tip`, oldest first."""
        if tip is None or tip == since:
            return []
        options = ("--first-parent", "--reverse", "--format=%x00%H%x00%T%x00%P%x00%B%x00")
        output = self.git.run("rev-list", *options, tip, *([f"^{since}"] if since else []), "--")
        fields = output.decode(errors="replace").split("\0")
        return [
            Commit(commit, tree, parents.partition(" ")[0] or None, message.strip())
            for commit, tree, parents, message in zip(*(fields[at::5] for at in (1, 2, 3, 4)), strict=True)
        ]

    def published(self, commits: list[Commit]) -> Published | None:
        """The newest of these commits that a remote, a tag or another branch holds."""
        if not commits:
            return None
        branch = self.branch()
        own = [f"--exclude={branch.removeprefix('refs/heads/')}"] if branch else []
        others = ("--not", *own, "--branches", "--tags", "--remotes")
        private = set(self.git.line("rev-list", commits[-1].id, *others, "--").split())
        for commit in reversed(commits):
            if commit.id not in private:
                where = ("refs/remotes", "refs/tags", "refs/heads")
                refs = self.git.line("for-each-ref", "--format=%(refname)", "--contains", commit.id, *where)
                holders = [ref for ref in refs.split("\n") if ref != branch]
                remotes = [ref for ref in holders if ref.startswith("refs/remotes/") and not ref.endswith("/HEAD")]
                return Published(commit.id, readable((remotes or holders)[0].split("/", 2)[2]))
        return None

    def move(self, old: str | None, new: str | None, why: str) -> None:
        """Move the branch and nothing else. Fails if it is no longer at `old`."""
        if old != new:
            target = ("HEAD", new) if new else ("-d", self.branch())
            self.git.run("update-ref", "-m", f"perpetuum: {why}", *target, old or "")
