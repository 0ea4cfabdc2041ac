"""report.md: what a loop did, fit to paste into a pull request."""

import re

from minijinja import Environment

from perpetuum.core.text import clip
from perpetuum.system.installation import templates_dir
from perpetuum.views.censor import Censor
from perpetuum.views.overview import Overview
from perpetuum.views.report_facts import report_facts

JOURNAL_BYTES = 2 * 1024**2
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?!\S)")


def template(name: str) -> str:
    return (templates_dir() / "views" / name).read_text(encoding="utf-8")


def report_markdown(view: Overview) -> str:
    facts = report_facts(view, view.history(JOURNAL_BYTES))
    return markdown_environment(view.censor).render_template("report.md", **facts).strip() + "\n"


def markdown_environment(censor: Censor) -> Environment:
    def text(value: str) -> str:
        return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", censor.line(value, 1500)))

    def code(value: str) -> str:
        value = clip(censor(value).strip().replace("\n", " "), 1500)  # Two spaces in a path have to stay two.
        ticks = _longer_than_any_in(value, 1)
        return f"{ticks} {value} {ticks}" if "`" in value else f"`{value}`"

    def prose(value: str) -> str:
        """Our own sentences, which quote commands."""
        parts = censor.line(value, 1500).split("`")
        return " ".join(filter(None, (code(part) if at % 2 else text(part) for at, part in enumerate(parts))))

    def fenced(value: str) -> str:
        fence = _longer_than_any_in(value := censor(value).strip("\n"), 3)
        return f"{fence}text\n{value}\n{fence}"

    return Environment(
        loader=template,
        filters={"text": text, "code": code, "prose": prose, "fenced": fenced},
        undefined_behavior="strict",
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
