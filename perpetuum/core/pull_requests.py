"""A loop's pull requests, and where they go."""

from datetime import datetime
from typing import Literal

from perpetuum.core.assurance import Assurance
from perpetuum.core.record import Record

WHOLE = ""
"""In the place of an item's id, for the pull request that holds all of the loop's branch."""
PullState = Literal["open", "closed", "merged"]


class Destination(Record):
    """What the owner consented to with --pr. An agent can edit git's configuration, so it is fixed at the start."""

    forge: str
    url: str
    """Of the repository's page."""
    remote: str
    """Where git pushes, without any password."""
    base: str
    unpushed: int = 0
    """How many of the owner's commits the remote lacked at the start."""


class PullRequest(Record):
    number: int
    url: str
    branch: str
    base: str
    commit: str
    """The latest of ours."""
    at: datetime
    """When that was pushed."""
    state: PullState = "open"
    told: str = ""
    """Of the whole loop's: the `State.progress_mark` that its report tells of."""
    builds_on: tuple[str, ...] = ()
    """The items whose pull requests it began on."""
    assurance: Assurance | None = None
    conflicts: tuple[str, ...] = ()
    """The items whose pull requests it conflicts with."""
    outdated: str = ""
    """How what it builds on has changed since, so that the gate's verdict no longer holds for the two together."""
    heard: tuple[str, ...] = ()
    """The failed checks and the reviews that have been dealt with."""
    rounds: int = 0
    """How often they have reopened the item."""
    reopened: bool = False
    """No commit has followed the last of them."""
    failing: tuple[str, ...] = ()
    """The checks of CI that fail on `commit`."""


def branch_for(loop: str) -> str:
    """On the remote, whichever branch the loop committed on."""
    return f"perpetuum/{loop}"
