"""The commands that end, pause, resume and reconfigure a loop."""

import sys
import tomllib
from contextlib import suppress
from functools import reduce

import click

from perpetuum.cli.context import Context, name_option
from perpetuum.cli.draft import as_meant, located, require_fleet, require_programs, require_workable
from perpetuum.cli.launch import Launch
from perpetuum.cli.options import given_values
from perpetuum.cli.package import settings_files
from perpetuum.cli.sandboxing import require_plain_names
from perpetuum.core.contract import Settings
from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.core.options import KEYS, key_named, kind_of, overlay, show_value
from perpetuum.engine import control
from perpetuum.liveness import expired, how_to_go_on, process_lives, still_holds_checkout
from perpetuum.store.catalog import loops_in
from perpetuum.store.loop import Loop
from perpetuum.views.censor import Censor
from perpetuum.views.overview import Overview


@click.command()
@name_option
@click.option("--after-current", is_flag=True, help="Let the iteration under way reach the gate first.")
@click.option("--all", "every", is_flag=True, help="Every loop of this repository, worktrees included.")
@click.pass_obj
def cancel(context: Context, name: str | None, after_current: bool, every: bool) -> None:
    """End the loop. Files stay as they are."""
    if every and name:
        raise Refused("--all ends every loop and --name ends one. Give one of them.")
    if every:
        _cancel_all(context, after_current=after_current)
        return
    loop = context.own_loop(name)
    if loop.state.phase == "ended":
        click.echo(f"Loop {loop.name} has already ended: {loop.state.reason}.")
        return
    control.cancel(loop, after_current=after_current)
    context.tell_news(loop)


@click.command()
@name_option
@click.pass_obj
def pause(context: Context, name: str | None) -> None:
    """Stop after the agent's current turn, until `resume`. Files stay as they are."""
    loop = _unended(context, name)
    control.pause(loop)
    context.tell_news(loop)
    if sys.stdout.isatty() and not context.in_host and still_holds_checkout(loop, loop.state):
        click.echo("Waiting for that. Ctrl-C stops the waiting, and the pause stands.")
        control.await_release(loop)
        if loop.state.phase == "paused":
            click.echo(f"perpetuum paused: The checkout is yours.  (to go on: {how_to_go_on(loop, loop.state)})")
            for need in Overview(loop).needs:
                if need.kind == "ungated":
                    click.echo(need.text)
        else:
            click.echo(f"Loop {loop.name} is not paused any more: it is {loop.state.phase}.")


@click.command()
@name_option
@click.pass_obj
def resume(context: Context, name: str | None) -> int:
    """Go on with a paused loop."""
    loop = _unended(context, name)
    state, driver = loop.state, loop.state.driver
    if state.active:
        click.echo(f"Loop {loop.name} is not paused: it is {state.phase}.")
        return 0
    if context.session and not context.assistant and (state.in_session or driver is None):
        return Launch.of(context, "session", "", {"name": loop.name}).go(dry_run=False, detach=False, quiet=True)
    if driver is None or (driver.kind == "runner" and not process_lives(driver)):
        return Launch.of(context, "runner", "", {"name": loop.name}).go(dry_run=False, detach=True)
    if state.in_session and (not process_lives(driver) or expired(loop, state)):
        raise Refused(
            f"The session of loop {loop.name} is gone. Continue it with `perpetuum run`, or with `loop` in a session."
        )
    control.resume(loop)
    context.tell_news(loop)
    if state.in_session:
        click.echo("If its session does not go on by itself, type `continue` there.")
    return 0


@click.command(context_settings={"ignore_unknown_options": True})
@name_option
@click.argument("key", required=False)
@click.argument("value", nargs=-1)
@click.pass_obj
def config(context: Context, name: str | None, key: str | None, value: tuple[str, ...]) -> None:
    """Show every setting and where it came from, or change one for the running loop.

    A setting that may be repeated takes a list, such as '["pytest", "ruff check ."]'. An empty value clears one.
    """
    if key is None or not value:
        click.echo(_settings(context, name, (key_named(key),) if key else KEYS))
        return
    key, loop = key_named(key), context.own_loop(name)
    raw: object = " ".join(value)
    if kind_of(key) is tuple and value[0].startswith("["):
        with suppress(ValueError):
            raw = tomllib.loads(f"list = {raw}")["list"]
    values = located(context, as_meant(context, given_values({key: raw}), loop.settings.dir))
    contract = control.amended(loop.contract, values, "the config command")
    driver = loop.state.driver
    if key in ("name", "host", "every", "cron", "when", "poll", "webhook", "agent_command", "agent_acp") and driver:
        raise Refused(f"{key} cannot change under a running loop. Pause it, then give the option to `perpetuum run`.")
    require_plain_names(contract.settings, loop.place.root)
    if driver:
        require_programs(contract.settings, driver.kind, driver.host)
        require_workable(contract.settings, driver.kind, driver.host)
    if key.startswith("fleet"):
        require_fleet(context.place.root, contract.settings)
    control.configure(loop, contract)
    if not loop.unpublished:
        click.echo(f"{key} has that value already.")
    context.tell_news(loop)


def _cancel_all(context: Context, *, after_current: bool) -> None:
    """A loop that cannot be read does not keep the others running."""
    context.require_owner()
    faults, count = list[str](), 0
    for loop in loops_in(context.place, context.clock):
        try:
            if loop.state.phase != "ended":
                count += 1
                control.note_death(loop)
                control.cancel(loop, after_current=after_current)
                click.echo(f"Loop {loop.name}:")
                context.tell_news(loop)
        except (PerpetuumError, OSError) as fault:
            faults.append(f"Loop {loop.name} could not be cancelled: {fault}")
    if faults:
        raise PerpetuumError("\n".join(faults))
    if not count:
        click.echo("Every loop of this repository has ended already.")


def _settings(context: Context, name: str | None, keys: tuple[str, ...]) -> str:

    if name or loops_in(context.place, context.clock):
        contract = context.loop(name).contract
        title, settings, sources = f"Settings of loop {contract.name}", contract.settings, contract.sources
    else:
        layers = settings_files(context, {})
        title, settings = "Settings that a new loop would have", reduce(overlay, layers.values(), Settings())
        sources = {key: source for source, values in layers.items() for key in values}
    rows = (f"  {key:<19}{show_value(getattr(settings, key)):<12}  ({sources.get(key, 'default')})" for key in keys)
    return Censor(settings)("\n".join([title, *rows]))


def _unended(context: Context, name: str | None) -> Loop:

    loop = context.own_loop(name)
    if loop.state.phase == "ended":
        cure = how_to_go_on(loop, loop.state)
        raise Refused(f"Loop {loop.name} has ended: {loop.state.reason}." + (f" To go on: {cure}" if cure else ""))
    return loop
