"""One try at a job: runs its process, and carries that process's news to Temporal as heartbeats."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import count

from temporalio import activity
from temporalio.exceptions import ApplicationError

from perpetuum.core.errors import ForgeTrouble, Interrupted
from perpetuum.core.text import one_line, redact
from perpetuum.execution import posix
from perpetuum.execution.process import TAG_PREFIX, end_tagged, environment
from perpetuum.fleet import names
from perpetuum.fleet.workflow import ACTIVITY, NO_ROOM, UNFIT, Pulse, Ticket
from perpetuum.fleet_worker.bench import home_of
from perpetuum.fleet_worker.messages import Errand, Rules, Update
from perpetuum.fleet_worker.room import Door, Room
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.parcels import Exchange
from perpetuum.system.clock import within
from perpetuum.system.installation import own_command
from perpetuum.views import words

BEAT_SECONDS = 0.5
GIT_SECONDS = 10
LOOK_SECONDS = 4
LOOKS_SPARED = 15
"""The loop may be the one that cannot reach Temporal, so even a machine that can looks now and then."""
SOON = timedelta(milliseconds=300)


@dataclass
class Jobs:
    """Those of one queue."""

    url: str
    rules: Rules
    room: Room
    door: Door
    tell: Callable[[str], None]
    is_cut_off: Callable[[], bool]
    """From Temporal."""

    @activity.defn(name=ACTIVITY)
    async def work(self, ticket: Ticket) -> None:
        if not self.door.is_open:
            raise ApplicationError("It has no room.", type=NO_ROOM, next_retry_delay=SOON)
        with self.door.passed():
            last = await Try(self, ticket).run()
        if last.unfit and self.room.is_closing:
            raise ApplicationError("It is stopping.", type=NO_ROOM, next_retry_delay=SOON)
        if activity.is_cancelled():
            return
        self.door.note(was_fit=not last.unfit)
        if last.unfit:
            self.tell(f"{ticket.job} is handed back. {last.unfit}")
            message = f"{self.rules.name} cannot take this loop's jobs. {last.unfit}"
            raise ApplicationError(message, type=UNFIT, next_retry_delay=SOON)


class Try:
    def __init__(self, jobs: Jobs, ticket: Ticket) -> None:
        self._jobs, self._ticket, self._tag = jobs, ticket, f"JOB_{os.urandom(8).hex()}"
        earlier = activity.info().heartbeat_details
        self._last = Update(spend=Pulse.model_validate(earlier[0] if earlier else {}).spend)
        self._stray = ""

    async def run(self) -> Update:
        jobs, ticket, pipe = self._jobs, self._ticket, asyncio.subprocess.PIPE
        errand = Errand(
            rules=jobs.rules,
            url=jobs.url,
            job=ticket.job,
            order=ticket.order,
            grace=ticket.patience / 3,
            spent_before=self._last.spend,
            health=jobs.room.health,
        )
        process = await asyncio.create_subprocess_exec(
            *own_command(),
            "fleet-job",
            cwd=home_of(jobs.url),
            env=environment({TAG_PREFIX + self._tag: "1"}),
            stdin=pipe,
            stdout=pipe,
            stderr=asyncio.subprocess.STDOUT,
            **posix.OWN_GROUP,
        )
        assert process.stdin and process.stdout
        process.stdin.write(errand.model_dump_json().encode() + b"\n")
        listening, fencing = asyncio.create_task(self._listen(process.stdout)), asyncio.create_task(self._until_void())
        while not listening.done():
            activity.heartbeat(Pulse(stage=self._last.stage, spend=self._last.spend, trouble=self._last.trouble))
            if activity.is_cancelled() or jobs.room.is_closing or fencing.done():
                process.stdin.close()
            with suppress(asyncio.CancelledError):  # Its process has to hand in first.
                await asyncio.wait([listening], timeout=BEAT_SECONDS)
        fencing.cancel()
        process.stdin.close()
        await process.wait()
        await asyncio.to_thread(end_tagged, self._tag, interrupt_first=True)
        activity.heartbeat(Pulse(spend=self._last.spend))
        died = f"Its job ended with status {process.returncode}. {self._stray}".strip()
        return self._last if self._last.is_last else self._last.model_copy(update={"unfit": died})

    async def _listen(self, output: asyncio.StreamReader) -> None:
        jobs = self._jobs
        async for line in output:
            try:
                self._last = update = Update.model_validate_json(line)
            except ValueError:
                self._stray = one_line(redact(line.decode(errors="replace")), 300)
                jobs.tell(self._stray)
                continue
            if update.line:
                jobs.tell(f"{self._ticket.job}  {update.line}")
            rest, now = jobs.room.health.rest, jobs.room.clock.now()
            if update.health and (update.health.rest or not (rest and rest.until > now)):
                jobs.room.health = update.health
            if update.health and update.health.rest:
                jobs.tell(f"This machine {words.resting(update.health.rest, now)}")

    async def _until_void(self) -> None:
        """Without Temporal, only the remote can say that the job was called back, or has gone to another machine."""
        for look in count(1):
            await asyncio.sleep(min(LOOK_SECONDS, self._ticket.patience))
            if (self._jobs.is_cut_off() or look % LOOKS_SPARED == 0) and (claim := self._last.claim):
                with suppress(ForgeTrouble, Interrupted):
                    job = self._ticket.job
                    if await asyncio.to_thread(_refs, self._jobs.url, job) != {names.ref_of(job): claim}:
                        return


def _refs(url: str, job: str) -> dict[str, str]:
    return Exchange(Git(home_of(url)), "", stop=within(GIT_SECONDS), url=url).refs(f"{names.ref_of(job)}*")
