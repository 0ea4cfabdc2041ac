"""Picks what runs a loop's checks, its metric and its --setup."""

from perpetuum.execution.base import Executor
from perpetuum.execution.local import LocalExecutor
from perpetuum.store.loop import Loop


def executor_for(loop: Loop) -> Executor:
    return LocalExecutor(loop.tag)
