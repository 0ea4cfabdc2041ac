"""GitHub and GitHub Enterprise."""

import os
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import ClassVar
from urllib.parse import parse_qsl, urlsplit

from perpetuum.core.errors import ForgeTrouble
from perpetuum.core.tickets import ENTERPRISE_TOKENS, GITHUB_TOKENS, TOKEN_VARIABLES
from perpetuum.forges.base import Address, Forge, Json
from perpetuum.forges.programs import answer_of
from perpetuum.forges.records import Check
from perpetuum.forges.remote import Remote, host_of, site_of
from perpetuum.forges.variables import first_set, repository_of, token_in, url_in
from perpetuum.system.clock import Clock

PUBLIC = "github.com"
MOST_ANNOTATIONS = 20


class GitHub(Forge):
    kind = "github"
    headers: ClassVar = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

    def __init__(self, address: Address, clock: Clock, stop: Callable[[], bool]) -> None:
        super().__init__(address, clock, stop)
        self.api.write_gap = timedelta(seconds=1)  # GitHub asks for it, to stay below its secondary limits.

    def every(self, path: str, inside: str = "", **query: object) -> Iterator[Json]:
        """Of a link to the next page only the query is used, so no link can lead the token away."""
        asked: list[Json] = []
        page: Json | None = {**query, "per_page": 100}
        while page and page not in asked:
            asked.append(page)
            found, headers = self.call("GET", path, page)
            yield from found[inside] if inside else found
            link = re.search(r'<([^>]*)>; *rel="next"', headers.get("Link", ""))
            page = dict(parse_qsl(urlsplit(link[1]).query)) if link else None

    def pulls_that_may_be_from(self, branch: str, since: datetime) -> Iterator[Json]:
        owner = self.get("")["owner"]["login"]  # It is not the remote's after a transfer.
        return self.every("/pulls", state="all", head=f"{owner}:{branch}")

    def branch_of(self, pull: Json) -> str:
        return str(pull["head"]["ref"])

    def draft_titled(self, title: str) -> Json:
        return {"title": title, "draft": True}

    def check_runs(self, commit: str) -> Iterator[Check]:
        try:
            runs = list(self.every(f"/commits/{commit}/check-runs", "check_runs"))
        except ForgeTrouble as trouble:
            if trouble.status != 403:  # Else it is a kind of token that cannot read them.
                raise
            return
        for run in runs:
            if run["conclusion"] in ("failure", "timed_out"):
                yield Check(run["name"], "failed", "\n".join(filter(None, self._output_of(run))))
            else:
                yield Check(run["name"], "passed" if run["status"] == "completed" else "pending")

    def _output_of(self, run: Json) -> Iterator[str | None]:
        yield from (run["output"][part] for part in ("title", "summary", "text"))
        if run["output"]["annotations_count"]:
            for note in islice(self.every(f"/check-runs/{run['id']}/annotations"), MOST_ANNOTATIONS):
                yield f"{note['path']}:{note['start_line']}: {note['message']}"
        yield run["html_url"]

    def _issues(self, label: str) -> Iterator[Json]:
        wanted = {} if "," in label else {"labels": label}  # A comma would part it into two labels.
        return self.every("/issues", state="open", sort="created", direction="asc", **wanted)

    def _blockers(self, issue: Json) -> Iterator[tuple[str, Json]]:
        if (issue.get("issue_dependencies_summary") or {}).get("total_blocked_by") != 0:
            for blocker in self.every(f"/issues/{issue['number']}/dependencies/blocked_by"):
                yield blocker["repository_url"].rpartition("/repos/")[2], blocker


def named_server() -> str:
    """The one that the owner's variables name, if any."""
    in_repo = os.environ.get("GH_REPO", "").split("://")[-1].split("/")
    if host := (in_repo[0] if len(in_repo) > 2 else "") or first_set("GH_HOST"):
        return site_of(host if "://" in host else f"https://{host}")
    return url_in("GITHUB_SERVER_URL") or site_of(url_in("GITHUB_API_URL")).replace("://api.", "://")


def is_hosted(host: str) -> bool:
    """By GitHub itself."""
    return host == PUBLIC or host.endswith(".ghe.com")


def serves(remote: Remote) -> bool:
    return bool(remote.host) and (is_hosted(remote.host) or remote.host == host_of(named_server()))


def locate(root: Path, remote: Remote) -> Address:
    named = named_server()
    chosen = named and (not remote.host or remote.host == host_of(named) or first_set("GH_REPO"))
    server = named if chosen else remote.site or f"https://{remote.host or PUBLIC}"
    host = host_of(server)
    server = f"https://{host}" if is_hosted(host) else server
    # GITHUB_API_URL stands in for github.com or the named server, as it does for GitHub's own libraries.
    stated_api = url_in("GITHUB_API_URL") if chosen or (host == PUBLIC and not first_set("GH_HOST")) else ""
    api = stated_api or (f"https://api.{host}" if is_hosted(host) else f"{server}/api/v3")
    variables: tuple[str, ...] = ()
    if is_hosted(host):
        variables = GITHUB_TOKENS
    elif chosen:
        variables = (*GITHUB_TOKENS, *ENTERPRISE_TOKENS) if stated_api else ENTERPRISE_TOKENS
    how = f"Set {variables[0]}" if variables else f"Set GH_HOST={host} and {ENTERPRISE_TOKENS[0]}"
    # With the variables, gh would hand any host the token that is meant for another.
    login = ("gh", "auth", "token", "--hostname", urlsplit(server).netloc)
    return Address(
        server=server,
        api=api,
        repository=repository_of(remote, "GH_REPO", fallback="GITHUB_REPOSITORY"),
        token_advice=f"{how}, or type: gh auth login --hostname {host}",
        token=token_in(*variables) or answer_of(*login, cwd=root, without=TOKEN_VARIABLES).partition("\n")[0],
    )
