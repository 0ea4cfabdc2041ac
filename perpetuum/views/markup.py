"""What the HTML report and the web board share: the templates' environment, and one iteration's close-up."""

from collections.abc import Callable, Sequence
from typing import Any

from minijinja import Environment, Markup

from perpetuum.views import diffs
from perpetuum.views.evidence import Exhibit
from perpetuum.views.report import template


def html_environment(censor: Callable[[str], str]) -> Environment:
    """Whatever a template prints is censored and then escaped, unless it is `Markup`."""

    def censored(value: Any) -> Any:
        return censor(value) if isinstance(value, str) and not isinstance(value, Markup) else value

    return Environment(
        loader=template,
        auto_escape_callback=lambda name: "html",
        finalizer=censored,
        undefined_behavior="strict",
        trim_blocks=True,
        lstrip_blocks=True,
    )


def close_up(particulars: Sequence[tuple[str, str]], exhibits: Sequence[Exhibit]) -> dict[str, Any]:
    """For the macro `close_up` of exhibits.html, from what `evidence.particulars` and `evidence.exhibits` give."""
    return {
        "particulars": list(particulars),
        "exhibits": [each._asdict() | {"runs": diffs.runs(each.text) if each.is_diff else []} for each in exhibits],
    }
