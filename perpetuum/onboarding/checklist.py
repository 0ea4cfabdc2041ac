"""A Markdown PRD with a heading for each story, a checklist, Kiro's tasks.md or Ralph's fix_plan.md."""

import re
from collections.abc import Iterable
from itertools import takewhile

from perpetuum.core.text import words
from perpetuum.onboarding import outline
from perpetuum.onboarding.phases import weigh_prose
from perpetuum.onboarding.sections import (
    DONE,
    FIELD,
    REMARKS,
    STORY,
    WORK,
    Section,
    as_written,
    is_closed,
    is_named_as_work,
    is_story,
    name_of,
    priority_under,
    sections_of,
    under_done,
)
from perpetuum.onboarding.stories import DONE_ALREADY, MEDIUM, Found, Story, priority_of
from perpetuum.steering.markdown import Item, Line, Trouble, items, scan
from perpetuum.steering.plan import stated_after

_RANK = r"p\d|critical|urgent|high|medium|low"
_TAG = re.compile(
    rf"(?i)^[*_]*({_RANK})(?: priority)?[*_]*\s*[:–—]|[\[(](?:priority:? *)?({_RANK}|(?<=[: ])\d+)(?: priority)?[\])]"
)
_CRITERION = re.compile(r"(?i)[*_]*acceptance(?: criteria)?[*_]*(?::[*_]*|$)\s*")
_NOTHING = re.compile(
    r"(none|nothing|n a|tbd|empty|no( \w+)? (items|tasks|work|bugs|issues|blockers))"
    r"( (yet|so far|currently|left|here|pending|remaining|open|known|(for|right) now|at (the moment|this time)))*"
    r"|\W*"
)
_ODD_BOX = re.compile(r"\[[^\w\s]\](?!\()")


def read_markdown(text: str, *, is_list: bool = False, is_kiros: bool = False) -> Found:
    """`is_list`: the file's name says that its bullets are work, whatever prose stands around them."""
    lines = scan(re.sub(r"\A---\n(?:\w.*:.*\n(?:[ -] .*\n)*)+---\n", lambda front: "\n" * front[0].count("\n"), text))
    if is_kiros := is_kiros or outline.is_kiros(text):
        outline.read_kiros_boxes(lines)
    sections = sections_of(lines)
    boxes = any(line.ticked is not None for section in sections for line in section.lines)
    told = any(is_story(section) for section in sections)
    only_list = all(line.bullet or line.indent or line.level for line in lines if line.text)
    only_list = only_list and sum(bool(line.level) for line in lines) < 2
    found: list[list[Story]] = []
    for section in sections:
        named = is_named_as_work(section)
        named = named or (is_list and not boxes and not REMARKS.fullmatch(next(iter(section.names), "")))
        # Beside stories, a list of requirements says the same again. Beside boxes, a bullet elsewhere is a remark.
        plain = not told and (named or (only_list and not boxes))
        found.append([_told(section)] if is_story(section) else _listed(section, lines, plain=plain))
    notes = weigh_prose(sections, found) if any(found) else ()
    stories = [story for each in found for story in each]
    if not told and all(priority_under(section) is None for section in sections):
        for story in stories:  # A lone tag then moves only its own item, and only if it is above or below the usual.
            story.priority = MEDIUM if story.priority is None else story.priority
    _link(stories, text, is_kiros=is_kiros)
    _follow_marks(stories)
    return Found(_goal(sections), stories, notes)


def _link(stories: list[Story], text: str, *, is_kiros: bool) -> None:
    """Numbers that start again under each heading name no one item."""
    numbers = [story.number for story in stories if story.number]
    if len(set(numbers)) == len(numbers):
        outline.link([story for story in stories if story.number], text, in_order=is_kiros)
    elif is_kiros:
        for place, story in enumerate(stories, 1):
            story.number = str(place)
        outline.link(stories, "", in_order=True)


def _follow_marks(stories: list[Story]) -> None:
    """As plan.md writes them. P2 is the item that starts with that id, or else the second."""
    named = {f"P{place}": story for place, story in enumerate(stories, 1)}
    named |= {lead[1].upper(): story for story in stories if (lead := re.match(r"([\w.-]+): ", story.title))}
    named |= {story.id: story for story in stories if story.id}
    for story in stories:
        story.title, after = stated_after(story.title) if "(after " in story.title else (story.title, [])
        for name in map(str.upper, after):
            if name in named:
                named[name].id = named[name].id or name
            story.depends_on.append(named[name].id if name in named else name)


def _told(section: Section) -> Story:
    assert section.heading
    found = STORY.fullmatch(section.heading.text)
    assert found
    story = Story(
        found["title"], section.heading.number, id=(found["id"] or "").upper(), priority=priority_under(section)
    )
    story.group, ticks, status = story.id, [], None
    for item in items(section.lines):
        label = FIELD.fullmatch(item.parts[0])
        if label and label[1].lower() == "status":
            status = bool(DONE.fullmatch(words(label[2])))
        elif label:
            _set_field(story, label[1].lower(), label[2], item.head)
        story.criteria += _parts(item)[1 if label or not item.head.bullet else 0 :]
        ticks += [line.ticked for line in item.lines if line.ticked is not None]
    if found["box"] is not None:
        status = bool(found["box"].strip())
    ticked = under_done(section) or "✅" in story.title or (bool(ticks) and all(ticks))
    story.done = (ticked if status is None else status) or is_closed(section.heading.text)
    story.criteria = [each.removeprefix(DONE_ALREADY) for each in story.criteria] if story.done else story.criteria
    story.body = as_written(section.lines) if _says_more(section.lines) else ""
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
    elif value and name != "description":
        story.criteria.append(value)


def _listed(section: Section, lines: list[Line], *, plain: bool) -> list[Story]:
    stories, done, heading = [], under_done(section), name_of(section)
    group = "" if done or priority_under(section) is not None or WORK.fullmatch(words(heading)) else heading
    for task in outline.tasks_in(items(section.lines)):
        item, head = task.item, task.item.head
        if head.bullet and _ODD_BOX.match(head.text):
            raise Trouble(f"{head.text[:3]} could mean finished or not. Write [x] or [ ]", head.number)
        if (head.ticked is None and not (plain and head.bullet)) or _is_placeholder(item):
            continue
        if done and head.ticked is False and not is_closed(head.text):
            raise Trouble(f"this item is under '{heading}' and has no tick. Tick it or move it", head.number)
        if head.ticked and (unticked := [n for n in item.lines if n.ticked is False and not is_closed(n.text)]):
            raise Trouble("this is open, but the item above it is ticked. Tick both or neither", unticked[0].number)
        title, *details = _parts(_labels_apart(item))
        title = title.removeprefix(DONE_ALREADY) if head.ticked else title
        finished = done or bool(head.ticked) or is_closed(title) or (head.ticked is None and "✅" in title)
        tag = _TAG.search(title)
        priority = priority_of(tag[1] or tag[2]) if tag else priority_under(section)
        story = Story(title, head.number, done=finished, priority=priority, group=task.group or group)
        story.number, story.optional = outline.number_of(head), any(map(outline.is_optional, (*task.context, head)))
        for detail in (each.removeprefix(DONE_ALREADY) for each in details) if finished else details:
            label = FIELD.fullmatch(detail)
            if label and label[1].lower() in ("priority", "description"):
                _set_field(story, label[1].lower(), label[2], head)
            else:
                story.criteria.append(_CRITERION.sub("", detail, count=1) if _CRITERION.match(detail) else detail)
        own, context = _with_fences(item.lines, lines), _with_fences(task.context, lines)
        texts = (as_written(own[1:]) * _says_more(own[1:]), context and f"It is a part of:\n{as_written(context)}")
        story.body = "\n\n".join(text for text in texts if text)
        stories.append(story)
    return stories


def _is_placeholder(item: Item) -> bool:
    said = re.split(r" [-–—(]", item.head.text)[0]  # As in "None - all done".
    return len(item.lines) == 1 and bool(_NOTHING.fullmatch(words(said.replace("_", " "))))


def _parts(item: Item) -> list[str]:
    """With their ticks."""
    heads = [item.head, *(line for line in item.lines[1:] if line.bullet)]
    return [DONE_ALREADY * bool(line.ticked) + part for line, part in zip(heads, item.parts, strict=True)]


def _with_fences(own: Iterable[Line], lines: list[Line]) -> list[Line]:
    """Each of `own`, and the code and blank lines that follow it."""
    found = []
    for line in own:
        following = (lines[at] for at in range(line.number, len(lines)))
        found += [line, *takewhile(lambda each: not each.visible.strip(), following)]
    return found


def _says_more(lines: list[Line]) -> bool:
    """Than a flat list of criteria can hold."""
    for above, line in zip([None, *lines], lines, strict=False):
        label = FIELD.fullmatch(line.text)
        if (label and label[1].lower() == "description") or re.match(r"\s*(```|~~~)", line.hidden):
            return True
        if line.text and not (line.bullet or label or (above and above.text and line.indent)):
            return True
    return len({line.indent for line in lines if line.bullet}) > 1


def _labels_apart(item: Item) -> Item:
    """A labelled line under an item is a detail of it, and not the rest of its title."""
    labelled = (line for line in item.lines if FIELD.fullmatch(line.text) or _CRITERION.match(line.text))
    for line in labelled:
        line.bullet = True
    return item


def _goal(sections: list[Section]) -> str:
    """The title, and the first paragraph if the document opens with one."""
    title = next((each.heading.text for each in sections if each.heading and each.heading.level == 1), "")
    paragraph: list[str] = []
    for line in (line for section in sections[:3] if not is_story(section) for line in section.lines):
        if line.bullet or (paragraph and not line.text):
            break
        paragraph += [line.text.removeprefix("> ")] if line.text and not line.text.startswith("|") else []
    return ": ".join(filter(None, [title, " ".join(paragraph)]))
