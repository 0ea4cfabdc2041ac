"""A job: one turn and its gate, or the gate alone, on another machine of a fleet."""

from datetime import datetime
from typing import Literal

from perpetuum.core.record import Record
from perpetuum.core.turn import Spend

Stage = Literal["queued", "preparing", "working", "gate"]


class Whereabouts(Record):
    machine: str = ""
    """Empty while the job waits for one."""
    stage: Stage = "queued"
    trouble: str = ""
    """Why it gets no further, with the cure."""
    command: str = ""
    """For the owner to type."""


class Job(Record):
    id: str
    """Names its workflow, and its ref on the remote."""
    server: str
    remote: str
    order: str
    """The commit that holds all that a machine needs for it."""
    tree: str
    """The attempt as it was sent."""
    terms: str
    """A digest of what the gate was to hold the attempt against."""
    allowance: Spend = Spend()
    seen: Whereabouts = Whereabouts()


class Rest(Record):
    """Why a machine takes no job, and until when."""

    why: str
    until: datetime
    in_a_row: int = 1
    needs_owner: bool = False
    """Such as a login that has expired."""
