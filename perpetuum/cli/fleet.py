"""What a start with --fleet makes sure of, and says."""

from pathlib import Path

from perpetuum.core.contract import Settings
from perpetuum.core.errors import FleetTrouble, ForgeTrouble, Refused
from perpetuum.fleet import names
from perpetuum.fleet.readiness import patience, writable_remote
from perpetuum.ratchet.parcels import without_login
from perpetuum.system.installation import require_extra

TURNS_AN_HOUR = 6
"""Of one worker with slow turns."""


def require_usable(root: Path, settings: Settings) -> None:
    """A server or a remote that is only down may come back, and the loop waits for it. One that refuses will not."""
    assert settings.fleet
    require_extra("fleet")
    from perpetuum.fleet.server import server_at

    patience()
    url = names.url_of(settings.fleet_remote, root)
    try:
        writable_remote(root, url)
    except ForgeTrouble as trouble:
        if not trouble.passing:
            raise Refused(f"The fleet's remote, {without_login(url)}, cannot be used. {trouble}") from None
    try:
        server_at(settings.fleet).machines(names.queue_of(url, sandbox=settings.sandbox))
    except FleetTrouble as trouble:
        if not trouble.command:
            raise Refused(str(trouble)) from None


def banner_lines(root: Path, settings: Settings) -> list[str]:
    address = without_login(names.url_of(settings.fleet_remote, root))
    lines = [
        "Turns and gates run on other machines, each billed to its own login. "
        f"To add one: {names.worker_command(settings, address)}",
        f"The branch, with your unpushed commits, and each brief are pushed there under {names.ref_of('')}.",
    ]
    if 0 < settings.max_per_hour < settings.workers * TURNS_AN_HOUR:
        lines.append(
            f"--max-per-hour {settings.max_per_hour} counts the turns of all {settings.workers} workers, "
            "so some will wait. Raise it, or give 0."
        )
    return lines
