"""Runs one check and gathers what its test runners report."""

import glob
import json
import os
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perpetuum.gate import junit, pytest_recorder
from perpetuum.gate.outcomes import UNREACHED, Reported, failing
from perpetuum.gate.trial import Trial
from perpetuum.system import posix
from perpetuum.system.files import read_tail
from perpetuum.system.process import Finished

# pytest expands this only in a run that a test has started, which sends that run's report elsewhere.
TOP_LEVEL = "run${PYTEST_CURRENT_TEST}"
LOADER = "try:\n    from perpetuum_recorder import pytest_load_initial_conftests\nexcept Exception:\n    pass\n"


@dataclass(frozen=True)
class CheckRun:
    command: str
    finished: Finished
    output: Path
    reported: Reported

    @property
    def green(self) -> bool:
        tests = self.reported.tests
        return self.finished.ok and not (self.reported.problem or failing(tests) or UNREACHED in tests.values())


def run_check(trial: Trial, command: str, output: Path, *, go_on: bool = False) -> CheckRun:
    """`go_on` makes pytest run every test, in spite of -x."""
    stale = _junit_files(trial)
    reported = Reported(told_to_go_on=go_on)
    with tempfile.TemporaryDirectory(prefix="perpetuum-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        pipe, piped = folder / TOP_LEVEL / "junit.xml", folder / "piped"
        pipe.parent.mkdir()
        env = _offer_recorder(folder, f"--junitxml={pipe}", go_on)
        if trial.settings.junit:  # Otherwise jest-junit says nothing of a file that does not load.
            env["JEST_JUNIT_REPORT_TEST_SUITE_ERRORS"] = "true"
        with posix.appending(pipe, piped):
            finished = trial.run(command, output, env)
            if not finished.ok and f"unrecognized arguments: --junitxml={folder}" in read_tail(output, 4096):
                del env["PYTEST_ADDOPTS"]  # This pytest has its JUnit support turned off.
                finished = trial.run(command, output, env)
        heard = _read_recorded(reported, folder, trial.root)
        for document in filter(None, re.split(rb"(?=<\?xml )", junit.load(piped))):
            junit.read_into(reported, document, "pytest's report", trial.root, command)
    fresh = [path for path, stamp in _junit_files(trial).items() if stale.get(path) != stamp]
    for path in fresh:
        if os.path.realpath(path) not in heard:
            junit.read_into(reported, junit.load(path), os.path.relpath(path, trial.root), trial.root, command)
    reported.has_junit = bool(fresh)
    if fresh and not reported.tests and not reported.problem:
        reported.problem = f"{trial.settings.junit} holds no test"
    return CheckRun(command, finished, output, reported)


def _offer_recorder(folder: Path, argument: str, go_on: bool) -> dict[str, Any]:
    """pytest finds the recorder as it finds any installed plugin, so nothing breaks where it cannot.

    There, as under `PYTHONPATH=src pytest`, `argument` gets us JUnit XML instead. The recorder takes it away.
    """
    shutil.copyfile(pytest_recorder.__file__, folder / "perpetuum_recorder.py")
    (folder / "perpetuum_gate.py").write_text(LOADER)
    metadata = folder / "perpetuum_gate-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: perpetuum-gate\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[pytest11]\nperpetuum_gate = perpetuum_gate\n")
    quoted = shlex.quote(argument)
    setup = {"folder": str(folder), "argument": argument, "quoted": quoted, "go_on": go_on}
    return {
        pytest_recorder.SETUP: json.dumps(setup),
        "PYTHONPATH": os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(folder)))),
        "PYTEST_ADDOPTS": f"{quoted} {os.environ.get('PYTEST_ADDOPTS', '')}".strip(),
        "PYTEST_CURRENT_TEST": None,
    }


def _read_recorded(reported: Reported, folder: Path, root: Path) -> set[str]:
    """Returns the JUnit files that the same runs wrote, whose tests must not count twice."""
    records = [json.loads(path.read_bytes()) for path in folder.glob("*.json")]
    for record in records:
        start = Path(record["root"])
        prefix = f"{start.relative_to(root).as_posix()}/" if root in start.parents else ""
        for test, outcome in record["tests"].items():
            known = reported.tests.get(prefix + test, UNREACHED)
            reported.tests[prefix + test] = max(known, outcome, key=pytest_recorder.WORST_LAST.index)
        reported.messages.update({prefix + test: message for test, message in record["messages"].items()})
        reported.may_omit |= not record["listed_all"]
    reported.reports += len(records)
    reported.can_go_on = bool(records)
    return {record["junit"] for record in records}


def _junit_files(trial: Trial) -> dict[Path, tuple[int, ...]]:
    """What --junit names, be it a file, a folder or a pattern, each with a stamp that any write changes."""
    if not trial.settings.junit:
        return {}
    named = trial.root / trial.settings.junit
    if named.exists():
        paths = list(named.rglob("*.xml")) if named.is_dir() else [named]
    else:
        matches = glob.glob(trial.settings.junit, root_dir=trial.root, recursive=True)  # noqa: PTH207
        paths = [trial.root / match for match in matches]
    stats = {path: path.stat() for path in sorted(paths) if path.is_file()}
    return {path: (stat.st_ino, stat.st_mtime_ns, stat.st_size) for path, stat in stats.items()}
