"""The web board's routes. The front page is drawn ahead of any request, so its cost does not grow with the loops."""

import asyncio
import secrets
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TypeVar

from aiohttp import web
from minijinja import Markup
from pydantic import ValidationError

from perpetuum.core.errors import PerpetuumError
from perpetuum.system.files import readable
from perpetuum.views.report import template
from perpetuum.views.watch import Reading, Watch, read
from perpetuum.views.web_board.access import Access, add_headers
from perpetuum.views.web_board.courier import Courier, Reply
from perpetuum.views.web_board.orders import Order
from perpetuum.views.web_board.pages import Pages

FORM_BYTES = 64 * 1024
MOST_REPLIES = 50
WATCHED_FOR = timedelta(seconds=10)
SECONDS_BETWEEN_SCANS = 1
SECONDS_UNWATCHED = 5
ASSETS = {"report.css": "text/css", "board.css": "text/css", "board.js": "text/javascript"}
GONE = "This loop is no longer on this machine. It was removed, or its repository has moved."
T = TypeVar("T")


class Site:
    def __init__(self, watch: Watch, access: Access, *, read_only: bool) -> None:
        self._watch, self._access, self._read_only = watch, access, read_only
        self._root = f"/{access.secret}/"
        # An old iteration takes a while to find. With a thread each, that does not hold the front page up.
        self._scanner, self._reader = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._front_pages, self._loop_pages, self._frames = (Pages(self._root, read_only=read_only) for _ in range(3))
        self._front = "", Markup("")
        self._assets = {name: template(name) for name in ASSETS}
        self._courier, self._replies = Courier(), dict[str, Reply]()
        self._last_seen, self._seen = watch.clock.now(), asyncio.Event()

    @property
    def unseen_for(self) -> timedelta:
        return self._watch.clock.now() - self._last_seen

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._access.guard], client_max_size=FORM_BYTES)
        application.on_response_prepare.append(add_headers)
        loop = self._root + "loops/{key}/"
        application.add_routes(
            [
                web.get(self._root[:-1], self._to_the_front),
                web.get(self._root, self._front_page),
                web.get(self._root + "assets/{name}", self._asset),
                web.get(loop, self._loop_page),
                web.get(loop + "iteration", self._iteration_page),
                web.get(loop + "change", self._change_page),
                web.post(loop, self._act),
            ]
        )
        return application

    async def refresh(self) -> None:
        self._front = await _on(self._scanner, self._scan)

    async def keep_fresh(self) -> None:
        """It rests at least as long as it works."""
        took = 0.0
        while True:
            await asyncio.sleep(took if self._watch.is_behind else max(SECONDS_BETWEEN_SCANS, took))
            if self.unseen_for > WATCHED_FOR and not self._watch.is_behind:
                self._seen.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._seen.wait(), SECONDS_UNWATCHED)
            started = time.monotonic()
            await self.refresh()
            took = time.monotonic() - started

    def _scan(self) -> tuple[str, Markup]:
        try:
            self._watch.scan()
            return self._front_pages.front(self._watch.readings)
        except Exception as fault:  # An old page must not go on passing for the present.
            return self._front_pages.missing(f"The loops cannot be read just now: {fault}")

    async def _to_the_front(self, request: web.Request) -> web.Response:
        raise web.HTTPSeeOther(self._root)

    async def _asset(self, request: web.Request) -> web.Response:
        if (name := request.match_info["name"]) not in ASSETS:
            raise web.HTTPNotFound
        return web.Response(text=self._assets[name], content_type=ASSETS[name])

    async def _front_page(self, request: web.Request) -> web.Response:
        return self._respond(request, self._front)

    async def _loop_page(self, request: web.Request) -> web.Response:
        before = request.query.get("before", "")[:12]
        return await self._of_loop(
            request, partial(self._loop_pages.loop, before=int(before) if before.isdecimal() else None)
        )

    async def _iteration_page(self, request: web.Request) -> web.Response:
        label = request.query.get("label", "").strip()[:60]
        return await self._of_loop(request, partial(self._loop_pages.iteration, label=label))

    async def _change_page(self, request: web.Request) -> web.Response:
        key = request.query.get("question", "")[:20]
        return await self._of_loop(request, partial(self._loop_pages.change, key=key))

    async def _of_loop(
        self, request: web.Request, draw: Callable[[Reading], tuple[str, Markup] | None]
    ) -> web.Response:
        if (known := self._watch.readings.get(request.match_info["key"])) is None:
            return self._respond(request, self._frames.missing(GONE), 404)
        try:
            page = await _on(self._reader, lambda: draw(read(known.home, known.view.name, self._watch.clock)))
        except (PerpetuumError, OSError) as fault:
            page = self._frames.missing(known.view.censor(f"Loop {known.view.name} cannot be read: {fault}"))
        if page is None:
            return self._respond(request, self._frames.missing(f"Loop {known.view.name} has no such iteration."), 404)
        return self._respond(request, page)

    def _respond(self, request: web.Request, page: tuple[str, Markup], status: int = 200) -> web.Response:
        self._last_seen = self._watch.clock.now()
        self._seen.set()
        text = self._frames.whole(*page, self._replies.get(request.query.get("reply", "")))
        body = text.encode(errors="replace")
        tag = f'"{zlib.crc32(body):08x}-{len(body)}"'
        if status == 200 and request.headers.get("If-None-Match") == tag:
            return web.Response(status=304)
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8", headers={"ETag": tag})

    async def _act(self, request: web.Request) -> web.Response:
        if self._read_only:
            raise web.HTTPForbidden(text="This board was started with --read-only. Nothing was done.")
        key, fields = request.match_info["key"], dict(await request.post())
        to_front = fields.pop("back", "") == "front"
        try:
            order = Order.model_validate(fields)
        except ValidationError:
            raise web.HTTPBadRequest(text="This is none of the board's forms. Nothing was done.") from None
        reply = await self._deliver(key, order.model_copy(update={"text": order.text.replace("\r\n", "\n")}))
        await self.refresh()
        if request.headers.get("Accept") == "application/json":
            return web.json_response(reply._asdict(), status=200 if reply.done else 409)
        if order.text and not reply.done:  # A plain form comes back empty.
            reply = Reply(False, f"{reply.text}\nYou wrote: {order.text}")
        name = secrets.token_hex(8)
        self._replies = dict([*self._replies.items()][-MOST_REPLIES:]) | {name: reply}
        page = "" if to_front or key not in self._watch.readings else f"loops/{key}/"
        raise web.HTTPSeeOther(f"{self._root}{page}?reply={name}")

    async def _deliver(self, key: str, order: Order) -> Reply:
        if (known := self._watch.readings.get(key)) is None:
            return Reply(False, GONE)
        reading = await asyncio.to_thread(read, known.home, known.view.name, self._watch.clock, in_full=False)
        try:
            reply = await self._courier.deliver(reading, order)
        except OSError as fault:
            reply = Reply(False, f"Nothing was done: {fault}")
        return reply._replace(text=f"{reading.view.name} in {readable(known.home.root.name)}: {reply.text}")


async def _on(thread: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(thread, work)
