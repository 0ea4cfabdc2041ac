"""The refs under refs/perpetuum/<loop>/, which keep every snapshot safe from `git gc`.

position          the current position, and the one before it
attempts/<label>  an attempt; its first parent is the working tree that it started from
origin            the starting code, and the owner's tests with and without each declared change
owner             a chain of every state in which we replaced something that may be the owner's
items/<id>        a chain of every commit that an item's branch has had
workers/<n>/      a slot's own position, origin and owner
"""

import json
import re
import shlex
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from perpetuum.core.position import Position
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.history import History
from perpetuum.ratchet.objects import Objects, hasher
from perpetuum.system.files import readable

IDENTITY = "perpetuum <perpetuum@localhost>"


class Pinned(NamedTuple):
    """What is recorded about an attempt."""

    tree: str
    exact: str | None
    start: str
    head: str | None
    set_aside: bool


def attempt_ref(loop: str, label: str) -> str:
    return f"refs/perpetuum/{loop}/attempts/{label}"


def read_attempt(git: Git, loop: str, label: str) -> Pinned | None:
    commit = git.ask("cat-file", "commit", attempt_ref(loop, label))
    return _pinned_by(commit) if commit else None


def read_attempts(git: Git, loop: str, labels: Collection[str] = ()) -> dict[str, Pinned]:
    """With one process. Without `labels`, all that there are."""
    refs = [attempt_ref(loop, label) for label in labels or [""]]
    listed = git.line("for-each-ref", "--format=%(refname:lstrip=-1) %(contents:body)", *refs)
    records = (line.partition(" ") for line in listed.split("\n") if line)
    return {label: _pinned_by(record) for label, _, record in records}


def _pinned_by(message: str) -> Pinned:
    return Pinned(**json.loads(message.rpartition("\n")[2]))


class Pins:
    """Gathers commits and ref updates, and writes them all with two processes."""

    def __init__(self, objects: Objects, history: History, loop: str, slot: int = 0) -> None:
        self._objects = objects
        self._history = history
        self._loop = loop
        self._own = f"refs/perpetuum/{loop}" + (f"/workers/{slot}" if slot else "")
        self._commits: dict[str, bytes] = {}
        self._refs: dict[str, str | None] = {}

    def state(self, tree: str, exact: str | None, title: str, *parents: str | None) -> str:
        """A commit that holds a working tree, its unconverted bytes and `parents`."""
        bytes_on_disk = exact and self.state(exact, None, "The bytes on disk of the files that git converts")
        when = f"{IDENTITY} {int(time.time())} +0000"
        links = "".join(f"parent {parent}\n" for parent in dict.fromkeys((*parents, bytes_on_disk)) if parent)
        body = f"tree {tree}\n{links}author {when}\ncommitter {when}\n\n{title}\n".encode()
        digest = hasher("commit", len(body), tree)
        digest.update(body)
        self._commits[digest.hexdigest()] = body
        return digest.hexdigest()

    def of_position(self, position: Position, *parents: str | None) -> str:
        staged = self.state(position.staged, None, "The index") if position.staged != position.tree else None
        gated = position.gated and self.state(position.gated, None, "The last gated commit")
        return self.state(position.tree, position.exact, "The working tree", position.head, staged, gated, *parents)

    def position(self, new: Position, old: Position | None = None, *also: str) -> None:
        # The journal names the old position until the caller has recorded the new one.
        commit = self.of_position(new, self.of_position(old) if old else None, *also)
        self._refs[f"{self._own}/position"] = commit

    def attempt(
        self, label: str, position: Position, tree: str, exact: str | None, *also: str | None, set_aside: bool = False
    ) -> None:
        ref = attempt_ref(self._loop, label)
        if (used := self._current(ref)) and not set_aside:
            earlier = read_attempt(self._objects.git, self._loop, label)
            if earlier and earlier.set_aside:  # Keeping the new attempt would drop the ref, and this one with it.
                self.owner(earlier.tree, None, f"Attempt {label}, before its label was used again", used)
        record = json.dumps(Pinned(tree, exact, position.tree, position.head, set_aside)._asdict())
        parents = (self.of_position(position), used, *also)
        self._refs[ref] = self.state(tree, exact, f"Attempt {label} of loop {self._loop}\n\n{record}", *parents)

    def owner(self, tree: str, exact: str | None, why: str, *also: str | None) -> str:
        ref = f"{self._own}/owner"
        self._refs[ref] = commit = self.state(tree, exact, why, self._current(ref), *also)
        return commit

    def origin(self, trees: Iterable[str]) -> None:
        first, *rest = dict.fromkeys(trees)
        others = (self.state(tree, None, "The owner's tests") for tree in rest)
        self._refs[f"{self._own}/origin"] = self.state(first, None, "The starting code", *others)

    def item(self, name: str, tree: str, *commits: str | None) -> None:
        ref = f"refs/perpetuum/{self._loop}/items/{name}"
        self._refs[ref] = self.state(tree, None, f"The work on {name}", self._current(ref), *commits)

    def drop(self, labels: Iterable[str]) -> None:
        for label in labels:
            if self._current(ref := attempt_ref(self._loop, label)):
                self._refs[ref] = None

    def write(self) -> None:
        with self._objects.scratch() as path:
            files = {path.with_name(commit): body for commit, body in self._commits.items()}
            for file, body in files.items():
                file.write_bytes(body)
            self._objects.store("commit", files)
        updates = "".join(f"update {ref} {new}\n" if new else f"delete {ref}\n" for ref, new in self._refs.items())
        if updates:
            # Twenty loops in one repository all need packed-refs to delete a ref.
            patience = ("core.packedRefsTimeout=10000", "core.filesRefLockTimeout=2000")
            self._objects.git.run("update-ref", "--stdin", stdin=updates.encode(), settings=patience)
        self._commits, self._refs = {}, {}

    def _current(self, ref: str) -> str | None:
        return self._refs[ref] if ref in self._refs else self._history.resolve(ref)


def way_back(commit: str, paths: Collection[str]) -> str:
    """The command that puts these files back as `commit` has them. A note has no room to spell out many."""
    files = shlex.join(sorted(f":/{readable(path)}" for path in paths))
    if len(files) > 150 or not re.fullmatch(r"[\w ./'+@,=:-]*", files):
        return f"git restore --patch --source={commit[:12]}"
    return f"git restore --source={commit[:12]} -- {files}"
