"""The commands that start or continue a loop."""

import os
import re
from collections.abc import Mapping

import click

from perpetuum.cli import offering
from perpetuum.cli.context import Context, name_option
from perpetuum.cli.launch import Launch
from perpetuum.cli.options import WithSettings, given_values
from perpetuum.cli.tick import tick_once
from perpetuum.core.errors import Refused
from perpetuum.core.task_line import refuse_mistyped_limit
from perpetuum.runner import launch
from perpetuum.runner.runner import LOCK_SECONDS
from perpetuum.store.loop import sole_writer

SHORTHAND = r"\d+\s+(?:\d+(?:\.\d+)?[smhd]?)+"
"""`10 30m` before the task."""

_task = click.argument("words", nargs=-1, metavar="[TASK]")
_dry_run = click.option("--dry-run", is_flag=True, help="Print the contract and the first brief. Nothing runs.")


@click.command(cls=WithSettings)
@_task
@_dry_run
@click.pass_obj
def loop(context: Context, /, words: tuple[str, ...], dry_run: bool, **options: object) -> int:
    """Start a loop in this session. With no task, continue the latest unfinished one."""
    context.require_owner()
    launch = Launch.of(context, "session", *_parse(words, options))
    if context.assistant:
        offering.require_harmless_rehearsal(launch, context.assistant)
    if launch.driver.kind == "session" and not (context.in_host or dry_run):
        raise Refused(
            "`loop` works inside a session: type /perpetuum:loop in Claude Code, or $perpetuum:loop in Codex. "
            "In a shell, use: perpetuum run"
        )
    if launch.earlier and launch.driver.kind == "session" and launch.earlier.place != context.place:
        raise Refused(f"Loop {launch.contract.name} works in {launch.earlier.place.root}. Continue it from there.")
    return launch.go(dry_run=dry_run, detach=launch.driver.kind != "session", handed_over=True)


@click.command(cls=WithSettings)
@_task
@_dry_run
@click.option("--detach", is_flag=True, help="Leave it running alone.")
@click.pass_obj
def run(context: Context, /, words: tuple[str, ...], dry_run: bool, detach: bool, **options: object) -> int:
    """Run a loop with a fresh agent process for each iteration. With no task, continue."""
    context.require_owner()
    task, given = _parse(words, options)
    launch = Launch.of(context, "runner", task, given)
    if context.assistant:
        return offering.start_on_a_yes(launch, context.assistant, given, dry_run=dry_run)
    return launch.go(dry_run=dry_run, detach=detach or context.in_host)


@click.command(cls=WithSettings)
@_task
@_dry_run
@click.pass_obj
def tick(context: Context, /, words: tuple[str, ...], dry_run: bool, **options: object) -> int:
    """Run one cycle if one is due, then exit. For cron, systemd timers and CI schedules."""
    if context.in_host:
        raise Refused(f"`tick` is for a scheduler's shell. Here, use: {context.command('run')} --every 1h TASK")
    context.require_owner()
    return tick_once(context, *_parse(words, options), dry_run=dry_run)


@click.command(hidden=True)
@name_option
@click.pass_obj
def drive(context: Context, name: str | None) -> int:
    """Be the detached runner that a start has just bound the loop to."""
    loop = context.loop(name)
    with sole_writer(loop.place, LOCK_SECONDS):
        driver = loop.state.driver
    if driver is None or driver.pid != os.getpid():
        raise Refused("This command is internal. Use: perpetuum run --detach")
    return launch.drive(loop, driver)


def _parse(words: tuple[str, ...], options: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    short: dict[str, object] = {}
    if len(words) > 1 and re.fullmatch(SHORTHAND, " ".join(words[:2])) and words[0].isdigit():
        short, words = {"max_iterations": words[0], "max_time": words[1]}, words[2:]
    if len(words) > 1:
        for at in range(len(words)):
            refuse_mistyped_limit(" ".join(words[at : at + 3]))
    if words and not "".join(words).strip():
        raise Refused("The task is empty. Write one, or leave it out to continue a loop.")
    return " ".join(words).strip(), given_values(short) | given_values(options)
