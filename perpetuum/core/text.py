"""Makes text from agents, checks and people safe to store and to show."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from perpetuum.core.patterns import pattern
from perpetuum.core.secret_shapes import without_secret_shapes

_ESCAPES = pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROLS = pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
SHORTEST_SECRET = 8
"""To hide a shorter one would blot out ordinary words."""
_known_secrets: list[str] = []


def printable(text: str) -> str:
    """Without terminal escapes, control characters or halves of characters. Line breaks and tabs stay."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text.encode(errors="replace").decode()))


def conceal(*secrets: str) -> None:
    """From now on `redact` knows these by value, whatever they look like."""
    _known_secrets[:] = sorted({*_known_secrets, *(s for s in secrets if len(s) >= SHORTEST_SECRET)}, key=len)[::-1]


def known_secrets() -> tuple[str, ...]:
    return tuple(_known_secrets)


def redact(text: str) -> str:
    """Without what looks like a key."""
    for secret in _known_secrets:
        text = text.replace(secret, "[redacted]")
    return without_secret_shapes(text)


def clip(text: str, size: int) -> str:
    """At most `size` bytes, ending in an ellipsis where it was cut."""
    data = text.encode(errors="replace")
    return text if len(data) <= size else data[: size - 3].decode(errors="ignore").rstrip() + "…"


def only_words(text: str) -> str:
    """For comparing messages, whose numbers are often times, ports or the ids of threads."""
    return " ".join(re.findall(r"[^\W\d]+", text))


def one_line(text: str, size: int = 200) -> str:
    return clip(" ".join(redact(printable(text[: size * 20])).split()), size)


def same_words(first: str, second: str) -> bool:
    """Equal but for case, spacing and punctuation."""
    return words(first) == words(second)


def words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold())) or text.strip()


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def last_object(text: str, having: Collection[str] = ()) -> dict[str, Any] | None:
    """The last JSON object in `text` that is not inside another. One with a key of `having` goes before any without."""
    decoder, text, end = json.JSONDecoder(strict=False), _ESCAPES.sub("", text), 0
    found = fitting = None
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                found, end = decoder.raw_decode(text, opening.start())
                fitting = fitting if found.keys().isdisjoint(having) else found
    return fitting or found
