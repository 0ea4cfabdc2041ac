"""The faults that the owner can cure. Each message says what happened and what to type next."""

from datetime import datetime


class PerpetuumError(Exception):
    exit_status = 1


class Refused(PerpetuumError):
    """A wrong call or bad input. Nothing was started or changed."""

    exit_status = 2


class Obstacle(PerpetuumError):
    """The loop cannot go on until the owner acts. It pauses, and the files stay as they are."""


class Dispute(Obstacle):
    """The checkout holds changes that the loop may neither keep nor undo. What the owner leaves there is theirs."""


class Interrupted(Exception):
    """The owner paused or cancelled the loop while something slow was running."""


class CheckoutTrouble(Obstacle):
    """Git or the files are in the way. It says what to put right, and leaves how to go on to whoever catches it."""


class Moved(PerpetuumError):
    """The loop's records are no longer where they were. Writing anything would make the old folder again."""

    def __init__(self, folder: object) -> None:
        super().__init__(
            f"The repository was moved or deleted: {folder} is gone. If it moved, nothing is lost. To go on, "
            "in its new folder: perpetuum run"
        )


class FleetTrouble(PerpetuumError):
    """Temporal does not answer, or turns us away."""

    def __init__(self, message: str, command: str = "") -> None:
        super().__init__(message)
        self.command = command
        """What would start a server."""


class ForgeTrouble(PerpetuumError):
    """GitHub or Gitea did not do what was asked."""

    def __init__(self, message: str, *, status: int = 0, passing: bool = False, retry_at: datetime | None = None):
        super().__init__(message)
        self.status = status
        """Of the HTTP answer, if there was one."""
        self.passing = passing or retry_at is not None
        """It is down or busy, so waiting may cure it."""
        self.retry_at = retry_at
        """When its rate limit ends."""
