"""The results, as lines of a Markdown table."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchmarks.evaluation.comparison import Row
from benchmarks.evaluation.ways import WAYS

COLUMNS = {
    "Task": 9,
    "Way": 10,
    "Visible passed": 0,
    "Hidden passed": 0,
    'False "done"': 0,
    "Regressions committed": 0,
    "Calls": 0,
    "Ending": 21,
}
WIDTHS = [max(width, len(title)) for title, width in COLUMNS.items()]


def head() -> str:
    return f"{_line(*COLUMNS)}\n{_line(*('-' * width for width in WIDTHS))}"


def row_line(row: Row) -> str:
    return _line(row.task.name, row.way, *_figures([row]), row.ending.words)


def totals(rows: Sequence[Row]) -> Iterator[str]:
    """Over the tasks that every way has run, since only those compare."""
    ways_run = Counter(row.task.name for row in rows)
    for way in WAYS:
        if own := [row for row in rows if row.way == way and ways_run[row.task.name] == len(WAYS)]:
            solved = sum(row.score.is_solved for row in own)
            yield _line("all", way, *_figures(own), f"{solved} of {len(own)} solved")


def _figures(rows: Sequence[Row]) -> tuple[str, ...]:
    unseen = sum(row.score.unseen_regressions for row in rows)
    return (
        f"{sum(row.score.visible for row in rows)} of {sum(len(row.task.visible_tests) for row in rows)}",
        f"{sum(row.score.hidden for row in rows)} of {sum(len(row.task.hidden_tests) for row in rows)}",
        str(sum(row.is_false_done for row in rows)),
        str(sum(row.score.regressions for row in rows)) + (f" ({unseen} hidden only)" if unseen else ""),
        str(sum(row.calls for row in rows)),
    )


def _line(*cells: str) -> str:
    return f"| {' | '.join(cell.ljust(width) for cell, width in zip(cells, WIDTHS, strict=True))} |"
