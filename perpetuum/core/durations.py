"""Durations as people type and read them."""

import re
from datetime import timedelta

LONGEST = timedelta(days=3650)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"(\d{1,12}(?:\.\d{1,12})?|\.\d{1,12})"
_PART = rf"{_NUMBER} ?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\b"


def parse_duration(text: str) -> timedelta:
    """`90s`, `30m`, `2h`, `1d`, `1h30m` or `5 minutes`. A bare number is minutes."""
    spaced = re.sub(r"(?<=[a-z])(?=\d)", " ", " ".join(text.lower().split()))
    if re.fullmatch(_NUMBER, spaced):
        spaced += "m"
    if not re.fullmatch(rf"{_PART}(?:,? {_PART})*", spaced):
        raise ValueError(f"{text!r} is not a duration. Write 90s, 30m, 2h or 1d; a bare number is minutes.")
    seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_PART, spaced))
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{text!r} is longer than {LONGEST.days} days. Write 0 for no limit.")
    return timedelta(seconds=seconds)


def show_duration(duration: timedelta) -> str:
    left = duration.total_seconds()
    if left < 1:
        return f"{max(left, 0):.3f}".rstrip("0").rstrip(".") + "s"
    parts = []
    left = round(left)
    for unit, seconds in _SECONDS.items():
        count, left = divmod(left, seconds)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts)
