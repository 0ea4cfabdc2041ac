"""Tells a merge into a shared branch from one that only brings the loop's own branch up to date."""

import re
import subprocess
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from perpetuum.consent.removal import checkout_around
from perpetuum.consent.wrappers import ShellCommand

SHARED = r"main|master|trunk|dev|develop|development|staging|prod|production|stable|release([/-].*)?"


def reaches_others(merge: ShellCommand, earlier: Sequence[ShellCommand], checkout: Path) -> bool:
    """True too where the branch cannot be known before the line runs."""
    folders = (value for option, value in pairwise(merge.words) if option == "-C")
    elsewhere = any(word.startswith(("--git-dir", "--work-tree")) for word in merge.words)
    switched = any(each.program == "git" and {"checkout", "switch"} & set(each.words) for each in earlier)
    if elsewhere or switched or checkout_around(merge.cwd.joinpath(*folders)) != checkout:
        return True
    head = subprocess.run(["git", "branch", "--show-current"], cwd=checkout, capture_output=True, check=False)
    return bool(head.returncode or re.fullmatch(SHARED.encode(), head.stdout.strip()))
