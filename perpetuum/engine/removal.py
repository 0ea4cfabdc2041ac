"""`remove`: deletes all that an ended loop has left. Its records go last, so after a kill it can be typed again."""

import re
import shutil
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

from perpetuum.core import events as on
from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.core.text import count_of
from perpetuum.engine.control import settle
from perpetuum.engine.trial_run import sole_trial
from perpetuum.execution.process import end_tagged
from perpetuum.liveness import in_a_turn, process_lives
from perpetuum.ratchet import unsaved
from perpetuum.ratchet.advance import holder_of
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.item_branches import branch_of
from perpetuum.ratchet.objects import Objects
from perpetuum.store.catalog import loops_in
from perpetuum.store.loop import OWNER_FOLDER, Loop, sole_writer
from perpetuum.store.place import Place
from perpetuum.system.files import listing
from perpetuum.workspace.starting_branch import starting_branch

RUNNER_SECONDS = 10
"""For one that has just been cancelled to let go."""


def remove(loop: Loop, home: Place, *, force: bool) -> Iterator[str]:
    """Yields what it deletes, and before that the way back to whatever exists nowhere else."""
    _require_ended(loop)
    if loop.place.git_dir.is_dir():
        settle(loop)
    has_checkout = loop.settings.worktree and loop.place.git_dir.is_dir()
    with sole_trial(loop), sole_writer(loop.place) if has_checkout else nullcontext():
        _require_ended(loop)
        removal = _Removal(loop, home)
        if (losses := list(removal.losses())) and not force:
            listed = "".join(f"\n- {loss}" for loss, _ in losses)
            raise Refused(
                f"Nothing was removed, because loop {loop.name} has work that exists nowhere else:{listed}\n"
                f"Merge or save it first. To delete it all the same: perpetuum remove --force --name {loop.name}"
            )
        for loss, commit in losses:
            yield f"Giving up {loss}. Until `git gc`, this gets it back: git branch saved-{commit:.7} {commit}"
        yield from removal.delete()


def _require_ended(loop: Loop) -> None:
    state = loop.state
    if state.phase != "ended":
        raise Refused(f"Loop {loop.name} is {state.phase}. End it first: perpetuum cancel --name {loop.name}")

    def is_at_work() -> bool:
        return in_a_turn(loop, loop.state) if state.in_session else process_lives(state.driver)

    loop.clock.sleep(0 if state.in_session else RUNNER_SECONDS, lambda: not is_at_work())
    if is_at_work():
        raise Refused(f"The last turn of loop {loop.name} is still running. Type the command again once it is over.")


class _Removal:
    def __init__(self, loop: Loop, home: Place) -> None:
        self._loop, self._home, self._git = loop, home, Git(home.common_dir)
        self._objects = Objects(self._git, loop.folder / "trial")
        own = f"refs/heads/perpetuum/{loop.name}"
        self._pins = self._refs(f"refs/perpetuum/{loop.name}/")
        items = {
            *loop.state.items,
            *(each.event.item for each in loop.journal.only(on.Assigned) if isinstance(each.event, on.Assigned)),
        }
        ours = {f"refs/heads/{branch_of(loop.name, item)}" for item in items}
        ours |= {own} if loop.settings.worktree and not loop.settings.branch else set()
        self._branches = {ref: commit for ref, commit in self._refs(f"{own}.*", own).items() if ref in ours}
        self._pushed = self._refs(f"refs/perpetuum/{loop.name}/remote/")
        """What the branches of its pull requests hold on the server."""
        self._worktrees = [place for place in self._places() if self._is_its_own(place)]
        if guest := next(self._guests(), None):
            raise Refused(
                f"Loop {guest} was started in the worktree of {loop.name}. "
                f"Remove it first: perpetuum remove --name {guest}"
            )

    def losses(self) -> Iterator[tuple[str, str]]:
        """Each in words, with a commit that holds it."""
        loop, target = self._loop, starting_branch(self._home.root, self._loop.contract)
        targets = [self._git.line("rev-parse", f"refs/heads/{target}")] if target else []
        targets += self._pushed.values()
        for name, tip in self._tips().items():
            if lacking := unsaved.commits(self._objects, tip, targets, self._staying()):
                yield f"{count_of(len(lacking), 'commit')} of {name} that {target or 'every other branch'} lacks", tip
        for place in (each for each in self._worktrees if (each.root / ".git").exists()):
            if files := unsaved.files(place.root, self._home.root):
                commit = unsaved.commit_files(Objects(Git(place.root), loop.folder / "trial"))
                yield f"uncommitted changes in {place.root}: {listing(files)}", commit
        pin, position = f"refs/perpetuum/{loop.name}/owner", loop.state.worker.position
        on_disk = position.tree if position and not loop.settings.worktree else None
        if pin in self._pins and (files := unsaved.pinned(self._objects, pin, on_disk)):
            yield f"versions of your files that were saved under {pin}: {listing(files)}", self._pins[pin]

    def delete(self) -> Iterator[str]:
        loop, home = self._loop, self._home
        for tag in (loop.tag, loop.poll_tag):
            end_tagged(tag)
        folders = dict.fromkeys(place.root / OWNER_FOLDER / loop.name for place in (*self._checkouts(), loop.place))
        loop.place.free(loop.name)
        for place in self._worktrees:
            _delete_worktree(place)
            yield f"Deleted the worktree {place.root}."
        for ref, commit in self._branches.items():
            if holder := holder_of(self._git, branch := ref.removeprefix("refs/heads/")):
                yield f"The branch {branch} stays, because {holder.root} has it checked out."
            else:
                self._delete_refs({ref: commit})
                yield f"Deleted the branch {branch}, which was at {commit[:12]}."
        if loop.settings.branch:
            yield f"The branch {loop.settings.branch} stays, because you named it."
        self._delete_refs(self._pins)
        attempts = sum("/attempts/" in ref for ref in self._pins)
        yield f"Deleted refs/perpetuum/{loop.name}/" + (f", with {count_of(attempts, 'attempt')}." if attempts else ".")
        for folder in (each for each in folders if each.is_symlink() or each.is_dir()):
            folder.unlink() if folder.is_symlink() else shutil.rmtree(folder)
            yield f"Deleted {folder}."
        _delete_folder(loop.folder, home.common_dir / "perpetuum-removing")
        yield f"Deleted the records of loop {loop.name}."

    def _guests(self) -> Iterator[str]:
        for other in loops_in(self._home, self._loop.clock):
            with suppress(PerpetuumError):
                if not other.settings.worktree and other.place in self._worktrees:
                    yield other.name

    def _tips(self) -> dict[str, str]:
        loop, tips = self._loop, self._branches.copy()
        tips |= self._refs(f"refs/heads/{loop.settings.branch}") if loop.settings.branch else {}
        tips = {ref.removeprefix("refs/heads/"): commit for ref, commit in tips.items()}
        heads = {f"item {item}": work.head for item, work in loop.state.items.items()}
        for place in (each for each in self._worktrees if (each.root / ".git").exists()):
            heads[str(place.root)] = Git(place.root).ask("rev-parse", "--verify", "--quiet", "HEAD") or ""
        return tips | {name: head for name, head in heads.items() if head and head not in tips.values()}

    def _staying(self) -> list[str]:
        """A commit that is pushed, tagged or on another branch is not lost."""
        named, refs = f"refs/heads/{self._loop.settings.branch}", self._refs("refs/heads", "refs/remotes", "refs/tags")
        return [commit for ref, commit in (refs | self._pushed).items() if ref not in self._branches and ref != named]

    def _places(self) -> list[Place]:
        """By git's register, which also has a slot that was killed before it could record its worktree."""
        registered = (each.relative_to(self._home.common_dir) for each in self._home.common_dir.glob("worktrees/*"))
        return [self._home.sibling(each.as_posix()) for each in registered]

    def _checkouts(self) -> list[Place]:
        return [self._home.sibling("."), *self._places()]

    def _is_its_own(self, place: Place) -> bool:
        """By its path. Git hands the name of a removed worktree to the next, which may be the owner's."""
        ours = rf"/perpetuum/worktrees/[^/]+/{re.escape(self._loop.name)}(\.[^/]+)?$"
        return self._loop.settings.worktree and re.search(ours, place.root.as_posix()) is not None

    def _refs(self, *patterns: str) -> dict[str, str]:
        lines = self._git.line("for-each-ref", "--format=%(refname) %(objectname)", *patterns).splitlines()
        return {ref: commit for ref, _, commit in (line.partition(" ") for line in lines)}

    def _delete_refs(self, refs: dict[str, str]) -> None:
        for lock in (self._home.common_dir / "refs/perpetuum" / self._loop.name).rglob("*.lock"):
            lock.unlink()
        orders = "".join(f"delete {ref} {commit}\n" for ref, commit in refs.items())
        self._git.run("update-ref", "--stdin", stdin=orders.encode(), settings=["core.packedRefsTimeout=10000"])


def _delete_worktree(place: Place) -> None:
    """Not with git, which refuses one that is locked or has submodules."""
    _delete_folder(place.root, place.root.with_name(f".{place.root.name}.removing"))
    shutil.rmtree(place.git_dir)


def _delete_folder(folder: Path, bin: Path) -> None:
    """It is moved away first, so that no half of it is ever taken for the whole."""
    shutil.rmtree(bin, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(bin), ignore_errors=True)
