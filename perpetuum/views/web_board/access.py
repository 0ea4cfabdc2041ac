"""Who may use the web board.

The secret is a part of the path. A cookie would be sent to every port of this machine, other users' included.
"""

import secrets
from datetime import timedelta

from aiohttp import web
from aiohttp.typedefs import Handler

from perpetuum.core.patterns import pattern
from perpetuum.system.clock import Clock

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",  # With no-referrer, a plain form would hide its origin from us too.
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
REFUSAL = (
    "Open the whole address that `perpetuum board --web` gave you, at 127.0.0.1 or localhost. "
    "A link from Claude Code or Codex works once, within ten minutes: type the command again for a new one."
)
TICKET_LASTS = timedelta(minutes=10)
_LOOPBACK = pattern(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?")
"""With any port, since the near end of a tunnel may have another."""


class Access:
    def __init__(self, clock: Clock, *, by_ticket: bool) -> None:
        """A ticket leads to the secret once. It is for a host, which keeps what it shows in its transcript."""
        self.secret = secrets.token_urlsafe(24)
        self._ticket = secrets.token_urlsafe(24) if by_ticket else ""
        self._clock, self._ticket_ends = clock, clock.now() + TICKET_LASTS
        self.entrance = self._ticket or self.secret

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        own_origin, is_reading = f"http://{request.host}", request.method in ("GET", "HEAD")
        origin = request.headers.get("Origin", own_origin if is_reading else "")
        given, _, rest = request.rel_url.raw_path.removeprefix("/").partition("/")
        if not _LOOPBACK.fullmatch(request.headers.get("Host", "")) or origin != own_origin:
            raise web.HTTPForbidden(text=REFUSAL)
        if request.method == "GET" and _same(given, self._ticket) and self._clock.now() < self._ticket_ends:
            self._ticket = ""
            raise web.HTTPSeeOther(f"/{self.secret}/{rest}")
        if not _same(given, self.secret):
            raise web.HTTPForbidden(text=REFUSAL)
        return await handler(request)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _same(given: str, secret: str) -> bool:
    return bool(secret) and secrets.compare_digest(given.encode(errors="replace"), secret.encode())
