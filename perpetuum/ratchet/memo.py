"""Small JSON files in the ratchet's private folder. Unlike the journal, they can hold any file name."""

import json
from pathlib import Path
from typing import Any

from perpetuum.core.record import FORMAT
from perpetuum.system.files import write_atomically


def load(path: Path) -> dict[str, Any]:
    """Empty if the file is missing, damaged or of another format."""
    try:
        found = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return found if isinstance(found, dict) and found.pop("format", None) == FORMAT else {}


def save(path: Path, **values: Any) -> None:
    write_atomically(path, json.dumps({"format": FORMAT, **values}, default=sorted))
