"""`help`: one screen to start from, and each command's own page."""

import click

from perpetuum.cli.context import Context
from perpetuum.core.errors import Refused
from perpetuum.core.options import suggestion
from perpetuum.system.installation import templates_dir


@click.command("help")
@click.argument("command", required=False)
@click.pass_context
def help_command(ctx: click.Context, command: str | None = None) -> None:
    """Show how to start, or everything about one command."""
    context: Context = ctx.obj
    root = ctx.find_root()
    if command is None:
        text = (templates_dir() / "help.txt").read_text(encoding="utf-8")
        click.echo(text.format(p=context.command(""), start="loop" if context.in_host else "run"), nl=False)
    elif isinstance(root.command, click.Group):
        if found := root.command.get_command(root, command):
            click.echo(found.get_help(click.Context(found, root, command)))
        else:
            raise Refused(f"There is no command {command!r}. {suggestion(command, root.command.list_commands(root))}")
