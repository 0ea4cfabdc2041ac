"""Which events are worth a notice, and handing them to a process that nothing waits for."""

import os
import subprocess
import threading
import time
import zlib
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from perpetuum.core import events as on
from perpetuum.execution import posix
from perpetuum.execution.process import TAG_PREFIX
from perpetuum.execution.tokens import withheld
from perpetuum.system.installation import own_command
from perpetuum.views import outbox, words
from perpetuum.views.overview import Overview
from perpetuum.views.status import fields_of

LONG_WAIT = timedelta(minutes=10)
LINGER_SECONDS = 5
SEND_COMMAND = "send-notices"
_OWNERS_OWN_PAUSES = ("owner", "flag", "interrupt", "closed")
_STATUS_FIELDS = ("name", "state", "reason", "verified", "iterations", "kept", "rejected", "waiting_until")


class Notice(NamedTuple):
    event: str
    key: str
    """Equal for two events that tell the owner the same thing."""
    headline: str
    text: str
    command: str | None = None
    question: str | None = None


def notify(view: Overview, entries: Sequence[on.Entry]) -> None:
    if not (view.settings.notify or view.settings.notify_command):
        return
    queued = [_queue(view, entry, notice) for entry in entries if (notice := _notice(view, entry))]
    if any(queued):
        _start_sender(view)


def linger(seconds: float = LINGER_SECONDS) -> None:
    """Gives the last notice a moment before this process exits: CI and systemd end whatever it leaves behind."""
    deadline = time.monotonic() + seconds
    for thread in threading.enumerate():
        if thread.name == SEND_COMMAND:
            thread.join(max(0, deadline - time.monotonic()))


def _notice(view: Overview, entry: on.Entry) -> Notice | None:
    event, state, stamp = entry.event, view.state, f"{entry.at.timestamp():.6f}".replace(".", "")
    if isinstance(event, on.Ended) and event.reason == state.reason:
        return Notice(
            "ended",
            stamp,
            view.label,
            " ".join(filter(None, (event.why, event.unverified_because, f"{view.progress}."))),
            view.go_on,
        )
    if isinstance(event, on.Asked):
        asked, commands = event.question, words.Commands(view.commands.prefix, view.name)
        kind, headline = ("consent", "needs your consent") if asked.action else ("question", "has a question")
        return Notice(kind, asked.id, headline, f"{asked.id} {words.asked(asked)}", commands.answer(asked), asked.id)
    if isinstance(event, on.Paused) and event.cause not in _OWNERS_OWN_PAUSES and state.phase != "ended":
        kind = "check_in" if event.cause == "check_in" else "paused"
        # Each tick tries again after an obstacle.
        key = f"{state.turns}-{zlib.crc32(event.why.encode()):x}" if event.cause == "obstacle" else stamp
        return Notice(kind, key, "paused", f"{event.why} {view.progress}.", view.go_on)
    if isinstance(event, on.Waited):
        wait = event.wait
        if wait.kind != "trigger" and wait.until and wait.until - entry.at >= LONG_WAIT:
            # Probing one outage again and again is still one wait.
            return Notice("waiting", f"{wait.kind}-{state.turns}", "is waiting", words.waiting_for(wait, entry.at))
    if isinstance(event, on.JobSeen) and event.news == (seen := event.seen).trouble != "" and not seen.machine:
        key = f"fleet-{state.turns}-{zlib.crc32(event.news.encode()):x}"
        return Notice("waiting", key, "is waiting", event.news, seen.command or None)
    return None


def _queue(view: Overview, entry: on.Entry, notice: Notice) -> bool:
    status = fields_of(view)
    fields = {
        "event": notice.event,
        "at": entry.at.astimezone().isoformat(timespec="seconds"),
        "title": f"perpetuum: {view.name} {notice.headline}",
        "text": notice.text,
        "command": notice.command,
        "question_id": notice.question,
        "task": view.task,
        **{key: status[key] for key in (*_STATUS_FIELDS, "tokens", "cost_usd")},
    }
    return outbox.put(view.loop, f"{notice.event}-{notice.key}", view.censor.data(fields))


def _start_sender(view: Overview) -> None:
    sender = subprocess.Popen(
        [*own_command(), SEND_COMMAND, "--name", view.name],
        cwd=view.loop.place.root,
        # With a tag it would be ended along with the worker or check that raised the notice.
        env={name: value for name, value in os.environ.items() if not name.startswith(TAG_PREFIX)} | withheld(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **posix.OWN_GROUP,
    )
    # The thread reaps it, so a runner that lives for days gathers no zombies.
    threading.Thread(target=sender.wait, name=SEND_COMMAND, daemon=True).start()
