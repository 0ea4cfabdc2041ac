"""One call of a hook: what the host said, and how to answer."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from perpetuum.core.errors import Refused
from perpetuum.core.phases import Driver
from perpetuum.core.text import clip
from perpetuum.execution.process import started_at
from perpetuum.hosts.base import SessionHost, Transcript, TranscriptTail
from perpetuum.hosts.table import session_for, transcript_for
from perpetuum.liveness import process_lives
from perpetuum.store.catalog import active_loop
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import Clock, SystemClock

SHOWN_BYTES = 9500
Output = dict[str, Any]


@dataclass
class Hook:
    host_name: str
    payload: dict[str, Any]
    clock: Clock = field(default_factory=SystemClock)
    lines: list[str] = field(default_factory=list)
    """For the owner. The host shows them when the hook returns."""
    confidential: list[str] = field(default_factory=list)
    """Also for the owner, but never as the reason for a stop: Claude Code sends that to its model."""
    status: int = 0

    def text(self, key: str) -> str:
        value = self.payload.get(key)
        return value if isinstance(value, str) else ""

    @property
    def session(self) -> str:
        return self.text("session_id")

    @cached_property
    def host(self) -> SessionHost:
        return session_for(self.host_name)

    @property
    def transcript(self) -> Transcript:
        return transcript_for(self.host_name)

    @property
    def transcript_path(self) -> Path | None:
        return Path(path) if (path := self.text("transcript_path")) else None

    @cached_property
    def permission_mode(self) -> str:
        return self.host.permission_mode(self.text("permission_mode"), self.transcript_path)

    def tail(self) -> TranscriptTail:
        return self.transcript.tail(self.transcript_path, self.clock.now())

    @property
    def folder(self) -> Path:
        """Where the session was opened."""
        return Path(os.environ.get(self.host.folder_variable) or self.text("cwd") or Path.cwd())

    @cached_property
    def driver(self) -> Driver:
        pid = self.host.process()
        return Driver(
            kind="session",
            host=self.host_name,
            session=self.session,
            transcript=self.text("transcript_path") or None,
            pid=pid,
            pid_started=started_at(pid) if pid else None,
        )

    def checkout_loop(self) -> Loop | None:
        try:
            place = Place.around(self.folder)
        except Refused:
            return None
        return active_loop(place, self.clock)

    def own_loop(self) -> Loop | None:
        loop = self.checkout_loop()
        if loop is None or not loop.state.belongs_to(self.session):
            return None
        # `claude --continue` in a second terminal opens the same session beside the one at work.
        twin = self.host.process_per_session and not self.in_process_of(loop) and process_lives(loop.state.driver)
        return None if twin else loop

    def in_process_of(self, loop: Loop) -> bool:
        return loop.state.driver is not None and loop.state.driver.pid == self.host.process()

    def shown(self) -> str:
        return clip("\n".join(self.lines), SHOWN_BYTES)

    def with_context(self, event: str, context: str) -> Output:
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}
