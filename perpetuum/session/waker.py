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
from perpetuum.engine.flags import read_flags
from perpetuum.liveness import process_lives
from perpetuum.session.driver import Session
from perpetuum.session.hook import Hook
from perpetuum.store.loop import Loop
from perpetuum.system import process
from perpetuum.system.files import write_atomically
from perpetuum.system.installation import own_command

PID_FILE = "perpetuum-waker"
"""Lets the shell guard see, without Python, that a session has its waker."""
LEFT = ("closed", "fault")
LOOK_SECONDS = 0.5
SETTLE = timedelta(seconds=2)
"""A queued command goes first."""
BINDING_SECONDS = 15
RING_AGAIN = timedelta(seconds=45)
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
        if hook.text("source") or hook.text("prompt"):  # The hook that runs beside this one may bind the loop.
            hook.clock.sleep(BINDING_SECONDS, lambda: _bound_here(hook))
        _watch(hook)


def _bound_here(hook: Hook) -> bool:
    driver = loop.state.driver if (loop := hook.own_loop()) else None
    return driver is not None and driver.pid == hook.driver.pid


def _watch(hook: Hook) -> None:
    if not (loop := hook.own_loop()) or not (driver := loop.state.driver):
        return
    pid_file = loop.place.git_dir / PID_FILE
    with suppress(Timeout), FileLock(loop.folder / "waker.lock", timeout=3 * LOOK_SECONDS):
        write_atomically(pid_file, f"{os.getpid()} {loop.name} {driver.pid}\n")
        try:
            waker = _Waker(Session(hook, loop))
            while loop.state.driver == driver and loop.state.phase != "ended" and process_lives(driver):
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
        self.turn = self.loop.state.turn
        self.transcript_size = -1
        self.settled = self.loop.state
        self.not_before = self.born

    def look(self) -> bool:
        """True once this process has to end."""
        read_flags(self.loop)
        state, now = self.loop.state, self.hook.clock.now()
        if self.loop.unpublished:
            self.session.engine.publish()
        new_turn, self.turn = state.in_turn and state.turn != self.turn, state.turn
        if new_turn and self.hook.host.runs_waker and now - self.born > RETIRE_AFTER:
            return True
        with suppress(Refused):  # A hook is at work.
            if state.phase == "running" and state.turn:
                self._notice_a_stopped_turn()
            elif state.pause_cause == "interrupt" and state.custody != "released" and self.settled is not state:
                with self.session.writing(patience=0):
                    self.session.engine.let_go()
                self.settled = self.loop.state
            state = self.loop.state
            if state.active and (state.wait or not state.in_turn) and self._due(now):
                with self.session.writing(patience=0):
                    pass
                self.not_before = now + RING_AGAIN
                status = self.hook.host.wake(self.hook.session, self._next_brief)
                self.hook.status = status or 0
                return status is not None
        return False

    def _due(self, now: datetime) -> bool:
        state = self.loop.state
        if now < self.not_before and (state.active_at is None or state.active_at < self.not_before - RING_AGAIN):
            return False
        if state.active_at and now - state.active_at < SETTLE:
            return False
        if state.stop_after_current or out_of_time(self.loop.settings, state, now):
            return True
        return state.wait is None or (state.wait.until is not None and state.wait.until <= now)

    def _notice_a_stopped_turn(self) -> None:
        path = self.hook.transcript_path
        size = path.stat().st_size if path and path.exists() else 0
        if size != self.transcript_size:
            self.session.notice_stopped_turn()
        self.transcript_size = size

    def _next_brief(self) -> str | None:
        self.session.notice_killed_hook()
        with self.session.writing(patience=0):
            wait = self.loop.state.wait
            if wait and wait.kind == "background":
                self.loop.record(on.Woke(lasting_tasks=(*self.loop.state.lasting_tasks, *wait.tasks)[-50:]))
                return render(self.loop.contract.prompts, "background")
            return self.session.next_brief()
