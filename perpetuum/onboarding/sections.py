"""A Markdown plan by its headings, and what each heading says of the lines under it."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field

from perpetuum.core.text import words
from perpetuum.onboarding.stories import priority_of
from perpetuum.steering.markdown import Line

STORY = re.compile(
    r"(?i)[*_\s]*(?:\d+[.)]\s+)?(?:\[(?P<box>[ x]?)\]\s*)?"
    r"(?:(?P<id>(?:US|FR|REQ)[- ]?\d+|(?:(?:user )?story|task|ticket)[- ]#?\d+(?:\.\d+)*)[*_]*\s*[-–—:.]?[*_]*\s+)?"
    r"(?P<title>.+?)[*_]*"
)
FIELD = re.compile(r"(?i)[*_]*(description|priority|status|depends on|acceptance criteria)[*_]*(?::[*_]*|$)\s*(.*)")
DONE = re.compile(r"(\d+ )*(recently |already )?(done|completed?|finished|shipped)( items| tasks| work)?( \d+)*")
WORK = re.compile(
    r"(\d+ )*((open|remaining|priority|current|next) )?"
    r"(to ?dos?|tasks|items|work|pending|backlog|plan|checklist|in progress|(functional )?requirements|user stories)"
)
REMARKS = re.compile(r"(\d+ )*(notes?|learnings|context|background|overview|references|(\w+ )?rules|how .*)")
_EXCLUDED = re.compile(r"(\d+ )*(non goals|open questions|out of scope|won t (do|fix|have))\b.*")
_PRIORITY = re.compile(r"(?:priority |p)(\d+)\b|(\w+) (?:priority|have)\b|priority (\w+)|([a-z]+)$")
_STRUCK = re.compile(r"(?:[\W_]{0,9}?(?:[A-Za-z]{0,6}[- ]?\d[\d.]*+[a-z]?|\[[^\]]*\])){0,3}?[\W_]*?~~.+~~")
_DROPPED = re.compile(r"(?i)[(\[](dropped|cancell?ed|abandoned|obsolete|won['’]?t (?:do|fix))[)\]]\W*$")


@dataclass
class Section:
    heading: Line | None
    parents: list[Line]
    lines: list[Line] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The innermost first."""
        return [words(line.text) for line in (self.heading, *reversed(self.parents)) if line]


def sections_of(lines: list[Line]) -> list[Section]:
    """Without those that hold no work, such as Non-Goals."""
    _promote_labels(lines)
    return [each for each in _sections(lines) if not any(map(_EXCLUDED.fullmatch, each.names))]


def _promote_labels(lines: list[Line]) -> None:
    """A line such as **High priority** or Completed: does the work of a heading."""
    in_story = False
    for line in lines:
        in_story = _named_story(line) if line.level else in_story
        if line.text.endswith(("**", ":")) and not (line.level or line.bullet or line.indent or in_story):
            name = words(line.text)
            if DONE.fullmatch(name) or _EXCLUDED.fullmatch(name) or _rank(name) is not None:
                line.level = 6


def _sections(lines: list[Line]) -> list[Section]:
    """A story keeps the headings under it."""
    sections = [Section(None, [])]
    for line in lines:
        last = sections[-1]
        inside = last.heading and _named_story(last.heading) and line.level > last.heading.level
        if not line.level or ((inside or _is_criteria(line, last)) and not _named_story(line)):
            last.lines.append(line)
        else:
            above = [each for each in (*last.parents, last.heading) if each and each.level < line.level]
            sections.append(Section(line, above))
    return sections


def _named_story(heading: Line) -> bool:
    found = STORY.fullmatch(heading.text)
    return bool(found and (found["id"] or found["box"] is not None))


def _is_criteria(line: Line, section: Section) -> bool:
    """Under the document's own title, criteria belong to no story."""
    under_story = section.heading is not None and bool(section.parents) and not 0 < line.level <= section.heading.level
    label = FIELD.fullmatch(line.text)
    return bool(under_story and label and label[1].lower() == "acceptance criteria" and not line.indent)


def is_story(section: Section) -> bool:
    heading = section.heading
    return bool(heading and (_named_story(heading) or any(_is_criteria(line, section) for line in section.lines)))


def is_named_as_work(section: Section) -> bool:
    named = any(WORK.fullmatch(name) or DONE.fullmatch(name) for name in section.names[:1])
    return named or priority_under(section) is not None


def under_done(section: Section) -> bool:
    return any(map(DONE.fullmatch, section.names))


def priority_under(section: Section) -> float | None:
    ranks = (rank for rank in map(_rank, section.names) if rank is not None)
    return next(ranks, -1 if "in progress" in section.names else None)


def _rank(name: str) -> float | None:
    found = _PRIORITY.match(name)
    return priority_of(next(filter(None, found.groups()))) if found else None


def name_of(section: Section) -> str:
    return section.heading.text.strip("*_: ") if section.heading else ""


def as_written(lines: Iterable[Line]) -> str:
    return textwrap.dedent("\n".join(line.raw for line in lines)).strip("\n").rstrip()


def is_closed(title: str) -> bool:
    return bool(_STRUCK.match(title) or _DROPPED.search(title))
