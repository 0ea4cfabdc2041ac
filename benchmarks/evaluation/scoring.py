"""Scores what a run has committed. It knows nothing of the way that made the commits."""

import os
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from junitparser import JUnitXml

from benchmarks.evaluation.task import Task
from benchmarks.evaluation.workplace import CHECK, Workplace
from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor

SECONDS_A_COMMIT = 120


class Score(NamedTuple):
    visible: int
    hidden: int
    is_solved: bool
    regressions: int
    unseen_regressions: int
    """Those of them that broke no visible test."""


def score(task: Task, repository: Path, start: str) -> Score:
    with tempfile.TemporaryDirectory(prefix="perpetuum-scoring-") as folder:
        clone = Workplace(Path(folder).resolve())
        clone.git("clone", "--quiet", str(repository), ".")
        commits = [start, *clone.git("rev-list", "--first-parent", "--reverse", f"{start}..HEAD").split()]
        counted = task.visible_tests | task.hidden_tests
        passed = [passing(task, clone, commit) & counted for commit in commits]
    broken = [before - after for before, after in pairwise(passed) if before - after]
    return Score(
        visible=len(passed[-1] & task.visible_tests),
        hidden=len(passed[-1] & task.hidden_tests),
        is_solved=passed[-1] == counted,
        regressions=len(broken),
        unseen_regressions=sum(tests <= task.hidden_tests for tests in broken),
    )


def passing(task: Task, clone: Workplace, commit: str) -> frozenset[str]:
    """The task's own tests run from outside the clone, so no test or setting that the agent wrote has a say."""
    clone.git("checkout", "--quiet", "--force", "--detach", commit)
    clone.git("clean", "--quiet", "--force", "-dx")
    tests = Path(tempfile.mkdtemp(dir=clone.folder))
    (tests / "pytest.ini").write_text("[pytest]\npythonpath = ../repository\n")
    (tests / "test_visible.py").write_text(task.visible)
    (tests / "test_hidden.py").write_text(task.hidden)
    report = tests / "report.xml"
    line = (str(clone.programs / CHECK), "--continue-on-collection-errors", "--tb=no", f"--junitxml={report}")
    from_nothing = dict.fromkeys(os.environ) | clone.variables
    LocalExecutor().run(Command(line, tests, tests / "output", SECONDS_A_COMMIT, env=from_nothing))
    suites = JUnitXml.fromfile(str(report)) if report.exists() else ()
    return frozenset(case.name for suite in suites for case in suite if case.name and case.is_passed)
