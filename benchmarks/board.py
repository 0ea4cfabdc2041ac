"""How the web board's first page grows with the loops."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

from benchmarks.bench import Bench, Result, Timing, expect
from benchmarks.session import Session
from perpetuum.core import events as on
from perpetuum.core.work import Question
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.store.register import register
from perpetuum.system.clock import SystemClock

REAL_ITERATIONS = 3
ONE_IN = 10
"""Of this many copies, one has an open question and one is at work."""


def first_page(bench: Bench) -> Iterator[Result]:
    """Another process stands for the host, since nothing that a loop's host has started may open a board."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as host:
        yield from _measure(bench, host.pid)


def _measure(bench: Bench, host: int) -> Iterator[Result]:
    loops, iterations = 3 if bench.small else 100, bench.large(10_000)
    many, one = bench.root / "many-loops", bench.root / "one-loop"
    young, old = _session(bench, host, commits=1), _session(bench, host, commits=iterations)
    old.age(iterations)
    _list(one, young.root)
    _list(many, old.root)
    for number in range(loops - 1):
        _list(many, _copy(young.root, number))

    sizes = f"{loops} loops / 1"
    starts = partial(_start, bench, many, loops), partial(_start, bench, one, 1)
    yield bench.compare(f"Web board, from its start to a page, {sizes}", 2, *starts)
    with _serving(bench, many) as busy, _serving(bench, one) as calm:
        pages = partial(_fetch, busy, loops), partial(_fetch, calm, 1)
        yield bench.compare(f"Web board, a page once it runs, {sizes}", 2, *pages, repeat=20)


def _session(bench: Bench, host: int, commits: int) -> Session:
    session = Session(bench, bench.repository(commits=commits), pid=host)
    session.start("--check", "true")
    for _ in range(REAL_ITERATIONS):
        session.turn()
    return session


def _copy(root: Path, number: int) -> Path:
    copy = shutil.copytree(root, root.with_name(f"{root.name}-{number}"), symlinks=True)
    loop = Loop(Place.around(copy), "bench", SystemClock())
    if number % ONE_IN == 0:
        loop.record(on.Asked(question=Question(id="Q1", text="Which delimiter?", options="A) a comma B) a tab")))
    if number % ONE_IN != 1:
        loop.record(on.Lost(), on.Ended(reason="max_iterations", why="It reached its limit."))
    return copy


def _list(state: Path, root: Path) -> None:
    """In a register of its own, so that each board sees only its side's loops."""
    with patch.dict(os.environ, XDG_STATE_HOME=str(state)):
        register(Place.around(root))


@contextmanager
def _serving(bench: Bench, state: Path) -> Iterator[tuple[str, psutil.Process]]:
    environment = bench.environment | {"XDG_STATE_HOME": str(state)}
    command = [str(bench.perpetuum), "board", "--web"]
    with subprocess.Popen(command, cwd=bench.root, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1], psutil.Process(server.pid)
        finally:
            server.terminate()


def _start(bench: Bench, state: Path, loops: int) -> Timing:
    started = time.perf_counter()
    with _serving(bench, state) as board:
        _fetch(board, loops)
        return Timing(time.perf_counter() - started, sum(board[1].cpu_times()[:4]))


def _fetch(board: tuple[str, psutil.Process], loops: int) -> Timing:
    """Its CPU time is the client's alone."""
    address, cpu, started = urlsplit(board[0]), time.process_time(), time.perf_counter()
    connection = HTTPConnection(address.netloc)
    connection.request("GET", address.path)
    page = connection.getresponse().read()
    connection.close()
    timing = Timing(time.perf_counter() - started, time.process_time() - cpu)
    expect(page.count(b'class="row"') == loops and b"damaged" not in page, f"the board showed {page[-2000:]!r}")
    return timing
