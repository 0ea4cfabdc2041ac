"""The injected clock. Each job has a thread, but only one runs at a time, so a seed decides everything."""

import heapq
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import count

from perpetuum.system.clock import POLL_SECONDS

START = datetime(2030, 1, 1, tzinfo=UTC)


class Over(BaseException):
    """Unwinds a job that was waiting when the simulation ended."""


class Timeline:
    """A `Clock`. The thread that makes it is the first job, and has to close it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._due: list[tuple[float, int, threading.Event]] = []
        self._order = count()
        self._threads: dict[threading.Event, threading.Thread] = {}
        self._first = self._running = threading.Event()
        self._fault: BaseException | None = None
        self._is_over = False

    def now(self) -> datetime:
        return START + timedelta(seconds=self.seconds)

    def sleep(self, seconds: float, wake: Callable[[], bool]) -> None:
        end = self.seconds + seconds
        while not wake() and self.seconds < end:
            self.spend(min(end - self.seconds, POLL_SECONDS))

    def spend(self, seconds: float) -> None:
        """Other jobs run meanwhile. What one of them raises is raised in the first."""
        own = self._running
        self._plan(seconds, own)
        self._hand_on()
        self._await(own)

    def start(self, job: Callable[[], None], after: float = 0) -> threading.Thread:
        own = threading.Event()

        def run() -> None:
            try:
                self._await(own)
                job()
            except Over:
                return
            except BaseException as fault:
                self._fault = fault
                self._first.set()
                return
            del self._threads[own]
            self._hand_on()

        self._plan(after, own)
        self._threads[own] = thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def close(self) -> None:
        self._is_over = True
        for signal, thread in self._threads.items():
            signal.set()
            thread.join()

    def _plan(self, seconds: float, signal: threading.Event) -> None:
        heapq.heappush(self._due, (self.seconds + seconds, next(self._order), signal))

    def _hand_on(self) -> None:
        self.seconds, _, self._running = heapq.heappop(self._due)
        self._running.set()

    def _await(self, own: threading.Event) -> None:
        own.wait()
        own.clear()
        if self._is_over:
            raise Over
        if self._fault:
            raise self._fault
