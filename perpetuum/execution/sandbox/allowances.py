"""Turns what people type for --allow-domain and --allow-write into what every sandbox understands."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from perpetuum.core.errors import Refused
from perpetuum.execution.sandbox.bounds import ALWAYS_OPEN
from perpetuum.execution.sandbox.places import credentials, holds_home

HOST = re.compile(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)+")


def domains(typed: Iterable[str]) -> tuple[str, ...]:
    """A URL stands for its host, and one value may list several."""
    hosts = (_host(each) for text in typed for each in re.split(r"[,\s]+", text) if each)
    return tuple(dict.fromkeys(host for host in hosts if host not in ALWAYS_OPEN))


def writable_paths(typed: Iterable[str], base: Path, git_dirs: Sequence[Path]) -> tuple[str, ...]:
    """Whole paths, with no link in them."""
    return tuple(dict.fromkeys(str(_path(text, base, git_dirs)) for text in typed))


def _host(text: str) -> str:
    try:
        host = urlsplit(text if "://" in text else f"//{text}").hostname or ""
        host = host.removesuffix(".").encode("idna").decode()
    except ValueError:
        host = ""
    if host not in ALWAYS_OPEN and not HOST.fullmatch(host):
        raise Refused(f"--allow-domain takes a host, such as example.com or '*.example.com', and {text!r} is none.")
    return host


def _path(text: str, base: Path, git_dirs: Sequence[Path]) -> Path:
    path = Path(os.path.realpath(base / os.path.expanduser(os.path.expandvars(text.strip()))))  # noqa: PTH111
    if re.search(r"[*?\[]", text):
        raise Refused(f"--allow-write takes a folder or a file, not a pattern such as {text!r}. Name the folder.")
    if holds_home(path):
        raise Refused(f"--allow-write {text} would open your whole home folder. Name a folder inside it.")
    if any(map(path.is_relative_to, git_dirs)):
        raise Refused(f"--allow-write {text} lies in .git, which the sandbox never opens. Leave it out.")
    if folder_of_them := next((each for each in credentials() if each.resolve() in path.parents), None):
        raise Refused(f"--allow-write {text} lies in {folder_of_them}, which holds credentials and is hidden whole.")
    if not os.path.exists(path):  # noqa: PTH110
        raise Refused(f"--allow-write names {path}, which does not exist. Create it, or correct that.")
    return path
