"""Whole-or-nothing writes, and reads that do not grow with the file."""

import os
from collections.abc import Iterable
from pathlib import Path

from perpetuum.core.errors import Refused


def write_atomically(path: Path, text: str, *, durable: bool = False, private: bool = False) -> None:
    """`durable` outlives a power cut; `private` is for the owner's eyes only."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        draft.touch(mode=0o600 if private else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            file.write(text.encode(errors="replace"))
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_tail(path: Path, size: int) -> str:
    """The last `size` bytes as text; empty if there is no such file."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read(size).decode(errors="replace")
    except FileNotFoundError:
        return ""


def signature(path: Path) -> list[int]:
    """Changes whenever the file does; empty if there is none."""
    try:
        found = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def readable(path: str) -> str:
    """A file name as text that can be shown and stored, even if it is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def listing(paths: Iterable[str], most: int = 5) -> str:
    names = sorted(map(readable, paths))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def read_text(path: Path, limit: int) -> str:
    """A file that people write."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except UnicodeDecodeError:
        raise Refused(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from None
    if len(text.encode()) > limit:
        raise Refused(f"{path} is larger than {limit:,} bytes. Shorten it.")
    if "\0" in text:
        raise Refused(f"{path} is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    return text
