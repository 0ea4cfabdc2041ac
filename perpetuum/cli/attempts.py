"""The commands for attempts that were set aside."""

import shutil

import click

from perpetuum.cli.context import Context, name_option
from perpetuum.core.errors import Refused
from perpetuum.core.events import Pruned
from perpetuum.engine.custody import checkout_of
from perpetuum.ratchet.repository import NoSuchAttempt, branch_from, drop_attempts


@click.command()
@click.argument("iteration", metavar="N")
@name_option
@click.pass_obj
def restore(context: Context, iteration: str, name: str | None) -> None:
    """Put the set-aside attempt of iteration N on a new branch, and print its name."""
    loop = context.loop(name)
    try:
        click.echo(branch_from(checkout_of(loop, anywhere=context.place), iteration, signoff=loop.settings.signoff))
    except NoSuchAttempt as error:
        raise Refused(f"{error} Type `perpetuum log` to see its iterations.") from None


@click.command()
@name_option
@click.option("--keep", type=click.IntRange(1), default=100, metavar="N", help="The last N iterations stay (100).")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.pass_obj
def prune(context: Context, name: str | None, keep: int, dry_run: bool) -> None:
    """Drop the evidence and the set-aside attempts of old iterations. Commits and the log stay."""
    loop = context.own_loop(name)
    state = loop.state
    before = state.iterations - keep + 1
    in_use = (loop.folder / state.cycle.payload).parent if state.cycle and state.cycle.payload else None
    numbered = [each for each in loop.folder.glob("evidence/[0-9]*") if each != in_use]
    old = [each for each in numbered if int(each.name.partition("-")[0]) < before]
    if not old:
        click.echo(f"Loop {loop.name} has nothing older than its last {keep} iterations.")
        return
    size = sum(file.stat().st_size for folder in old for file in folder.rglob("*") if file.is_file())
    if not dry_run:
        loop.record(Pruned(before=before))
        drop_attempts(checkout_of(loop, anywhere=context.place), (folder.name for folder in old))
        for folder in old:
            shutil.rmtree(folder)
        context.tell_news(loop)
    verb = "Would drop" if dry_run else "Dropped"
    click.echo(f"{verb} the attempts and {size / 1e6:.1f} MB of evidence from before iteration {before}.")
