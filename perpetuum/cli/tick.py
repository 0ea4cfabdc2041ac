"""`tick`: the same line runs again and again, so it continues its loop and never revives or resets one."""

from collections.abc import Mapping

import click

from perpetuum.cli.context import Context
from perpetuum.cli.draft import draft
from perpetuum.cli.launch import Launch, is_at_tickets
from perpetuum.cli.package import stated_in_files
from perpetuum.core.contract import EVERY_TICK
from perpetuum.core.options import FIXED
from perpetuum.core.phases import EXIT_STATUS
from perpetuum.engine.control import note_death
from perpetuum.engine.flags import read_flags
from perpetuum.liveness import how_to_go_on, process_lives
from perpetuum.store import catalog
from perpetuum.store.loop import Loop

MAY_HAVE_PASSED = ("fault", "closed", "obstacle")
"""A tick tries again after these pauses. If the cause is still there, the loop pauses again."""
OWNERS_PAUSES = ("owner", "flag", "check_in", "interrupt")


def tick_once(context: Context, task: str, given: Mapping[str, object], *, dry_run: bool) -> int:
    loop = _ticked_before(context, task, given)
    if loop is None:
        settings = draft(context, task, given).settings
        own_trigger, given = settings.triggered, {**given, "tickets": settings.tickets} if settings.tickets else given
        launch = Launch.of(context, "tick", task, given if own_trigger else {**given, "every": EVERY_TICK})
        return launch.go(dry_run=dry_run, detach=False)
    note_death(loop)
    read_flags(loop)
    state = loop.state
    if state.reason or (state.phase == "paused" and state.driver and state.pause_cause not in MAY_HAVE_PASSED):
        cure = how_to_go_on(loop, state)
        how = "has ended" if state.reason else "is paused"
        click.echo(f"Loop {loop.name} {how}: {state.why}" + (f" To go on: {cure}" if cure else ""))
        return EXIT_STATUS[state.reason] if state.reason else int(state.pause_cause not in OWNERS_PAUSES)
    if (state.active or state.pause_cause == "obstacle") and process_lives(state.driver):
        click.echo(f"Loop {loop.name} is at work already, so this tick does nothing.")
        return 0
    limits = {key: value for key, value in given.items() if key not in FIXED}
    return Launch.of(context, "tick", "", {**limits, "name": loop.name}).go(dry_run=dry_run, detach=False, quiet=True)


def _ticked_before(context: Context, task: str, given: Mapping[str, object]) -> Loop | None:
    place = context.place
    stated = {**stated_in_files(context, given), **given}
    name = str(stated["name"]) if stated.get("name") else None
    if not task and not stated.keys() & {"task_file", "recipe", "tickets"}:
        return context.loop(name)
    if name:
        return context.loop(name) if catalog.exists(place, name) else None
    wanted = draft(context, task, given)
    loops = (loop for loop in catalog.loops_in(place, context.clock) if loop.settings.dir == wanted.settings.dir)
    if source := wanted.settings.tickets:
        return next((loop for loop in loops if is_at_tickets(loop, source)), None)
    return next((loop for loop in loops if loop.contract.task == wanted.task), None)
