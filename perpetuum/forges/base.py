"""What GitHub and Gitea have in common, which is most of their paths and fields."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from email.message import Message
from typing import Any, ClassVar

from perpetuum.core.errors import ForgeTrouble
from perpetuum.core.text import conceal
from perpetuum.core.tickets import Ticket
from perpetuum.forges.api import Api
from perpetuum.forges.records import Check
from perpetuum.system.clock import Clock

Json = dict[str, Any]
GONE = (404, 410)
REPOSITORY = r"[\w.-]+/[\w.-]+"


@dataclass(frozen=True)
class Address:
    server: str
    """Of its web pages."""
    api: str
    repository: str
    """OWNER/NAME."""
    token_advice: str
    """How to give it a token."""
    token: str = field(default="", repr=False)


class Forge(ABC):
    kind: ClassVar[str]
    headers: ClassVar[dict[str, str]] = {"Accept": "application/json"}

    def __init__(self, address: Address, clock: Clock, stop: Callable[[], bool]) -> None:
        self.address = address
        conceal(address.token)
        self.url = f"{address.server}/{address.repository}"
        login = {"Authorization": f"Bearer {address.token}"} if address.token else {}
        self.api = Api(address.api, self.headers | login, clock, stop)

    def tickets(self, label: str) -> list[Ticket]:
        """The open issues with that label, oldest first."""
        with self.understanding():
            issues = {
                issue["number"]: issue
                for issue in self._issues(label)
                if not issue.get("pull_request") and label.casefold() in _labels_of(issue)
            }
            return [self._ticket(issues[number]) for number in sorted(issues)]

    def is_open(self, key: str) -> bool:
        """Of `12`, `#12` or `other/repository#12`. An issue that does not exist is not open."""
        named = re.fullmatch(rf"(?:({REPOSITORY})#|#)?(\d+)", key, re.ASCII)
        if not named:
            return False
        with self.understanding():
            issue = self.find(f"/issues/{named[2]}", named[1])
            if issue is None:
                self.get("")  # A repository that is hidden from us answers the same.
            return issue is not None and issue["state"] == "open"

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", path, query)[0]

    def find(self, path: str, repository: str | None = None) -> Any:
        """None if it is not there."""
        try:
            return self.call("GET", path, repository=repository)[0]
        except ForgeTrouble as trouble:
            if trouble.status in GONE:
                return None
            raise

    def call(
        self, method: str, path: str, query: Json | None = None, body: Json | None = None, repository: str | None = None
    ) -> tuple[Any, Message]:
        """`path` is below the repository's."""
        try:
            return self.api.call(method, f"/repos/{repository or self.address.repository}{path}", query or {}, body)
        except ForgeTrouble as trouble:
            if trouble.status not in (401, 403, 404):
                raise
            need = (
                "needs a valid token" if trouble.status == 401 else "has to exist, and needs a token that may do this"
            )
            advice = f"{self.url} {need}. {self.address.token_advice}"
            raise ForgeTrouble(f"{trouble} {advice}", status=trouble.status) from None

    @contextmanager
    def understanding(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise ForgeTrouble(
                f"{self.address.api} does not answer as {self.kind} does ({type(error).__name__}). "
                "Check that it is the forge's address."
            ) from None

    @abstractmethod
    def every(self, path: str, inside: str = "", **query: object) -> Iterator[Json]:
        """The entries of a list, through all its pages. `inside` names the field that holds it."""

    @abstractmethod
    def pulls_that_may_be_from(self, branch: str, since: datetime) -> Iterator[Json]:
        """Open or not, newest first. Those from before `since` may be left out."""

    @abstractmethod
    def branch_of(self, pull: Json) -> str:
        """The one that it came from, even if that has been deleted."""

    @abstractmethod
    def draft_titled(self, title: str) -> Json:
        """The fields that make a new pull request a draft."""

    def check_runs(self, commit: str) -> Iterator[Check]:
        """Results of CI that are not among the commit's statuses."""
        return iter(())

    @abstractmethod
    def _issues(self, label: str) -> Iterator[Json]:
        """At least the open ones with that label."""

    @abstractmethod
    def _blockers(self, issue: Json) -> Iterator[tuple[str, Json]]:
        """Each with its repository."""

    def _ticket(self, issue: Json) -> Ticket:
        ours = self.address.repository.casefold()
        try:
            blockers = [(place, each["number"]) for place, each in self._blockers(issue) if each["state"] == "open"]
        except ForgeTrouble as trouble:
            if trouble.status not in GONE:  # Else this server or repository has no dependencies.
                raise
            blockers = []
        home = {ours, "/".join(issue["html_url"].split("/")[-4:-2]).casefold()}  # They differ after a rename.
        return Ticket(
            key=f"#{issue['number']}",
            title=issue["title"],
            body=(issue.get("body") or "").replace("\r\n", "\n"),
            url=issue["html_url"],
            blocked_by=tuple(f"{'' if place.casefold() in home else place}#{number}" for place, number in blockers),
        )


def _labels_of(issue: Json) -> set[str]:
    return {(label if isinstance(label, str) else label["name"]).casefold() for label in issue["labels"] or ()}
