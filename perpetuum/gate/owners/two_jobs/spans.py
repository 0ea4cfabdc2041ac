"""Puts named parts of an older text back into a newer one."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    key: str
    start: int
    end: int


def by_key(text: str, spans: Iterable[Span]) -> dict[str, list[str]]:
    parts = defaultdict(list)
    for span in spans:
        parts[span.key].append(text[span.start : span.end])
    return dict(parts)


def put_back(old: dict[str, list[str]], new: str, spans: list[Span]) -> str:
    """Each span makes way for the old part of its key, if there is one. Old parts that are left go at the end."""
    if old == by_key(new, spans):
        return new
    left, pieces, at = {key: list(parts) for key, parts in old.items()}, [], 0
    for span in sorted(spans, key=lambda span: span.start):
        pieces += [new[at : span.start], left[span.key].pop(0) if left.get(span.key) else ""]
        at = span.end
    return "".join((*pieces, new[at:], *(f"\n{part}\n" for parts in left.values() for part in parts)))


def swap_shared(old: dict[str, list[str]], new: str, spans: list[Span]) -> str:
    """For parts that belong to something else, such as a doctest: one that only one side has stays as it is."""
    now = by_key(new, spans)
    shared = {key: parts for key, parts in old.items() if len(parts) == len(now.get(key, ()))}
    return put_back(shared, new, [span for span in spans if span.key in shared])
