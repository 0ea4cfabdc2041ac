"""The way to a loop's forge: its API, its git remote, and the one pull request that each branch has."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from perpetuum.core.contract import Contract
from perpetuum.core.errors import ForgeTrouble
from perpetuum.core.pull_requests import Destination, PullRequest
from perpetuum.forges import pulls
from perpetuum.forges.records import Pull
from perpetuum.forges.remote import site_of
from perpetuum.forges.table import FORGES, NO_REMOTE, open_forge
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.remote import NAME, GitRemote
from perpetuum.system.clock import Clock
from perpetuum.views.pull_text import marks, with_report

CLOCKS_MAY_DIFFER = timedelta(days=1)


class Courier:
    def __init__(self, root: Path, contract: Contract, clock: Clock, stop: Callable[[], bool] = lambda: False) -> None:
        """Asks nothing with the token yet."""
        self.git, self._contract = Git(root), contract
        if not GitRemote(self.git, contract.name).address:
            raise ForgeTrouble(NO_REMOTE)
        named = (contract.settings.tickets or "").partition(":")[0].lower()
        kind = contract.destination.forge if contract.destination else named if named in FORGES else None
        self.forge = open_forge(root, kind, clock=clock, stop=stop)
        address = self.forge.address
        self.remote = GitRemote(self.git, contract.name, site_of(address.server), address.token, stop)
        self._identity = hashlib.sha256(f"{contract.name} {contract.created_at.timestamp()}".encode()).hexdigest()[:12]
        self._since = contract.created_at - CLOCKS_MAY_DIFFER

    def destination(self, started_from: str) -> Destination:
        """The base is that branch or its upstream if the remote has it, and else the remote's default."""
        default, upstream = pulls.default_branch(self.forge), ""
        if self.git.ask("config", f"branch.{started_from}.remote") == NAME:
            upstream = (self.git.ask("config", f"branch.{started_from}.merge") or "").removeprefix("refs/heads/")
        wanted = [name for name in (started_from, upstream, default) if name]
        present = self.remote.branches(*wanted)
        if not (base := next((name for name in wanted if name in present), None)):
            raise ForgeTrouble(f"{self.forge.url} has no branch to merge into. Push one: git push origin {wanted[0]}")
        return Destination(forge=self.forge.kind, url=self.forge.url, remote=self.remote.address, base=base)

    def require_still(self, agreed: Destination) -> None:
        if (self.forge.url, self.remote.address) != (agreed.url, agreed.remote):
            raise ForgeTrouble(
                f"--pr was given for {agreed.url} through {agreed.remote}, but origin now leads to {self.forge.url} "
                f"through {self.remote.address}. Nothing was pushed. Put origin and the forge's variables back."
            )

    def owners_commits(self, commit: str, base: str) -> int:
        """How many a push of `commit` would publish."""
        tip = self.remote.fetch(base)
        known = ("--not", f"--remotes={NAME}", *([tip] if tip else []))
        not_ours = ("--invert-grep", f"--grep=^Perpetuum-Loop: {self._contract.name}$")
        return int(self.git.line("rev-list", "--count", *not_ours, commit, *known, "--"))

    def find(self, branch: str, known: PullRequest | None) -> Pull | None:
        """The forge is asked, not only the journal: a crash may have come between opening and recording."""
        recorded = pulls.numbered(self.forge, known.number) if known and known.url.startswith(self.forge.url) else None
        if recorded and recorded.state == "open":
            return recorded
        found = pulls.from_branch(self.forge, branch, self._since)
        ours = (each for each in found if marks(self._identity)[0] in each.body or each == recorded)
        return next((each for each in found if each.state == "open"), None) or next(ours, recorded)

    def open(self, branch: str, base: str, title: str, report: str) -> Pull:
        body = with_report("", report, self._identity)
        return self.rewrite(pulls.open_draft(self.forge, branch, base, title, body, self._since), report)

    def rewrite(self, pull: Pull, report: str, base: str | None = None) -> Pull:
        """The title stays, since on Gitea it says whether this is still a draft."""
        return pulls.change(
            self.forge, pull, body=with_report(pull.body, report, self._identity), base=base or pull.base
        )
