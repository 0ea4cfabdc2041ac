"""Runs one check and gathers what its test runners report."""

import tempfile
from collections import ChainMap
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from perpetuum.execution.base import Finished
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.cancel import heeding
from perpetuum.gate.commands import run
from perpetuum.gate.outcomes import FAILED, PASSED, UNREACHED, ReportedTests, failing
from perpetuum.gate.readers.base import Setup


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
    from perpetuum.gate.readers.table import READERS

    reported = ReportedTests(told_to_go_on=go_on)
    with tempfile.TemporaryDirectory(prefix="perpetuum-", ignore_cleanup_errors=True) as scratch:
        setup = Setup(
            command, terms.settings, tools.workspace.root, Path(scratch).resolve(), go_on, output, heeding(tools.stop)
        )
        readers = [reader(setup) for reader in READERS]
        while True:
            with ExitStack() as listening:
                envs = [listening.enter_context(reader.listening()) for reader in readers]
                finished = run(command, terms, tools, output, env=dict(ChainMap(*envs)), scratch=(setup.scratch,))
            if not any(reader.backs_off(finished, output) for reader in readers):
                break
        for reader in readers:
            reader.read_into(reported)
    if finished.ok:
        _forget_earlier_tries(reported)
    return CheckRun(command, finished, output, reported)


def _forget_earlier_tries(reported: ReportedTests) -> None:
    """A runner that tries a failed test again may list each try. It succeeds if all of them passed in the end."""
    failed = failing(reported.tests)
    if all(reported.tests[name].endswith(PASSED) for name in failed):
        reported.tests.update({name: reported.tests[name].replace(FAILED, "") for name in failed})
