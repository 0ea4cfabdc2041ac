"""The HTML report: one file, with no script and nothing from the network."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from minijinja import Environment, Markup

from perpetuum.views import charts, diffs, evidence, markup, words
from perpetuum.views.history import LoggedTurn, Timeline
from perpetuum.views.overview import Overview
from perpetuum.views.report_facts import MOST_LISTED, report_facts
from perpetuum.views.trends import trends

MOST_ROWS = 500
MOST_IN_FULL = 100
EXHIBIT_BYTES = 30_000
PAGE_BYTES = 3_000_000
"""Of the file as it is written: escapes and tags can make a text several times as long."""
_LINKS_BYTES = 20_000
"""For what the rows add to the rest of the page: links to them, and the note of what is left out."""


def report_html(view: Overview) -> str:
    history, environment = view.history(), markup.html_environment(view.censor)
    facts = _facts_that_fit(view, history, environment)
    room = PAGE_BYTES - _LINKS_BYTES - _size(_page(environment, facts, history, [], 0))
    turns = history.turns[: -MOST_ROWS - 1 : -1]
    held = evidence.restorable(view, [each.iteration.label for each in turns if each.outcome == "set_aside"])

    def row(logged: LoggedTurn, *, in_full: bool) -> Markup:
        exhibits = evidence.exhibits(view, logged.iteration, EXHIBIT_BYTES) if in_full else []
        return Markup(environment.render_template("report_row.html", **_row(view, logged, exhibits, held)))

    # The verdicts come first, but leave at least half of the room for evidence.
    rows = list(_while_they_fit((row(logged, in_full=False) for logged in turns), room // 2))
    room, in_full = room - sum(map(_size, rows)), 0
    for logged, short in zip(turns[:MOST_IN_FULL], rows, strict=False):
        whole = row(logged, in_full=True)
        if (room := room - _size(whole) + _size(short)) < 0:
            break
        rows[in_full], in_full = whole, in_full + 1
    return _page(environment, facts, history, list(zip(turns, rows, strict=False)), in_full)


def _facts_that_fit(view: Overview, history: Timeline, environment: Environment) -> dict[str, Any]:
    """Where the entries of the lists are very long, there are fewer."""
    timeline = charts.timeline(view, history)
    plots = list(filter(None, map(charts.plot, trends(view, history))))
    drawn = {
        "timeline": timeline and _chart(timeline),
        "trends": list(map(_chart, plots)),
        "thinned": any(each and each.is_thinned for each in (timeline, *plots)),
        "runs_of": diffs.runs,
    }
    for most in (MOST_LISTED, MOST_LISTED // 5, 1):
        facts = report_facts(view, history, most) | drawn
        if _size(_page(environment, facts, history, [], 0)) <= PAGE_BYTES // 3:
            break
    return facts


def _page(
    environment: Environment,
    facts: dict[str, Any],
    history: Timeline,
    rows: Sequence[tuple[LoggedTurn, Markup]],
    in_full: int,
) -> str:
    return environment.render_template(
        "report.html",
        **facts,
        rows=[html for _, html in rows],
        labels=[logged.iteration.label for logged, _ in rows],
        rows_left_out=len(history.turns) - len(rows),
        rows_in_full=in_full,
    )


def _while_they_fit(rows: Iterator[Markup], room: int) -> Iterator[Markup]:
    for row in rows:
        if (room := room - _size(row)) < 0:
            return
        yield row


def _size(html: str) -> int:
    return len(html.encode())


def _chart(chart: charts.Chart) -> dict[str, Any]:
    # No text of the owner's or the agent's goes into a chart.
    return chart._asdict() | {"svg": Markup(chart.svg), "narrow_svg": Markup(chart.narrow_svg)}


def _row(view: Overview, logged: LoggedTurn, exhibits: list[evidence.Exhibit], held: Collection[str]) -> dict[str, Any]:
    iteration = logged.iteration
    particulars = [each for each in evidence.particulars(view, logged, held) if each[0] not in ("Verdict", "Summary")]
    return {
        "label": iteration.label,
        "number": iteration.number,
        "outcome": logged.tone,
        "item": logged.about,
        "verdict": logged.word,
        "summary": iteration.summary,
        "remark": iteration.refusal.reason if iteration.refusal else logged.claim,
        "figures": words.figures(iteration),
        "close_up": markup.close_up(particulars, exhibits),
        "for_more": view.commands(f"log {iteration.label}"),
    }
