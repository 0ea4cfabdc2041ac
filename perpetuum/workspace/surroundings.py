"""What lies in a checkout outside its trees: whose it is, and which of it a second checkout gets."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from perpetuum.core.patterns import pattern
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.exclusions import Exclusions, fingerprint, is_dependency_folder, is_ours, is_within
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.objects import SUBMODULE, SYMLINK, TreeEntry
from perpetuum.ratchet.relocation import Relocations
from perpetuum.ratchet.submodules import fill_submodules
from perpetuum.ratchet.turn_times import TurnTimes
from perpetuum.system import side_files
from perpetuum.workspace import dependencies

INCLUDE_FILE = ".worktreeinclude"
SMALL_BYTES = 20 * 1024**2
SMALL_FILES = 2000
"""An ignored file or folder beyond either is left out."""
LISTING = ("ls-files", "-z", "--others", "--ignored")
NOTED_BYTES = 256 * 1024
NOTED_FILES = 100
CACHE = pattern(r"(?:^|/)(?:__pycache__|\.\w+_cache|\.hypothesis|\.nyc_output|\.coverage|\.DS_Store)(?:/|$)")


class Surroundings:
    def __init__(self, checkout: Checkout, ignored: Iterable[str] = ()) -> None:
        self._root, self._folder, self._turns = checkout.root, checkout.folder, TurnTimes(checkout.folder)
        self._contents_file = checkout.folder / "owners-ignored.json"
        self._contents = side_files.load(self._contents_file).get("contents", {})
        exclusions, relocations = Exclusions.load(checkout.folder), Relocations.load(checkout.folder)
        self._owners = {*relocations.owners, *exclusions.owners} - exclusions.leftovers
        paths = (
            path for path in _whole_environments({*relocations.known, *self._owners, *ignored}) if not is_ours(path)
        )
        present = sorted(path for path in paths if (self._root / path).exists() and not CACHE.search(path))
        self.dependency_folders = [path for path in present if is_dependency_folder(self._root / path)]
        self.other_paths = [path for path in present if path not in self.dependency_folders]

    def furnish(self, copy: Path, entries: Mapping[str, TreeEntry], *, bare: bool = False) -> None:
        """`entries` are the copy's tracked files."""
        for path in (path for path, entry in entries.items() if entry.mode == SYMLINK):
            self._close_off(copy, path)
        for path in self.dependency_folders:
            if not bare and _is_free(copy, path):
                dependencies.link(self._root / path, copy / path, self._root, copy)
        for path in list(fill_submodules(self._root, copy, entries, lasting=False)):
            self._add_uncommitted(copy, path)
        for path in (path for path, entry in entries.items() if entry.mode == SUBMODULE):
            if not (copy / path / ".git").exists():
                copy_files(self._root, copy, self._small(path) or ())
        for path in self._owners.intersection(self.other_paths):
            copy_files(self._root, copy, (file for file in self._small(path) or () if not self._is_agents(file)))

    def agents(self) -> list[str]:
        """What was last written during a turn. Dependencies apart, no copy gets it."""
        return self._written(self.other_paths, self._turns)

    def installed_since_the_first_turn(self) -> bool:
        return any(map(self._turns.began_before, self._installs()))

    def installed_in_last(self, turns: int) -> bool:
        return any(map(TurnTimes(self._folder, turns).include, self._installs()))

    def owners_written_in_last(self, turns: int) -> list[str]:
        return self._written(self._owners.intersection(self.other_paths), TurnTimes(self._folder, turns))

    def note_owners_contents(self) -> None:
        """Before a turn, so that a file that the agent edits and then puts back is the owner's again."""
        files = ((path, self._root / path) for path in self._owners.intersection(self.other_paths))
        small = ((path, file) for path, file in files if file.is_file() and file.stat().st_size <= NOTED_BYTES)
        now = {path: fingerprint(file) for path, file in islice(small, NOTED_FILES) if not self._is_agents(file)}
        if not now.items() <= self._contents.items():
            side_files.save(self._contents_file, contents=self._contents | now)

    def is_owners_file(self, path: str) -> bool:
        return path in self._owners and not path.endswith("/")

    def left_out(self) -> list[str]:
        whole = (path for path in self._owners.intersection(self.other_paths) if self._small(path) is not None)
        return sorted(set(self.other_paths).difference(whole).union(self.agents()))

    def edited_dependencies(self) -> list[str]:
        found = (dependencies.edited_by_hand(self._root / path, self._turns) for path in self.dependency_folders)
        return [file.relative_to(self._root).as_posix() for files in found for file in files]

    def _installs(self) -> Iterator[int]:
        return (dependencies.last_installed(self._root / path) for path in self.dependency_folders)

    def _written(self, paths: Iterable[str], turns: TurnTimes) -> list[str]:
        files = {path: islice(_files_of(self._root / path), SMALL_FILES) for path in paths}
        return [path for path in files if any(self._is_agents(file, turns) for file in files[path])]

    def _add_uncommitted(self, copy: Path, submodule: str) -> None:
        git = Git(self._root / submodule)
        if git.ask("rev-parse", "HEAD") != Git(copy / submodule).ask("rev-parse", "HEAD"):
            return
        edited = git.fields("diff-index", "-z", "--name-only", "--no-renames", "--ignore-submodules", "HEAD")
        for path in (f"{submodule}/{each}" for each in (*edited, *git.fields("ls-files", "-z", "-o", "--directory"))):
            if (copy / path).is_file() and (copy / path).parent.resolve().is_relative_to(copy):
                (copy / path).unlink()
            if is_dependency_folder(self._root / path) and _is_free(copy, path):
                dependencies.link(self._root / path, copy / path, self._root, copy)
            elif not CACHE.search(path):
                is_file = (self._root / path).is_file()
                copy_files(self._root, copy, [self._root / path] if is_file else self._small(path) or ())

    def _close_off(self, copy: Path, path: str) -> None:
        """A tracked link that leads out of the copy makes way for a copy of what it leads to."""
        link, target = copy / path, Path(os.path.realpath(self._root / path))
        if not link.is_symlink() or Path(os.path.realpath(link)).is_relative_to(copy):
            return
        link.unlink()
        if target.is_relative_to(self._root):
            link.symlink_to(copy / target.relative_to(self._root))
        elif is_dependency_folder(target) or not (target.is_file() or target.is_dir()):
            link.symlink_to(target)
        else:
            copy_files(self._root, copy, self._small(path) or ())

    def _is_agents(self, file: Path, turns: TurnTimes | None = None) -> bool:
        path = file.relative_to(self._root).as_posix()
        with suppress(OSError):
            written = (turns or self._turns).include(file.stat().st_ctime_ns) and not CACHE.search(path)
            return written and (path not in self._contents or self._contents[path] != fingerprint(file))
        return False

    def _small(self, path: str) -> list[Path] | None:
        files = list(islice(_files_of(self._root / path), SMALL_FILES + 1))
        if any(file.name == "CMakeCache.txt" for file in files):  # It would build from, and into, the original.
            return None
        with suppress(OSError):
            if len(files) <= SMALL_FILES and sum(file.stat().st_size for file in files) <= SMALL_BYTES:
                return files
        return None


def _whole_environments(ignored: set[str]) -> set[str]:
    """uv and venv put a .gitignore into an environment. Git then lists the things in it, and not the folder."""
    marked = (path.removesuffix("pyvenv.cfg") for path in ignored if path.endswith("/pyvenv.cfg"))
    folders = tuple(folder for folder in marked if f"{folder}.gitignore" in ignored)
    return {path for path in ignored if not path.startswith(folders)}.union(folders)


def take_ignored_as_owners(checkout: Checkout) -> None:
    """For a checkout that no loop has looked at."""
    status = ("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames")
    lines = checkout.git.fields("--no-optional-locks", *status)
    Exclusions(owners={line[3:] for line in lines if line.startswith("!!")}).save(checkout.folder)


def included_patterns(given: Sequence[str], include_file: bytes) -> list[str]:
    lines = (line.strip() for line in (*include_file.decode("utf-8-sig", errors="replace").splitlines(), *given))
    return [f"/{line[2:]}" if line.startswith("./") else line for line in lines if line and not line.startswith("#")]


def copy_included(source: Path, target: Path, patterns: Sequence[str]) -> None:
    """The ignored files that match, whatever their size and whoever wrote them."""
    if patterns:
        git = Git(source)
        ignored = set(git.fields(*LISTING, "--exclude-standard", "--directory"))
        matching = git.fields(*LISTING, *(f"--exclude={each}" for each in patterns))
        paths = [path for path in matching if is_within(path, ignored) and not is_ours(path)]
        links = _inner_links(source, target, paths)
        copy_files(source, target, (file for path in paths if path not in links for file in _files_of(source / path)))
        for path in (each for each in links if _is_free(target, each)):
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (target / path).symlink_to(links[path])


def _inner_links(source: Path, target: Path, paths: Sequence[str]) -> dict[str, Path]:
    """Those that lead to something that the copy has too. A program in node_modules/.bin works only as a link."""
    links = {path: (source / path).readlink() for path in paths if (source / path).is_symlink()}
    copied = {each for path in paths if links for each in (Path(path), *Path(path).parents)}
    ends = {path: Path(os.path.normpath(Path(path).parent / link)) for path, link in links.items()}
    inside = {path: end for path, end in ends.items() if not end.is_absolute() and ".." not in end.parts}
    return {
        path: links[path]
        for path, end in inside.items()
        if (source / path).resolve().is_relative_to(source.resolve()) and (end in copied or (target / end).exists())
    }


def copy_files(source: Path, target: Path, files: Iterable[Path]) -> None:
    """Through links too, so that nothing in the copy leads to the owner's data."""
    for file in files:
        if _is_free(target, path := file.relative_to(source)):
            with suppress(OSError):
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, target / path)


def _is_free(root: Path, path: str | Path) -> bool:
    """And not behind a link that leads out of `root`."""
    return not os.path.lexists(root / path) and (root / path).parent.resolve().is_relative_to(root.resolve())


def _files_of(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (file for name in names if name != ".git" and (file := Path(parent, name)).is_file())


def matching_nothing(root: Path, patterns: Sequence[str]) -> list[str]:
    wanted = (each for each in included_patterns(patterns, b"") if not each.startswith("!"))
    return [each for each in wanted if not Git(root).fields(*LISTING, f"--exclude={each}")]
