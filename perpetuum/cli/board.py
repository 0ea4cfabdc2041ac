"""The commands of the boards, which show every loop on this machine."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from perpetuum.cli.context import Context, name_option
from perpetuum.core.errors import Refused
from perpetuum.system.installation import require_extra

ORDER_BYTES = 1024**2


@click.command()
@name_option
@click.option("--web", is_flag=True, help="Serve a page that you can act on, and print its address.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="For --web; by default, any free one.")
@click.option("--read-only", is_flag=True, help="For --web: turn its actions off.")
@click.option("--until-idle", is_flag=True, hidden=True)
@click.pass_obj
def board(context: Context, name: str | None, web: bool, port: int, read_only: bool, until_idle: bool) -> None:
    """Watch every loop on this machine, live."""
    if not web:
        _in_the_terminal(context, name)
        return
    from perpetuum.engine.caller import refuse_agent_of
    from perpetuum.store.catalog import find_loop
    from perpetuum.views.watch import Watch, key_of
    from perpetuum.views.web_board import server

    key = key_of(find_loop(context.place, context.clock, name).folder) if name else ""
    if context.in_host:
        options = [f"--port={port}", *[f"--name={name}"] * bool(name), *["--read-only"] * read_only]
        link, rest = server.start_for_host(context.cwd, options)
        context.confidential.append(link)
        click.echo(f"The board is running. Its link is shown to you alone. {rest}")
        return
    watch = Watch(context.cwd, context.clock)
    refuse_agent_of(loop for _, loop in watch.loops())  # Whichever folder it has changed to.
    _refuse_a_sessions_shell()
    with _out_of_the_folder():
        server.serve(watch, key, port, click.echo, read_only=read_only, for_host=until_idle)


def _refuse_a_sessions_shell() -> None:
    """Here even a script has no more rights than its agent: what it prints goes to the model."""
    from perpetuum.hosts.shell import host_around_us

    if host := host_around_us():
        raise Refused(
            "This shell was started by an agent's session, whose model would see the board's address. "
            f"Use another terminal, or type this in the session:\n{host.prefix}board --web"
        )


def _in_the_terminal(context: Context, name: str | None) -> None:
    if context.in_host:
        raise Refused("The board needs a terminal of its own. In a shell, run: perpetuum board. Here, add --web.")
    require_extra("board")
    if name:
        context.loop(name)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refused("The board needs a terminal. For a pipe, use `perpetuum status --all`; or add --web.")
    from perpetuum.views.board import Board

    with _out_of_the_folder():
        Board(context.cwd, context.clock, name).run()


@contextmanager
def _out_of_the_folder() -> Iterator[None]:
    """A board outlasts the folder that it was started in, and git does not start in one that was deleted."""
    folder = Path.cwd()
    os.chdir(folder.anchor)
    try:
        yield
    finally:
        with suppress(OSError):
            os.chdir(folder)


@click.command("board-order", hidden=True)
@name_option
@click.pass_obj
def board_order(context: Context, name: str | None) -> int:
    """Run the command that a form of the web board stands for. The form comes on stdin."""
    from perpetuum.cli.main import execute
    from perpetuum.views.web_board.orders import Order

    try:
        order = Order.model_validate_json(sys.stdin.buffer.read(ORDER_BYTES))
    except ValueError:
        raise Refused("This command is internal. Use: perpetuum board --web") from None
    context.on_board = True
    return execute(order.arguments(context.loop(name)), context)
