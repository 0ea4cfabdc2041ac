"""What a reader of test results must offer."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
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
    output: Path
    heed_cancel: Callable[[], None]

    def relative(self, text: str) -> str:
        return without_root(text, self.root)


class ResultReader(Protocol):
    """Made from a `Setup` before each run of a check. It adds nothing where its runner did not run."""

    def listening(self) -> AbstractContextManager[dict[str, str | None]]:
        """Lasts for the run, and gives what to add to its environment."""

    def backs_off(self, finished: Finished, output: Path) -> bool:
        """True, once, if the runner refused what was added. The check then runs again."""

    def read_into(self, reported: ReportedTests) -> None: ...


class Bystander:
    """For a reader that adds nothing to the run, and only looks at what it left."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def listening(self) -> AbstractContextManager[dict[str, str | None]]:
        return nullcontext({})

    def backs_off(self, finished: Finished, output: Path) -> bool:
        return False


def without_root(text: str, root: Path) -> str:
    """So that a test has the same name in a copy of the checkout. It can also be stored, whatever bytes it had."""
    if str(root) in text:
        text = re.sub(
            rf"(?<![\w.-]){re.escape(str(root))}(?:(/)|(?![\w.-]))", lambda found: "" if found[1] else ".", text
        )
    return text.encode(errors="backslashreplace").decode()
