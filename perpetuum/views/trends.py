"""The figures that the report's charts show, iteration by iteration."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import accumulate
from typing import Literal, NamedTuple

from perpetuum.core.turn import Spend
from perpetuum.views import words
from perpetuum.views.history import LoggedTurn, Timeline
from perpetuum.views.overview import Overview

Point = tuple[float, float]
ONLY_TURNS = (
    "This adds up the turns and their gates, those of each worker. "
    "The time under Spend is the loop's own, and includes what passed between turns."
)


class Trend(NamedTuple):
    kind: str
    title: str
    scale: Literal["whole", "kept", "total"]
    """Whole numbers that take in every point; the range of the kept line; or a running total."""
    until: int
    line: list[Point]
    kept: Sequence[Point] = ()
    refused: Sequence[Point] = ()
    marked: Point | None = None
    label: str = ""
    remark: str = ""


def trends(view: Overview, history: Timeline) -> list[Trend]:
    turns = sorted((each for each in history.turns if each.iteration.counts), key=lambda each: each.iteration.number)
    if not turns:
        return []
    tests = _tests(view, turns, history.changed_after.get("check"))
    metric = _metric(view, turns, history.changed_after.get("metric", 0))
    return [*filter(None, [tests, metric]), *_spend(view.state.spend, history.turns)]


def _tests(view: Overview, turns: Sequence[LoggedTurn], changed_after: int | None) -> Trend | None:
    first = view.state.first_measured
    line: list[Point] = [(0, first.tests[0])] if first and first.tests and changed_after is None else []
    kept: list[Point] = []
    refused: list[Point] = []
    for logged in turns:
        iteration = logged.iteration
        if iteration.number <= (changed_after or 0):
            continue
        if not line and iteration.tests_before:
            line.append((iteration.number - 1, iteration.tests_before[0]))
        standing = iteration.tests_before if iteration.refusal else iteration.tests
        if standing and (not line or line[-1][1] != standing[0]):
            line.append((iteration.number, standing[0]))
        if standing and logged.outcome == "kept":
            kept.append((iteration.number, standing[0]))
        if iteration.refusal and iteration.tests and iteration.tests != standing:
            refused.append((iteration.number, iteration.tests[0]))
    if len(line) < 2 and not refused:  # The count never moved.
        return None
    remark = f"Since the checks were changed, after iteration {changed_after}." if changed_after else ""
    return Trend("tests", "Passing tests", "whole", turns[-1].iteration.number, line, kept, refused, remark=remark)


def _metric(view: Overview, turns: Sequence[LoggedTurn], changed_after: int) -> Trend | None:
    """The figures of an earlier command have another meaning, so they are left out."""
    first, minimize = view.state.first_measured, view.settings.minimize
    start: list[Point] = [(changed_after, first.metric)] if first and first.metric is not None else []
    measured = [
        (each, (each.iteration.number, each.iteration.metric))
        for each in turns
        if each.iteration.metric is not None and each.iteration.number > changed_after
    ]
    kept: list[Point] = [point for each, point in measured if each.outcome == "kept"]
    refused: list[Point] = [point for each, point in measured if each.iteration.refusal or each.fate]
    if not (line := start + kept):
        return None
    trend = Trend("metric", "Metric", "kept", turns[-1].iteration.number, line, kept, refused)
    since = f" Since the command was changed, after iteration {changed_after}." if changed_after else ""
    if view.damage:  # Only the contract says which way is better.
        return trend._replace(remark=since)
    best = (min if minimize else max)(line, key=lambda point: point[1])
    where = "at the start" if best in start else f"in iteration {best[0]}"
    return trend._replace(
        title=f"Metric, {'lower' if minimize else 'higher'} is better",
        marked=best,
        label=f"best {words.figure(best[1])}",
        remark=f"Best: {words.figure(best[1])}, {where}.{since}",
    )


def _spend(total: Spend, turns: Sequence[LoggedTurn]) -> Iterator[Trend]:
    """Each ends at the loop's total, which also holds what was spent after the last verdict."""
    # Several workers finish out of order, so the iterations are counted.
    counts = list(accumulate(int(each.iteration.counts) for each in turns))

    def running(kind: str, unit: str, amounts: list[float], label: str) -> Trend:
        line: list[Point] = [(0, 0), *zip(counts, amounts, strict=True)]
        return Trend(kind, f"Spend so far, in {unit}", "total", counts[-1], line, marked=line[-1], label=label)

    so_far = [*(each.spent_so_far for each in turns[:-1]), total]
    if total.cost_usd:
        yield running("cost", "dollars", [each.cost_usd or 0 for each in so_far], f"${total.cost_usd:,.2f}")
    if total.tokens:
        thousands = [(each.tokens or 0) / 1000 for each in so_far]
        yield running("tokens", "thousands of tokens", thousands, f"{total.tokens:,} tokens")
    if not (total.cost_usd or total.tokens):
        seconds = list(accumulate(max(0, (each.at - each.iteration.started_at).total_seconds()) for each in turns))
        unit, size = ("seconds", 1) if seconds[-1] < 600 else ("minutes", 60)
        chart = running("time", unit, [each / size for each in seconds], words.span(timedelta(seconds=seconds[-1])))
        yield chart._replace(remark=ONLY_TURNS)
