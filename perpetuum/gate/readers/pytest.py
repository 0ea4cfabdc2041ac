"""Hears of each test from pytest, wherever in a check it runs, with no set-up."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from perpetuum.execution import posix
from perpetuum.execution.base import Finished
from perpetuum.gate.outcomes import UNREACHED, ReportedTests
from perpetuum.gate.readers import junit, pytest_plugin
from perpetuum.gate.readers.base import Setup
from perpetuum.gate.readers.shim import preload_option
from perpetuum.system.files import read_tail

# pytest expands this only in a run that a test has started, which sends that run's report elsewhere.
TOP_LEVEL = "run${PYTEST_CURRENT_TEST}"
LOADER = "try:\n    from perpetuum_recorder import pytest_load_initial_conftests\nexcept Exception:\n    pass\n"


class PytestReader:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._piped = setup, setup.scratch / "piped"
        self._pipe = setup.scratch / TOP_LEVEL / "junit.xml"
        self._pipe.parent.mkdir()
        self._env = _offer_recorder(setup.scratch, f"--junitxml={self._pipe}", setup.go_on)

    @contextmanager
    def listening(self) -> Iterator[dict[str, str | None]]:
        self._pipe.unlink(missing_ok=True)
        with posix.appending(self._pipe, self._piped):
            yield self._env

    def backs_off(self, finished: Finished, output: Path) -> bool:
        refusal = f"unrecognized arguments: --junitxml={self._setup.scratch}"  # Its JUnit support is turned off.
        return not finished.ok and refusal in read_tail(output, 4096) and bool(self._env.pop("PYTEST_ADDOPTS", None))

    def read_into(self, reported: ReportedTests) -> None:
        setup = self._setup
        _read_recorded(reported, setup)
        for document in filter(None, re.split(rb"(?=<\?xml )", junit.load(self._piped))):
            junit.read_into(reported, document, "pytest's report", setup.root, setup.command, setup.heed_cancel)


def _offer_recorder(folder: Path, argument: str, go_on: bool) -> dict[str, Any]:
    """pytest finds the recorder as it finds any installed plugin, so nothing breaks where it cannot.

    There, as under `PYTHONPATH=src pytest`, `argument` gets us JUnit XML instead. The recorder takes it away.
    """
    shutil.copyfile(pytest_plugin.__file__, folder / "perpetuum_recorder.py")
    (folder / "perpetuum_gate.py").write_text(LOADER)
    metadata = folder / "perpetuum_gate-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: perpetuum-gate\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[pytest11]\nperpetuum_gate = perpetuum_gate\n")
    quoted = shlex.quote(argument)
    setup = {"folder": str(folder), "argument": argument, "quoted": quoted, "go_on": go_on}
    setup |= {"shims": str(folder / "bin"), "preload": preload_option(folder)}
    return {
        pytest_plugin.SETUP: json.dumps(setup),
        "PYTHONPATH": os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(folder)))),
        "PYTEST_ADDOPTS": f"{quoted} {os.environ.get('PYTEST_ADDOPTS', '')}".strip(),
        "PYTEST_CURRENT_TEST": None,
    }


def _read_recorded(reported: ReportedTests, setup: Setup) -> None:
    root, records = setup.root, [json.loads(path.read_bytes()) for path in setup.scratch.glob("*.json")]
    for record in records:
        start = Path(record["root"])
        prefix = f"{start.relative_to(root).as_posix()}/" if root in start.parents else ""
        for test, outcome in record["tests"].items():
            setup.heed_cancel()
            name = prefix + setup.relative(test)
            reported.tests[name] = max(reported.tests.get(name, UNREACHED), outcome, key=pytest_plugin.WORST_LAST.index)
            if test in record["messages"]:
                reported.messages[name] = record["messages"][test]
        reported.skipped_files |= {prefix + setup.relative(file) for file in record["skipped_files"]}
        reported.may_omit |= not record["listed_all"]
    reported.reports += len(records)
    reported.can_go_on = bool(records)
    reported.counted_files |= {record["junit"] for record in records}
