"""What can be found out about a fleet before anything is sent to it."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.core.durations import parse_duration
from perpetuum.core.errors import ForgeTrouble, Interrupted, Refused
from perpetuum.fleet import names
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.parcels import Exchange
from perpetuum.system.clock import within

PATIENCE_VARIABLE, PATIENCE = "PERPETUUM_FLEET_PATIENCE", "60s"
ANSWER_SECONDS = 20


def patience() -> float:
    """The seconds of silence after which a machine counts as lost."""
    try:
        return max(parse_duration(os.environ.get(PATIENCE_VARIABLE) or PATIENCE).total_seconds(), 3)
    except ValueError as error:
        raise Refused(f"{PATIENCE_VARIABLE}: {error}") from None


def writable_remote(root: Path, url: str) -> None:
    """Changes nothing there. `root` need not be a repository, but if it is one, its settings for git hold."""
    with TemporaryDirectory() as empty:
        if not (git := Git(root)).ask("rev-parse", "--git-dir"):
            (git := Git(Path(empty))).run("init", "--quiet")
        try:
            Exchange(git, "", stop=within(ANSWER_SECONDS), url=url).require_writable(names.ref_of("trial"))
        except Interrupted:
            raise ForgeTrouble(f"It gives no answer within {ANSWER_SECONDS} seconds.", passing=True) from None
