"""Every reader."""

from collections.abc import Callable

from perpetuum.gate.readers.base import ResultReader, Setup
from perpetuum.gate.readers.ctest_output import CTestOutput
from perpetuum.gate.readers.junit import JUnitFiles
from perpetuum.gate.readers.pytest import PytestReader
from perpetuum.gate.readers.recorded import Recorders
from perpetuum.gate.readers.surefire import SurefireReports

READERS: tuple[Callable[[Setup], ResultReader], ...] = (
    PytestReader,
    JUnitFiles,
    Recorders,
    SurefireReports,
    CTestOutput,
)
"""Those after `JUnitFiles` give way to it, so that no test counts twice or changes its name."""
