"""The metric ratchet: only a better number is kept."""

from decimal import Decimal

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.core.work import Refusal
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.gate.commands import breakdown, measuring, quoted, run
from perpetuum.gate.excerpts import excerpt
from perpetuum.gate.last_number import Unreadable, last_number
from perpetuum.system.files import read_tail

OUTPUT_BYTES = 256 * 1024
EXCERPT_BYTES = 700
CURE = "Make it exit with status 0 and print one plain number last, such as 1234.5."


class NoValue(Exception):
    def __init__(self, cause: str, cure: str, output: str) -> None:
        self.cause, self.cure, self.output = cause, cure, output


def baseline(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    if not (command := terms.settings.metric):
        return verdict
    try:
        return verdict.having_measured(metric=_measure(command, verdict, terms, tools, at_baseline=True))
    except NoValue as fault:
        raise Refused(f"The metric {quoted(command)} {fault.cause}. {fault.cure}\n{fault.output}".strip()) from None


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    settings, best = terms.settings, terms.before.metric
    if not settings.metric:
        return verdict
    # On the same tree, a failed or unlucky measurement must not move the number to beat.
    changed = bool(verdict.trees.changes)
    try:
        value = _measure(settings.metric, verdict, terms, tools, at_baseline=False)
    except NoValue as fault:
        refusal = Refusal(step="metric", reason=f"the metric {fault.cause}", detail=fault.output)
        return verdict.having_measured(metric=None if changed else best)._replace(refusal=refusal)
    if changed or best is None or target_reached(settings, value):
        verdict = verdict.having_measured(metric=value)
    if best is None or not changed:
        return verdict
    # In decimal, as the numbers were printed: in binary, 0.3 - 0.2 falls short of 0.1.
    gain = (Decimal(str(value)) - Decimal(str(best))) * (-1 if settings.minimize else 1)
    if gain <= 0:
        reason = f"the metric is {_shown(value)}, no better than {_shown(best)}"
    elif gain < Decimal(str(settings.min_delta)):
        reason = f"the metric is {_shown(value)}, within {_shown(settings.min_delta)} of the best, {_shown(best)}"
    else:
        return verdict
    return verdict._replace(refusal=Refusal(step="metric", reason=reason, repairable=False))


def doubt(verdict: Verdict, terms: Terms) -> str | None:
    settings, value = terms.settings, verdict.measured.metric
    if not settings.metric or settings.target is None or target_reached(settings, value):
        return None
    now = "has no value" if value is None else f"is {_shown(value)}"
    return f"the metric {now}, and the target is {_shown(settings.target)} or {'less' if settings.minimize else 'more'}"


def target_reached(settings: Settings, value: float | None) -> bool:
    if value is None or settings.target is None:
        return False
    return value <= settings.target if settings.minimize else value >= settings.target


def _measure(command: str, verdict: Verdict, terms: Terms, tools: Tools, *, at_baseline: bool) -> float:
    output, errors = tools.evidence / "metric.log", tools.evidence / "metric-errors.log"
    with measuring(verdict, tools, at_baseline=at_baseline):
        # Warnings and progress bars are full of numbers, so standard error is kept apart.
        finished = run(command, terms, tools, output, errors=errors)
    cause, cure = breakdown(finished, terms.settings) or (f"failed with exit status {finished.status}", CURE)
    if finished.ok:
        try:
            return last_number(read_tail(output, OUTPUT_BYTES))
        except Unreadable as fault:
            cause = str(fault)
    raise NoValue(cause, cure, "\n".join(excerpt(path, EXCERPT_BYTES) for path in (output, errors)).strip())


def _shown(value: float) -> str:
    return str(value).removesuffix(".0")
