"""Sorts a host's errors into classes. Pass it error fields only, never a tool's output or the agent's reply."""

import re
from datetime import datetime

from perpetuum.core.turn import Outage, OutageKind
from perpetuum.hosts.resets import reset_time

MAX_MESSAGE = 1000

CERTAIN_CODES: dict[str | None, OutageKind] = {
    "authentication_failed": "auth",
    "oauth_org_not_allowed": "auth",
    "unauthorized": "auth",
    "billing_error": "billing",
    "context_window_exceeded": "context",
}

# Each of these covers several classes, so the message is asked first.
BROAD_CODES: dict[str | None, OutageKind] = {
    "usage_limit_exceeded": "usage_limit",
    "usage_limit_reached": "usage_limit",
    "rate_limit": "overload",
    "overloaded": "overload",
    "server_error": "overload",
    "server_overloaded": "overload",
    "internal_server_error": "overload",
    "response_too_many_failed_attempts": "overload",
    "http_connection_failed": "network",
    "response_stream_connection_failed": "network",
    "response_stream_disconnected": "network",
}

SPEND_LIMIT = r"spend(ing)? (limit|cap)"
STATUS = r"(status|error)( code)?:? \(?"

# The first match wins.
PHRASES: tuple[tuple[OutageKind, str], ...] = (
    ("overload", r"not your usage limit"),
    ("context", r"prompt is too long|ran out of room|context (window|length|limit)"),
    ("usage_limit", r"(hit|reached) your [\w -]{0,30}limit|(usage|hour|weekly|session) limit|out of (extra )?usage"),
    ("billing", rf"credit balance|quota exceeded|insufficient.quota|out of credits|plan, upgrade to|{STATUS}402"),
    ("auth", rf"{STATUS}401|invalid (x-)?api.key|not logged in|/login|(log|sign) in again|authentication.error"),
    ("overload", r"overloaded|at capacity|high demand|rate.?limit|too many requests|exceeded retry limit"),
    ("overload", rf"{STATUS}(429|5\d\d)"),
    ("network", r"connect|network|timed out|error sending request|ENOTFOUND|ECONN|socket"),
    ("network", r"idle timeout|\bstalled|mid-(stream|response)|stream closed|response above may be incomplete"),
)


def classify(message: str, now: datetime, code: str | None = None) -> Outage:
    """`code` is the host's structured error field. What nothing explains is a crash."""
    message = message.strip()[:MAX_MESSAGE] or code or "The host gave no reason."
    kind = _kind(message, code)
    resets_at = reset_time(message, now) if kind in ("usage_limit", "spend_limit", "overload") else None
    return Outage(kind=kind, message=message, resets_at=resets_at)


def _kind(message: str, code: str | None) -> OutageKind:
    # Hosts file a spend limit under billing or under rate limits, and it is neither.
    if re.search(SPEND_LIMIT, message, re.IGNORECASE):
        return "spend_limit"
    if code in CERTAIN_CODES:
        return CERTAIN_CODES[code]
    said = (kind for kind, phrase in PHRASES if re.search(phrase, message, re.IGNORECASE))
    return next(said, BROAD_CODES.get(code, "crash"))
