"""Sees a slot's job through: off to Temporal, and back with its result, or called back."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

from perpetuum.core import events as on
from perpetuum.core.errors import FleetTrouble, ForgeTrouble, Interrupted, Refused
from perpetuum.core.jobs import Job, Whereabouts
from perpetuum.core.text import one_line
from perpetuum.core.turn import Spend
from perpetuum.engine.custody import checkout_of
from perpetuum.engine.jobs.receiving import close_without_result, receive
from perpetuum.engine.jobs.sending import pin_of
from perpetuum.fleet import names, parcel
from perpetuum.fleet.parcel import Result
from perpetuum.fleet.readiness import patience
from perpetuum.fleet.server import Server, Sighting, server_at
from perpetuum.fleet.workflow import Ticket
from perpetuum.ratchet import parcels
from perpetuum.ratchet.parcels import Exchange
from perpetuum.store.loop import Loop
from perpetuum.system.clock import within

QUICKEST_LOOK, SLOWEST_LOOK = 0.2, 2.0
LOOKS_A_SECOND = 30
"""Of all slots together."""
AFTER_TROUBLE_SECONDS = 2
UNSERVED_SECONDS = 3
"""Machines need a moment to find a server that has just come back."""
EARLY_LOOK_SECONDS = 10
HAND_IN_SECONDS = 15
GIT_SECONDS = 8
UNREACHABLE = (FleetTrouble, ForgeTrouble, Refused)


def exchange_of(loop: Loop, remote: str | None, stop: Callable[[], bool]) -> Exchange:
    """Through the main checkout, which outlasts every worktree."""
    home = loop.place.sibling(".")
    git = checkout_of(loop.whole, anywhere=home).git
    return Exchange(git, loop.name, stop=stop, url=names.url_of(remote, home.root if home.root.is_dir() else git.root))


class Watch:
    def __init__(self, slot: Loop, job: Job) -> None:
        self._slot, self._job, self._ref = slot, job, names.ref_of(job.id)
        self._spend = Spend()
        """As of the last heartbeat. It counts only if no result comes."""
        self._has_submitted = False
        self._unserved_since: float | None = None
        self._lost_machine = ""
        self._looked_early: float | None = None

    def see_through(self, unwanted: Callable[[Whereabouts], bool]) -> Result | None:
        """Returns with the job closed. None: it was called back, and left nothing."""
        slot, began = self._slot, time.monotonic()

        def stop() -> bool:
            return slot.job is None or unwanted(slot.job.seen)

        while not stop():
            pause = min(max((time.monotonic() - began) / 20, QUICKEST_LOOK), SLOWEST_LOOK)
            try:
                if result := self._look(stop):
                    return result
            except UNREACHABLE as trouble:
                self._note_trouble(trouble)
                pause = AFTER_TROUBLE_SECONDS
            except Interrupted:
                break
            slot.clock.sleep(max(pause, len(slot.state.slots) / LOOKS_A_SECOND), stop)
        return self.call_back()

    def call_back(self, is_late: Callable[[], bool] | None = None) -> Result | None:
        """A machine that has the job gets a moment to hand in what it has."""
        is_late = is_late or within(HAND_IN_SECONDS)
        try:
            self._note_spend(self._server.look(self._job.id))
            self._server.cancel(self._job.id)
            while (seen := self._note_spend(self._server.look(self._job.id))) and seen.machine and not is_late():
                time.sleep(QUICKEST_LOOK)
            self._server.terminate(self._job.id)
        except UNREACHABLE:
            self.recall_through_git()
            with suppress(*UNREACHABLE, Interrupted):
                while self._is_claimed() and not is_late():
                    time.sleep(SLOWEST_LOOK)
        try:
            if result := self._collect(within(GIT_SECONDS)):
                return result
        except (*UNREACHABLE, Interrupted):
            text = f"The remote did not answer. Whatever was handed in for {self._slot.state.item} is in {self._ref}."
            self._slot.record(on.Warned(text=text))
        else:
            self._delete_ref()
        close_without_result(self._slot, self._spend)
        return None

    def recall_through_git(self) -> None:
        with suppress(*UNREACHABLE, Interrupted):
            if self._is_claimed():
                self._exchange(within(GIT_SECONDS)).swap(names.recall_of(self._job.id), None, self._job.order)

    def _is_claimed(self) -> bool:
        return parcel.CLAIM in self._handed_in(within(GIT_SECONDS))

    @cached_property
    def _server(self) -> Server:
        return server_at(self._job.server)

    def _look(self, stop: Callable[[], bool]) -> Result | None:
        try:
            sighting = self._note_spend(self._server.look(self._job.id))
        except FleetTrouble:
            if result := self._collect_early(stop):
                return result
            raise
        if sighting:
            was_lost = sighting.lost_machine or self._looked_early
            if was_lost and not sighting.machine and (result := self._collect_early(stop)):
                with suppress(*UNREACHABLE):
                    self._server.terminate(self._job.id)
                return result
            self._note(self._whereabouts(sighting))
            return None
        if result := self._collect(stop):
            return result
        if self._has_submitted:
            self._has_submitted = False
            self._slot.record(on.Spent(spend=self._spend))
            self._spend = Spend()
            raise FleetTrouble(
                "A job has ended with no result, and is sent again. Do all machines use the same remote?"
            )
        exchange = self._exchange(stop)
        exchange.swap(self._ref, None, self._job.order)
        ticket = Ticket(job=self._job.id, order=self._job.order, patience=patience())
        self._server.submit(ticket, self._queue(exchange))
        self._has_submitted = True
        return None

    def _collect_early(self, stop: Callable[[], bool]) -> Result | None:
        """A machine may hand in without Temporal hearing of it."""
        if self._looked_early and time.monotonic() - self._looked_early < EARLY_LOOK_SECONDS:
            return None
        self._looked_early = time.monotonic()
        with suppress(ForgeTrouble):
            return self._collect(stop)
        return None

    def _handed_in(self, stop: Callable[[], bool]) -> dict[str, bytes]:
        objects = checkout_of(self._slot, anywhere=self._slot.whole.place).objects
        tip = self._exchange(stop).collect(self._ref, f"{pin_of(self._slot)}-result")
        return parcels.unpack(objects, tip) if tip else {}

    def _collect(self, stop: Callable[[], bool]) -> Result | None:
        if parcel.RESULT not in (files := self._handed_in(stop)):
            return None
        result = receive(self._slot, self._job, files)
        self._delete_ref()
        return result

    def _delete_ref(self) -> None:
        with suppress(*UNREACHABLE, Interrupted):  # `sweep` gets it later.
            self._exchange(within(GIT_SECONDS)).delete(self._ref, names.recall_of(self._job.id))

    def _exchange(self, stop: Callable[[], bool]) -> Exchange:
        return exchange_of(self._slot, self._job.remote or None, stop)

    def _queue(self, exchange: Exchange) -> str:
        return names.queue_of(exchange.url, sandbox=self._slot.settings.sandbox)

    @cached_property
    def _route(self) -> tuple[str, str]:
        exchange = self._exchange(lambda: False)
        return self._queue(exchange), exchange.address

    def _note_spend(self, sighting: Sighting | None) -> Sighting | None:
        self._spend = sighting.pulse.spend if sighting and sighting.pulse.spend != Spend() else self._spend
        return sighting

    def _whereabouts(self, sighting: Sighting) -> Whereabouts:
        self._lost_machine = one_line(sighting.lost_machine, 80)
        before, (queue, address) = (self._slot.job or self._job).seen, self._route
        is_served = bool(sighting.machine or self._server.machines(queue))
        self._unserved_since = None if is_served else self._unserved_since or time.monotonic()
        if sighting.machine and not (sighting.objection and sighting.pulse.stage == "preparing"):
            machine, pulse = one_line(sighting.machine, 80), sighting.pulse
            return Whereabouts(machine=machine, stage=pulse.stage, trouble=one_line(pulse.trouble, 600))
        if self._unserved_since and time.monotonic() - self._unserved_since > UNSERVED_SECONDS:
            trouble = names.unserved(self._slot.settings, address)
            return Whereabouts(trouble=trouble, command=names.worker_command(self._slot.settings, address))
        if self._unserved_since and before.command.startswith("perpetuum"):
            return before
        return Whereabouts(trouble=one_line(sighting.objection, 900))

    def _note_trouble(self, trouble: Exception) -> None:
        """Its machine may well go on meanwhile."""
        command = trouble.command if isinstance(trouble, FleetTrouble) else ""
        before = (self._slot.job or self._job).seen
        self._note(before.model_copy(update={"trouble": one_line(str(trouble), 900), "command": command}))

    def _note(self, seen: Whereabouts) -> None:
        with self._slot.locked() as state:
            if (job := self._slot.job) is None or seen == job.seen:
                return
            is_known = any(each.job and each.job.seen.trouble == seen.trouble for each in state.slots.values())
            news = "" if is_known else seen.trouble
            if job.seen.machine and job.seen.machine == self._lost_machine and not seen.machine:
                news = f"{job.seen.machine} has fallen silent, so {state.item} waits for another machine."
            self._slot.record(on.JobSeen(seen=seen, news=news))


def call_back_all(slots: Iterable[Loop]) -> None:
    """All hear of it before any is waited for."""
    away = [(slot, job) for slot in slots if (job := slot.job)]
    try:
        for _, job in away:
            server_at(job.server).cancel(job.id)
    except UNREACHABLE:
        for slot, job in away:
            Watch(slot, job).recall_through_git()
    is_late = within(HAND_IN_SECONDS)
    for slot, job in away:
        Watch(slot, job).call_back(is_late)


def sweep(loop: Loop) -> None:
    """Deletes the refs that a kill or an outage has left on the remote. No slot is at work."""
    in_use = {names.ref_of(slot.job.id) for slot in loop.state.slots.values() if slot.job}
    with suppress(*UNREACHABLE, Interrupted):
        exchange = exchange_of(loop, loop.settings.fleet_remote, within(GIT_SECONDS))
        exchange.delete(*exchange.refs(names.ref_of(f"{names.jobs_of(loop.contract)}/*")).keys() - in_use)
