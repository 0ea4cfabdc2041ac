"""Gitea, and Forgejo, which has its API."""

from collections.abc import Iterator
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path

from perpetuum.core.errors import ForgeTrouble
from perpetuum.core.tickets import GITEA_TOKENS
from perpetuum.forges import github
from perpetuum.forges.base import Address, Forge, Json
from perpetuum.forges.remote import Remote, host_of, site_of
from perpetuum.forges.variables import first_set, repository_of, token_in, url_in


class Gitea(Forge):
    kind = "gitea"

    def every(self, path: str, inside: str = "", **query: object) -> Iterator[Json]:
        """Some of its lists have no links, some no total and some no pages, and the server sets the page's size."""
        seen: set[int] = set()
        for page in count(1):
            found, headers = self.call("GET", path, {**query, "limit": 50, "page": page})
            new = [each for each in (found[inside] if inside else found) or () if each["id"] not in seen]
            seen.update(each["id"] for each in new)
            yield from new
            if not new or (not inside and headers["X-Total-Count"] == str(len(seen))):
                return

    def pulls_that_may_be_from(self, branch: str, since: datetime) -> Iterator[Json]:
        """It cannot pick them by their branch."""
        newest_first = self.every("/pulls", state="all")
        return takewhile(lambda pull: datetime.fromisoformat(pull["created_at"]) >= since, newest_first)

    def branch_of(self, pull: Json) -> str:
        return str(pull["head"]["label"])

    def draft_titled(self, title: str) -> Json:
        return {"title": f"WIP: {title}"}

    def _issues(self, label: str) -> Iterator[Json]:
        """For a label that it does not know, Gitea lists every issue."""
        wanted = {} if "," in label else {"labels": label}
        return self.every("/issues", state="open", type="issues", **wanted)

    def _blockers(self, issue: Json) -> Iterator[tuple[str, Json]]:
        for blocker in self.every(f"/issues/{issue['number']}/dependencies"):
            if blocker.get("repository"):  # Else it is one that the token may not see.
                yield blocker["repository"]["full_name"], blocker


def named_server() -> str:
    return url_in("GITEA_URL", "GITEA_SERVER_URL", "FORGEJO_URL").removesuffix("/api/v1")


def serves(remote: Remote) -> bool:
    return bool(remote.host) and remote.host == host_of(named_server())


def locate(root: Path, remote: Remote) -> Address:
    named = named_server()
    elsewhere = github.is_hosted(remote.host) or (named and remote.site and not serves(remote))
    if elsewhere and not (named and first_set("GITEA_REPO")):
        raise ForgeTrouble(
            f"The remote origin is on {remote.host}, which is not {site_of(named) or 'a Gitea server'}. "
            "Set GITEA_URL to the server's address and, if origin is elsewhere, GITEA_REPO to OWNER/NAME."
        )
    if not (named or remote.host):
        raise ForgeTrouble("The remote origin names no server. Set GITEA_URL to Gitea's address.")
    server = named or remote.server
    return Address(
        server=server,
        api=f"{server}/api/v1",
        repository=repository_of(remote, "GITEA_REPO"),
        token_advice=f"Set {GITEA_TOKENS[0]} to one from {server}/user/settings/applications that may write issues "
        "and repositories.",
        token=token_in(*GITEA_TOKENS),
    )
