"""Finds, opens and rewrites pull requests."""

from datetime import datetime

from perpetuum.core.errors import ForgeTrouble
from perpetuum.forges.base import Forge, Json
from perpetuum.forges.records import Pull

EXISTS_ALREADY = (409, 422)


def default_branch(forge: Forge) -> str:
    """Raises unless the token may hand work over to this repository."""
    if not forge.address.token:
        raise ForgeTrouble(f"There is no token for {forge.url}. {forge.address.token_advice}")
    with forge.understanding():
        found = forge.get("")
        if found.get("archived") or found.get("has_pull_requests") is False:
            raise ForgeTrouble(f"{forge.url} takes no pull requests. Turn them on in its settings, or unarchive it.")
        if (rights := found.get("permissions") or {}).get("pull") and not rights.get("push"):  # An app's has none.
            raise ForgeTrouble(f"The token may not push to {forge.url}. {forge.address.token_advice}")
        return str(found["default_branch"])


def numbered(forge: Forge, number: int) -> Pull | None:
    with forge.understanding():
        if found := forge.find(f"/pulls/{number}"):
            return _pull(found)
        forge.get("")  # A repository that is hidden from us answers the same.
        return None


def from_branch(forge: Forge, branch: str, since: datetime) -> list[Pull]:
    """Newest first. A fork may have a branch of the same name."""
    with forge.understanding():
        return [
            _pull(each)
            for each in forge.pulls_that_may_be_from(branch, since)
            if forge.branch_of(each) == branch and not _is_from_a_fork(each)
        ]


def open_ones(forge: Forge) -> list[tuple[str, Pull]]:
    """Each with its branch."""
    with forge.understanding():
        listed = forge.every("/pulls", state="open")
        return [(forge.branch_of(each), _pull(each)) for each in listed if not _is_from_a_fork(each)]


def _is_from_a_fork(found: Json) -> bool:
    return bool((found["head"].get("repo") or {}).get("id") != found["base"]["repo"]["id"])


def open_draft(forge: Forge, branch: str, base: str, title: str, body: str, since: datetime) -> Pull:
    """If another process, or a request whose answer was lost, has got there first, that one is returned."""
    try:
        with forge.understanding():
            request = {"head": branch, "base": base, "body": body, **forge.draft_titled(title)}
            return _pull(forge.call("POST", "/pulls", body=request)[0])
    except ForgeTrouble as trouble:
        others = from_branch(forge, branch, since) if trouble.status in EXISTS_ALREADY else []
        if first := next((each for each in others if each.state == "open"), None):
            return first
        raise


def change(forge: Forge, pull: Pull, **fields: str) -> Pull:
    if changes := {name: value for name, value in fields.items() if value != getattr(pull, name)}:
        forge.call("PATCH", f"/pulls/{pull.number}", body=dict(changes))
    return pull._replace(body=fields.get("body", pull.body), base=fields.get("base", pull.base))


def _pull(found: Json) -> Pull:
    return Pull(
        number=found["number"],
        url=found["html_url"],
        state="merged" if found.get("merged_at") else "open" if found["state"] == "open" else "closed",
        head=found["head"]["sha"],
        base=found["base"]["ref"],
        body=(found.get("body") or "").replace("\r\n", "\n"),
    )
