"""What a reader of test results must offer."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from perpetuum.core.contract import Settings
from perpetuum.execution.base import Finished
from perpetuum.gate.outcomes import ReportedTests


class Setup(NamedTuple):
    command: str
    settings: Settings
    root: Path
    scratch: Path
    go_on: bool


class ResultReader(Protocol):
    """Made from a `Setup` before each run of a check. It adds nothing where its runner did not run."""

    def listening(self) -> AbstractContextManager[dict[str, str | None]]:
        """Lasts for the run, and gives what to add to its environment."""

    def backs_off(self, finished: Finished, output: Path) -> bool:
        """True, once, if the runner refused what was added. The check then runs again."""

    def read_into(self, reported: ReportedTests) -> None: ...
