"""Runs one check and gathers what its test runners report."""

import tempfile
from collections import ChainMap
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from perpetuum.execution.base import Finished
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.cancel import heeding
from perpetuum.gate.commands import run
from perpetuum.gate.outcomes import FAILED, PASSED, UNREACHED, ReportedTests, failing
from perpetuum.gate.readers import selection
from perpetuum.gate.readers.base import Setup
from perpetuum.system.files import signature


class CheckRun(NamedTuple):
    command: str
    finished: Finished
    output: Path
    reported: ReportedTests
    narrowed: bool = False
    """A runner left out tests that were not asked for, so this says nothing of the check as a whole."""

    @property
    def green(self) -> bool:
        tests = self.reported.tests
        return self.finished.ok and not (self.reported.problem or failing(tests) or UNREACHED in tests.values())

    @property
    def passed_count(self) -> int:
        return "".join(self.reported.tests.values()).count(PASSED)

    def passed(self, test: str) -> bool:
        return set(self.reported.tests.get(test, "")) == {PASSED}

    def stored(self) -> list[object]:
        return [
            self.command,
            self.finished,
            str(self.output),
            signature(self.output),
            vars(self.reported),
            self.narrowed,
        ]

    @staticmethod
    def restored(stored: list[Any]) -> "CheckRun | None":
        """None if its output has been pruned or written over."""
        command, finished, output, seen, reported, narrowed = stored
        if signature(Path(output)) != seen:
            return None
        sets = {name: set(value) for name, value in reported.items() if isinstance(value, list)}
        return CheckRun(command, Finished(*finished), Path(output), ReportedTests(**reported | sets), narrowed)


def run_check(
    command: str, terms: Terms, tools: Tools, output: Path, *, go_on: bool = False, only: Collection[str] = ()
) -> CheckRun:
    """`go_on` makes a runner that we can tell so run every test, in spite of -x. `only` asks for some tests alone."""
    from perpetuum.gate.readers.table import READERS

    reported = ReportedTests(told_to_go_on=go_on)
    with tempfile.TemporaryDirectory(prefix="perpetuum-", ignore_cleanup_errors=True) as scratch:
        setup = Setup(
            command, terms.settings, tools.workspace.root, Path(scratch).resolve(), go_on, output, heeding(tools.stop)
        )
        selection.ask_for(only, setup.root, setup.scratch)
        readers = [reader(setup) for reader in READERS]
        while True:
            with ExitStack() as listening:
                envs = [listening.enter_context(reader.listening()) for reader in readers]
                finished = run(command, terms, tools, output, env=dict(ChainMap(*envs)), scratch=(setup.scratch,))
            if not any(reader.backs_off(finished, output) for reader in readers):
                break
        for reader in readers:
            reader.read_into(reported)
        narrowed = (setup.scratch / selection.HEEDED).exists()
    if finished.ok:
        _forget_earlier_tries(reported)
    return CheckRun(command, finished, output, reported, narrowed)


def _forget_earlier_tries(reported: ReportedTests) -> None:
    """A runner that tries a failed test again may list each try. It succeeds if all of them passed in the end."""
    failed = failing(reported.tests)
    if all(reported.tests[name].endswith(PASSED) for name in failed):
        reported.tests.update({name: reported.tests[name].replace(FAILED, "") for name in failed})
