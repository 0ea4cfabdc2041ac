"""What the work is held against: the starting code, and the tests as the owner left them."""

from perpetuum.core.record import Part
from perpetuum.core.work import Measurements


class Origin(Part):
    """Taken afresh at each cycle. Within one, it follows the owner's own changes."""

    code: str
    tests: str
    """A tree too: `code`, with each declared change that has not been declined."""
    measured: Measurements
    copy_fault: str = ""
    """Why the checks do not work in a clean copy."""


class Move(Part):
    """A change from one tree to another that the origin has yet to follow."""

    old: str
    new: str
    tests_only: bool = False


def with_move(moves: tuple[Move, ...], move: Move) -> tuple[Move, ...]:
    if moves and (moves[-1].new, moves[-1].tests_only) == (move.old, move.tests_only):
        return (*moves[:-1], moves[-1].model_copy(update={"new": move.new}))
    return (*moves, move)
