"""A parsed command as a line that the owner can type in a host, where no shell takes the quotes off a text."""

import shlex

import click
from click.core import ParameterSource


def retyped(call: click.Context) -> str:
    """Without the host's prefix."""
    text, options = list[str](), list[str]()
    for each in call.command.params:
        if not each.name or call.get_parameter_source(each.name) != ParameterSource.COMMANDLINE:
            continue
        value = call.params[each.name]
        values = list(map(str, value if isinstance(value, tuple) else [value]))
        if isinstance(each, click.Argument):
            text += _as_text(call, each, values)
        elif isinstance(each, click.Option) and each.is_flag:
            options.append((each.opts if value else each.secondary_opts)[0])
        else:
            options += (f"{each.opts[0]} {_as_value(one)}" for one in values)
    return " ".join([str(call.command.name), *text, *options])


def _as_value(value: str) -> str:
    """Bare, one such as `--model` would be read as the next option."""
    quoted = shlex.quote(value)
    return f"'{value}'" if quoted.startswith("-") else quoted


def _as_text(call: click.Context, argument: click.Argument, values: list[str]) -> list[str]:
    if argument.nargs == 1:
        return [shlex.quote(values[0])]
    if len(values) > 2 and argument.name == "words" and values[0].isdigit():  # `10 30m` stays before the task.
        return [*values[:2], *_as_text(call, argument, values[2:])]
    text = " ".join(values)
    return [f'"{text}"' if argument.name == "words" or "--" in text else text] if text else []
