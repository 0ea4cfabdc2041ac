"""Every trigger, by the name of its setting. Its module is imported only when that setting is given.

A module has `validate(settings)`, a context manager `opened(loop, stop)` and, if it holds something that only one
runner can, `require_free(settings)`.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import ModuleType

from perpetuum.core.contract import Settings
from perpetuum.store.loop import Loop
from perpetuum.triggers import secret
from perpetuum.triggers.base import Trigger

TRIGGERS = {
    "cron": "perpetuum.triggers.cron",
    "every": "perpetuum.triggers.every",
    "webhook": "perpetuum.triggers.webhook",
    "when": "perpetuum.triggers.when",
}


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
    return [import_module(module) for key, module in TRIGGERS.items() if getattr(settings, key)]
