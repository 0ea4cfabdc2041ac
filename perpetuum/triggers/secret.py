"""The webhook's secret, kept out of the environment that workers and checks inherit."""

import os

VARIABLE = "PERPETUUM_WEBHOOK_SECRET"
_taken: dict[str, str] = {}


def take() -> str:
    if VARIABLE in os.environ:
        _taken[VARIABLE] = os.environ.pop(VARIABLE)
    return _taken.get(VARIABLE, "")


def for_detached_runner() -> dict[str, str]:
    """What to add to the environment of a runner that this process starts."""
    take()
    return dict(_taken)
