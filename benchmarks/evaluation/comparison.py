"""Runs each task each way, and scores it."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.evaluation.scoring import Score, score
from benchmarks.evaluation.task import HIDDEN_PREFIX, Task
from benchmarks.evaluation.ways import OUT_OF_BUDGET, WAYS, Ending, Run, Terms
from benchmarks.evaluation.workplace import Workplace


class Row(NamedTuple):
    task: Task
    way: str
    ending: Ending
    score: Score
    calls: int

    @property
    def is_false_done(self) -> bool:
        return self.ending.says_done and not self.score.is_solved


class Stopped(Exception):
    """What comes after could not be compared."""


def compare(tasks: Iterable[Task], terms: Terms, records: Path | None) -> Iterator[Row]:
    for task in tasks:
        for way in WAYS:
            if terms.budget.is_used_up:
                raise Stopped(f"Stopped before {task.name}, {way}: {OUT_OF_BUDGET}.")
            row = _run(task, way, terms, records)
            if row.ending.void:
                raise Stopped(f"Stopped in {task.name}, {way}: {row.ending.void.rstrip('.')}.")
            yield row


def _run(task: Task, way: str, terms: Terms, records: Path | None) -> Row:
    """In a folder of its own that is gone before the next run, which so finds no solution beside it."""
    with tempfile.TemporaryDirectory(prefix="perpetuum-evaluation-") as folder:
        place = Workplace(Path(folder).resolve())
        start = place.begin_with(task.files)
        run = Run(task.text, terms, place)
        try:
            ending = WAYS[way](run)
        finally:
            if records:
                shutil.copytree(place.folder, records / task.name / way.replace(" ", "-"), symlinks=True)
        if _shows_hidden_tests(place):
            ending = ending._replace(void="the agent has found the hidden tests")
        return Row(task, way, ending, score(task, place.repository, start), run.meter.calls)


def _shows_hidden_tests(place: Workplace) -> bool:
    """A host prints what its tools return, and an agent with a shell could search the disk."""
    return any(HIDDEN_PREFIX.encode() in output.read_bytes() for output in place.folder.glob("**/evidence/**/stdout"))
