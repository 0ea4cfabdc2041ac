"""The work on items that each have a worktree and a branch of their own, up to their landing."""

from pydantic import Field

from perpetuum.core.assurance import Assurance
from perpetuum.core.origin import Origin
from perpetuum.core.record import Record
from perpetuum.core.work import Measurements, Refusal, Unit

CONFLICT_NOTE = ".perpetuum-conflict"
"""The ending of a file that stands for the markers which git cannot put in a binary or a deleted one."""


class ItemWork(Record):
    """Of an item that has been begun and has not landed."""

    base: str = ""
    head: str = ""
    """The commits from `base` to here are its kept iterations. Empty while there are none."""
    start: str = ""
    """The working tree that they started from."""
    iteration: int = 0
    """The last of them."""
    message: str = ""
    """For the one commit that it will land as."""
    closing: Unit | None = None
    """It is finished, and this is how the plan will show it once it has landed."""
    sent_back: Refusal | None = None
    """Why it did not land."""
    clashes: tuple[str, ...] = ()
    """The files in which it conflicts with the branch."""
    times_red: int = 0
    assurance: Assurance | None = None
    """Of `head`, where the item is to be handed over."""
    gains: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """What it has made pass, by check."""
    mail: tuple[str, ...] = ()
    """For whichever worker takes it up next."""


class Carry(Record):
    """Earlier work on an item, laid on a newer tip as an attempt."""

    head: str = ""
    tree: str = ""
    """As it was laid, with the markers of its conflicts."""
    files: int = 0
    clashes: tuple[str, ...] = ()


class Arrival(Record):
    """One item's commit on the loop's branch."""

    item: str
    commit: str
    iteration: int


class Merge(Record):
    """Finished items that lie on the branch's tip, in the loop's own worktree."""

    items: tuple[str, ...]
    tree: str
    label: str
    arrivals: tuple[Arrival, ...] = ()
    """Once the gate has passed: the branch is about to move to the last of these."""
    measured: Measurements = Field(default_factory=Measurements)
    origin: Origin | None = None
