"""The boxes of a Markdown list, where numbers such as 2.1 make tasks of their own, as in Kiro's tasks.md."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from perpetuum.onboarding.stories import Story, add_implied
from perpetuum.steering.markdown import Item, Line, items

_NUMBER = re.compile(r"[*_]*(\d{1,4}(?:\.\d{1,4})*)(?:[.):][*_]*\s|[*_]*[.):]?\s)")
_STAR = re.compile(r"\[[ xX~-]?\]\\?\*\s")
_UNDER_WAY = re.compile(r"\[[-~]\](?!\()\s*")
_KIRO = re.compile(r"(?im)^\s*[-*+] [_*]+Requirements?:[^\n]*\d")
_NEEDS = re.compile(r"(?i)[*_]*(?:depends(?: on)?|dependencies|blocked by)[*_]*:[*_]*((?:[\s,]|and|tasks?|[\d.])+)")
_OPTIONAL = " (optional)"


@dataclass
class Task:
    item: Item
    group: str = ""
    context: tuple[Line, ...] = ()
    """What the tasks above it say themselves."""


def is_kiros(text: str) -> bool:
    return bool(_KIRO.search(text) or _STAR.search(text))


def read_kiros_boxes(lines: list[Line]) -> None:
    """[-] is a task under way, [~] one in the queue, and a star after the box makes it optional."""
    for line in (each for each in lines if each.bullet):
        if under_way := _UNDER_WAY.match(line.text):
            line.ticked, line.text = False, line.text[under_way.end() :]
        if line.ticked is not None and _STAR.search(line.visible):
            line.text = line.text.lstrip("\\").removeprefix("*").strip() + _OPTIONAL


def is_optional(line: Line) -> bool:
    return line.text.endswith(_OPTIONAL) and bool(_STAR.search(line.visible))


def number_of(line: Line) -> str:
    found = _NUMBER.match(line.text) if line.ticked is not None else None
    return found[1] if found else ""


def tasks_in(found: list[Item], group: str = "", context: tuple[Line, ...] = ()) -> list[Task]:
    """A line without a box only groups the boxes, or a paragraph the bullets, under it."""
    tasks = []
    for item in _nested(found):
        head, below = item.head, items(item.lines[1:])
        parts = [each for each in below if _is_part(each.head, head)]
        unfinished = [each for each in parts if any(line.ticked is False for line in each.lines)]
        if head.ticked is None and (any(line.ticked is not None for line in item.lines) or not head.bullet):
            tasks += tasks_in(below, head.text.strip("*_: "), context)
        elif unfinished:
            ticked_off = head.ticked and all(_only_options_are_open(each) for each in unfinished)
            own_tasks = unfinished if ticked_off else parts
            rest = [head, *(line for each in below if each not in own_tasks for line in each.lines)]
            tasks += [Task(Item(rest), group, context)] if ticked_off else []
            tasks += tasks_in(own_tasks, head.text.strip("*_: "), (*context, *rest))
        else:
            tasks.append(Task(item, group, context))
    return tasks


def link(stories: list[Story], text: str, *, in_order: bool) -> None:
    """By their own "Depends on" lines, else by the file's waves, else each after the one before if `in_order`."""
    for story in stories:
        story.id = story.id or f"line {story.line}"

    def meant(number: str) -> list[Story]:
        return [s for s in stories if f"{s.number}.".startswith(f"{number}.") or number.startswith(f"{s.number}.")]

    stated = [
        (story, each.id)
        for story in stories
        for needs in filter(None, map(_NEEDS.match, story.criteria))
        for number in re.findall(r"\d+(?:\.\d+)*", needs[1])
        for each in meant(number)
    ]
    waves = [[each for number in wave for each in meant(number)] for wave in _waves(text)]
    if in_order and not (waves or stated):
        waves = [[story] for story in stories]
    implied, before = list(stated), list[Story]()
    for wave in waves:
        implied += [(story, each.id) for story in wave for each in before]
        before = [each for each in wave if each.open and not each.optional] or before
    for at, story in enumerate(stories if waves else ()):
        if not any(story in wave for wave in waves):  # Such as a checkpoint.
            implied += [(story, each.id) for each in stories[:at] if each.open and not each.optional]
    add_implied(stories, (pair for pair in implied if pair[0].open))


def _waves(text: str) -> list[list[str]]:
    if start := re.search(r'\{\s*"waves"', text):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            waves = json.JSONDecoder().raw_decode(text, start.start())[0]["waves"]
            return [[str(each) for each in (wave["tasks"] if isinstance(wave, dict) else wave)] for wave in waves]
    return []


def _nested(found: list[Item]) -> list[Item]:
    """2.1 is part of 2, even where it is not indented."""
    nested: list[Item] = []
    for item in found:
        if nested and number_of(item.head).startswith(f"{number_of(nested[-1].head)}."):
            nested[-1].lines += [replace(line, indent=line.indent + 2) for line in item.lines]
        else:
            nested.append(Item(list(item.lines)))
    return nested


def _is_part(line: Line, whole: Line) -> bool:
    return is_optional(line) or ("." in number_of(line) and whole.ticked is not None)


def _only_options_are_open(item: Item) -> bool:
    return is_optional(item.head) or all(line.ticked is not False or is_optional(line) for line in item.lines)
