"""The command that shows a loop to someone who has no account."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from perpetuum.cli.context import Context
from perpetuum.core.errors import PerpetuumError
from perpetuum.demo import stage

OPENING = """\
The agent and the judge in this demo are scripted: no model is called, and nothing is billed.
The loop, git and pytest are real, on a throw-away project.
Watch the agent make progress, break a test, delete it, weaken an assertion, and claim "done" too early, twice.
"""
CLOSING = """
The broken, the deleted and the weakened test never reached a commit. A red test refused the first "done", and the
judge the second. The question waited for you while the work went on."""


@click.command()
@click.option("--keep", metavar="DIR", type=click.Path(), help="Keep the project in this new folder, to look around.")
@click.pass_obj
def demo(context: Context, keep: str | None) -> None:
    """Watch a real loop on a throw-away project, with a scripted agent."""

    with TemporaryDirectory(prefix="perpetuum-demo-") as scratch:
        project = Path(scratch, "tinycsv") if keep is None else (context.cwd / Path(keep).expanduser()).resolve()
        stage.set_up(project)
        click.echo(OPENING)
        status, output = stage.play(project, capture=context.in_host)
    click.echo(output, nl=False)
    if status:
        raise PerpetuumError(f"The demo did not complete. To find the cause: {context.command('doctor')}")
    click.echo(CLOSING)
    if keep is None:
        click.echo(f"\nThe project is gone. To keep it and look around: {context.command('demo --keep DIR')}")
    else:
        click.echo(f"\nLook around, in a shell: cd {shlex.quote(str(project))}")
        click.echo("  perpetuum status\n  perpetuum log 3\n  perpetuum report --html report.html")
    click.echo(f"In your own project, begin with: {context.command('setup')}")
