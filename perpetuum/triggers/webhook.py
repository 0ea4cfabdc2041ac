"""--webhook: an HTTP server on loopback that takes events signed as GitHub signs them."""

import asyncio
import hmac
import os
import socket
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from urllib.parse import unquote_plus

from aiohttp import web
from tenacity import Retrying, stop_after_delay, wait_fixed

from perpetuum.core.contract import Settings
from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.core.text import one_line
from perpetuum.store.loop import Loop
from perpetuum.triggers import secret
from perpetuum.triggers.base import Firing, Trigger
from perpetuum.triggers.deliveries import MOST_WAITING, Deliveries

HOST = "127.0.0.1"
BODY_BYTES = 1024**2
BODY_SECONDS = 30
HANDOVER_SECONDS = 30


class Webhook(Trigger):
    name = "webhook"

    def __init__(self, deliveries: Deliveries, key: str) -> None:
        self._deliveries, self._key = deliveries, os.fsencode(key)

    def due(self, mark: str | None, now: datetime) -> Firing | None:
        event = self._deliveries.first_after(int(mark or 0))
        return Firing(str(event[0]), event[1]) if event else None

    def has_news(self, mark: str | None) -> bool:
        return self._deliveries.latest > int(mark or 0)

    async def receive(self, request: web.Request) -> web.Response:
        if (request.content_length or 0) > BODY_BYTES:
            raise web.HTTPRequestEntityTooLarge(BODY_BYTES, request.content_length or 0)
        try:
            body = await asyncio.wait_for(request.read(), BODY_SECONDS)
        except (TimeoutError, ConnectionError):
            return web.Response(status=408, text="The body did not arrive.\n")
        signature = request.headers.get("X-Hub-Signature-256", "").lower().encode(errors="replace")
        if not hmac.compare_digest(signature, b"sha256=" + hmac.digest(self._key, body, "sha256").hex().encode()):
            return web.Response(status=401, text="X-Hub-Signature-256 is missing or wrong.\n")
        kind = one_line(request.headers.get("X-GitHub-Event", ""), 100)
        payload = (f"X-GitHub-Event: {kind}\n\n" if kind else "") + _text(request, body)
        try:
            outcome = self._deliveries.add(one_line(request.headers.get("X-GitHub-Delivery", "")) or None, payload)
        except sqlite3.Error as error:
            return web.Response(status=503, text=f"The event could not be stored: {error}\n")
        if outcome == "full":
            return web.Response(
                status=429, text=f"{MOST_WAITING} events wait already.\n", headers={"Retry-After": "60"}
            )
        return web.Response(status=202 if outcome == "stored" else 200, text=f"{outcome}\n")


def _text(request: web.Request, body: bytes) -> str:
    """Unless told to send JSON, GitHub sends it percent-encoded, as the one field of a form."""
    text = body.decode(errors="replace")
    is_form = request.content_type == "application/x-www-form-urlencoded" and text.startswith("payload=")
    return unquote_plus(text.removeprefix("payload=")) if is_form else text


def validate(settings: Settings) -> None:
    _secret()


def require_free(settings: Settings) -> None:
    _listen(settings.webhook or 0).close()


@contextmanager
def opened(loop: Loop, stop: Callable[[], bool]) -> Iterator[Trigger]:
    # The port comes first: while the runner before this one has it, that one may still add to the queue.
    patiently = Retrying(stop=stop_after_delay(HANDOVER_SECONDS), wait=wait_fixed(0.1), reraise=True)
    with patiently(_listen, loop.settings.webhook or 0) as listener, closing(_queue(loop)) as deliveries:
        webhook = Webhook(deliveries, _secret())
        with _serving(webhook, listener):
            yield webhook


def _queue(loop: Loop) -> Deliveries:
    path = loop.folder / "webhook.sqlite"
    try:
        return Deliveries(path, handled=int(loop.state.trigger_marks.get(Webhook.name, 0)))
    except sqlite3.Error as error:
        raise PerpetuumError(f"The webhook's queue cannot be read ({error}). Move it away: {path}") from error


@contextmanager
def _serving(webhook: Webhook, listener: socket.socket) -> Iterator[None]:
    application = web.Application(client_max_size=BODY_BYTES)
    application.router.add_post("/{path:.*}", webhook.receive)
    # The signature is of the bytes as sent.
    runner = web.AppRunner(application, access_log=None, auto_decompress=False, shutdown_timeout=0.25)
    with closing(asyncio.new_event_loop()) as events:
        thread = threading.Thread(target=events.run_forever, name="webhook", daemon=True)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(runner.setup(), events).result()
            asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), events).result()
            yield
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), events).result()
            events.call_soon_threadsafe(events.stop)
            thread.join()


def _secret() -> str:
    if not (key := secret.take()).strip():
        raise Refused(f"--webhook needs the secret that its sender signs with. Run: export {secret.VARIABLE}=...")
    return key


def _listen(port: int) -> socket.socket:
    if not 0 < port < 65536:
        raise Refused(f"--webhook {port} is not a port. Give a number from 1 to 65535.")
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Refused(f"--webhook cannot listen on {HOST}:{port}: {cause}. Give another port.") from error
