"""The commands for what a loop has left: take it, take some of it out, or clear it away."""

import click

from perpetuum.cli.context import Context, name_option
from perpetuum.core.errors import Refused
from perpetuum.core.text import one_line
from perpetuum.liveness import how_to_go_on


def _aside(line: str) -> None:
    click.echo(line, err=True)


@click.command()
@name_option
@click.option("--squash", is_flag=True, help="As one commit.")
@click.pass_obj
def merge(context: Context, name: str | None, squash: bool) -> None:
    """Gate the loop's branch on top of the branch that it started from, then merge it."""
    from perpetuum.engine import merging

    click.echo(merging.merge(context.own_loop(name), context.place, _aside, squash=squash))


@click.command(context_settings={"ignore_unknown_options": True})
@name_option
@click.argument("iteration", metavar="N")
@click.argument("reason", nargs=-1)
@click.pass_obj
def drop(context: Context, name: str | None, iteration: str, reason: tuple[str, ...]) -> None:
    """Revert kept iteration N. With a REASON its item is done again, differently; without, it is skipped."""
    from perpetuum.engine import dropping
    from perpetuum.steering.orders import checked
    from perpetuum.views.publish import publish, write_checkpoint

    if not (number := iteration.removeprefix("#").rstrip(":,")).isdecimal():
        raise Refused(f"{one_line(iteration, 40)!r} is not the number of an iteration. To see them: perpetuum log")
    text, loop = " ".join(reason).strip(), context.own_loop(name)
    for line in dropping.drop(loop, context.place, int(number), text and checked(text), _aside):
        click.echo(context.localized(line))
    write_checkpoint(loop)
    publish(loop)
    if loop.state.reason == "blocked":
        click.echo(f"To go on: {how_to_go_on(loop, loop.state)}")


@click.command()
@name_option
@click.option("--force", is_flag=True, help="Even if it has work that exists nowhere else.")
@click.pass_obj
def remove(context: Context, name: str | None, force: bool) -> None:
    """Delete an ended loop: its records, its refs, its branches and its worktrees."""
    from perpetuum.engine import removal

    for line in removal.remove(context.own_loop(name), context.place, force=force):
        click.echo(line)
