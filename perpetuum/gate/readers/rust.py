"""What `cargo test` and nextest share."""

import re
from collections.abc import Sequence
from pathlib import Path

from perpetuum.core.patterns import pattern
from perpetuum.gate.readers import selection
from perpetuum.gate.readers.shim import UNLOADABLE, Record, ask, value_of

COLOUR = pattern(r"\x1b\[[\d;]*m|\x1b\(B|\x1b\]8;[^\x1b]*\x1b\\")
FIRST_ERROR = pattern(r"^error.*(?:\n +-->.*)?", re.M)
MOST_NAMES = 500
"""They have to fit on a command line."""


def manifest_option(args: Sequence[str]) -> list[str]:
    path = value_of("--manifest-path", args)
    return ["--manifest-path", path] if path else []


def selected_names(record: Record) -> list[str]:
    """As Rust knows them. Empty if all are to run."""
    wanted = [names for file, names in selection.asked(record.scratch).items() if file.endswith(".rs")]
    names = {name.removesuffix("[should panic]") for each in wanted for name in each}
    return sorted(names) if all(wanted) and len(names) <= MOST_NAMES else []


def note_failed_build(record: Record, args: Sequence[str], output: str) -> None:
    """One error keeps every test of the workspace from running."""
    manifest = ask("cargo", "locate-project", "--workspace", "--message-format=plain", *manifest_option(args)).strip()
    error = FIRST_ERROR.search(output)
    record.add(Path(manifest or "Cargo.toml").resolve().parent / "**/*.rs", "", UNLOADABLE, error[0] if error else "")
