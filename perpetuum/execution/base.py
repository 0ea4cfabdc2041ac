"""What runs a command for the gate, an agent or a trigger."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

Cut = Literal["timeout", "output", "stopped"]


class Command(NamedTuple):
    """Files stand in for pipes, so a server left behind holds nothing open and memory stays flat."""

    line: str | Sequence[str]
    """For the shell, or a list of arguments."""
    cwd: Path
    output: Path
    timeout: float | None
    errors: Path | None = None
    stdin: Path | None = None
    env: Mapping[str, str | None] = {}
    """Adds to ours, and None removes a name."""
    stop: Callable[[], bool] = lambda: False
    interrupt_first: bool = False
    """Try Ctrl-C before harder means."""
    leaves_daemons: bool = False
    """If it ends by itself, what it started may live on."""
    copy: Path | None = None
    """The clean copy that it runs in. A sandbox lets it write there, in place of the checkout."""
    scratch: tuple[Path, ...] = ()
    """Folders of ours that it has to write to."""
    dialogue: tuple[int, int] | None = None
    """Descriptors in the place of `stdin` and `output`, for a command that we talk with."""


class Finished(NamedTuple):
    status: int
    cut: Cut | None
    """Why we ended it, if we did."""

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.cut is None


class Executor(Protocol):
    def run(self, command: Command) -> Finished:
        """Until it exits, times out or `stop()` is true. Ends what it started, and nothing of another call's."""
