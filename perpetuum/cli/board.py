"""The command that shows every loop on this machine."""

import click

from perpetuum.cli.context import Context, name_option
from perpetuum.core.errors import Refused


@click.command()
@name_option
@click.option("--web", is_flag=True, help="Serve it to a browser on this machine, and print the address.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="For --web; by default, any free one.")
@click.option("--until-idle", is_flag=True, hidden=True)
@click.pass_obj
def board(context: Context, name: str | None, web: bool, port: int, until_idle: bool) -> None:
    """Watch every loop on this machine, live."""
    import sys

    from perpetuum.system.installation import require_extra

    if not web and context.in_host:
        raise Refused("The board needs a terminal of its own. In a shell, run: perpetuum board. Here, add --web.")
    require_extra("board")
    if name:
        context.loop(name)
    if not web:
        from perpetuum.views.board import Board, is_served

        if not (is_served() or (sys.stdin.isatty() and sys.stdout.isatty())):
            raise Refused("The board needs a terminal. For a pipe, use `perpetuum status --all`; or add --web.")
        Board(context.cwd, context.clock, name).run()
        return
    from perpetuum.views import web_board

    if context.in_host:
        click.echo(web_board.start_detached(context.cwd, name, port))
    else:
        web_board.serve(name, port, click.echo, until_idle=until_idle)
