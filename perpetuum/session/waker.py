"""Starts the next turn of an interactive session that has gone idle: after a wait, a pause or an API error.

One small process for each session with a loop. It only reads until a turn is due, and ends with the loop or the host.
"""

import json
import os
from contextlib import suppress
from datetime import datetime, timedelta

from filelock import FileLock, Timeout

from perpetuum.core import events as on
from perpetuum.core.decide import out_of_time
from perpetuum.core.errors import Refused
from perpetuum.core.prompts import render
from perpetuum.core.state import State
from perpetuum.engine.flags import read_flags
from perpetuum.execution import process
from perpetuum.liveness import process_lives
from perpetuum.session.driver import LOOK_SECONDS, Session
from perpetuum.session.hook import Hook
from perpetuum.store.loop import Loop, sole_writer
from perpetuum.store.place import Place
from perpetuum.system.files import write_atomically
from perpetuum.system.installation import own_command

PID_FILE = "perpetuum-waker"
"""Lets the shell guard see, without Python, that a session has its waker."""
LEFT = ("closed", "fault")
"""A loop that was paused so goes on when its session is resumed."""
SETTLE = timedelta(seconds=4)
"""A queued command goes first."""
BINDING_SECONDS = 15
BASELINE_SECONDS = 3600
HANDOVER_SECONDS = 10
RING_AGAIN = timedelta(seconds=45)
MOST_RINGS = 3
"""After Esc, Codex holds them back until the owner has typed something."""
RETIRE_AFTER = timedelta(minutes=30)
"""The host ends a hook after a day, so each long wait has to begin with a young waker."""


def start_waker(hook: Hook, loop: Loop) -> None:
    if not hook.host.runs_waker and hook.host.attended() and loop.state.phase != "ended":
        payload = {key: hook.text(key) for key in ("session_id", "transcript_path", "cwd")}
        command = [*own_command(), "--waker", hook.host_name, json.dumps(payload)]
        process.detach(command, cwd=loop.place.root, output=loop.folder / "waker.log", env={})


def main(host: str, payload: str) -> int:
    """For a host that cannot run the waker as a hook."""
    _watch(Hook(host, json.loads(payload)))
    return 0


def on_wake(hook: Hook) -> None:
    if hook.host.attended():
        hook.payload["hook_event_name"] = "wake"
        if hook.text("source") or hook.text("prompt"):
            _await_binding(hook)
        _watch(hook)


def _await_binding(hook: Hook) -> None:
    """The hook that runs beside this one may bind a loop, and for a new one it first runs the checks."""
    hook.clock.sleep(BINDING_SECONDS, lambda: (loop := hook.own_loop()) is not None and hook.in_process_of(loop))
    if hook.checkout_loop() is None:
        with suppress(Refused), sole_writer(Place.around(hook.folder), BASELINE_SECONDS):
            pass


def _watch(hook: Hook) -> None:
    if not (loop := hook.own_loop()) or not (driver := loop.state.driver):
        return
    pid_file = loop.place.git_dir / PID_FILE
    with suppress(Timeout), FileLock(loop.folder / "waker.lock", timeout=HANDOVER_SECONDS):
        write_atomically(pid_file, f"{os.getpid()} {loop.name} {driver.pid} {driver.session}\n")
        try:
            waker = _Waker(Session(hook, loop))
            # A loop that has ended keeps its claim until it has let go of the checkout.
            while loop.state.driver == driver and loop.place.claimed_by() == loop.name and process_lives(driver):
                if waker.look():
                    return
                hook.clock.sleep(LOOK_SECONDS, lambda: False)
            state = loop.state
            if not hook.host.runs_waker and state.driver == driver and (state.active or state.pause_cause in LEFT):
                hook.host.wake(hook.session, lambda: None)
        finally:
            pid_file.unlink(missing_ok=True)


class _Waker:
    def __init__(self, session: Session) -> None:
        self.session, self.loop, self.hook = session, session.loop, session.hook
        self.born = self.hook.clock.now()
        self.turn = self.loop.state.worker.turn
        self.settled: State | None = None
        self.rings: list[datetime] = []

    def look(self) -> bool:
        """True once this process has to end."""
        read_flags(self.loop)
        state, now = self.loop.state, self.hook.clock.now()
        if self.loop.unpublished:
            self.session.engine.publish()
        new_turn, self.turn = state.worker.in_turn and state.worker.turn != self.turn, state.worker.turn
        if new_turn and self.hook.host.runs_waker and now - self.born > RETIRE_AFTER:
            return True
        with suppress(Refused):  # A hook is at work.
            self.session.notice_stopped_turn()
            self._let_go_if_stopped()
            return self._due(now) and self._ring(now)
        return False

    def _let_go_if_stopped(self) -> None:
        state = self.loop.state
        holds = state.worker.ownership.with_agent or (
            state.worker.ownership.unknown and state.pause_cause == "interrupt"
        )
        if holds and not (state.active or state.worker.in_turn) and state is not self.settled:
            with self.session.writing(patience=0):
                if self.loop.state is state:
                    self.session.engine.let_go()
                    self.settled = self.loop.state

    def _due(self, now: datetime) -> bool:
        state = self.loop.state
        if not state.active or (state.worker.in_turn and not state.wait):
            return False
        if state.active_at and now - state.active_at < SETTLE:
            return False
        if state.stop_after_current or out_of_time(self.loop.settings, state, now):
            return True
        return state.wait is None or (state.wait.until is not None and state.wait.until <= now)

    def _ring(self, now: datetime) -> bool:
        answered = self.loop.state.active_at or self.born
        self.rings = [at for at in self.rings if at > answered]
        if self.rings and now - self.rings[-1] < RING_AGAIN:
            return False
        with self.session.writing(patience=0):
            ended = self.hook.tail().stopped_at if self.rings else None
            if ended and ended > self.rings[0]:  # The model got it, and each further ring would cost.
                self.loop.record(on.Paused(cause="fault", why="The host no longer runs perpetuum's hooks. See /hooks."))
                return False
        if len(self.rings) >= MOST_RINGS:
            return False
        self.rings.append(now)
        status = self.hook.host.wake(self.hook.session, self._next_brief)
        self.hook.status = status or 0
        return status is not None

    def _next_brief(self) -> str | None:
        self.session.notice_killed_hook()
        with self.session.writing(patience=0):
            wait = self.loop.state.wait
            if wait and wait.kind == "background":
                self.loop.record(on.Woke(lasting_tasks=wait.tasks))
                return render(self.loop.contract.prompts, "background")
            return self.session.next_brief()
