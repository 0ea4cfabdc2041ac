"""The blockers that a ticket states in its own text."""

import re
from collections.abc import Collection, Iterator

from perpetuum.core.text import one_line
from perpetuum.core.tickets import Ticket

MOST_STATED = 100
"""Each may cost a request at every reading."""
_HIDDEN = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|<!--.*?(?:-->|\Z)|^ {0,3}>[^\n]*", re.MULTILINE | re.DOTALL)
_PHRASE = re.compile(
    r"(?i)(?<![a-z])(?P<denied>(?:not|no longer|[a-z]+n['’]t|never|nothing|was|previously|formerly)\s+(?:be\s+)?)?"
    r"(?:blocked[ _-]?(?:by|on)|depend(?:s|ent|ing)?[ _-]?(?:up)?on|wait(?:s|ing)? (?:for|on)|requires|needs|^\W*after"
    r"|(?P<label>dependenc(?:y|ies)|blockers?|prerequisites?))(?![a-z])"
)
_REFERENCE = re.compile(
    r"(?P<url>https?://[^\s/]+/(?:[^\s/]+/)*?(?P<place>[\w.-]+/[\w.-]+)/(?:-/)?(?:issues|pulls?)/(?P<at>\d{1,12}))"
    r"|https?://\S+?/(?:browse|issue)/(?P<linked>[A-Z][A-Z0-9]*-\d{1,12})"
    r"|(?P<forge>(?:[\w.-]{1,100}/[\w.-]{1,100})?#\d{1,12})\b|(?:GH-|(?i:issue) )(?P<number>\d{1,12})\b"
    r"|(?P<key>[A-Z][A-Z0-9]{0,20}-\d{1,12})\b",
    re.ASCII,
)
_BETWEEN = re.compile(r"(?i)(?:[\s:,;&+/*_`\[]|\b(?:and|also|both|the|issues?|tickets?|prs?)\b(?! \d))*")
_DESCRIBED = re.compile(r"(?i) the(?: [\w-]+){1,4}? (?:in|from|of)(?= )")
_AFTER = re.compile(r"[^\s,;()\[\]]*(?:\]\([^)]*\))?\]?(?: ?\([^()]*\))?")
_LINK = re.compile(r"\[[^\[\]\n]{0,300}\]\((https?://[^\s()]{1,500})\)")
_RELATED = re.compile(r"(?i)\W*(related|see also|blocks|blocking|unblocks|follow.?ups?|references|out of scope)\b")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(?P<box>\[[ xX]\]\s*)?")


def key_of(name: object) -> str:
    """A bare number is written as a forge writes it."""
    text = one_line(str(name))
    return f"#{int(text.lstrip('#'))}" if re.fullmatch(r"#?[0-9]{1,18}", text) else text


def stated_blockers(ticket: Ticket, keys: Collection[str]) -> list[str]:
    """`keys` are the tracker's. They tell ENG-7 from UTF-8."""
    projects = {key.rpartition("-")[0] for key in keys}
    found = (_key(reference, ticket.url, projects) for reference in _references(ticket.body))
    return [key for key in dict.fromkeys(found) if key and key != ticket.key][:MOST_STATED]


def _references(body: str) -> Iterator[re.Match[str]]:
    under_label = only_related = False
    for line in filter(str.strip, _LINK.sub(r"\1", re.sub(r"~~.*?~~", "", _HIDDEN.sub("", body))).splitlines()):
        bullet = _BULLET.match(line)
        only_related = only_related if bullet else bool(_RELATED.match(line))
        # A box that starts with a reference is a part of this ticket, as in a tracking issue.
        is_part = bullet and bullet["box"] and not only_related
        listed = _in_a_row(line, bullet.end() if bullet else 0) if under_label or is_part else []
        if bullet and "x" in (bullet["box"] or "").lower():
            continue
        yield from listed
        under_label = under_label and bool(bullet or listed)
        for phrase in (each for each in _PHRASE.finditer(line) if not each["denied"]):
            starts_line = not re.search(r"[^\W\d_]", line[: phrase.start()])
            if starts_line or not phrase["label"] or ":" in line[phrase.end() : phrase.end() + 3]:
                described = _DESCRIBED.match(line, phrase.end()) if starts_line else None
                yield from _in_a_row(line, phrase.end()) or _in_a_row(line, (described or phrase).end())
                rest = line[phrase.end() :]
                under_label |= not re.search(r"[^\W_]", rest) and (starts_line or ":" in rest)


def _in_a_row(line: str, at: int) -> list[re.Match[str]]:
    """Up to the first other word: in "Depends on #3, unlike #4" the second is no blocker."""
    found = []
    while (gap := _BETWEEN.match(line, at)) and (reference := _REFERENCE.match(line, gap.end())):
        found.append(reference)
        at = reference.end()
        if line[at : at + 1] not in "/&+." and (tail := _AFTER.match(line, at)):
            at = tail.end()
    return found


def _key(reference: re.Match[str], own_url: str, projects: Collection[str]) -> str:
    if key := reference["key"] or reference["linked"]:
        return key if key.rpartition("-")[0] in projects else ""
    place, _, number = (reference["forge"] or "").rpartition("#")
    if reference["url"]:
        place, number = reference["place"], reference["at"]
        if own_url and own_url.split("/")[2:3] != reference["url"].split("/")[2:3]:
            return ""  # On another server, of which ours can say nothing.
    is_ours = re.search(rf"(?i)/{re.escape(place)}/(-/)?issues/", own_url)
    return f"{'' if is_ours else place}#{int(number or reference['number'])}"
