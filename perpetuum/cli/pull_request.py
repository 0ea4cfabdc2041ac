"""`pr`. Typing it is the owner's consent to push the loop's own branches."""

import click

from perpetuum.cli.context import Context, name_option
from perpetuum.core.errors import ForgeTrouble, Refused
from perpetuum.core.tickets import TOKEN_VARIABLES
from perpetuum.engine.pulls import whole_loop
from perpetuum.execution import tokens
from perpetuum.parallel.handing_over import HandingOver
from perpetuum.store.loop import Loop, sole_writer


@click.command()
@name_option
@click.pass_obj
def pr(context: Context, name: str | None) -> None:
    """Push the loop's work to a branch of its own, and open a draft pull request with the report."""
    loop = context.own_loop(name)
    tokens.withhold(TOKEN_VARIABLES)
    try:
        if loop.settings.hands_over_items:
            _hand_over_items(loop)
        else:
            whole_loop.hand_over(loop, whole_loop.courier_of(loop), click.echo)
    finally:
        context.tell_news(loop)


def _hand_over_items(loop: Loop) -> None:
    if not loop.state.active:
        try:
            HandingOver(loop).refresh()
        except ForgeTrouble as trouble:
            click.echo(f"These may be out of date. {trouble}")
    for item, pull in loop.state.pulls.items():
        click.echo(f"{item} {pull.url} ({pull.state})")
    if loop.state.active:
        click.echo(f"Loop {loop.name} is at work, and hands each item over when it is finished.")
    elif loop.state.finished_items:
        with sole_writer(loop.place):
            HandingOver(loop).hand_over_finished()
    elif not loop.state.pulls:
        raise Refused(f"Loop {loop.name} has finished no item, so there is nothing to hand over.")
