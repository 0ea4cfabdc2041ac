"""The commands that steer a loop while it runs."""

import click

from perpetuum.cli.context import Context, name_option
from perpetuum.liveness import checkout_gone, how_to_go_on
from perpetuum.steering import sync
from perpetuum.store.loop import Loop
from perpetuum.views.publish import publish

FREE_TEXT = {"ignore_unknown_options": True}


@click.command(context_settings=FREE_TEXT)
@name_option
@click.argument("text", nargs=-1, required=True)
@click.pass_obj
def nudge(context: Context, name: str | None, text: tuple[str, ...]) -> None:
    """Tell the loop something. TEXT may start with ADD, SKIP, PRIORITIZE, DIRECTION, STOP or WITHDRAW."""
    loop = context.own_loop(name)
    click.echo(sync.nudge(loop, " ".join(text)))
    _conclude(context, loop)


@click.command(context_settings=FREE_TEXT)
@name_option
@click.argument("question", metavar="ID")
@click.argument("text", nargs=-1, required=True)
@click.pass_obj
def answer(context: Context, name: str | None, question: str, text: tuple[str, ...]) -> None:
    """Answer a question, or give consent with yes."""
    loop = context.own_loop(name)
    click.echo(sync.answer(loop, question, " ".join(text)))
    _conclude(context, loop)


def _conclude(context: Context, loop: Loop) -> None:

    publish(loop)
    if loop.state.verified and loop.state.lacks_only_approval:
        click.echo("The loop is now completed, verified.")
    elif loop.state.reason == "completed":
        click.echo(f'This loop has completed, so no brief will follow. Start another: {context.command("run")} "TASK"')
    elif gone := checkout_gone(loop):
        click.echo(gone)
    elif loop.state.phase == "ended" and context.on_board:
        click.echo("The loop has ended. To go on, press Start again.")
    elif loop.state.phase == "ended":
        click.echo(f"The loop has ended. To go on: {how_to_go_on(loop, loop.state)}")
