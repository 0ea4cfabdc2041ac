"""Writes files back, byte for byte. Each is replaced whole, so a kill leaves the old content or the new."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.ratchet.exclusions import DRAFT_NAME
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.objects import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Delta, Deltas, Objects, TreeEntry, absent
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system.files import listing

CHUNK_BYTES = 1024**2


def differences(objects: Objects, old: Snapshot, new: Snapshot) -> dict[str, Delta]:
    """Paths whose bytes differ, including those for which git would store the same blob."""
    deltas = dict(objects.diff(old.tree, new.tree))
    if unseen := objects.diff(old.exact, new.exact).keys() - deltas.keys():
        entries = objects.entries(new.tree)
        deltas |= {path: Delta(entries[path], entries[path]) for path in unseen if path in entries}
    return deltas


class Restorer:
    def __init__(self, objects: Objects, loop: str) -> None:
        self._objects = objects
        self._git = objects.git
        self._root = objects.git.root
        self._loop = loop

    def undo(self, deltas: Deltas, exact: str | None, sparse: Collection[str]) -> None:
        """Take each path from its new entry to its old one. The caller has pinned what is on disk."""
        wanted = {path: absent(old.blob) if path in sparse else old for path, (old, _) in deltas.items()}
        replaceable = {path for path, (_, new) in deltas.items() if new.exists and new.mode != SUBMODULE}
        if blocked := [path for path, old in wanted.items() if old.exists and self._blocked(path, old, replaceable)]:
            raise CheckoutTrouble(
                f"Something that no snapshot holds is in the way of {listing(blocked)}. Move it elsewhere."
            )
        for path, entry in wanted.items():
            if entry.mode == SUBMODULE and deltas[path].new.mode == SUBMODULE:
                self._move_submodule(path, deltas[path])
        for path in replaceable:
            if not wanted[path].exists or wanted[path].mode == SUBMODULE:
                self._remove(self._root / path)
        for path, entry in wanted.items():
            if entry.mode == SUBMODULE:
                (self._root / path).mkdir(parents=True, exist_ok=True)
        files = {path: entry for path, entry in wanted.items() if entry.mode in (FILE, EXECUTABLE, SYMLINK)}
        self._write(files, self._objects.entries(exact))

    def _blocked(self, path: str, entry: TreeEntry, replaceable: Collection[str]) -> bool:
        for parent in reversed(Path(path).parents[:-1]):
            folder = self._root / parent
            if folder.is_symlink() or folder.is_file():
                return parent.as_posix() not in replaceable
        file = self._root / path
        if file.is_dir() and not file.is_symlink():
            inside = (each for each in file.rglob("*") if each.is_symlink() or not each.is_dir())
            names = (each.relative_to(self._root).as_posix() for each in inside)
            return entry.mode != SUBMODULE and any(name not in replaceable for name in names)
        if path in replaceable or not os.path.lexists(file):
            return False
        # On a file system that ignores case, this may be a replaceable file under another spelling.
        return not any(
            path.casefold() == other.casefold() and file.samefile(self._root / other) for other in replaceable
        )

    def _remove(self, file: Path) -> None:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in file.relative_to(self._root).parents[:-1]:
                (self._root / folder).rmdir()

    def _move_submodule(self, path: str, delta: Delta) -> None:
        if (self._root / path / ".git").exists():
            inner = Git(self._root / path)
            inner.run("update-ref", f"refs/perpetuum/{self._loop}/{delta.new.blob}", delta.new.blob)
            inner.run("checkout", "--quiet", "--detach", "--no-overwrite-ignore", delta.old.blob)

    def _write(self, files: Mapping[str, TreeEntry], exact: Mapping[str, TreeEntry]) -> None:
        if not files:
            return
        pointers = {path for path in self._objects.in_lfs(files) if files[path].mode != SYMLINK and path not in exact}
        plain = {path: exact.get(path, entry).blob for path, entry in files.items() if path not in pointers}
        request = "".join(f"{blob}\n" for blob in plain.values()).encode()
        with self._git.stream("cat-file", "--batch", stdin=request) as blobs:
            for path in plain:
                with self._draft(path, files[path].mode) as draft:
                    _copy_blob(blobs, draft, path)
        for path in pointers:
            smudged = self._git.stream("cat-file", "--filters", f"--path={path}", files[path].blob)
            with self._draft(path, files[path].mode) as draft, smudged as content:
                shutil.copyfileobj(content, draft)

    @contextmanager
    def _draft(self, path: str, mode: str) -> Iterator[IO[bytes]]:
        file = self._root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(DRAFT_NAME)
        draft.unlink(missing_ok=True)
        try:
            with draft.open("xb") as content:
                if mode != SYMLINK:
                    # Git records only the executable bit. The rest, such as 0600, is the owner's choice.
                    bits = (file if file.is_file() and not file.is_symlink() else draft).stat().st_mode & 0o777
                    if bool(bits & 0o100) != (mode == EXECUTABLE):
                        bits = bits | (bits & 0o444) >> 2 if mode == EXECUTABLE else bits & 0o666
                    draft.chmod(bits)
                yield content
            if mode == SYMLINK:
                target = os.fsdecode(draft.read_bytes())
                draft.unlink()
                draft.symlink_to(target)
            if file.is_dir() and not file.is_symlink():
                for folder, _, _ in os.walk(file, topdown=False):
                    Path(folder).rmdir()
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def _copy_blob(blobs: IO[bytes], draft: IO[bytes], path: str) -> None:
    size = blobs.readline().rpartition(b" ")[2].strip()
    left = int(size) if size.isdigit() else -1
    while left > 0 and (chunk := blobs.read(min(left, CHUNK_BYTES))):
        left -= draft.write(chunk)
    if left or blobs.read(1) != b"\n":
        raise CheckoutTrouble(
            f"git cannot read the saved copy of {listing([path])}. Type `git fsck` to see what is damaged."
        )
