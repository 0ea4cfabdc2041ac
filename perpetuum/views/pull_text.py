"""Makes text fit for a forge, where other people read it and some words act."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from perpetuum.core.contract import Settings
from perpetuum.views.censor import Censor

BODY_BYTES = 50_000
"""GitHub takes 65,536 characters, and people may add words of their own."""
_CLOSING = re.compile(
    r"(?i)\b((?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|reopen(?:s|ed)?):?)"
    r"(?=\s*(?:[\w.-]{1,100}/[\w.-]{1,100})?\\?[#!]\d|\s+GH-\d|\s+\\?<?https?://\S+/(?:issues|pulls?)/\d)"
)
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\w)")
_PATH = re.compile(r"(?:(?<![\w.:/~…-])|(?<=file://))(?:/[\w.@+-]+){2,}")
_SAME_EVERYWHERE = ("/dev/", "/etc/", "/bin/", "/usr/bin/")
_SECRET_NAME = re.compile(r"(?i)token|secret|passw|api_?key|access_key|private_key")


def without_closing_words(text: str) -> str:
    """ "Fixes #3" would close that issue at the merge. "Fixes issue #3" only links to it."""
    return _CLOSING.sub(r"\1 issue", text)


def linked_tickets(body: str) -> list[str]:
    """The keys in the lines that a body of ours begins with."""
    return [forge or other for forge, other in re.findall(r"(?m)^(?:Closes (#\d+)$|Ticket: `([^`]+)`)", body)]


class PublicCensor(Censor):
    """Also takes out this machine's paths, the secrets in its environment, mentions and closing words."""

    def __init__(self, settings: Settings, checkouts: Iterable[Path]) -> None:
        super().__init__(settings)
        self._secrets += [value for name, value in os.environ.items() if _SECRET_NAME.search(name) and len(value) > 11]
        folders = sorted({str(each) for each in checkouts if len(each.parts) > 1}, key=len, reverse=True)
        self._checkouts = [re.compile(rf"(?<![\w.-]){re.escape(each)}(?:/|(?![\w-]))") for each in folders]

    def __call__(self, text: str) -> str:
        text = super().__call__(text)
        for checkout in self._checkouts:
            text = checkout.sub("./", text)
        return _MENTION.sub("@\u200b", without_closing_words(_PATH.sub(_without_folders, text)))


def _without_folders(found: re.Match[str]) -> str:
    """/api/users is no path of this machine's."""
    path = found[0]
    is_local = os.path.lexists("/".join(path.split("/")[:3])) or path.startswith(("/tmp/", "/home/", "/Users/"))
    if path.startswith(_SAME_EVERYWHERE) or not is_local:
        return path
    return "…" if path.count("/") == 2 else f"…/{path.rpartition('/')[2]}"


def within_limit(markdown: str, loop: str) -> str:
    """Cut between lines, and never inside a fence."""
    if len(markdown.encode()) <= BODY_BYTES:
        return markdown
    kept, fence = markdown.encode()[: BODY_BYTES - 1000].decode(errors="ignore").rpartition("\n")[0], ""
    for ticks in re.findall(r"^(`{3,})(?:text)?$", kept, re.MULTILINE):
        fence = ticks if not fence else "" if ticks == fence else fence
    return f"{kept}\n{fence}\n\nThe rest did not fit. `perpetuum report --name {loop}` has more.\n"


def marks(identity: str) -> tuple[str, str]:
    return f"<!-- perpetuum {identity}: this part is rewritten -->", f"<!-- perpetuum {identity}: up to here -->"


def with_report(body: str, report: str, identity: str) -> str:
    """What people have written around our part stays."""
    begin, end = marks(identity)
    before, found, rest = body.partition(begin)
    after = rest.rpartition(end)[2] if end in rest else ""
    gap = "\n\n" if before and not found else ""
    return f"{before}{gap}{begin}\n\n{report.strip()}\n\n{end}{after}"
