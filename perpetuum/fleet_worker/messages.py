"""What the service and the process of one job tell each other, one line of JSON each time."""

from pydantic import Field

from perpetuum.core.jobs import Rest, Stage
from perpetuum.core.record import Record
from perpetuum.core.turn import Absence, Spend


class Unfit(Exception):
    """This machine cannot do the job, and has spent nothing on it. Another may."""


class Rules(Record):
    """What the machine's owner has laid down."""

    name: str
    sandbox: bool = False
    allow_domain: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()


class Health(Record):
    """Of this machine's logins. It outlasts a job."""

    rest: Rest | None = None
    absent: dict[str, Absence] = Field(default_factory=dict)


class Errand(Record):
    rules: Rules
    url: str
    job: str
    order: str
    grace: float
    """The seconds that a machine which still holds the job gets to hand in."""
    spent_before: Spend = Spend()
    """By the machines that were lost with this job."""
    health: Health = Health()


class Update(Record):
    stage: Stage = "preparing"
    spend: Spend = Spend()
    trouble: str = ""
    claim: str = ""
    """Its commit, for as long as the job is this machine's."""
    line: str = ""
    """For this machine's terminal."""
    unfit: str = ""
    health: Health | None = None
    is_last: bool = False
