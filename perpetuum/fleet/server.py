"""A loop's questions to Temporal. Any thread may ask."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple, TypeVar

from temporalio.api.enums.v1 import PendingActivityState, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_fixed

from perpetuum.core.errors import FleetTrouble
from perpetuum.fleet.connection import answer_of, connect
from perpetuum.fleet.workflow import LONGEST_JOB, UNFIT, WORKFLOW, Pulse, Ticket

LAST_POLL = timedelta(seconds=90)
"""A machine that lives asks for work at least once a minute."""
REMEMBERED_SECONDS = 3
T = TypeVar("T")
_AGAIN = Retrying(
    retry=retry_if_exception(lambda error: isinstance(error, FleetTrouble) and not error.command),
    stop=stop_after_attempt(3),
    wait=wait_fixed(0.5),
    reraise=True,
)
"""A busy server may deny for a moment that it has the namespace."""


class Sighting(NamedTuple):
    machine: str = ""
    """Empty while none has the job."""
    pulse: Pulse = Pulse()
    objection: str = ""
    """Why the machine that had it last could not take it."""
    lost_machine: str = ""
    """The one that had it last, if that fell silent."""


class Server:
    def __init__(self, address: str) -> None:
        self.address = address
        self._event_loop = asyncio.new_event_loop()
        threading.Thread(target=self._event_loop.run_forever, name="temporal", daemon=True).start()
        self._client: Client | None = None
        self._machines: dict[str, tuple[float, list[str]]] = {}

    def submit(self, ticket: Ticket, queue: str) -> None:
        """Harmless if the job is there already."""
        self._ask(
            lambda client: client.start_workflow(
                WORKFLOW,
                ticket,
                id=ticket.job,
                task_queue=queue,
                execution_timeout=LONGEST_JOB,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )
        )

    def look(self, job: str) -> Sighting | None:
        """None if it is over, or was never submitted."""
        return self._ask(lambda client: _unless_unknown(_sighting(client, job)))

    def cancel(self, job: str) -> None:
        """Its machine hears of that with its next heartbeat."""
        self._ask(lambda client: _unless_unknown(client.get_workflow_handle(job).cancel()))

    def terminate(self, job: str) -> None:
        """Needs no machine."""
        self._ask(lambda client: _unless_unknown(client.get_workflow_handle(job).terminate()))

    def machines(self, queue: str) -> list[str]:
        """Those that serve the queue, busy or not."""
        asked, names = self._machines.get(queue, (-float("inf"), []))
        if time.monotonic() - asked > REMEMBERED_SECONDS:
            names = self._ask(lambda client: _pollers(client, queue))
            self._machines[queue] = time.monotonic(), names
        return names

    def _ask(self, call: Callable[[Client], Awaitable[T]]) -> T:
        async def connected() -> T:
            self._client = self._client or await connect(self.address)
            return await answer_of(self.address, call(self._client))

        return _AGAIN.copy()(lambda: asyncio.run_coroutine_threadsafe(connected(), self._event_loop).result())


@cache
def server_at(address: str) -> Server:
    return Server(address)


async def _unless_unknown(call: Awaitable[T]) -> T | None:
    try:
        return await call
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND or "namespace" in error.message.lower():
            raise
        return None


async def _sighting(client: Client, job: str) -> Sighting | None:
    found = await client.get_workflow_handle(job).describe()
    if found.status != WorkflowExecutionStatus.RUNNING:
        return None
    if not (pending := found.raw_description.pending_activities):
        return Sighting()
    work, failure = pending[0], pending[0].last_failure
    beats = work.heartbeat_details.payloads[:1]
    pulses = await client.data_converter.decode(beats, [Pulse] * len(beats))
    is_queued = work.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
    return Sighting(
        machine="" if is_queued else work.last_worker_identity,
        pulse=pulses[0] if pulses else Pulse(),
        objection=failure.message if failure.application_failure_info.type == UNFIT else "",
        lost_machine=work.last_worker_identity if is_queued and failure.HasField("timeout_failure_info") else "",
    )


async def _pollers(client: Client, queue: str) -> list[str]:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    pollers, since = (await client.workflow_service.describe_task_queue(request)).pollers, datetime.now(UTC) - LAST_POLL
    return sorted({each.identity for each in pollers if each.last_access_time.ToDatetime(UTC) > since})
