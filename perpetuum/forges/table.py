"""Every forge, and which of them a repository is on."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.errors import ForgeTrouble
from perpetuum.core.tickets import GITEA_TOKENS
from perpetuum.forges import gitea, github
from perpetuum.forges.api import Api
from perpetuum.forges.base import Address, Forge
from perpetuum.forges.remote import Remote, read_remote
from perpetuum.forges.variables import first_set
from perpetuum.system.clock import Clock, SystemClock

NO_REMOTE = "This repository has no remote called origin. Add it: git remote add origin ADDRESS"


class Kind(NamedTuple):
    forge: type[Forge]
    serves: Callable[[Remote], bool]
    named_server: Callable[[], str]
    locate: Callable[[Path, Remote], Address]


FORGES = {
    "github": Kind(github.GitHub, github.serves, github.named_server, github.locate),
    "gitea": Kind(gitea.Gitea, gitea.serves, gitea.named_server, gitea.locate),
}


def open_forge(
    root: Path, kind: str | None = None, *, clock: Clock | None = None, stop: Callable[[], bool] = lambda: False
) -> Forge:
    """Keep it between polls: it remembers rate limits and answers. Its waits raise Interrupted once `stop()`."""
    clock, remotes = clock or SystemClock(), read_remote(root)
    if not remotes and not first_set("GH_REPO", "GITEA_REPO"):
        raise ForgeTrouble(NO_REMOTE)
    kinds = [kind] if kind else list(FORGES)
    known = ((name, remote) for remote in remotes for name in kinds if FORGES[name].serves(remote))
    kind, remote = next(known, (kind, remotes[0] if remotes else Remote("", "", ())))
    chosen = FORGES[kind or _guess(remote, clock, stop)]
    return chosen.forge(chosen.locate(root, remote), clock, stop)


def _guess(remote: Remote, clock: Clock, stop: Callable[[], bool]) -> str:
    named = [name for name, kind in FORGES.items() if kind.named_server()]
    if not remote.site and "gitea" in named:  # Gitea's own CI sets GitHub's variables too.
        return "gitea"
    if first_set("GH_REPO") or (named and not remote.host):
        return "github"
    if remote.host and _answers_as_gitea(remote.server, clock, stop):
        return "gitea"
    raise ForgeTrouble(
        f"The remote origin ({remote.host or 'a folder'}) is not known to be on GitHub or Gitea. "
        f"Set GH_HOST to the name of your GitHub server, or GITEA_URL and {GITEA_TOKENS[0]} for Gitea."
    )


def _answers_as_gitea(server: str, clock: Clock, stop: Callable[[], bool]) -> bool:
    """Asked with no token."""
    try:
        answer = Api(f"{server}/api/v1", {}, clock, stop).call("GET", "/version")[0]
    except ForgeTrouble as trouble:
        if trouble.passing:
            raise
        return "Only signed in user" in str(trouble)
    return isinstance(answer, dict) and "version" in answer
