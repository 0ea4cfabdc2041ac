"""At most so many turns in any sliding hour."""

from datetime import UTC, datetime

HOUR = 3600
MOST_PER_HOUR = 1000


def with_start(starts: tuple[float, ...], now: datetime) -> tuple[float, ...]:
    moment = round(now.timestamp(), 3)
    return (*(start for start in starts if start > moment - HOUR), moment)[-MOST_PER_HOUR:]


def free_at(starts: tuple[float, ...], per_hour: int, now: datetime) -> datetime | None:
    """When the next turn may start, or None if it may start now."""
    if not per_hour or len(starts) < per_hour:
        return None
    free = datetime.fromtimestamp(starts[-per_hour] + HOUR, UTC)
    return free if free > now else None
