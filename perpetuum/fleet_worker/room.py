"""Whether this machine asks Temporal for a job. All its queues share its slots and its logins."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from temporalio.worker import CustomSlotSupplier, SlotPermit, SlotReleaseContext

from perpetuum.fleet_worker.messages import Health
from perpetuum.system.clock import POLL_SECONDS, Clock

AFTER_UNFIT = (timedelta(seconds=5), timedelta(minutes=1))
"""The first and the longest time for which it leaves a queue to others."""


class Room:
    def __init__(self, slots: int, clock: Clock) -> None:
        self.free, self.clock = slots, clock
        self.health = Health()
        self.is_closing = False


class Door(CustomSlotSupplier):
    """Of one queue. A poll that is under way when the room fills up may still bring a job, which is handed back."""

    def __init__(self, room: Room) -> None:
        self._room, self._shut_until, self._unfit_in_a_row = room, room.clock.now(), 0
        self._permits: set[SlotPermit] = set()
        self._inside = 0

    @property
    def is_open(self) -> bool:
        room, now = self._room, self._room.clock.now()
        is_resting = room.health.rest is not None and room.health.rest.until > now
        return room.free > 0 and not (room.is_closing or is_resting or self._shut_until > now)

    @contextmanager
    def passed(self) -> Iterator[None]:
        self._room.free, self._inside = self._room.free - 1, self._inside + 1
        try:
            yield
        finally:
            self._room.free, self._inside = self._room.free + 1, self._inside - 1

    def note(self, *, was_fit: bool) -> None:
        first, longest = AFTER_UNFIT
        if not was_fit:
            self._shut_until = self._room.clock.now() + min(first * 2 ** min(self._unfit_in_a_row, 10), longest)
        self._unfit_in_a_row = 0 if was_fit else self._unfit_in_a_row + 1

    async def reserve_slot(self, ctx: object) -> SlotPermit:
        """A permit whose job is not inside yet has a place too."""
        while not (self.is_open and len(self._permits) - self._inside < self._room.free):
            await asyncio.sleep(POLL_SECONDS / 4)
        self._permits.add(permit := SlotPermit())
        return permit

    def try_reserve_slot(self, ctx: object) -> None:
        """No job skips the queue."""

    def mark_slot_used(self, ctx: object) -> None:
        """The room is counted where a job begins and ends."""

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._permits.discard(ctx.permit)
