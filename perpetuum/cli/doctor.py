"""The command that examines an installation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from perpetuum.core.errors import Refused
from perpetuum.doctor.findings import Finding, explained, note, summary

if TYPE_CHECKING:
    from perpetuum.cli.context import Context


@click.command()
@click.pass_obj
def doctor(context: "Context") -> int:
    """Check the installation and this checkout, and give the cure for each fault."""
    findings = []
    for finding in _examine(context):
        click.echo(finding)
        findings.append(finding)
    click.echo(f"\n{summary(findings)}")
    return int(any(finding.level == "FAULT" for finding in findings))


def _examine(context: "Context") -> Iterator[Finding]:
    from perpetuum.doctor.machine import examine_git, examine_python

    yield (python := examine_python())
    if python.level == "FAULT":
        return
    from perpetuum.cli.package import stated_in_files
    from perpetuum.cli.settings_file import read_settings_file
    from perpetuum.doctor.hosts import examine_hosts
    from perpetuum.doctor.repository import examine_locks, examine_loops
    from perpetuum.doctor.sandbox import examine_sandbox
    from perpetuum.doctor.settings import examine_settings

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
    yield from examine_hosts(root, context.session.host if context.session else None, settings)
    yield examine_sandbox(settings)
