"""A Markdown PRD with a heading for each story, a checklist, or Ralph's fix_plan.md."""

import re
from dataclasses import dataclass, field

from perpetuum.core.text import words
from perpetuum.onboarding.stories import Story, priority_of
from perpetuum.steering.markdown import Item, Line, Trouble, items, scan

_STORY = re.compile(
    r"(?i)[*_\s]*(?:\d+[.)]\s+)?(?:\[(?P<box>[ x]?)\]\s*)?"
    r"(?:(?P<id>(?:US|FR|REQ)[- ]?\d+|(?:(?:user )?story|task|ticket)[- ]#?\d+(?:\.\d+)*)[*_]*\s*[-–—:.]?[*_]*\s+)?"
    r"(?P<title>.+?)[*_]*"
)
_FIELD = re.compile(r"(?i)[*_]*(description|priority|status|depends on|acceptance criteria)[*_]*(?::[*_]*|$)\s*(.*)")
_DONE = re.compile(r"(\d+ )*(recently |already )?(done|completed?|finished|shipped)( items| tasks| work)?( \d+)*")
_WORK = re.compile(
    r"(\d+ )*((open|remaining|priority|current|next) )?"
    r"(to ?dos?|tasks|items|work|pending|backlog|plan|checklist|in progress|(functional )?requirements|user stories)"
)
_REMARKS = re.compile(r"(\d+ )*(notes?|learnings|context|background|overview|references|(\w+ )?rules|how .*)")
_EXCLUDED = re.compile(r"(\d+ )*(non goals|open questions|out of scope|won t (do|fix|have))\b.*")
_PRIORITY = re.compile(r"(?:priority |p)(\d+)\b|(\w+) (?:priority|have)\b|priority (\w+)|([a-z]+)$")
_RANK = r"p\d|critical|urgent|high|medium|low"
_TAG = re.compile(
    rf"(?i)^[*_]*({_RANK})(?: priority)?[*_]*\s*[:–—]|[\[(](?:priority:? *)?({_RANK}|(?<=[: ])\d+)(?: priority)?[\])]"
)
_CRITERION = re.compile(r"(?i)[*_]*acceptance(?: criteria)?[*_]*(?::[*_]*|$)\s*")
_STRUCK = re.compile(r"~~.+~~")
_ODD_BOX = re.compile(r"\[[^\w\s]\](?!\()")


@dataclass
class Section:
    heading: Line | None
    parents: list[Line]
    lines: list[Line] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The innermost first."""
        return [words(line.text) for line in (self.heading, *reversed(self.parents)) if line]


def read_markdown(text: str, *, is_list: bool = False) -> tuple[str, list[Story]]:
    """`is_list`: the file's name says that its bullets are work, whatever prose stands around them."""
    lines = scan(re.sub(r"\A---\n(?:\w.*:.*\n(?:[ -] .*\n)*)+---\n", lambda front: "\n" * front[0].count("\n"), text))
    _promote_labels(lines)
    sections = [each for each in _sections(lines) if not any(map(_EXCLUDED.fullmatch, each.names))]
    boxes = any(line.ticked is not None for section in sections for line in section.lines)
    told = any(_is_story(section) for section in sections)
    only_list = all(line.bullet or line.indent or line.level for line in lines if line.text)
    only_list = only_list and sum(bool(line.level) for line in lines) < 2
    stories: list[Story] = []
    for section in sections:
        named = any(_WORK.fullmatch(name) or _DONE.fullmatch(name) for name in section.names[:1])
        named = named or _priority(section) is not None
        named = named or (is_list and not boxes and not _REMARKS.fullmatch(next(iter(section.names), "")))
        if _is_story(section):
            stories.append(_told(section))
        else:
            # Beside stories, a list of requirements says the same again. Beside boxes, a bullet elsewhere is a remark.
            stories += _listed(section, plain=not told and (named or (only_list and not boxes)))
    return _goal(sections), stories


def _promote_labels(lines: list[Line]) -> None:
    """A line such as **High priority** or Completed: does the work of a heading."""
    in_story = False
    for line in lines:
        in_story = _named_story(line) if line.level else in_story
        if line.text.endswith(("**", ":")) and not (line.level or line.bullet or line.indent or in_story):
            name = words(line.text)
            if _DONE.fullmatch(name) or _EXCLUDED.fullmatch(name) or _rank(name) is not None:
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
    found = _STORY.fullmatch(heading.text)
    return bool(found and (found["id"] or found["box"] is not None))


def _is_criteria(line: Line, section: Section) -> bool:
    """Under the document's own title, criteria belong to no story."""
    under_story = section.heading is not None and bool(section.parents) and not 0 < line.level <= section.heading.level
    label = _FIELD.fullmatch(line.text)
    return bool(under_story and label and label[1].lower() == "acceptance criteria" and not line.indent)


def _is_story(section: Section) -> bool:
    heading = section.heading
    return bool(heading and (_named_story(heading) or any(_is_criteria(line, section) for line in section.lines)))


def _told(section: Section) -> Story:
    assert section.heading
    found = _STORY.fullmatch(section.heading.text)
    assert found
    story = Story(found["title"], section.heading.number, id=(found["id"] or "").upper(), priority=_priority(section))
    story.group, ticks, status = story.id, [], None
    for item in items(section.lines):
        label = _FIELD.fullmatch(item.parts[0])
        if label and label[1].lower() == "status":
            status = bool(_DONE.fullmatch(words(label[2])))
        elif label:
            _set_field(story, label[1].lower(), label[2], item.head)
        elif not item.head.bullet:
            story.description += f" {item.parts[0]}"
        story.criteria += item.parts[1 if label or not item.head.bullet else 0 :]
        ticks += [line.ticked for line in item.lines if line.ticked is not None]
    if found["box"] is not None:
        status = bool(found["box"].strip())
    ticked = _under_done(section) or "✅" in story.title or (bool(ticks) and all(ticks))
    story.done = ticked if status is None else status
    return story


def _set_field(story: Story, name: str, value: str, line: Line) -> None:
    if name == "priority":
        story.priority = priority_of(value)
        if story.priority is None:
            raise Trouble(
                f"the priority {value[:40]!r} is unclear. Write a number, or high, medium or low", line.number
            )
    elif name == "depends on":
        names = (each.strip(" .*`").upper() for each in re.split(r",| and ", value))
        story.depends_on = [each for each in names if each not in ("", "NONE", "-", "N/A")]
    elif name == "description":
        story.description += f" {value}"
    elif value:
        story.criteria.append(value)


def _listed(section: Section, plain: bool) -> list[Story]:
    stories, done = [], _under_done(section)
    heading = section.heading.text.strip("*_: ") if section.heading else ""
    group = "" if done or _priority(section) is not None or _WORK.fullmatch(words(heading)) else heading
    for item, parent in _tasks(items(section.lines)):
        head = item.head
        if head.bullet and _ODD_BOX.match(head.text):
            raise Trouble(f"{head.text[:3]} could mean finished or not. Write [x] or [ ]", head.number)
        if head.ticked is None and not (plain and head.bullet):
            continue
        if done and head.ticked is False:
            raise Trouble(f"this item is under '{heading}' and has no tick. Tick it or move it", head.number)
        if head.ticked and (unticked := [line for line in item.lines if line.ticked is False]):
            raise Trouble("this is open, but the item above it is ticked. Tick both or neither", unticked[0].number)
        title, *details = _labels_apart(item).parts
        finished = done or bool(head.ticked or _STRUCK.match(title)) or (head.ticked is None and "✅" in title)
        tag = _TAG.search(title)
        priority = priority_of(tag[1] or tag[2]) if tag else _priority(section)
        story = Story(title, head.number, done=finished, priority=priority, group=parent or group)
        for detail in details:
            label = _FIELD.fullmatch(detail)
            if label and label[1].lower() in ("priority", "description"):
                _set_field(story, label[1].lower(), label[2], head)
            else:
                story.criteria.append(_CRITERION.sub("", detail, count=1) if _CRITERION.match(detail) else detail)
        stories.append(story)
    return stories


def _labels_apart(item: Item) -> Item:
    """A labelled line under an item is a detail of it, and not the rest of its title."""
    labelled = (line for line in item.lines if _FIELD.fullmatch(line.text) or _CRITERION.match(line.text))
    for line in labelled:
        line.bullet = True
    return item


def _tasks(found: list[Item], parent: str = "") -> list[tuple[Item, str]]:
    """A line without a box only groups the boxes, or a paragraph the bullets, under it."""
    tasks = []
    for item in found:
        boxes_below = any(line.ticked is not None for line in item.lines[1:])
        if item.head.ticked is None and (boxes_below or not item.head.bullet):
            tasks += _tasks(items(item.lines[1:]), item.head.text.strip("*_: "))
        else:
            tasks.append((item, parent))
    return tasks


def _under_done(section: Section) -> bool:
    return any(map(_DONE.fullmatch, section.names))


def _priority(section: Section) -> float | None:
    ranks = (rank for rank in map(_rank, section.names) if rank is not None)
    return next(ranks, -1 if "in progress" in section.names else None)


def _rank(name: str) -> float | None:
    found = _PRIORITY.match(name)
    return priority_of(next(filter(None, found.groups()))) if found else None


def _goal(sections: list[Section]) -> str:
    """The title, and the first paragraph if the document opens with one."""
    title = next((each.heading.text for each in sections if each.heading and each.heading.level == 1), "")
    paragraph: list[str] = []
    for line in (line for section in sections[:3] if not _is_story(section) for line in section.lines):
        if line.bullet or (paragraph and not line.text):
            break
        paragraph += [line.text.removeprefix("> ")] if line.text and not line.text.startswith("|") else []
    return ": ".join(filter(None, [title, " ".join(paragraph)]))
