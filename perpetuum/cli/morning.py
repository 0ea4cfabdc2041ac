"""The commands for what a loop has left: take it, take some of it out, or clear it away."""

import click

from perpetuum.cli.context import Context, name_option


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


@click.command()
@name_option
@click.option("--force", is_flag=True, help="Even if it has work that exists nowhere else.")
@click.pass_obj
def remove(context: Context, name: str | None, force: bool) -> None:
    """Delete an ended loop: its records, its refs, its branches and its worktrees."""
    from perpetuum.engine import removal

    for line in removal.remove(context.own_loop(name), context.place, force=force):
        click.echo(line)
