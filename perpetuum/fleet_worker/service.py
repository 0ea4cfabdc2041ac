"""Listens to Temporal for the jobs of the repositories that this machine serves."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.worker import FixedSizeSlotSupplier, PollerBehaviorSimpleMaximum, Worker, WorkerTuner

from perpetuum.core.errors import FleetTrouble
from perpetuum.execution import posix
from perpetuum.fleet import names
from perpetuum.fleet.connection import answer_of, connect
from perpetuum.fleet.workflow import JobWorkflow
from perpetuum.fleet_worker.activity import Jobs
from perpetuum.fleet_worker.bench import end_orphans
from perpetuum.fleet_worker.messages import Rules
from perpetuum.fleet_worker.room import Door, Room
from perpetuum.system.clock import POLL_SECONDS, within

HEARTBEAT = timedelta(seconds=1)
"""Also how soon a cancellation arrives."""
PROBE_SECONDS = 3
HAND_IN_SECONDS = 25


@dataclass
class Service:
    address: str
    urls: Sequence[str]
    rules: Rules
    room: Room
    tell: Callable[[str], None]
    _signals: list[int] = field(default_factory=list)
    _trouble: str = ""

    def run(self) -> None:
        """Until a signal. Jobs that are under way then hand in what they have."""
        logging.getLogger("temporalio").setLevel(logging.CRITICAL)  # It warns of every job that is handed back.
        for url in self.urls:
            end_orphans(url)
        with posix.on_stop_signals(self._signals.append):
            asyncio.run(self._serve())

    async def _serve(self) -> None:
        slots, client = self.room.free, None
        while not (self._signals or (client := await self._probe(None))):
            await self._pause()
        if client is None:
            return
        self.tell(f"Connected to {self.address}. Waiting for jobs.")
        kinds = (True,) if self.rules.sandbox else (True, False)
        workers = [self._worker(client, url, sandbox=each) for url in self.urls for each in kinds]
        running = [asyncio.create_task(worker.run()) for worker in workers]
        while not (self._signals or any(task.done() for task in running)):
            await self._pause()
            await self._probe(client) if not self._signals else None
        self.room.is_closing, is_late = True, within(HAND_IN_SECONDS)
        while self.room.free < slots and not is_late() and len(self._signals) < 2:
            await asyncio.sleep(POLL_SECONDS)
        failed = [task for task in running if task.done()]
        with suppress(TimeoutError):  # Without the server, that would never end.
            await asyncio.wait_for(asyncio.gather(*(each.shutdown() for each in workers)), PROBE_SECONDS)
        for task in failed:
            await answer_of(self.address, task)

    def _worker(self, client: Client, url: str, *, sandbox: bool) -> Worker:
        door, few = Door(self.room), FixedSizeSlotSupplier(10)
        jobs = Jobs(url, self.rules, self.room, door, self.tell, lambda: bool(self._trouble))
        return Worker(
            client,
            task_queue=names.queue_of(url, sandbox=sandbox),
            workflows=[JobWorkflow],
            activities=[jobs.work],
            tuner=WorkerTuner.create_composite(
                workflow_supplier=few, activity_supplier=door, local_activity_supplier=few, nexus_supplier=few
            ),
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            max_cached_workflows=0,  # Or a workflow would wait for the machine that was lost.
            disable_eager_activity_execution=True,
            max_heartbeat_throttle_interval=HEARTBEAT,
            graceful_shutdown_timeout=timedelta(seconds=PROBE_SECONDS),
        )

    async def _probe(self, client: Client | None) -> Client | None:
        """Says when the server goes, and when it is back."""
        try:
            connected = client or await connect(self.address, self.rules.name)
            request = DescribeNamespaceRequest(namespace=connected.namespace)
            await answer_of(self.address, connected.workflow_service.describe_namespace(request))
        except FleetTrouble as trouble:
            if client is None and not trouble.command:
                raise
            if not self._trouble:
                self.tell(f"{trouble} Waiting for it." + f" To start one: {trouble.command}" * (client is None))
            self._trouble = str(trouble)
            return None
        if self._trouble and client:
            self.tell(f"{self.address} answers again.")
        self._trouble = ""
        return connected

    async def _pause(self) -> None:
        is_over = within(PROBE_SECONDS)
        while not (self._signals or is_over()):
            await asyncio.sleep(POLL_SECONDS)
