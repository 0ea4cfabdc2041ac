"""Runs the web board's server: in this process, or for a host in one of its own."""

import asyncio
import os
import socket
import subprocess
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path

from aiohttp import web

from perpetuum.core.errors import Refused
from perpetuum.execution import posix, process, tokens
from perpetuum.hosts.watchdog import parent_session
from perpetuum.system.installation import own_command
from perpetuum.views.watch import Watch
from perpetuum.views.web_board.access import Access
from perpetuum.views.web_board.site import Site

LOOPBACK = "127.0.0.1"
IDLE = timedelta(hours=1)
ANNOUNCEMENT = "The board is at "


def serve(
    watch: Watch, key: str, port: int, tell: Callable[[str], None], *, read_only: bool, for_host: bool = False
) -> None:
    """The address leads to the loop of `key`, if there is one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise Refused(f"Cannot listen on port {port}: {error.strerror}. Leave --port out for a free one.") from None
    access = Access(watch.clock, by_ticket=for_host)
    address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/{access.entrance}/{key and f'loops/{key}/'}"
    rights = f"Whoever has the page's address can read your loops{'' if read_only else ' and act on them as you'}."
    ending = "Ctrl-C stops it."
    if for_host:
        ending = (
            "The link works once, within ten minutes. "
            f"The board stops after an hour without a viewer. To stop it sooner: kill {os.getpid()}"
        )
    announce = partial(tell, f"{ANNOUNCEMENT}{address}\n{rights} {ending}")
    asyncio.run(_run(Site(watch, access, read_only=read_only), listener, announce, until_idle=for_host))


async def _run(site: Site, listener: socket.socket, announce: Callable[[], None], *, until_idle: bool) -> None:
    received: list[int] = []
    with posix.on_stop_signals(received.append):
        await site.refresh()
        runner = web.AppRunner(site.application(), access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        announce()
        refreshing = asyncio.create_task(site.keep_fresh())
        while not (received or (until_idle and site.unseen_for > IDLE)):
            await asyncio.sleep(0.25)
        refreshing.cancel()
        await runner.cleanup()


def start_for_host(cwd: Path, options: Sequence[str]) -> tuple[str, str]:
    """Returns the line with the link, and the rest. They come through a pipe, since anyone can read a command line.

    The server is no part of the session, or its orders would be refused as those of the session's agent.
    """
    starter = subprocess.Popen(
        posix.orphaned([*own_command(), "board", "--web", "--until-idle", *options]),
        cwd=cwd,
        env=process.environment(dict.fromkeys(parent_session()) | tokens.withheld()),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        **posix.OWN_GROUP,
    )
    starter.wait()
    assert starter.stdout
    line = "it printed nothing"
    with starter.stdout as output:
        for line in output:
            if line.startswith(ANNOUNCEMENT):
                return line.strip(), output.readline().strip()
    raise Refused(f"The board did not start: {line.strip().removeprefix('perpetuum: ')}")
