"""JSON over HTTP to one server: the only place where a token is sent, and where rate limits are kept."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.message import Message
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from tenacity import Retrying, retry_if_exception, stop_after_attempt

from perpetuum import __version__
from perpetuum.core.errors import ForgeTrouble, Interrupted
from perpetuum.core.text import one_line
from perpetuum.forges.remote import site_of
from perpetuum.system.clock import Clock

TIMEOUT_SECONDS = 30
TRIES = 3
REDIRECTS = 5
PATIENCE = timedelta(seconds=60)
"""A rate limit that ends within this is waited for. A longer one is the caller's to wait for."""
UNSTATED_LIMIT = timedelta(seconds=60)
"""For a limit that names no end. It doubles each time in a row."""
LONGEST_LIMIT = timedelta(hours=2)


class Answer(NamedTuple):
    status: int
    headers: Message
    content: bytes


class Api:
    def __init__(self, url: str, headers: Mapping[str, str], clock: Clock, stop: Callable[[], bool]) -> None:
        self.url, self.site = url, site_of(url)
        self.write_gap = timedelta(0)
        self._headers = {"User-Agent": f"perpetuum/{__version__}", "Content-Type": "application/json", **headers}
        self._clock, self._stop = clock, stop
        self._known: dict[str, Answer] = {}
        self._quiet_until = self._next_write = datetime.min.replace(tzinfo=UTC)
        self._limits_in_a_row = 0
        self._opener = OpenerDirector()  # Without the handler that would take the token along on a redirect.
        for handler in (ProxyHandler(), HTTPHandler(), HTTPSHandler()):
            self._opener.add_handler(handler)

    def call(
        self, method: str, path: str, query: Mapping[str, object] = {}, body: object = None
    ) -> tuple[Any, Message]:
        """A POST whose fate is unknown is not sent again."""

        def curable(error: BaseException) -> bool:
            if isinstance(error, ForgeTrouble) and error.retry_at:
                return error.retry_at - self._clock.now() <= PATIENCE
            return isinstance(error, ForgeTrouble) and error.passing and method != "POST"

        url = self.url + path + (f"?{urlencode(query)}" if query else "")
        tries = Retrying(
            retry=retry_if_exception(curable),
            stop=stop_after_attempt(TRIES),
            wait=lambda state: state.attempt_number / 2,
            sleep=self._sleep,
            reraise=True,
        )
        answer = tries(self._try, method, url, None if body is None else json.dumps(body).encode())
        try:
            return json.loads(answer.content or b"null"), answer.headers
        except ValueError:
            raise ForgeTrouble(f"{self.url} did not answer in JSON. Check that it is the forge's address.") from None

    def _try(self, method: str, url: str, data: bytes | None) -> Answer:
        if self._quiet_until - self._clock.now() > PATIENCE:
            raise self._limited()
        earliest = self._quiet_until if method == "GET" else max(self._quiet_until, self._next_write)
        self._sleep((earliest - self._clock.now()).total_seconds())
        known = self._known.get(url) if method == "GET" else None
        answer = self._follow(method, url, data, {"If-None-Match": known.headers["ETag"]} if known else {})
        if method != "GET":
            self._next_write = self._clock.now() + self.write_gap
        if wait := self._wait_asked_for(answer):
            self._quiet_until = self._clock.now() + min(wait, LONGEST_LIMIT)
        self._limits_in_a_row = self._limits_in_a_row + 1 if wait and answer.status >= 400 else 0
        if answer.status == 304 and known:
            return known
        if answer.status >= 300:
            raise self._limited() if wait and answer.status in (403, 429, 503) else self._refusal(answer)
        if method == "GET" and answer.headers["ETag"]:
            self._known[url] = answer
        return answer

    def _follow(self, method: str, url: str, data: bytes | None, headers: dict[str, str]) -> Answer:
        for _ in range(REDIRECTS):
            request = Request(url, data, self._headers | headers, method=method)
            try:
                with self._opener.open(request, timeout=TIMEOUT_SECONDS) as response:
                    answer = Answer(response.status, response.headers, response.read())
            except (OSError, HTTPException) as error:
                reason = self._harmless(str(getattr(error, "reason", error)))
                raise ForgeTrouble(f"{self.site} cannot be reached: {reason}. Try again later.", passing=True) from None
            if answer.status not in (301, 302, 307, 308):
                return answer
            url = urljoin(url, answer.headers.get("Location", ""))
            if site_of(url) != self.site:
                raise ForgeTrouble(
                    f"{self.site} sends us on to {site_of(url) or 'another address'}, which does not get its token. "
                    "If the repository has moved there: git remote set-url origin NEW-ADDRESS"
                )
        raise ForgeTrouble(f"{self.site} redirects without end. Check that it is the forge's address.")

    def _wait_asked_for(self, answer: Answer) -> timedelta | None:
        """Times are taken against the server's own clock, which need not agree with ours."""
        headers, least = answer.headers, timedelta(seconds=1)
        now = _time_of(headers["Date"]) or self._clock.now()
        after, reset = headers.get("Retry-After", "").strip(), headers.get("X-RateLimit-Reset", "")
        if answer.status >= 400 and after.isdecimal():
            return max(least, timedelta(seconds=min(int(after), LONGEST_LIMIT.total_seconds())))
        if answer.status >= 400 and (until := _time_of(after)):
            return max(least, until - now)
        if headers["X-RateLimit-Remaining"] == "0" and reset.isdecimal():
            return max(least, timedelta(seconds=min(int(reset) - now.timestamp(), LONGEST_LIMIT.total_seconds())))
        if answer.status == 429 or (answer.status == 403 and re.search(rb"(?i)rate limit", answer.content)):
            return timedelta(seconds=UNSTATED_LIMIT.total_seconds() * 2 ** min(self._limits_in_a_row, 6))
        return None

    def _limited(self) -> ForgeTrouble:
        until = self._quiet_until
        return ForgeTrouble(f"{self.site} has a rate limit until {until:%H:%M} UTC. Try again then.", retry_at=until)

    def _refusal(self, answer: Answer) -> ForgeTrouble:
        said = ""
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            told = json.loads(answer.content)
            said = f": {told['message']}"
            for detail in told.get("errors") or ():
                said += f", {detail if isinstance(detail, str) else detail.get('message') or detail}"
        passing = answer.status >= 500 or answer.status == 408
        advice = " Try again later." if passing else ""
        message = f"{self.site} answered {answer.status}{self._harmless(said).rstrip('.')}.{advice}"
        return ForgeTrouble(message, status=answer.status, passing=passing)

    def _harmless(self, text: str) -> str:
        """Gitea repeats a token that it does not know."""
        if credentials := self._headers.get("Authorization"):
            text = text.replace(credentials.split()[-1], "[redacted]")
        return one_line(text, 300)

    def _sleep(self, seconds: float) -> None:
        if seconds > 0:
            self._clock.sleep(seconds, self._stop)
            if self._stop():
                raise Interrupted


def _time_of(text: str | None) -> datetime | None:
    try:
        time = parsedate_to_datetime(text or "")
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
