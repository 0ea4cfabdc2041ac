"""The long texts of items. They lie beside the journal, so that the state stays small, and are never changed."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from perpetuum.core.text import printable, redact
from perpetuum.system.files import write_atomically

FOLDER = "bodies"


class Bodies(dict[str, str]):
    """Texts by name, on their way into a loop."""

    def add(self, title: str, body: str) -> str:
        """Returns its name, which changes whenever the title or the text does."""
        text = _storable(body)
        name = hashlib.sha256(ascii((title, text)).encode()).hexdigest()[:16]
        self[name] = text
        return name


def store(folder: Path, bodies: Mapping[str, str]) -> None:
    """Before the units that name them are recorded."""
    for name, text in bodies.items():
        if not (path := folder / FOLDER / name).exists():
            write_atomically(path, text, durable=True)


def read(folder: Path, name: str) -> str:
    return (folder / FOLDER / name).read_text(encoding="utf-8")


def _storable(body: str) -> str:
    return redact(printable(body.replace("\r\n", "\n").replace("\r", "\n")).strip("\n").rstrip())
