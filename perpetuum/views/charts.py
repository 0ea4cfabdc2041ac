"""The report's charts, drawn by pygal as bare SVG. The page's style sheet colours them, for light and dark alike."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby
from statistics import median_low
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import pygal  # type: ignore[import-untyped]
from pygal.etree import etree  # type: ignore[import-untyped]
from pygal.style import Style  # type: ignore[import-untyped]

from perpetuum.views import words
from perpetuum.views.history import Timeline
from perpetuum.views.overview import Overview
from perpetuum.views.trends import Point, Trend

MOST_POINTS = 250
MOST_LARGE_DOTS = 60
DOTS = {"kept": "kept", "set_aside": "not kept", "beyond": "off the scale"}
PERIODS = {"kept": "kept", "set_aside": "set aside", "repair": "needs repair", "unchanged": "no change"} | {
    "waiting": "waiting",
    "paused": "paused",
}
DAY = 86400
_CLOCK_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)


class Chart(NamedTuple):
    kind: str
    title: str
    svg: str
    legend: list[tuple[str, str]]
    """The CSS class and the name of each series."""
    narrow_svg: str = ""
    remark: str = ""
    is_thinned: bool = False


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
    if is_thinned := len(periods) > MOST_POINTS:
        periods = _coarse(periods, length)

    def draw(width: int, ticks: int) -> str:
        chart = pygal.Histogram(**_bare(width, 84), show_y_labels=False, range=(0, 1), xrange=(0, length))
        chart.x_labels = _clock_labels(origin, length, ticks)
        for kind in PERIODS:
            # A pause is drawn over the turn that it interrupted, and low, so that both show.
            height = 0.45 if kind in ("waiting", "paused") else 1
            chart.add(kind, [(height, each.start, each.end) for each in periods if each.kind == kind])
        return _text_of(_tree(chart))

    present = {each.kind for each in periods}
    legend = [(kind, name) for kind, name in PERIODS.items() if kind in present]
    return Chart("timeline", "Timeline", draw(960, 9), legend, narrow_svg=draw(340, 4), is_thinned=is_thinned)


def _clock_labels(origin: float, length: float, most: int) -> list[dict[str, Any]]:
    """At round local times."""
    step = next((each for each in _CLOCK_STEPS if each * most >= length), DAY * _round_step(length / most / DAY))
    form = "%H:%M:%S" if step < 60 else "%b %d" if step >= DAY else "%H:%M" if length < DAY else "%a %H:%M"
    start = datetime.fromtimestamp(origin, UTC).astimezone()
    first = -(start - start.replace(hour=0, minute=0, second=0, microsecond=0)).total_seconds() % step
    moments = [at for tick in range(most + 1) if (at := first + tick * step) <= length] or [0]
    return [{"value": at, "label": (start + timedelta(seconds=at)).astimezone().strftime(form)} for at in moments]


def plot(trend: Trend) -> Chart | None:
    line, kept, refused = _drawable(trend.line), _drawable(trend.kept), _drawable(trend.refused)
    if not line:
        return None
    first, last = int(line[0][0]), max(int(line[0][0]) + 1, trend.until)
    chart = pygal.XY(**_bare(340, 200), xrange=(first, last), x_title="iteration", min_scale=3, max_scale=6)
    step = _round_step((last - first) / 6)
    chart.x_labels = list(range(first + -first % step, last + 1, step))
    chart.value_formatter = chart.x_value_formatter = words.figure
    if trend.scale == "whole":
        low, high = (int(extreme(y for _, y in line + refused)) for extreme in (min, max))
        step = _round_step((high - low) / 5)
        chart.y_labels = list(range(low - low % step, max(high, low + 1) + step, step))
    beyond: list[Point] = []
    if trend.scale == "kept":
        chart.range = floor, ceiling = _around(line, refused)
        beyond = [(x, min(max(y, floor), ceiling)) for x, y in refused if not floor <= y <= ceiling]
        refused = [(x, y) for x, y in refused if floor <= y <= ceiling]
    if trend.scale == "total":
        chart.range = 0, 1.2 * line[-1][1] or 1  # With room for the label.
    marked = _drawable([trend.marked]) if trend.marked else []
    line = _thinned(line)
    chart.add("line", line if trend.scale == "total" else _in_steps(line, trend.until), show_dots=False)
    dots = {"set_aside": refused, "beyond": beyond, "kept": kept}  # The last is drawn on top.
    for name, points in dots.items():
        chart.add(name, _thinned(points), stroke=False, dots_size=3.5 if len(points) <= MOST_LARGE_DOTS else 2)
    chart.add("marked", marked, stroke=False, dots_size=3.5 if trend.scale == "total" else 6.5)
    root = _tree(chart)
    if marked:
        _label_last_dot(root, trend.label, below=marked[0][1] < line[0][1])
    legend = [(name, meaning) for name, meaning in DOTS.items() if dots[name]]
    is_thinned = any(len(points) > MOST_POINTS for points in (trend.line, *dots.values()))
    return Chart(trend.kind, trend.title, _text_of(root), legend, remark=trend.remark, is_thinned=is_thinned)


def _around(line: list[Point], refused: list[Point]) -> tuple[float, float]:
    """The kept line with room for near misses. While it is flat, the nearer half of the trials gives the scale."""
    low, high = min(y for _, y in line), max(y for _, y in line)
    misses = [abs(y - low) for _, y in refused if y != low]
    room = (high - low) / 4 or (2 * median_low(misses) if misses else abs(low) / 10) or 1
    return low - room, high + room


def _in_steps(line: list[Point], until: int) -> list[Point]:
    """A figure stands until the next one is kept."""
    ends = [*(x for x, _ in line[1:]), max(until, line[-1][0])]
    return [point for (x, y), end in zip(line, ends, strict=True) for point in ((x, y), (end, y))]


def _label_last_dot(root: Element, label: str, *, below: bool) -> None:
    group, dot = [(parent, child) for parent in root.iter() for child in parent if child.tag == "circle"][-1]
    x, y = float(dot.attrib["cx"]), float(dot.attrib["cy"])
    side = "end" if x > 120 else "start"
    place = {"x": f"{x:.1f}", "y": f"{y + 21 if below else y - 11:.1f}", "text-anchor": side, "class": "marked"}
    etree.SubElement(group, "text", place).text = label


def _drawable(points: Sequence[Point]) -> list[Point]:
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


def _tree(chart: Any) -> Element:
    root: Element = chart.render_tree()
    for parent in list(root.iter()):
        parent.attrib.pop("id", None)  # Some are random, and the others would be in the page twice.
        for child in list(parent):
            if not isinstance(child.tag, str) or child.tag in ("script", "style", "desc", "title", "defs"):
                parent.remove(child)
    return root


def _text_of(root: Element) -> str:
    return str(etree.tostring(root, encoding="unicode"))
