"""What CI and people have said of a pull request."""

from collections.abc import Collection, Iterator
from urllib.parse import quote

from perpetuum.core.errors import ForgeTrouble
from perpetuum.forges.base import Forge, Json
from perpetuum.forges.records import Check, Review

ASKING = ("CHANGES_REQUESTED", "REQUEST_CHANGES")
COMMENTING = ("COMMENTED", "COMMENT")
WRITING = ("write", "admin", "owner")


def checks(forge: Forge, commit: str) -> list[Check]:
    """The latest result of each."""
    with forge.understanding():
        return [*map(_status, forge.every(f"/commits/{commit}/status", "statuses")), *forge.check_runs(commit)]


def reviews(forge: Forge, number: int, without: Collection[int]) -> list[Review]:
    """Those that ask for changes or comment, from people with write access who have not approved since."""
    with forge.understanding():
        given = [each for each in forge.every(f"/pulls/{number}/reviews") if each.get("user")]
        approved = {each["user"]["login"]: at for at, each in enumerate(given) if each["state"] == "APPROVED"}
        standing = (
            each
            for at, each in enumerate(given)
            if each["state"] in (*ASKING, *COMMENTING) and not each.get("dismissed") and each["id"] not in without
            if at > approved.get(each["user"]["login"], -1)
        )
        found = (_review(forge, number, each) for each in standing if _by_a_writer(forge, each))
        return [review for review in found if review.text]


def _status(status: Json) -> Check:
    state = status.get("state") or status["status"]
    text = "\n".join(filter(None, (status.get("description"), status.get("target_url"))))
    failed = state in ("failure", "error")
    return Check(status["context"], "failed" if failed else "pending" if state == "pending" else "passed", text)


def _by_a_writer(forge: Forge, review: Json) -> bool:
    """GitHub's `author_association` says nothing of rights: a member or a collaborator may have read access alone."""
    try:
        rights = forge.find(f"/collaborators/{quote(review['user']['login'], safe='')}/permission")
    except ForgeTrouble as trouble:
        if trouble.status != 403:
            raise
        return bool(review.get("official"))  # Gitea tells only an admin of other people's rights.
    return rights is not None and rights["permission"] in WRITING


def _review(forge: Forge, number: int, review: Json) -> Review:
    def parts() -> Iterator[str]:
        yield review.get("body") or ""
        for comment in forge.every(f"/pulls/{number}/reviews/{review['id']}/comments"):
            if not comment.get("resolver") and (comment.get("user") or {}).get("id") == review["user"]["id"]:
                lines = "\n".join((comment.get("diff_hunk") or "").splitlines()[-4:])
                yield f"On {comment['path']}, at:\n{lines}\n{comment['body']}"

    text = "\n\n".join(filter(None, map(str.strip, parts()))).replace("\r\n", "\n")
    return Review(review["id"], review["user"]["login"], text)
