"""An item as an imported file states it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from perpetuum.core.text import one_line
from perpetuum.core.work import Unit
from perpetuum.store.bodies import Bodies

UNRANKED = float("inf")
MEDIUM = 2
CRITERIA_BYTES = 2500
"""Beyond this, criteria go into the body too, of which a brief cuts nothing off."""
DONE_ALREADY = "Done already: "
_RANKS = {
    "critical": 0,
    "urgent": 0,
    "highest": 0,
    "high": 1,
    "must": 1,
    "medium": MEDIUM,
    "normal": MEDIUM,
    "should": MEDIUM,
    "low": 3,
    "could": 3,
    "lowest": 4,
    "optional": 4,
}


@dataclass(eq=False)
class Story:
    title: str
    line: int | None
    id: str = ""
    number: str = ""
    """In a numbered list, such as 2.1."""
    done: bool = False
    skipped: str = ""
    """Why it is not to be worked on, though it is not done."""
    put_off: bool = False
    """It is skipped only for now, so what depends on it cannot start."""
    optional: bool = False
    priority: float | None = None
    group: str = ""
    body: str = ""
    criteria: list[str] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    ticket: str = ""
    url: str = ""

    @property
    def open(self) -> bool:
        return not (self.done or self.skipped)

    @property
    def rank(self) -> tuple[bool, float]:
        return self.optional, UNRANKED if self.priority is None else self.priority

    def unit(self, bodies: Bodies) -> Unit:
        body = self.body
        if len("".join(self.criteria).encode(errors="replace")) > CRITERIA_BYTES:
            body += "".join(f"\n- {each}" for each in self.criteria if each.removeprefix(DONE_ALREADY) not in body)
        return Unit(
            id=self.id,
            title=self.title,
            status="done" if self.done else "skipped" if self.skipped else "pending",
            note="" if self.done else one_line(self.skipped, 300),
            criteria=tuple(filter(None, (one_line(each, 4000) for each in self.criteria))),
            depends_on=tuple(dict.fromkeys(self.depends_on)),
            facts={"imported_as": one_line(self.id)} if self.id else {},
            ticket=one_line(self.ticket),
            url=one_line(self.url, 2000),
            body=bodies.add(self.title, body) if body.strip() else "",
        )


class Found(NamedTuple):
    """What a reader makes of a file."""

    goal: str
    stories: list[Story]
    notes: tuple[str, ...] = ()
    """What it decided that the owner may not expect."""


def priority_of(text: str) -> float | None:
    """Of `2`, `P2` or `medium`. Lower comes first."""
    word = re.match(r"\W*(?:p?(\d{1,9}(?:\.\d{1,9})?)|([a-z]+))\b", text.lower())
    return None if word is None else float(word[1]) if word[1] else _RANKS.get(word[2])


def add_implied(stories: list[Story], pairs: Iterable[tuple[Story, str]]) -> None:
    """Dependencies that the file only implies. One that would close a circle gives way to those that it states."""
    named = {story.id: story for story in stories if story.id}
    for story, needed in pairs:
        seen, reached = set[str](), [needed]
        while reached and story.id not in seen:
            if (name := reached.pop()) not in seen and name in named:
                seen.add(name)
                reached += named[name].depends_on
        if needed in named and story.id not in seen:
            story.depends_on.append(needed)
