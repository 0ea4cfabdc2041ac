"""Kept work that the owner takes off the branch again, with `drop` or by hand."""

from collections.abc import Sequence

from perpetuum.core.record import Record

MOST_NAMED = 8


class Drop(Record):
    """One that the owner has asked for, and that has not been carried out yet."""

    iteration: int
    reason: str = ""
    item: str = ""


def iterations_named(numbers: Sequence[int]) -> str:
    first = ", ".join(map(str, numbers[:MOST_NAMED]))
    more = f" and {len(numbers) - MOST_NAMED:,} more" if len(numbers) > MOST_NAMED else ""
    return f"iteration{'s' * (len(numbers) > 1)} {first}{more}"
