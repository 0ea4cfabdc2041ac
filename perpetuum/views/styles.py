"""Colour for terminals. Text is styled as an object and never read as markup."""

from rich.text import Text

from perpetuum.views import diffs, words
from perpetuum.views.censor import Censor
from perpetuum.views.history import LoggedTurn

MOODS = {"good": "bold green", "busy": "bold cyan", "idle": "bold yellow", "bad": "bold red"}
OUTCOMES = {"kept": "green", "unchanged": "dim", "repair": "yellow", "set_aside": "red", "gone": "dim"}
FINDINGS: dict[str | None, str] = {"proven": "green", "failed": "red"}
COMMAND = "cyan"
_DIFF = {"added": "green", "removed": "red", "hunk": "cyan", "file": "bold", "meta": "dim"}
_NEWS = {
    r"kept \w+|ended: (?:completed|plateau)|cycle done|landed": "green",
    r"set aside|ended: (?:error|stalled|blocked)": "red",
    r"needs repair|sent back|gone|waiting|paused|asks Q\d+|needs your consent|ended: (?:max_\w+|cancelled)": "yellow",
}


def news_text(line: str) -> Text:
    """A line of `lines.line_for`, with or without the product's name."""
    text = Text(line)
    for pattern, style in _NEWS.items():
        text.highlight_regex(rf"^(?:perpetuum )?(?:[\d/]+  (?:[\w.#-]+  )?)?(?:{pattern})", style)
    return text


def verdict_row(logged: LoggedTurn, censor: Censor, number_width: int = 3) -> Text:
    """In columns, for a list of recent verdicts."""
    iteration, kind = logged.iteration, "gone" if logged.fate == "gone" else logged.iteration.outcome
    outcome = words.FATES[kind].removeprefix("needs ") if iteration.counts else None
    said = iteration.refusal.reason if iteration.refusal else iteration.summary
    more = " · ".join(
        filter(None, [words.figures(iteration), logged.claim, "not landed" * (logged.fate == "unlanded")])
    )
    if iteration.refusal:
        more = iteration.summary
    return Text.assemble(
        (f"{iteration.number:>{number_width}} ", "dim"),
        (f"{logged.finding or outcome or iteration.assignment.role:<10}", FINDINGS.get(logged.finding, OUTCOMES[kind])),
        (logged.about and f"{censor.line(logged.about)} ", "bold"),
        censor.line(said),
        (f"{'  ' if said and more else ''}{censor.line(more)}", "dim"),
        no_wrap=True,
        overflow="ellipsis",
    )


def exhibit_text(title: str, body: str, is_diff: bool) -> Text:
    text = Text(body)
    if is_diff:
        text = Text("\n").join(Text.assemble((lines, _DIFF.get(kind, ""))) for kind, lines in diffs.runs(body))
    return Text.assemble((f"\n── {title} ──\n", "bold"), text)
