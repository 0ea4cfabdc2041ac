"""Reads when a limit ends from the host's message about it."""

import re
from datetime import UTC, datetime, timedelta

# Hosts round to the minute and clocks differ, so a time just gone does not mean tomorrow.
JUST_PASSED = timedelta(minutes=10)
UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}

LEAD = r"(?:resets?|try again)"
AMOUNT = r"(\d+(?:\.\d+)?) ?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
DELAY = rf"{LEAD} in ((?:{AMOUNT}(?:,| |and)*)+)"
DATE = r"[a-z]{3,9} \d{1,2}(?:st|nd|rd|th)?(?P<year>,? \d{4})?"
TIME = r"\d{1,2}(?::\d\d)?\s?[ap]m|\d{1,2}:\d\d"
MOMENT = rf"{LEAD}(?: at| on)? (?P<when>(?:(?P<date>{DATE}),?(?: at)? )?(?:{TIME}))(?: \((?P<zone>[\w/+-]+)\))?"


def reset_time(message: str, now: datetime) -> datetime | None:
    """In UTC. A time with no zone is this machine's, as the host printed it here."""
    try:
        if delay := re.search(DELAY, message, re.IGNORECASE):
            amounts = re.findall(AMOUNT, delay[1].lower())
            return now + timedelta(**{UNITS[unit[0]]: float(number) for number, unit in amounts})
        if moment := re.search(MOMENT, message, re.IGNORECASE):
            return _next_occurrence(moment, now)
    except (ValueError, OverflowError, KeyError, OSError):
        pass  # No such date or zone. The time is only a hint, so the caller probes instead.
    return None


def _next_occurrence(moment: re.Match[str], now: datetime) -> datetime:
    from zoneinfo import ZoneInfo

    from dateutil import parser
    from dateutil.relativedelta import relativedelta

    zone = ZoneInfo(moment["zone"]) if moment["zone"] else None
    midnight = now.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=zone)
    stated = parser.parse(moment["when"], default=midnight)
    if moment["year"]:
        return stated.astimezone(UTC)
    if moment["date"]:
        years = [(stated + relativedelta(years=step)).astimezone(UTC) for step in (-1, 0, 1)]
        return min(years, key=lambda candidate: abs(candidate - now))
    days = [(stated + timedelta(days=step)).astimezone(UTC) for step in (-1, 0, 1)]
    return next(candidate for candidate in days if candidate > now - JUST_PASSED)
