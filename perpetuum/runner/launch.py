"""Starts a runner: in this process, or in one that outlives it."""

from perpetuum.core.phases import Driver
from perpetuum.engine.start import bind
from perpetuum.execution import posix, process, tokens
from perpetuum.hosts.watchdog import parent_session
from perpetuum.runner.runner import Runner, as_driver
from perpetuum.store.loop import Loop
from perpetuum.system.installation import own_command
from perpetuum.triggers import secret
from perpetuum.views import notices
from perpetuum.views.progress import Progress


def drive(loop: Loop, me: Driver) -> int:
    received: list[int] = []
    with posix.on_stop_signals(received.append), Progress(loop) as progress:
        status = Runner(loop, me, progress, lambda: bool(received)).run()
        if not received:
            notices.linger()
    return status


def detach(loop: Loop, driver: Driver, *, fresh: bool) -> None:
    """The caller is the sole writer, and the new runner waits for it."""
    pid = process.detach(
        [*own_command(), "drive", "--name", loop.name],
        cwd=loop.place.root,
        output=loop.folder / "runner.log",
        env={**dict.fromkeys(parent_session()), **secret.for_detached_runner(), **tokens.withheld()},
    )
    bind(loop, as_driver("tick" if driver.kind == "tick" else "runner", driver.host, pid), fresh=fresh)
