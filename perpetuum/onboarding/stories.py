"""An item as an imported file states it."""

import re
from dataclasses import dataclass, field

from perpetuum.core.text import one_line
from perpetuum.core.work import Unit

UNRANKED = float("inf")
_RANKS = {
    "critical": 0,
    "urgent": 0,
    "highest": 0,
    "high": 1,
    "must": 1,
    "medium": 2,
    "normal": 2,
    "should": 2,
    "low": 3,
    "could": 3,
    "lowest": 4,
    "optional": 4,
}


@dataclass
class Story:
    title: str
    line: int | None
    id: str = ""
    done: bool = False
    priority: float | None = None
    group: str = ""
    description: str = ""
    criteria: list[str] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)

    @property
    def rank(self) -> float:
        return UNRANKED if self.priority is None else self.priority

    def unit(self) -> Unit:
        facts = {"imported_as": self.id, "description": one_line(self.description, 4000)}
        return Unit(
            id=self.id,
            title=self.title,
            status="done" if self.done else "pending",
            criteria=tuple(filter(None, (one_line(each, 4000) for each in self.criteria))),
            depends_on=tuple(self.depends_on),
            facts={key: value for key, value in facts.items() if value},
        )


def priority_of(text: str) -> float | None:
    """Of `2`, `P2` or `medium`. Lower comes first."""
    word = re.match(r"\W*(?:p?(\d{1,9}(?:\.\d{1,9})?)|([a-z]+))\b", text.lower())
    return None if word is None else float(word[1]) if word[1] else _RANKS.get(word[2])
