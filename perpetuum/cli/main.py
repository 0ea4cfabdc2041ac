"""The one command line that a shell and both hosts share."""

import errno
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from perpetuum import __version__
from perpetuum.cli.context import Assistant, Context
from perpetuum.core.errors import PerpetuumError
from perpetuum.core.text import printable

COMMANDS = {
    "start": ("loop", "run", "tick", "drive"),
    "control": ("cancel", "pause", "resume", "config"),
    "steering": ("nudge", "answer"),
    "views": ("status", "log", "report", "send-notices"),
    "board": ("board", "board-order"),
    "attempts": ("restore", "prune"),
    "morning": ("merge", "drop", "remove"),
    "pull_request": ("pr",),
    "project": ("setup", "import", "recipes"),
    "worker": ("worker", "fleet-job"),
    "doctor": ("doctor",),
    "demo": ("demo",),
    "help": ("help",),
}
"""By the module that defines them."""
SHOWN_AT_EACH_END = 1500
KEPT_OUT = (errno.EROFS, errno.EPERM)
IN_A_SANDBOX = "This shell may not write to the loop. Run `perpetuum ...` with nothing else on the line, and no path."


class LazyGroup(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        modules = (import_module(f"perpetuum.cli.{module}") for module, names in COMMANDS.items() if cmd_name in names)
        defined = (each for module in modules for each in vars(module).values() if isinstance(each, click.Command))
        return next((command for command in defined if command.name == cmd_name), None)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Every command passes here, so one that is added later is the owner's until it is given a right."""
        name, command, rest = super().resolve_command(ctx, args)
        if command and isinstance(context := ctx.obj, Context) and context.assistant and not ctx.resilient_parsing:
            from perpetuum.cli.rights import require_allowed

            require_allowed(context, context.assistant, command.make_context(name, list(rest), parent=ctx))
        return name, command, rest

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for names in COMMANDS.values() for name in names)


@click.group(cls=LazyGroup, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="perpetuum")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Keeps a coding agent working while you are away. The agent proposes and code decides."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(import_module("perpetuum.cli.help").help_command)


def execute(arguments: Sequence[str], context: Context) -> int:
    """Runs one command and returns its exit status."""
    try:
        status: Any = cli.main(list(arguments), "perpetuum", obj=context, standalone_mode=False)
    except click.ClickException as error:
        command = (
            error.ctx.command.name if isinstance(error, click.UsageError) and error.ctx and error.ctx.parent else ""
        )
        return _fail(f"{error.format_message()} See: {context.command(f'help {command}'.strip())}", error.exit_code)
    except PerpetuumError as error:
        return _fail(context.localized(str(error)), error.exit_status)
    except click.Abort:
        return _fail("Interrupted.", 130)
    except OSError as error:
        if (assistant := context.assistant) and not assistant.home and error.errno in KEPT_OUT:
            return _fail(f"{IN_A_SANDBOX} Or the owner can type this:\n{assistant.for_owner}", 1)
        return _fail(str(error), 1)
    return status if isinstance(status, int) else 0


def _fail(message: str, status: int) -> int:
    if len(message) > 2 * SHOWN_AT_EACH_END:  # It quotes some huge input. The cause comes first, and the cure last.
        message = f"{message[:SHOWN_AT_EACH_END]} … {message[-SHOWN_AT_EACH_END:]}"
    click.echo(f"perpetuum: {printable(message)}", err=True)
    return status


def _assistant() -> Assistant | None:
    # `doctor` has to start without our dependencies, in order to say that one is missing.
    with suppress(ImportError):
        from perpetuum.hosts.shell import host_of_this_shell

        if host := host_of_this_shell(sys.argv[1:]):
            return Assistant(host.prefix)
    return None


def main() -> int:
    try:
        context = Context(assistant=_assistant())
    except FileNotFoundError:
        return _fail("The current folder no longer exists. Change to one that does.", 2)
    return execute(sys.argv[1:], context)
