"""Asks the test runners of a check for only some tests. A runner that cannot pick them runs them all.

The readers that run inside a check import this, so it needs no more than the standard library.
"""

import json
from collections.abc import Iterable
from pathlib import Path

ASKED, HEEDED = "selection", "narrowed"
"""Files in a run's scratch folder. A runner makes the second before it leaves out any test."""

Selection = dict[str, list[str]]
"""By a file's whole path, the names of tests or suites in it. An empty list stands for all."""


def ask_for(tests: Iterable[str], root: Path, scratch: Path) -> None:
    """Each of `tests` is a reported name, or a file. Nothing is asked unless all say which file they are in."""
    selection: Selection = {}
    parts = [test.partition("::") for test in tests]
    for file, _, name in parts:
        if not (file.endswith("/*.go") or file == "*.go" or (file and (root / file).is_file())):
            return
        selection.setdefault(str(root / file), []).extend(filter(None, [name]))
    # Cargo picks tests only by name.
    selection |= {str(root / file): [] for file, _, name in parts if not (name or file.endswith(".rs"))}
    if selection:
        (scratch / ASKED).write_text(json.dumps(selection))


def asked(scratch: Path) -> Selection:
    return json.loads((scratch / ASKED).read_bytes()) if (scratch / ASKED).exists() else {}


def heed(scratch: Path) -> None:
    (scratch / HEEDED).touch()
