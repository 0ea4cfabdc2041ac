"""The board in a browser: on loopback, and only for whoever holds its address.

The secret is a part of the path. A cookie would be sent to every port of this machine, other users' included.
"""

import asyncio
import secrets
import shlex
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from minijinja import Environment
from textual_serve.server import Server

from perpetuum.core.errors import Refused
from perpetuum.execution import posix
from perpetuum.system.installation import own_command
from perpetuum.views.report import template

LOOPBACK = "127.0.0.1"
IDLE_SECONDS = 3600
MOST_VIEWERS = 8
ANNOUNCEMENT = "The board is at "


def serve(name: str | None, port: int, tell: Callable[[str], None], *, until_idle: bool = False) -> None:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise Refused(f"Cannot listen on port {port}: {error.strerror}. Leave --port out for a free one.") from None
    site = Site(listener.getsockname()[1], name)
    ending = "It stops after an hour without a viewer." if until_idle else "Ctrl-C stops it."
    tell(f"{ANNOUNCEMENT}{site.address}\nWhoever has that address on this machine can read your loops. {ending}")
    asyncio.run(site.run(listener, until_idle))


def start_detached(cwd: Path, name: str | None, port: int) -> str:
    """Returns what to tell the owner. The address comes through a pipe, since anyone can read a command line."""
    command = [*own_command(), "board", "--web", "--until-idle", f"--port={port}", *(["--name", name] if name else [])]
    server = subprocess.Popen(
        command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **posix.OWN_GROUP
    )
    assert server.stdout
    with server.stdout as output:
        said = []
        for line in output:
            said.append(line.decode(errors="replace"))
            if len(said) > 1 and said[-2].startswith(ANNOUNCEMENT):
                return f"{''.join(said[-2:])}To stop it sooner: kill {server.pid}"
    server.wait()
    raise Refused(f"The board did not start: {said[-1].strip() if said else 'it printed nothing'}")


class Site:
    def __init__(self, port: int, name: str | None) -> None:
        self._secret = secrets.token_urlsafe(24)
        self._hosts = {f"{LOOPBACK}:{port}", f"localhost:{port}"}
        self.address = f"http://{LOOPBACK}:{port}/{self._secret}/"
        self._board = Server(shlex.join([*own_command(), "board", *(["--name", name] if name else [])]))
        self._viewers, self._last_seen = 0, time.monotonic()

    async def run(self, listener: socket.socket, until_idle: bool) -> None:
        application = web.Application(middlewares=[self._guard])
        application.router.add_get(f"/{self._secret}/", self._page)
        application.router.add_get(f"/{self._secret}/ws", self._watch)
        application.router.add_static(f"/{self._secret}/static", self._board.statics_path)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        received: list[int] = []
        with posix.on_stop_signals(received.append):
            while not (received or (until_idle and self._idle())):
                await asyncio.sleep(0.25)
            await runner.cleanup()

    def _idle(self) -> bool:
        return not self._viewers and time.monotonic() - self._last_seen > IDLE_SECONDS

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        own_origin = f"http://{request.host}"
        given = request.path.split("/")[1].encode(errors="replace") if request.path.startswith("/") else b""
        if (
            request.host not in self._hosts
            or request.headers.get("Origin", own_origin) != own_origin
            or not secrets.compare_digest(given, self._secret.encode())
        ):
            raise web.HTTPForbidden(text="Open the whole address that `perpetuum board --web` printed.")
        return await handler(request)

    async def _page(self, request: web.Request) -> web.Response:
        nonce, channel = secrets.token_hex(16), f"ws://{request.host}{request.path}ws"
        policy = (
            f"default-src 'self'; connect-src ws://{request.host}; style-src 'self' 'unsafe-inline'; "
            f"script-src 'self' 'nonce-{nonce}'; img-src 'self' data:; frame-ancestors 'none'"
        )
        page = Environment(loader=template).render_template("board.html", socket=channel, nonce=nonce)
        headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}
        return web.Response(text=page, content_type="text/html", headers=headers)

    async def _watch(self, request: web.Request) -> web.StreamResponse:
        if self._viewers >= MOST_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"{MOST_VIEWERS} tabs show the board already. Close one.")
        self._viewers += 1
        try:
            return await self._board.handle_websocket(request)
        finally:
            self._viewers, self._last_seen = self._viewers - 1, time.monotonic()
