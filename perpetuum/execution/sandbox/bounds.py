"""What a sandboxed command may touch. `srt` and both hosts are each told this in their own words."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ALWAYS_OPEN = ("localhost", "127.0.0.1", "::1")


class Bounds(NamedTuple):
    checkout: Path
    writable: tuple[Path, ...] = ()
    """Beside the checkout."""
    read_only: tuple[Path, ...] = ()
    """Even inside a writable folder. Each path here and in `unreadable` exists."""
    unreadable: tuple[Path, ...] = ()
    domains: tuple[str, ...] = ()
    """Beside loopback."""
    variables: Mapping[str, str] = {}
    """What tools need to be told inside."""


class Scratch(NamedTuple):
    """The folders of one sandboxed call."""

    private: Path
    """For settings. Nothing inside the sandbox can write here."""
    temporary: Path


def existing(paths: Iterable[Path]) -> tuple[Path, ...]:
    """To bar a path that does not exist, a sandbox on Linux would create it."""
    return tuple(dict.fromkeys(path.resolve() for path in paths if os.path.exists(path)))  # noqa: PTH110


@contextmanager
def scratch() -> Iterator[Scratch]:
    # Short names, because sockets are made below them.
    with tempfile.TemporaryDirectory(prefix="perpetuum-", ignore_cleanup_errors=True) as folder:
        made = Scratch(Path(folder).resolve() / "p", Path(folder).resolve() / "t")
        for each in made:
            each.mkdir()
        yield made
