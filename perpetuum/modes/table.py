"""Every mode, and all that the rest of perpetuum needs to know of it."""

from importlib import import_module
from typing import NamedTuple, cast

from perpetuum.modes.base import Mode, SharedMode


class ModeTraits(NamedTuple):
    module: str
    keeps_queue: bool = True
    """Code hands out the units, and only evidence closes one. Its prompts' names start with the mode's."""
    tick_is_claim: bool = False
    """A worker that ticks its unit off in plan.md asks the gate, as with COMPLETE."""
    frozen_plan: bool = False
    """plan.md can only reorder."""
    skips_need_command: bool = False
    needs_runner: bool = False
    has_profile: bool = False
    has_supervisor: bool = False
    """A judge accepts the whole, whatever --judge says."""


MODES = {
    "task": ModeTraits("perpetuum.modes.task", keeps_queue=False),
    "explore": ModeTraits("perpetuum.modes.explore", tick_is_claim=True),
    "verify": ModeTraits("perpetuum.modes.verify", frozen_plan=True, skips_need_command=True),
    "deliver": ModeTraits(
        "perpetuum.modes.deliver", frozen_plan=True, needs_runner=True, has_profile=True, has_supervisor=True
    ),
    "backlog": ModeTraits("perpetuum.modes.backlog", tick_is_claim=True),
}


def shared_mode(name: str) -> SharedMode:
    return cast(SharedMode, mode_named(name))


def mode_named(name: str) -> Mode:
    return cast(Mode, import_module(MODES[name].module))
