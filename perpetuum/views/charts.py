"""The report's charts, drawn by pygal as bare SVG. The page's style sheet colours them, for light and dark alike."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate, groupby
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import pygal  # type: ignore[import-untyped]
from pygal.etree import etree  # type: ignore[import-untyped]
from pygal.style import Style  # type: ignore[import-untyped]

from perpetuum.views import words
from perpetuum.views.history import LoggedTurn, Timeline
from perpetuum.views.overview import Overview

MOST_POINTS = 250
MOST_DOTS = 60
PERIODS = {"kept": "kept", "set_aside": "set aside", "repair": "needs repair", "unchanged": "no change"} | {
    "waiting": "waiting",
    "paused": "paused",
}
DAY = 86400
_CLOCK_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)
Point = tuple[float, float]


class Chart(NamedTuple):
    kind: str
    title: str
    svg: str
    legend: list[tuple[str, str]]
    """The CSS class and the name of each series."""
    narrow_svg: str = ""


class Period(NamedTuple):
    start: float
    end: float
    kind: str


def timeline(view: Overview, history: Timeline) -> Chart | None:
    last = view.now if view.active else view.state.active_at or view.now
    spans = [(each.iteration.started_at, each.at, str(each.iteration.outcome)) for each in history.turns]
    spans += [(gap.start, gap.end or last, gap.kind) for gap in history.gaps]
    periods = [Period(start.timestamp(), end.timestamp(), kind) for start, end, kind in spans if end > start]
    if not periods:
        return None
    origin = min(each.start for each in periods)
    length = max(each.end for each in periods) - origin
    periods = [Period(each.start - origin, each.end - origin, each.kind) for each in periods]
    if len(periods) > MOST_POINTS:
        periods = _coarse(periods, length)

    def draw(width: int, ticks: int) -> str:
        chart = pygal.Histogram(**_bare(width, 84), show_y_labels=False, range=(0, 1), xrange=(0, length))
        chart.x_labels = _clock_labels(origin, length, ticks)
        for kind in PERIODS:
            # A pause is drawn over the turn that it interrupted, and low, so that both show.
            height = 0.45 if kind in ("waiting", "paused") else 1
            chart.add(kind, [(height, each.start, each.end) for each in periods if each.kind == kind])
        return _svg(chart)

    present = {each.kind for each in periods}
    legend = [(kind, name) for kind, name in PERIODS.items() if kind in present]
    return Chart("timeline", "Timeline", draw(960, 9), legend, narrow_svg=draw(340, 4))


def _clock_labels(origin: float, length: float, most: int) -> list[dict[str, Any]]:
    """At round local times."""
    step = next((each for each in _CLOCK_STEPS if each * most >= length), DAY * _round_step(length / most / DAY))
    form = "%H:%M:%S" if step < 60 else "%b %d" if step >= DAY else "%H:%M" if length < DAY else "%a %H:%M"
    start = datetime.fromtimestamp(origin, UTC).astimezone()
    first = -(start - start.replace(hour=0, minute=0, second=0, microsecond=0)).total_seconds() % step
    moments = [at for tick in range(most + 1) if (at := first + tick * step) <= length] or [0]
    return [{"value": at, "label": (start + timedelta(seconds=at)).astimezone().strftime(form)} for at in moments]


def trends(view: Overview, history: Timeline) -> list[Chart]:
    turns = sorted((each for each in history.turns if each.iteration.counts), key=lambda each: each.iteration.number)
    if not turns:
        return []
    return list(filter(None, [_tests(view, turns), _metric(view, turns), _spend(history.turns)]))


def _tests(view: Overview, turns: Sequence[LoggedTurn]) -> Chart | None:
    first = view.state.first_measured
    kept: list[Point] = [(0, first.tests[0])] if first and first.tests else []
    refused: list[Point] = []
    for iteration in (each.iteration for each in turns):
        standing = iteration.tests_before if iteration.refusal else iteration.tests
        if standing:
            kept.append((iteration.number, standing[0]))
        if iteration.refusal and iteration.tests and iteration.tests != standing:
            refused.append((iteration.number, iteration.tests[0]))
    return _plot("tests", "Passing tests", kept, refused, whole=True)


def _metric(view: Overview, turns: Sequence[LoggedTurn]) -> Chart | None:
    first = view.state.first_measured
    kept: list[Point] = [(0, first.metric)] if first and first.metric is not None else []
    refused: list[Point] = []
    for iteration in (each.iteration for each in turns):
        if iteration.metric is not None:
            (refused if iteration.refusal else kept).append((iteration.number, iteration.metric))
        if kept and kept[-1][0] != iteration.number:
            kept.append((iteration.number, kept[-1][1]))
    return _plot("metric", f"Metric, {'lower' if view.settings.minimize else 'higher'} is better", kept, refused)


def _spend(turns: Sequence[LoggedTurn]) -> Chart | None:
    if any(each.spend.cost_usd for each in turns):
        unit, amounts = "dollars", [each.spend.cost_usd or 0 for each in turns]
    elif any(each.spend.tokens for each in turns):
        unit, amounts = "thousands of tokens", [(each.spend.tokens or 0) / 1000 for each in turns]
    else:
        amounts = [max(0, (each.at - each.iteration.started_at).total_seconds()) for each in turns]
        unit, amounts = ("seconds", amounts) if sum(amounts) < 600 else ("minutes", [each / 60 for each in amounts])
    totals = zip((each.iteration.number for each in turns), accumulate(amounts), strict=True)
    return _plot("spend", f"Spend so far, in {unit}", [(0, 0), *totals], [])


def _plot(kind: str, title: str, line: list[Point], dots: list[Point], whole: bool = False) -> Chart | None:
    line, dots = _drawable(line), _drawable(dots)
    if not line:
        return None
    last = int(max(x for x, _ in line + dots)) or 1
    chart = pygal.XY(**_bare(340, 200), xrange=(0, last), x_title="iteration", min_scale=3, max_scale=6)
    chart.x_labels = list(range(0, last + 1, _round_step(last / 6)))
    chart.value_formatter = chart.x_value_formatter = words.figure
    if whole:
        low, high = (int(extreme(y for _, y in line + dots)) for extreme in (min, max))
        step = _round_step((high - low) / 5)
        chart.y_labels = list(range(low - low % step, max(high, low + 1) + step, step))
    chart.add("kept", _thinned(line), show_dots=len(line) <= MOST_DOTS, dots_size=3)
    chart.add("not kept", _thinned(dots), stroke=False, dots_size=3.5)
    return Chart(kind, title, _svg(chart), [("kept", "kept"), ("set_aside", "not kept")] if dots else [])


def _drawable(points: list[Point]) -> list[Point]:
    """pygal overflows on extreme values, and never finds a scale between two that differ only by rounding."""
    return [(x, float(words.figure(round(y, 100)))) for x, y in points if abs(y) < 1e100]


def _round_step(least: float) -> int:
    return next(step for power in range(20) for base in (1, 2, 5) if (step := base * int(10**power)) >= least)


def _thinned(points: list[Point]) -> list[Point]:
    """Evenly spaced, and always with the first and the last."""
    return [*points[: -1 : math.ceil(len(points) / MOST_POINTS)], points[-1]] if points else []


def _coarse(periods: Sequence[Period], length: float) -> list[Period]:
    """Equal slices of the time, each of the kind that took most of it."""
    size = length / MOST_POINTS
    slices = [Counter[str]() for _ in range(MOST_POINTS)]
    for start, end, kind in periods:
        for index in range(int(start / size), min(math.ceil(end / size), MOST_POINTS)):
            slices[index][kind] += math.ceil(1000 * (min(end, (index + 1) * size) - max(start, index * size)))
    merged, index = [], 0
    for kind, run in groupby(each.most_common(1)[0][0] if each else "" for each in slices):
        start, index = index, index + len(list(run))
        merged.append(Period(start * size, index * size, kind))
    return merged


def _bare(width: int, height: int) -> dict[str, Any]:
    style = Style(label_font_size=12, major_label_font_size=12, title_font_size=12)
    return {"width": width, "height": height, "style": style, "css": [], "js": [], "margin": 8, "margin_right": 16} | {
        "show_legend": False,
        "truncate_label": -1,
    }


def _svg(chart: Any) -> str:
    root: Element = chart.render_tree()
    for parent in list(root.iter()):
        for child in list(parent):
            if not isinstance(child.tag, str) or child.tag in ("script", "style", "desc", "title", "defs"):
                parent.remove(child)
    return str(etree.tostring(root, encoding="unicode"))
