"""When agents were at work in a checkout. No tree holds an ignored file, so only its time can say who wrote it."""

from bisect import bisect_right
from pathlib import Path

from perpetuum.system.files import read_tail

FILE = "turn-times.log"
MOST_BYTES = 4 * 1024**2


def note(folder: Path, *, at_work: bool) -> None:
    """By the file system's own clock, which is coarser than ours."""
    file = folder / FILE
    if read_tail(file, 2).startswith("+") != at_work:
        file.touch()
        with file.open("a") as log:
            log.write(f"{file.stat().st_mtime_ns}{'+' if at_work else '-'}\n")


class TurnTimes:
    def __init__(self, folder: Path, last: int = 0) -> None:
        """`last` takes only so many turns, of which the latest has ended."""
        lines = read_tail(folder / FILE, MOST_BYTES).split()[-2 * last :]
        self._marks = sorted((int(line[:-1]) + (line[-1] == "-"), line[-1]) for line in lines if line[:-1].isdigit())

    def began_before(self, nanoseconds: int) -> bool:
        return bool(self._marks) and self._marks[0][0] <= nanoseconds

    def include(self, nanoseconds: int) -> bool:
        at = bisect_right(self._marks, nanoseconds, key=lambda mark: mark[0])
        return at > 0 and self._marks[at - 1][1] == "+"
