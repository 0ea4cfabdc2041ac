"""Reads CTest's own lines where nothing can stand in for it: CMake's `make test` calls it by its whole path."""

import re

from perpetuum.core.patterns import pattern
from perpetuum.gate.outcomes import FAILED, PASSED, SKIPPED, ReportedTests
from perpetuum.gate.readers.base import Bystander
from perpetuum.system.files import read_tail

MOST_BYTES = 8 * 1024**2
RESULT = pattern(r"^ *(?:\d+/\d+ )?Test +#(\d+): (.+?) \.+(?:   |\*\*\*)(\w.*?) +[\d.]+ sec$", re.M)
OUTCOMES = {"Passed": PASSED, "Skipped": SKIPPED, "Not Run (Disabled)": SKIPPED}


class CTestOutput(Bystander):
    def read_into(self, reported: ReportedTests) -> None:
        output = "" if reported.reports else read_tail(self.setup.output, MOST_BYTES)
        for run in f"\n{output}".split("\nTest project ")[1:]:
            reported.reports += 1
            last_tries = {number: (name, result) for number, name, result in RESULT.findall(run)}
            for name, result in last_tries.values():
                reported.add(self.setup.relative(name), OUTCOMES.get(result, FAILED), result)
