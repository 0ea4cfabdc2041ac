"""A session's hold on its loop, for the length of one hook."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from perpetuum.core import events as on
from perpetuum.core.errors import Refused
from perpetuum.core.phases import Wait
from perpetuum.core.turn import Outage, Spend, Turn
from perpetuum.engine.iteration import Engine
from perpetuum.execution import posix
from perpetuum.liveness import process_lives, stopped_turn
from perpetuum.session.hook import Hook
from perpetuum.store.loop import Loop, sole_writer

LONGEST_WAIT = timedelta(hours=23)
"""A host ends a hook after a day."""
JUST_NOW = timedelta(seconds=2)
LOOK_SECONDS = 0.5
HOST_LOOK = timedelta(seconds=1)
INTERRUPTED = on.Paused(cause="interrupt", why="You interrupted it.")
CLOSED = on.Paused(cause="closed", why="Its session was closed.")


class Session:
    def __init__(self, hook: Hook, loop: Loop, *, sits_through_waits: bool = False) -> None:
        self.hook, self.loop = hook, loop
        self._sits = sits_through_waits
        self._signals: list[int] = []
        self._parent = os.getppid()
        self._is_stop_hook = hook.text("hook_event_name") == "Stop"
        self._typed: tuple[int, tuple[str, ...]] = (-1, ())
        self._host_seen = hook.clock.now()
        self.engine = Engine(
            loop, hook.lines.append, halted=self._halted, wanted_back=self._wanted_back, waits_for=self._waits_for
        )
        if Path(hook.text("cwd")).resolve() != loop.place.root:
            self.engine.root = loop.place.root

    @contextmanager
    def writing(self, patience: float = 30) -> Iterator[None]:
        with sole_writer(self.loop.place, patience), posix.on_stop_signals(self._signals.append):
            yield

    def end_turn(self, message: str = "", outage: Outage | None = None) -> None:
        spend, cursor = self.spent()
        self.engine.end_turn(Turn(message=message, spend=spend, outage=outage), cursor)

    def drop_turn(self, *events: on.Event) -> None:
        """For a turn that the owner cut short. Its work stays, and is part of the next attempt."""
        spend, cursor = self.spent()
        cut_off = [on.TurnDropped(outage=True)] if self.loop.state.worker.in_turn else []
        self.loop.record(on.Spent(spend=spend, cursor=cursor), *cut_off, *events)

    def notice_stopped_turn(self) -> None:
        """An ending that no hook reported. The loop may have been paused or cancelled during the turn."""
        turn = self.loop.state.worker.turn
        if not (stopped := stopped_turn(self.loop, self.loop.state)):
            return
        with self.writing(patience=0):
            state = self.loop.state
            if state.worker.turn != turn:
                return
            if self.hook.clock.now() - stopped.at > JUST_NOW:
                self.loop.record(on.Lost())  # The owner may have been at the files since.
            if stopped.outage:
                self.end_turn(outage=stopped.outage)
            else:
                pauses = stopped.interrupted and state.active
                self.drop_turn(*([on.Paused(cause="interrupt", why=stopped.why)] if pauses else []))
            self.engine.let_go()

    def notice_killed_hook(self) -> None:
        """Every hook leaves a turn under way or lets go. If neither is so and none is at work, one was killed."""
        if self._left_holding():
            with suppress(Refused), self.writing(patience=0):
                if self._left_holding():
                    self.loop.record(on.Lost())

    def _left_holding(self) -> bool:
        state = self.loop.state
        return state.active and state.worker.holds_between_turns

    def spent(self) -> tuple[Spend, str]:
        return self.hook.transcript.spend_since(self.hook.transcript_path, self.loop.state.worker.cursor)

    def next_brief(self) -> str | None:
        work = self.engine.next_work()
        return work.brief if work else None

    def wants_to_stop(self) -> bool:
        return self._halted() or self._wanted_back()

    def _halted(self) -> bool:
        state = self.loop.state
        if not state.belongs_to(self.hook.session):
            return True
        if state.active:
            if self._host_died():
                self.loop.record(CLOSED)
            # A host that ends a hook may signal only the shell that started us.
            elif self._signals or (self._is_stop_hook and os.getppid() != self._parent):
                self.loop.record(INTERRUPTED)
        stoppers = tuple(f"{self.hook.host.prefix}{word}" for word in ("cancel", "pause"))
        return any(command.strip() in stoppers for command in self._queued_commands())

    def _host_died(self) -> bool:
        """A hook outlives a host that is killed, and would go on checking, committing and waiting."""
        if abs(self.hook.clock.now() - self._host_seen) < HOST_LOOK:
            return False
        self._host_seen = self.hook.clock.now()
        return not process_lives(self.loop.state.driver)

    def _wanted_back(self) -> bool:
        """The host holds a typed command back until the turn ends, and would do so all night."""
        return bool(self._queued_commands())

    def _queued_commands(self) -> tuple[str, ...]:
        path = self.hook.transcript_path
        own = self.hook.text("prompt")
        if not (self.hook.host.queues_commands and (self._is_stop_hook or own) and path):
            return ()
        size = path.stat().st_size if path.exists() else 0
        if size != self._typed[0]:
            queued = (text for text in self.hook.tail().queued if text.strip() != own.strip())
            self._typed = size, tuple(text for text in queued if text.lstrip().startswith("/"))
        return self._typed[1]

    def _waits_for(self, wait: Wait) -> bool:
        if wait.until and wait.until - self.hook.clock.now() > LONGEST_WAIT:
            why = f"A session cannot wait so long ({wait.why}). `perpetuum run` can, and goes on by itself."
            self.loop.record(on.Paused(cause="outage", why=why))
            return False
        return self._sits
