"""Python, its libraries and git."""

import platform
import shutil
import sys
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

from perpetuum.core.errors import PerpetuumError
from perpetuum.doctor.findings import Finding, explained, fault, ok, version_of
from perpetuum.system.installation import PACKAGE

TESTED_GIT = "2.39"
PINS = PACKAGE.parent / "requirements" / "base.txt"


def examine_python() -> Finding:
    if missing := _missing_libraries():
        return fault(
            f"{sys.executable} lacks {', '.join(missing)}.",
            f"Unset PERPETUUM_PYTHON, or run: {sys.executable} -m pip install -r {PINS}",
        )
    return ok(f"Python {platform.python_version()} ({sys.executable})")


def examine_git(folder: Path) -> Iterator[Finding]:
    if not shutil.which("git"):
        yield fault("git is not on PATH.", "Install it: apt install git, or brew install git")
        return
    from perpetuum.ratchet.repository import git_version, identity_problem

    try:
        yield version_of("git", git_version(), TESTED_GIT, "Update it with your package manager.")
        problem = identity_problem(folder)
        yield explained(problem) if problem else ok("git has an identity to commit with")
    except PerpetuumError as error:
        yield explained(str(error))


def _missing_libraries() -> list[str]:
    """A wheel has no pins beside it, and needs none: its installer brought the libraries."""
    pins = PINS.read_text().splitlines() if PINS.exists() else []
    names = [pin.partition("==")[0] for pin in pins if ";" not in pin]
    return [name for name in names if not any(distributions(name=name))]
