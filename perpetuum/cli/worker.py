"""The command that makes this machine one of a fleet."""

import socket
from collections.abc import Callable

import click

from perpetuum.cli.context import Context
from perpetuum.core.errors import ForgeTrouble, Refused
from perpetuum.core.options import MOST_WORKERS_HERE, remote_address, server_address
from perpetuum.core.text import count_of, one_line
from perpetuum.execution import tokens
from perpetuum.system.installation import require_extra

OPEN_TO_ALL = "Whoever can submit to that namespace can run commands here, as you. --sandbox confines them."


def _parsed(name: str, parse: Callable[[str], str], text: str) -> str:
    try:
        return parse(text)
    except ValueError as error:
        raise Refused(f"{name}: {error}") from None


@click.command()
@click.option("--fleet", metavar="HOST:PORT", required=True, help="The Temporal server.")
@click.option("--repo", metavar="URL", required=True, multiple=True, help="A repository to serve. May be repeated.")
@click.option("--slots", metavar="N", type=click.IntRange(1, MOST_WORKERS_HERE), default=1, help="Jobs at once.")
@click.option("--name", metavar="NAME", help="What views call this machine. Default: its host name.")
@click.option("--sandbox", is_flag=True, help="Serve only loops that have --sandbox, with only the allowances below.")
@click.option("--allow-domain", metavar="HOST", multiple=True, help="A host that the sandbox may reach.")
@click.option("--allow-write", metavar="PATH", multiple=True, help="A place that the sandbox may write to.")
@click.pass_obj
def worker(
    context: Context,
    fleet: str,
    repo: tuple[str, ...],
    slots: int,
    name: str | None,
    sandbox: bool,
    allow_domain: tuple[str, ...],
    allow_write: tuple[str, ...],
) -> None:
    """Serve a fleet from this machine, for the named repositories only."""
    address, typed = _parsed("--fleet", server_address, fleet), [_parsed("--repo", remote_address, url) for url in repo]
    if context.in_host:
        raise Refused("A worker needs a terminal of its own. In a shell, run: perpetuum worker")
    if (allow_domain or allow_write) and not sandbox:
        raise Refused("--allow-domain and --allow-write have no effect without --sandbox. Add that, or leave them out.")
    require_extra("fleet")
    tokens.withhold_temporals()
    from perpetuum.cli.sandboxing import require_sandbox
    from perpetuum.execution.sandbox.allowances import domains, writable_paths
    from perpetuum.fleet.names import key_of, whole_url
    from perpetuum.fleet_worker.bench import copy_folder
    from perpetuum.fleet_worker.messages import Rules
    from perpetuum.fleet_worker.room import Room
    from perpetuum.fleet_worker.service import Service

    rules = Rules(
        name=one_line(name or "", 60) or socket.gethostname(),
        sandbox=sandbox,
        allow_domain=domains(allow_domain),
        allow_write=writable_paths(allow_write, context.cwd, ()),
    )
    if sandbox:
        require_sandbox([])
    urls = list({key_of(url): url for url in (whole_url(each, context.cwd) for each in typed)}.values())
    for url in urls:
        _require_reachable(url)
    click.echo(f"perpetuum: {rules.name} serves the fleet at {address}, with {count_of(slots, 'slot')}")
    for url in urls:
        click.echo(
            f"  Serves  {url}\n  Copies  ignored files that its checks need, such as .env, from {copy_folder(url)}"
        )
    click.echo(f"  Trust   {'It takes only loops that have --sandbox.' if sandbox else OPEN_TO_ALL}")
    Service(address, urls, rules, Room(slots, context.clock), _teller(context)).run()


def _teller(context: Context) -> Callable[[str], None]:
    import sys

    from perpetuum.views.progress import Forgiving

    output = Forgiving(sys.stdout)

    def tell(text: str) -> None:
        output.write(f"{context.clock.now().astimezone():%H:%M:%S} {one_line(text, 1000)}\n")

    return tell


def _require_reachable(url: str) -> None:
    """A remote that is only down may come back, but a mistyped one would leave the machine idle all night."""
    from perpetuum.fleet_worker.bench import copy_folder
    from perpetuum.ratchet.git import Git
    from perpetuum.ratchet.parcels import Exchange

    (folder := copy_folder(url)).mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        Exchange(Git(folder), "", url=url).refs("HEAD")
    except ForgeTrouble as trouble:
        if not trouble.passing:
            raise Refused(f"--repo: {trouble}") from None
        click.echo(f"Warning: {trouble}")


@click.command("fleet-job", hidden=True)
@click.pass_obj
def fleet_job(context: Context) -> None:
    """Do the one job that a worker has just been given."""
    from perpetuum.fleet_worker import job

    job.main(context.clock)
