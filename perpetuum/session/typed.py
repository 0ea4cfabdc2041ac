"""Runs a command that was typed in a host through the same parser as the shell's."""

import io
import os
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING

from perpetuum.core.errors import Refused
from perpetuum.core.text import printable
from perpetuum.session.hook import Hook

if TYPE_CHECKING:
    import click

    from perpetuum.cli.context import Context

_PASTE_MARKS = re.compile(r"<pasted_content[^>\n]*>\n?|\n?</pasted_content[^>\n]*>")
_COMMAND = re.compile(r"\s*[/$]perpetuum:([\w-]+)(?:\s+(.*))?", re.DOTALL)
OUR_SKILL = "perpetuum"


def command_in(prompt: str) -> tuple[str, str] | None:
    """Its name and the rest, if the prompt starts with one of our commands."""
    found = _COMMAND.fullmatch(_PASTE_MARKS.sub("", prompt))
    return (found[1], found[2] or "") if found and found[1] != OUR_SKILL else None


def run_command(hook: Hook, name: str, line: str) -> str:
    import click

    from perpetuum.cli.context import Context
    from perpetuum.cli.main import cli

    built = os.environ.pop("PERPETUUM_BUILT", None)
    news = f"perpetuum built its own Python environment in {built}. It does that once.\n" if built else ""
    try:
        arguments = _arguments(cli.get_command(click.Context(cli), name), line)
    except Refused as refusal:
        return f"{news}perpetuum: {printable(str(refusal))}"
    context = Context(hook.folder, hook.clock, hook.driver, hook.permission_mode)
    output = captured([name, *arguments], context)[1]
    hook.confidential += context.confidential
    return (news + output).rstrip()


def captured(arguments: list[str], context: "Context") -> tuple[int, str]:
    """A command's exit status, and all that it printed."""
    from perpetuum.cli.main import execute

    output, status = io.StringIO(), 1
    with redirect_stdout(output), redirect_stderr(output):
        try:
            status = execute(arguments, context)
        except Exception as fault:  # A broken command must not stop a loop that is sound.
            output.write(f"perpetuum: A fault in the {arguments[0]} command: {printable(repr(fault))}")
    return status, output.getvalue().rstrip()


def _arguments(command: "click.Command | None", line: str) -> list[str]:
    import click

    from perpetuum.cli.start import SHORTHAND
    from perpetuum.core.task_line import split_line

    # For each command that takes free text, the words that may come before it.
    leading = {"loop": SHORTHAND, "run": SHORTHAND, "tick": SHORTHAND, "nudge": "", "answer": r"\S+", "config": r"\S+"}
    leading["drop"] = r"\S+"
    if command is None:
        return []
    if command.name not in leading:
        try:
            return shlex.split(line)
        except ValueError as error:
            raise Refused(f"{error}. Close the quote, and type the command again.") from None
    options = [each for each in command.params if isinstance(each, click.Option)]
    known = {name: not each.is_flag for each in options for name in (*each.opts, *each.secondary_opts)}
    takes_task = leading[command.name] == SHORTHAND
    parsed = split_line(line, known | {"--help": False}, leading=leading[command.name], strict=takes_task)
    said_nothing = not parsed.text and line.rstrip()[-2:] not in ('""', "''")
    return [*parsed.options, "--", *parsed.leading, *([] if said_nothing else [parsed.text])]
