"""Turns a PRD, a checklist or another tool's tasks into a plan, with no model."""

import json
import re
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.errors import Refused
from perpetuum.core.plan import MOST_OPEN_UNITS, TITLE_BYTES, PlanState, new_units, title_key
from perpetuum.core.text import count_of, one_line, printable
from perpetuum.core.work import Unit
from perpetuum.onboarding.beads import are_beads, read_beads
from perpetuum.onboarding.checklist import read_markdown
from perpetuum.onboarding.issue_list import read_issue_list
from perpetuum.onboarding.json_fields import parse_values
from perpetuum.onboarding.prd_json import read_stories
from perpetuum.onboarding.stories import Found, Story
from perpetuum.onboarding.ticket_json import are_tickets
from perpetuum.steering.disk import decode
from perpetuum.steering.markdown import Trouble
from perpetuum.store.bodies import Bodies

FILE_BYTES = 1_000_000
JSON_BYTES = 20_000_000
"""A tracker's file keeps all that was ever closed."""
_JSON = (".json", ".jsonl", ".ndjson")
NOTES_SHOWN = 10


class ImportedPlan(NamedTuple):
    units: tuple[Unit, ...]
    """In priority order, with the ids P1, P2, ..."""
    prose: str | None
    """The whole text, where it has no items and the first planning turn must find them."""
    goal: str
    bodies: Bodies
    notes: tuple[str, ...]

    def task(self, source: str) -> str:
        """A title and a paragraph are too little to judge "done" by, so the task names the whole file."""
        return self.prose or f"{self.goal}\nThe plan comes from {source}. Do what that asks for, and nothing more."


def sources_named_in(task: str) -> list[str]:
    """The file that an imported plan's task sends the agent to."""
    return re.findall(r"^The plan comes from (.+)\. Do what that asks for", task, re.MULTILINE)


def read_plan(path: Path, text: str | None = None) -> ImportedPlan:
    """With `text`, the path only names it."""
    bodies = Bodies()
    try:
        text = _read(path) if text is None else text
        goal, stories, notes = _found(path, text)
        stories = _distinct(stories)
        _check_dependencies(stories)
        notes = (*_hold_back(stories), *notes)
        units = _units(stories, bodies)
    except Trouble as trouble:
        where = f"{path}, line {trouble.line}" if trouble.line else str(path)
        raise Refused(printable(f"{where}: {trouble}. Nothing was imported.")) from None
    if optional := sum(story.open and story.optional for story in stories):
        notes = (
            f"Optional, and so last: {count_of(optional, 'item')}. To leave one out, delete it in plan.md.",
            *notes,
        )
    more = [f"And {count_of(len(notes) - NOTES_SHOWN, 'more note')}."] if len(notes) > NOTES_SHOWN else []
    shown = (*(one_line(note, 400) for note in notes[:NOTES_SHOWN]), *more)
    goal = one_line(goal, 2000) or "Carry out the imported plan."
    return ImportedPlan(units, None if units else text, goal, bodies, shown)


def _found(path: Path, text: str) -> Found:
    if path.suffix.lower() not in _JSON and not re.match(r"\s*(\{|\[\s*\{|\[\n)", text):
        is_list = title_key(path.stem.replace("_", " ")) in ("fix plan", "todo")
        return read_markdown(text, is_list=is_list, is_kiros=".kiro" in path.parts and path.stem == "tasks")
    values = parse_values(text)
    in_lines = len(values) > 1 or path.suffix.lower() in _JSON[1:]
    if are_tickets(values):
        return read_issue_list(values)
    if are_beads(values, one_a_line=in_lines):
        return read_beads(values)
    return read_stories(values if in_lines else values[0], _current_tag(path))


def _current_tag(path: Path) -> str:
    """Task Master's, from .taskmaster/state.json."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((path.parent.parent / "state.json").read_bytes())["currentTag"])
    return ""


def _read(path: Path) -> str:
    most = JSON_BYTES if path.suffix.lower() in _JSON else FILE_BYTES
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise Trouble(f"it cannot be read ({error.strerror})") from None
    if len(data) > most:
        raise Trouble(f"it has more than {most:,} bytes, which is the limit. Split it")
    if not (text := decode(data).replace("\r\n", "\n").replace("\r", "\n")).strip():
        raise Trouble("it is empty")
    return text


def _units(stories: list[Story], bodies: Bodies) -> tuple[Unit, ...]:
    if (count := sum(story.open for story in stories)) > MOST_OPEN_UNITS:
        raise Trouble(f"it has {count:,} open items, and the limit is {MOST_OPEN_UNITS}. Split it")
    return new_units(PlanState(), [story.unit(bodies) for story in sorted(stories, key=lambda story: story.rank)])


def _hold_back(stories: list[Story]) -> list[str]:
    """A skipped item releases what depends on it, which is wrong for one that is only put off."""
    waiting = [story for story in stories if story.put_off and not story.done]
    for cause in waiting:
        for story in (each for each in stories if each.open and cause.id in each.depends_on):
            story.skipped = f"It depends on {cause.id}, which is skipped for now."
            waiting.append(story)
    return [f"Skipped {story.id} {one_line(story.title, 80)}. {story.skipped}" for story in waiting]


def _distinct(stories: list[Story]) -> list[Story]:
    """The same words under two headings are two items, and each takes its heading into its title."""
    groups: dict[str, set[str]] = {}
    for story in stories:
        groups.setdefault(title_key(story.title), set()).add(story.group)
    found: dict[str, Story] = {}
    for story in stories:
        if len(groups[title_key(story.title)]) > 1 and story.group:
            story.title = f"{story.group}: {story.title}"
        if len(story.title.encode()) > TITLE_BYTES:
            raise Trouble(f"a title has at most {TITLE_BYTES:,} bytes. Put the detail in criteria", story.line)
        first = found.setdefault(title_key(story.title), story)
        if (first.done, first.id, first.criteria, first.body) != (story.done, story.id, story.criteria, story.body):
            raise Trouble(f"this repeats the item of line {first.line}, but differs. Remove or reword one", story.line)
    return list(found.values())


def _check_dependencies(stories: list[Story]) -> None:
    named: dict[str, Story] = {}
    for story in stories:
        if story.id and named.setdefault(story.id, story) is not story:
            raise Trouble(f"the id {story.id} is also on line {named[story.id].line}. Change one", story.line)
    for story in stories:
        if story.open and (unknown := [each for each in story.depends_on if each not in named]):
            raise Trouble(f"this depends on {unknown[0]}, and no item has that id. Add it, or remove that", story.line)
        story.depends_on = [each for each in story.depends_on if each in named]
    try:
        TopologicalSorter({name: story.depends_on for name, story in named.items() if story.open}).prepare()
    except CycleError as error:
        circle = error.args[1]
        raise Trouble(
            f"the dependencies form a circle: {' → '.join(circle)}. Remove one", named[circle[0]].line
        ) from None
