"""Fills in the prompts that a contract has locked."""

from collections.abc import Mapping
from typing import Any

from minijinja import Environment, TemplateError

from perpetuum.core.errors import Refused
from perpetuum.core.text import clip


def render(prompts: Mapping[str, str], name: str, /, **values: Any) -> str:
    """An unknown variable is an error. Values are never read as templates."""
    environment = Environment(
        loader=prompts.get,
        filters={"clip": clip, "quoted": quoted},
        undefined_behavior="strict",
        trim_blocks=True,
        lstrip_blocks=True,
    )
    try:
        return environment.render_template(name, **values).strip()
    except TemplateError as error:
        raise Refused(f"The prompt {name!r} cannot be filled in: {error}") from error


def quoted(text: str) -> str:
    """Every line marked, so that untrusted text cannot end its own quotation."""
    return "\n".join(f"> {line}" for line in text.splitlines())
