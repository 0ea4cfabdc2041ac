"""Keeps a tracker's tokens out of the environment that agents, checks and hooks inherit."""

import os
from collections.abc import Iterable

from perpetuum.core.text import SHORTEST_SECRET, conceal

_withheld: dict[str, str] = {}


def withhold(names: Iterable[str]) -> None:
    """Takes these variables out of our own environment, and any other that holds a copy of one."""
    found = {name: os.environ.pop(name) for name in names if name in os.environ}
    values = {value.strip() for value in found.values() if len(value.strip()) >= SHORTEST_SECRET}
    copies = [name for name, value in os.environ.items() if value.strip() in values]
    _withheld.update(found | {name: os.environ.pop(name) for name in copies})
    conceal(*values)


def withheld() -> dict[str, str]:
    """What to add to the environment of a runner, or of a command that is the owner's own and talks to the tracker."""
    return dict(_withheld)


def owners_variable(name: str) -> str:
    """Withheld or not."""
    return os.environ.get(name) or _withheld.get(name, "")
