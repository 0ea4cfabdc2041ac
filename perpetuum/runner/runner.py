"""Drives a loop with fresh agent processes until it ends, or until a tick has done its share."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Literal

from perpetuum.core import events as on
from perpetuum.core.decide import out_of_time
from perpetuum.core.errors import Moved, Obstacle, Refused
from perpetuum.core.phases import EXIT_STATUS, Driver, Wait
from perpetuum.core.text import one_line
from perpetuum.engine import tickets, waiting
from perpetuum.engine.control import pause_for_fault
from perpetuum.engine.flags import read_flags
from perpetuum.engine.iteration import Engine, Work
from perpetuum.engine.turns import run_turn
from perpetuum.execution.process import started_at
from perpetuum.store.loop import Loop, sole_writer
from perpetuum.triggers.table import open_triggers
from perpetuum.views import relay
from perpetuum.views.progress import Progress

TICK_SITS_THROUGH = timedelta(minutes=2)
LOCK_SECONDS = 60


def as_driver(kind: Literal["runner", "tick"], host: str, pid: int | None = None) -> Driver:
    pid = pid or os.getpid()
    return Driver(kind=kind, host=host, pid=pid, pid_started=started_at(pid))


@dataclass
class Runner:
    """The loop is already bound to `me`."""

    loop: Loop
    me: Driver
    progress: Progress
    signalled: Callable[[], bool] = lambda: False

    def run(self) -> int:
        """Returns the exit status."""
        loop, cycles = self.loop, self.loop.state.cycles
        engine = self._kind_of_engine()(
            loop,
            self.progress.line,
            halted=self._halted,
            marks_agent=True,
            show_progress=self.progress.aside,
            waits_for=self._waits_for,
            starts_cycles=lambda: self.me.kind != "tick" or loop.state.cycles == cycles,
        )
        try:
            with open_triggers(loop, lambda: self._halted() or not loop.state.active) as engine.triggers:
                self._work(engine)
                while self._stand_by(engine):
                    self._work(engine)
            handed_over = engine.hand_over(
                patient=self.me.kind != "tick", stop=lambda: self.signalled() or not self._ours()
            )
        except Exception as fault:
            if not loop.folder.is_dir():
                raise Moved(loop.folder) from None
            self._give_up(engine, fault)
            return 1
        state = loop.state
        if not handed_over and not (state.reason and EXIT_STATUS[state.reason]):
            return 1
        trouble = next((each.trouble for each in engine.triggers if each.trouble), tickets.trouble(loop))
        if trouble and self.me.kind == "tick" and state.active:
            self.progress.line(f"perpetuum: this tick failed. {trouble}")
            return 1
        return EXIT_STATUS[state.reason] if state.reason else int(self._ours() and state.phase == "paused")

    def _kind_of_engine(self) -> Callable[..., Engine]:
        if not self.loop.settings.in_slots:
            return Engine
        from perpetuum.parallel.dispatcher import Dispatcher

        return partial(Dispatcher, take_turn=self._take_turn)

    def _work(self, engine: Engine) -> None:
        with sole_writer(self.loop.place, LOCK_SECONDS):
            while self._ours() and (work := engine.next_work()):
                self._take_turn(engine, work)

    def _take_turn(self, engine: Engine, work: Work) -> None:
        loop, stopped = engine.loop, False

        def tell_what_the_guard_saw() -> None:
            for line in relay.take(loop.private):
                self.progress.line(line)

        def stop() -> bool:
            nonlocal stopped
            tell_what_the_guard_saw()
            stopped = stopped or engine.is_cut_short() or bool(out_of_time(loop.settings, loop.state, loop.clock.now()))
            return stopped

        turn = run_turn(
            loop,
            self.me.host,
            work.assignment,
            work.brief_file,
            stop=stop,
            on_change=engine.publish,
            on_activity=partial(self.progress.activity, slot=loop.slot),
        )
        tell_what_the_guard_saw()
        if stopped:
            loop.record(on.Spent(spend=turn.spend))
        else:
            engine.end_turn(turn)

    def _stand_by(self, engine: Engine) -> bool:
        """Sits through a pause without holding the checkout, so that a session may take over. True: go on."""
        loop = self.loop
        if self.me.kind == "tick" or loop.state.phase == "ended":
            return False
        while not self._halted() and (state := loop.state).phase == "paused":
            if not (state.standing_by or loop.settings.webhook):  # The server goes on storing events.
                return False
            waiting.sleep_until(loop, None, self._halted)
            read_flags(loop)
            if ending := out_of_time(loop.settings, loop.state, loop.clock.now()):
                with sole_writer(loop.place, LOCK_SECONDS):
                    engine.end(ending)
        return self._ours()

    def _ours(self) -> bool:
        return self.loop.state.driver == self.me

    def _halted(self) -> bool:
        if self.signalled():
            with self.loop.locked() as state:
                if self._ours() and state.phase != "ended":
                    self.loop.record(on.Ended(reason="cancelled", why="Cancelled by a signal, such as Ctrl-C."))
        return self.loop.state.phase == "ended" or not self._ours()

    def _waits_for(self, wait: Wait) -> bool:
        if self.me.kind != "tick":
            return True
        soon = wait.until is not None and wait.until - self.loop.clock.now() <= TICK_SITS_THROUGH
        return soon and wait.kind != "trigger"

    def _give_up(self, engine: Engine, fault: Exception) -> None:
        known = isinstance(fault, OSError | Refused | Obstacle)
        why = one_line(str(fault) if known else f"A fault in perpetuum itself: {fault!r}", 600)
        try:
            pause_for_fault(self.loop, why, fault)
            engine.publish()
        except OSError:
            self.progress.line(f"perpetuum paused: {why} Nothing is lost. To go on: perpetuum run")
