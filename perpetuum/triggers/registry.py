"""Opens the triggers that a loop's settings ask for.

A trigger is a module of this package that is named like its setting, with `validate(settings)` and a context manager
`opened(loop, stop)`, and with `require_free(settings)` if it holds something that only one runner can. It is imported
only when that setting is given.
"""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import ModuleType

from perpetuum import triggers
from perpetuum.core.contract import Settings
from perpetuum.store.loop import Loop
from perpetuum.triggers import secret
from perpetuum.triggers.base import Trigger


def validate(settings: Settings, *, taking_over: bool = False) -> None:
    """Takes the webhook's secret out of the environment: see `secret.for_detached_runner`."""
    secret.take()
    for module in _chosen(settings):
        module.validate(settings)
        if not taking_over and hasattr(module, "require_free"):
            module.require_free(settings)


@contextmanager
def open_triggers(loop: Loop, stop: Callable[[], bool]) -> Iterator[list[Trigger]]:
    """`stop` cuts a slow poll short."""
    validate(loop.settings, taking_over=True)
    with ExitStack() as stack:
        yield [stack.enter_context(module.opened(loop, stop)) for module in _chosen(loop.settings)]


def _chosen(settings: Settings) -> list[ModuleType]:
    names = [module.name for module in pkgutil.iter_modules(triggers.__path__)]
    return [import_module(f"{triggers.__name__}.{name}") for name in names if getattr(settings, name, None)]
