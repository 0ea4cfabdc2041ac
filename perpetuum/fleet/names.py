"""What a loop and a machine call the same repository, queue and job, without ever having met."""

import hashlib
import os
import re
import shlex
from pathlib import Path

from perpetuum.core.contract import Contract, Settings
from perpetuum.core.errors import Refused
from perpetuum.forges.remote import REMOTE, parse_remote
from perpetuum.ratchet.git import Git

JOB_ID = r"[A-Za-z0-9_-]{1,80}/[A-Za-z0-9_-]{1,80}"


def url_of(remote: str | None, root: Path) -> str:
    """`remote` is a URL, a folder, or the name of a remote of the checkout at `root`."""
    url = Git(root).ask("remote", "get-url", "--push", remote or REMOTE) or remote
    if url is None:
        raise Refused("A fleet gets its code through git, and there is no remote named origin. Add --fleet-remote URL.")
    return whole_url(url, root)


def whole_url(url: str, beside: Path) -> str:
    return url if parse_remote(url).host else str((beside / Path(url.removeprefix("file://")).expanduser()).resolve())


def key_of(url: str) -> str:
    """The same for the ssh and the https address of one repository. But a folder `shop` is not `shop.git`."""
    remote = parse_remote(url)
    path = [part.lower() if remote.host else part for part in remote.path]
    digest = hashlib.sha256(ascii((remote.host, path) if remote.host else url).encode()).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', path[-1] if path else 'repository')[:40]}-{digest}"


def queue_of(url: str, *, sandbox: bool) -> str:
    """A machine that insists on the sandbox listens to only one of the two."""
    return f"perpetuum-{key_of(url)}" + ("-sandboxed" if sandbox else "")


def jobs_of(contract: Contract) -> str:
    """Two clones may each have a loop of one name."""
    return f"{contract.name}-{hashlib.sha256(contract.created_at.isoformat().encode()).hexdigest()[:8]}"


def new_job_id(contract: Contract, label: str) -> str:
    return f"{jobs_of(contract)}/{label}-{os.urandom(4).hex()}"


def ref_of(job: str) -> str:
    return f"refs/perpetuum-fleet/{job}"


def recall_of(job: str) -> str:
    """A ref that tells a job's machine to hand in, when Temporal cannot."""
    return f"{ref_of(job)}-recalled"


def unserved(settings: Settings, address: str) -> str:
    insisting = "" if settings.sandbox else " One with --sandbox serves only loops that have it."
    return f"No machine serves {address} at {settings.fleet}.{insisting}"


def worker_command(settings: Settings, address: str) -> str:
    sandbox = ["--sandbox"] * settings.sandbox
    return shlex.join(["perpetuum", "worker", "--fleet", settings.fleet or "", "--repo", address, *sandbox])


def server_command(address: str) -> str:
    return f"temporal server start-dev --port {address.rpartition(':')[2]} --db-filename temporal.db"
