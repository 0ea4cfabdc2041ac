"""Colour for terminals. Text is styled as an object and never read as markup."""

from rich.text import Text

from perpetuum.core.work import Iteration
from perpetuum.views import words
from perpetuum.views.censor import Censor
from perpetuum.views.evidence import Exhibit

MOODS = {"good": "bold green", "busy": "bold cyan", "idle": "bold yellow", "bad": "bold red"}
OUTCOMES = {"kept": "green", "unchanged": "dim", "repair": "yellow", "set_aside": "red"}
COMMAND = "cyan"


def verdict_row(iteration: Iteration, censor: Censor, number_width: int = 3) -> Text:
    """In columns, for a list of recent verdicts."""
    outcome = words.OUTCOMES[iteration.outcome].removeprefix("needs ") if iteration.counts else None
    said = iteration.refusal.reason if iteration.refusal else iteration.summary
    tests = words.passing(iteration.tests_before, iteration.tests) if iteration.outcome == "kept" else ""
    metric = "" if iteration.metric is None else f"metric {words.figure(iteration.metric)}"
    more = "  ".join(filter(None, [tests and f"tests {tests}", metric, words.claim_of(iteration)]))
    return Text.assemble(
        (f"{iteration.number:>{number_width}} ", "dim"),
        (f"{outcome or iteration.assignment.role:<10}", OUTCOMES[iteration.outcome]),
        censor.line(said),
        (f"{'  ' if said and more else ''}{censor.line(more)}", "dim"),
        no_wrap=True,
        overflow="ellipsis",
    )


def exhibit_text(exhibit: Exhibit) -> Text:
    text = Text(exhibit.text)
    if exhibit.is_diff:
        for start, style in ((r"\+", "green"), ("-", "red"), ("@@", "cyan"), ("diff ", "bold")):
            text.highlight_regex(f"(?m)^{start}.*", style)
    return text
