"""Each mode chooses the next unit of work and says when none is left."""

from importlib import import_module
from typing import cast

from perpetuum.modes.base import Mode


def mode_named(name: str) -> Mode:
    return cast(Mode, import_module(f"perpetuum.modes.{name}"))
