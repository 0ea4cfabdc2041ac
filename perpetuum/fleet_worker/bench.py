"""A clone in which this machine does one job at a time. What is installed there stays for the next."""

import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from perpetuum.core.position import Position
from perpetuum.execution.process import TAG_PREFIX, end_tagged
from perpetuum.fleet.names import key_of
from perpetuum.ratchet import laying
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.exclusions import is_dependency_folder
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.history import History
from perpetuum.ratchet.parcels import Exchange
from perpetuum.ratchet.repository import identity_problem
from perpetuum.system.files import read_tail, write_atomically
from perpetuum.workspace.surroundings import copy_files


def home_of(url: str) -> Path:
    return user_data_path("perpetuum") / "fleet" / key_of(url)


def copy_folder(url: str) -> Path:
    """The machine's owner puts ignored files here, such as .env. Those of the loop's owner never travel."""
    return home_of(url) / "copy"


class Bench:
    def __init__(self, url: str, folder: Path, stop: Callable[[], bool]) -> None:
        self.root = (folder / key_of(url).rpartition("-")[0]).resolve()
        self.exchange = Exchange(Git(self.root), "", stop=stop, url=url)
        self._url, self._folder, self._git = url, folder, self.exchange.git
        self._tidy, self._proved = folder / "tidy", folder / "proved"

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """After a kill, or an agent that has left git in the middle of something, it is cloned afresh."""
        if not self._tidy.exists() or not (self.root / ".git/HEAD").exists():
            self._clone()
        self._tidy.unlink(missing_ok=True)
        shutil.rmtree(self.root / ".git/perpetuum", ignore_errors=True)
        shutil.rmtree(self.root / ".perpetuum", ignore_errors=True)
        pins = self._git.line("for-each-ref", "--format=delete %(refname)", "refs/perpetuum")
        self._git.run("update-ref", "--stdin", stdin=f"{pins}\n".encode().lstrip())
        self._git.run("gc", "--auto", "--quiet", settings=("gc.autoDetach=false",))
        yield
        is_locked = any((self.root / ".git").glob("*.lock"))
        if not (is_locked or History(self._git, self.root / ".git").unfinished_operation()):
            self._tidy.touch()

    def put_at(self, checkout: Checkout, position: Position, *, keep_ignored: bool) -> None:
        assert position.head
        laying.start_over_at(checkout, position.head)
        strays = ("ls-files", "-z", "--others", "--directory", *["--exclude-standard"] * keep_ignored)
        for path in (self.root / name for name in self._git.fields(*strays)):
            if path.is_symlink() or not path.is_dir():
                path.unlink()
            elif not (keep_ignored and is_dependency_folder(path)) and path.name != ".perpetuum":
                shutil.rmtree(path)
        if (self.root / ".gitmodules").exists():
            self.exchange.fill_submodules()
        if checkout.objects.diff(position.head, position.tree):
            committed = position.model_copy(update={"tree": (tree := checkout.objects.tree_of(position.head))})
            laying.lay(checkout, committed.model_copy(update={"staged": tree, "exact": None}), position.tree, "given")
        if files := self._own_files():
            for file in files:
                with suppress(FileNotFoundError):
                    (self.root / file.relative_to(copy_folder(self._url))).unlink()
            copy_files(copy_folder(self._url), self.root, files)

    def is_proved_for(self, needs: str) -> bool:
        return read_tail(self._proved, 100) == needs

    def note_proved(self, needs: str) -> None:
        """With no `needs`, the next job installs everything again, and tries the checks first."""
        write_atomically(self._proved, needs)

    def _own_files(self) -> list[Path]:
        """Only what git ignores, or it would travel with the result."""
        folder = copy_folder(self._url)
        files = (path for path in folder.rglob("*") if path.is_file())
        return [path for path in files if self._git.ask("check-ignore", "--", f"./{path.relative_to(folder)}")]

    def _clone(self) -> None:
        self.note_proved("")
        shutil.rmtree(self.root, ignore_errors=True)
        Exchange(Git(self._folder), "", stop=self.exchange.stop, url=self._url).clone(self.root)
        if identity_problem(self.root):  # The agent's commits are folded away, so any name will do.
            self._git.run("config", "user.name", "perpetuum")
            self._git.run("config", "user.email", "perpetuum@localhost")


@contextmanager
def free_bench(url: str, stop: Callable[[], bool]) -> Iterator[Bench]:
    """From here on, whatever this process starts carries the bench's tag."""
    for folder in (home_of(url) / str(number) for number in count(1)):
        with _if_free(folder) as is_ours:
            if is_ours:
                os.environ[TAG_PREFIX + _tag_of(folder)] = "1"
                yield Bench(url, folder, stop)
                return


def end_orphans(url: str) -> None:
    """Agents that have outlived a killed worker would go on spending."""
    for folder in home_of(url).glob("[0-9]*"):
        with _if_free(folder):
            pass


@contextmanager
def _if_free(folder: Path) -> Iterator[bool]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    with suppress(Timeout):
        lock.acquire(timeout=0)
    try:
        if lock.is_locked:
            end_tagged(_tag_of(folder), interrupt_first=True)
        yield lock.is_locked
    finally:
        lock.release()


def _tag_of(folder: Path) -> str:
    return f"BENCH_{zlib.crc32(bytes(folder)):08X}"
