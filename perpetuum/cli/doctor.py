"""The command that examines an installation."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.doctor.findings import Finding, explained, note, summary

if TYPE_CHECKING:
    from perpetuum.cli.context import Context
    from perpetuum.core.contract import Settings


@click.command()
@click.option("--fleet", metavar="HOST:PORT", help="Also check this fleet. Default: that of perpetuum.toml or a loop.")
@click.option("--fleet-remote", metavar="URL", help="Its git repository. Default: origin.")
@click.pass_obj
def doctor(context: "Context", fleet: str | None, fleet_remote: str | None) -> int:
    """Check the installation and this checkout, and give the cure for each fault."""
    typed = {key: value for key, value in (("fleet", fleet), ("fleet_remote", fleet_remote)) if value}
    findings = []
    for finding in _examine(context, typed):
        click.echo(finding)
        findings.append(finding)
    click.echo(f"\n{summary(findings)}")
    return int(any(finding.level == "FAULT" for finding in findings))


def _examine(context: "Context", typed: Mapping[str, object]) -> Iterator[Finding]:
    from perpetuum.doctor.machine import examine_git, examine_python

    yield (python := examine_python())
    if python.level == "FAULT":
        return
    from perpetuum.cli.options import given_values
    from perpetuum.cli.package import stated_in_files
    from perpetuum.cli.settings_file import read_settings_file
    from perpetuum.doctor.hosts import examine_hosts
    from perpetuum.doctor.repository import examine_locks, examine_loops
    from perpetuum.doctor.sandbox import examine_sandbox
    from perpetuum.doctor.settings import examine_settings

    typed = given_values(typed)
    yield from examine_git(context.cwd)
    root, settings, in_repository = context.cwd, {}, False
    try:
        root, in_repository = context.place.root, True
    except Refused:
        yield note(f"{root} is not in a git repository, which a loop needs.", "Go to your project, or run: git init")
    else:
        yield from examine_locks(context.place, context.clock)
        yield from examine_loops(context.place, context.clock)
    try:
        settings = stated_in_files(context, {}) if in_repository else read_settings_file(root)
        yield examine_settings(root, settings)
    except Refused as error:
        yield explained(str(error))
    fleets = _fleets(context, {**settings, **typed}, of_loops=in_repository and not typed)
    yield from examine_hosts(root, context.session.host if context.session else None, settings)
    yield examine_sandbox(settings)
    for each in fleets:
        from perpetuum.doctor.fleet import examine_fleet

        yield from examine_fleet(root, each)


def _fleets(context: "Context", values: Mapping[str, object], *, of_loops: bool) -> "list[Settings]":
    """Before any agent program is started, which is not to see a fleet's key."""
    from perpetuum.core.contract import Settings
    from perpetuum.execution.tokens import withhold_temporals
    from perpetuum.store.catalog import loops_in
    from perpetuum.system.installation import require_extra

    found = [Settings().model_copy(update=values)]
    for loop in loops_in(context.place, context.clock) if of_loops else ():
        with suppress(PerpetuumError):
            found += [loop.settings] * (loop.state.phase != "ended")
    if fleets := {(each.fleet, each.fleet_remote, each.sandbox): each for each in found if each.fleet}:
        withhold_temporals()
        require_extra("fleet")
    return list(fleets.values())
