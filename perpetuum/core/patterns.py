"""Regular expressions for a module's top. Hooks start afresh for every turn, and use few of them."""

import re
from typing import AnyStr, cast


class _Deferred:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, method: str) -> object:
        setattr(self, method, bound := getattr(re.compile(self._source, self._flags), method))
        return bound


def pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Compiled when it is first used."""
    return cast(re.Pattern[AnyStr], _Deferred(source, flags))
