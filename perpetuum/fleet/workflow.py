"""All that Temporal holds: for each job one workflow, of one activity that is tried until a machine sees it through."""

from datetime import timedelta

from pydantic import Field
from temporalio import workflow
from temporalio.common import RetryPolicy

from perpetuum.core.jobs import Stage
from perpetuum.core.record import Record
from perpetuum.core.turn import Spend
from perpetuum.fleet.names import JOB_ID

WORKFLOW, ACTIVITY = "perpetuum-job", "perpetuum-work"
LONGEST_JOB = timedelta(days=7)
"""One that is older belongs to a loop that nobody has continued. A loop that lives sends it again."""
UNFIT, NO_ROOM = "Unfit", "NoRoom"
"""The reasons for which a machine hands a job back."""


class Ticket(Record):
    job: str = Field(pattern=f"^{JOB_ID}$")
    order: str = Field(pattern=r"^[0-9a-f]{40,64}$")
    patience: float
    """The seconds of silence after which a machine counts as lost."""


class Pulse(Record):
    """A machine's heartbeat. Temporal hands the last one to the next try."""

    stage: Stage = "preparing"
    spend: Spend = Spend()
    """Of all tries so far."""
    trouble: str = ""


@workflow.defn(name=WORKFLOW, sandboxed=False)
class JobWorkflow:
    @workflow.run
    async def run(self, ticket: Ticket) -> None:
        await workflow.execute_activity(
            ACTIVITY,
            ticket,
            start_to_close_timeout=LONGEST_JOB,
            heartbeat_timeout=timedelta(seconds=ticket.patience),
            retry_policy=RetryPolicy(initial_interval=timedelta(seconds=2), backoff_coefficient=1),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
