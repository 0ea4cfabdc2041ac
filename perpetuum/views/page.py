"""The HTML report: one file, with no script and nothing from the network."""

from typing import Any

from minijinja import Markup

from perpetuum.views import charts, evidence, markup, words
from perpetuum.views.history import LoggedTurn
from perpetuum.views.overview import Overview
from perpetuum.views.report import report_facts

MOST_ROWS = 500
MOST_IN_FULL = 100
EXHIBIT_BYTES = 30_000
ALL_EXHIBITS_BYTES = 3 * 1024**2


def report_html(view: Overview) -> str:
    history, room = view.history(), ALL_EXHIBITS_BYTES
    rows: list[dict[str, Any]] = []
    for logged in reversed(history.turns[-MOST_ROWS:]):
        in_full = len(rows) < MOST_IN_FULL and room > 0
        exhibits = evidence.exhibits(view, logged.iteration, EXHIBIT_BYTES) if in_full else []
        room -= sum(len(each.text) for each in exhibits)
        rows.append(_row(view, logged, exhibits))
    timeline = charts.timeline(view, history)
    return markup.html_environment(view.censor).render_template(
        "report.html",
        **report_facts(view, history),
        timeline=timeline and _chart(timeline),
        trends=[_chart(each) for each in charts.trends(view, history)],
        thinned=len(history.turns) > charts.MOST_POINTS,
        rows=rows,
        rows_left_out=len(history.turns) - len(rows),
        rows_in_full=sum(bool(row["close_up"]["exhibits"]) for row in rows),
    )


def _chart(chart: charts.Chart) -> dict[str, Any]:
    # No text of the owner's or the agent's goes into a chart.
    return chart._asdict() | {"svg": Markup(chart.svg), "narrow_svg": Markup(chart.narrow_svg)}


def _row(view: Overview, logged: LoggedTurn, exhibits: list[evidence.Exhibit]) -> dict[str, Any]:
    iteration = logged.iteration
    particulars = [each for each in evidence.particulars(view, logged) if each[0] not in ("Verdict", "Summary")]
    return {
        "label": iteration.label,
        "number": iteration.number,
        "outcome": "unchanged" if logged.fate else iteration.outcome,
        "item": logged.item,
        "verdict": words.FATES[logged.outcome] if iteration.counts else iteration.assignment.role,
        "summary": iteration.summary,
        "remark": iteration.refusal.reason if iteration.refusal else logged.claim,
        "figures": words.figures(iteration),
        "close_up": markup.close_up(particulars, exhibits),
    }
