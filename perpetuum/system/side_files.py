"""Small JSON files beside the journal. Unlike the journal, they can hold any file name."""

import json
from pathlib import Path
from typing import Any

from perpetuum.core.record import FIRST_FORMAT, require_known_format
from perpetuum.system.files import write_atomically


def load(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    try:
        found = json.loads(path.read_bytes())
        require_known_format(found.pop("format"), path)
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return {}
    return dict(found)


def save(path: Path, **values: Any) -> None:
    # In any loop: the first release takes a side file of another format for an empty one.
    write_atomically(path, json.dumps({"format": FIRST_FORMAT, **values}, default=sorted))
