"""Reads and replaces a file that someone may be saving at the same moment."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from perpetuum.execution import posix
from perpetuum.steering.markdown import Trouble
from perpetuum.system.files import write_atomically

FILE_BYTES = 2_000_000


def read(path: Path) -> bytes | None:
    try:
        found = path.lstat()
        if not stat.S_ISREG(found.st_mode):
            raise Trouble("it is not a plain file. Remove it, and it is written again")
        if found.st_size > FILE_BYTES:
            raise Trouble(f"it has {found.st_size:,} bytes, and the limit is {FILE_BYTES:,}. Shorten it")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Trouble(f"it cannot be read ({error.strerror}). Check its permissions") from error


def require_writable(path: Path) -> None:
    if not all(os.access(each, os.W_OK) for each in (path.parent, path) if each.exists()):
        raise Trouble("it cannot be written. Check its permissions and its folder's")


def decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Trouble("it is not UTF-8. Save it as UTF-8", data[: error.start].count(b"\n") + 1) from None
    if "\0" in text:
        raise Trouble("it holds a NUL byte. Save it as UTF-8 text", text.count("\n", 0, text.index("\0")) + 1)
    return text


def displaced(path: Path) -> Path:
    """The file that `replace` last took out. A save that was under way at that moment ends up in it."""
    return path.with_name(f".{path.name}.before")


def replace(path: Path, expected: bytes | None, text: str) -> None:
    """Does nothing if the file no longer holds what was `expected`."""
    draft = displaced(path)
    write_atomically(draft, text)
    if read(path) != expected:
        return
    if expected is None:
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(draft.read_bytes())
        return
    shutil.copymode(path, draft)
    if not posix.exchange(draft, path):
        draft.replace(path)
