"""A fleet: its remote, its server and its machines."""

from collections.abc import Iterator
from pathlib import Path

from perpetuum.core.contract import Settings
from perpetuum.core.errors import FleetTrouble, ForgeTrouble, Refused
from perpetuum.doctor.findings import Finding, explained, fault, ok
from perpetuum.fleet import names
from perpetuum.fleet.readiness import patience, writable_remote
from perpetuum.fleet.server import server_at
from perpetuum.ratchet.parcels import without_login
from perpetuum.system.files import listing

GIT_CURE = "Make git able to push there with no prompt. Or name another repository with --fleet-remote URL."


def examine_fleet(root: Path, settings: Settings) -> Iterator[Finding]:
    assert settings.fleet
    try:
        patience()
        url = names.url_of(settings.fleet_remote, root)
    except Refused as error:
        yield explained(str(error))
        return
    address = without_login(url)
    try:
        writable_remote(root, url)
        yield ok(f"the fleet's remote takes pushes: {address}")
    except ForgeTrouble as trouble:
        yield fault(f"The fleet's remote, {address}, cannot be used. {trouble}", GIT_CURE)
    try:
        machines = server_at(settings.fleet).machines(names.queue_of(url, sandbox=settings.sandbox))
    except (FleetTrouble, Refused) as trouble:
        command = trouble.command if isinstance(trouble, FleetTrouble) else ""
        yield fault(str(trouble), command and f"To start one: {command}")
        return
    yield ok(f"Temporal answers at {settings.fleet}")
    if machines:
        yield ok(f"machines that have asked for its jobs within 90 seconds: {listing(machines, 20)}")
    else:
        yield fault(names.unserved(settings, address), f"To start one: {names.worker_command(settings, address)}")
