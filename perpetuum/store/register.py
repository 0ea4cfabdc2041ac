"""The repositories on this machine in which a loop has run, for the boards.

An entry is named after its repository's git directory and holds the path of a checkout. The first release wrote
whichever checkout started the last loop, and may still do so. So a second file beside it holds the git directory.
"""

import zlib
from contextlib import suppress
from pathlib import Path

from perpetuum.core.errors import Refused
from perpetuum.store.place import Place
from perpetuum.system.files import read_tail, write_atomically

PATH_BYTES = 8192


def register(place: Place) -> None:
    """A loop works without it."""
    entry = _folder() / _entry_name(place.common_dir)
    with suppress(OSError):
        for file, path in ((entry, lasting(place).root), (entry.with_suffix(".git"), place.common_dir)):
            if read_tail(file, PATH_BYTES) != str(path):
                write_atomically(file, str(path))


def registered_places() -> list[Place]:
    """One checkout of each repository that still exists."""
    files, places = {file.name for file in _folder().glob("[!.]*")}, list[Place]()
    for name in sorted(name for name in files if "." not in name):
        with suppress(OSError, ValueError):
            if place := _place_of(_folder() / name):
                places.append(place)
                if f"{name}.git" not in files:
                    register(place)
    return list({place.common_dir: place for place in places}.values())


def lasting(place: Place) -> Place:
    """The repository's main checkout, if it has one. A worktree may be removed at any time."""
    return place.sibling(".") if place.common_dir.name == ".git" else place


def _folder() -> Path:
    from platformdirs import user_state_path

    return user_state_path("perpetuum") / "repositories"


def _entry_name(common_dir: Path) -> str:
    return f"{zlib.crc32(bytes(common_dir)):08x}"


def _place_of(entry: Path) -> Place | None:
    root, around = Path(entry.read_text()), None
    with suppress(Refused, OSError):
        around = lasting(Place.around(root))
    if around and _entry_name(around.common_dir) == entry.name:
        return around
    noted = read_tail(entry.with_suffix(".git"), PATH_BYTES)
    common_dir = Path(noted) if noted else _beside(root, entry.name)
    if common_dir and (common_dir / "HEAD").exists():
        return _any_checkout(common_dir)
    return around if root.exists() else None  # Such as through a link that was left where it moved from.


def _beside(removed_worktree: Path, entry_name: str) -> Path | None:
    """A worktree is usually made next to its repository, and the entry's name tells which that is."""
    neighbours = removed_worktree.parent.iterdir() if removed_worktree.parent.is_dir() else ()
    likely = (each for neighbour in neighbours for each in (neighbour / ".git", neighbour))
    return next((each for each in likely if _entry_name(each) == entry_name), None)


def _any_checkout(common_dir: Path) -> Place:
    """A bare repository with no worktree left stands for itself."""
    if common_dir.name == ".git":
        return Place(common_dir.parent, common_dir, common_dir)
    bare = Place(common_dir, common_dir, common_dir)
    worktrees = (bare.sibling(f"worktrees/{each.name}") for each in sorted(common_dir.glob("worktrees/*")))
    return next((each for each in worktrees if each.root.is_dir()), bare)
