"""Runs one check and gathers what its test runners report."""

import tempfile
from collections import ChainMap
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from perpetuum.execution.base import Finished
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.commands import run
from perpetuum.gate.outcomes import UNREACHED, ReportedTests, failing
from perpetuum.gate.readers.base import ResultReader, Setup
from perpetuum.gate.readers.junit import JUnitFiles
from perpetuum.gate.readers.pytest import PytestReader

READERS: tuple[Callable[[Setup], ResultReader], ...] = (PytestReader, JUnitFiles)


class CheckRun(NamedTuple):
    command: str
    finished: Finished
    output: Path
    reported: ReportedTests

    @property
    def green(self) -> bool:
        tests = self.reported.tests
        return self.finished.ok and not (self.reported.problem or failing(tests) or UNREACHED in tests.values())


def run_check(command: str, terms: Terms, tools: Tools, output: Path, *, go_on: bool = False) -> CheckRun:
    """`go_on` makes a runner that we can tell so run every test, in spite of -x."""
    reported = ReportedTests(told_to_go_on=go_on)
    with tempfile.TemporaryDirectory(prefix="perpetuum-", ignore_cleanup_errors=True) as scratch:
        setup = Setup(command, terms.settings, tools.workspace.root, Path(scratch), go_on)
        readers = [reader(setup) for reader in READERS]
        while True:
            with ExitStack() as listening:
                envs = [listening.enter_context(reader.listening()) for reader in readers]
                finished = run(command, terms, tools, output, env=dict(ChainMap(*envs)))
            if not any(reader.backs_off(finished, output) for reader in readers):
                break
        for reader in readers:
            reader.read_into(reported)
    return CheckRun(command, finished, output, reported)
