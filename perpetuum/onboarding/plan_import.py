"""Turns a PRD, a checklist or one of Ralph's files into a plan, with no model."""

import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.errors import Refused
from perpetuum.core.plan import MOST_OPEN_UNITS, TITLE_BYTES, PlanState, new_units, title_key
from perpetuum.core.text import one_line, printable
from perpetuum.core.work import Unit
from perpetuum.onboarding.checklist import read_markdown
from perpetuum.onboarding.prd_json import read_json
from perpetuum.onboarding.stories import Story
from perpetuum.steering.disk import decode
from perpetuum.steering.markdown import Trouble

FILE_BYTES = 1_000_000


class ImportedPlan(NamedTuple):
    units: tuple[Unit, ...]
    """In priority order, with the ids P1, P2, ..."""
    prose: str | None
    """The whole text, where it has no items and the first planning turn must find them."""
    goal: str

    def task(self, source: str) -> str:
        """A title and a paragraph are too little to judge "done" by, so the task names the whole file."""
        return self.prose or f"{self.goal}\nThe plan comes from {source}. Do what that asks for, and nothing more."


def sources_named_in(task: str) -> list[str]:
    """The file that an imported plan's task sends the agent to."""
    return re.findall(r"^The plan comes from (.+)\. Do what that asks for", task, re.MULTILINE)


def read_plan(path: Path) -> ImportedPlan:
    try:
        text = _read(path)
        is_json = path.suffix.lower() == ".json" or text.lstrip().startswith(("{", "[{", "[\n"))
        is_list = title_key(path.stem.replace("_", " ")) in ("fix plan", "todo")
        goal, stories = read_json(text) if is_json else read_markdown(text, is_list=is_list)
        units = _units(stories)
    except Trouble as trouble:
        where = f"{path}, line {trouble.line}" if trouble.line else str(path)
        raise Refused(printable(f"{where}: {trouble}. Nothing was imported.")) from None
    return ImportedPlan(units, None if units else text, one_line(goal, 2000) or "Carry out the imported plan.")


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise Trouble(f"it cannot be read ({error.strerror})") from None
    if len(data) > FILE_BYTES:
        raise Trouble(f"it has more than {FILE_BYTES:,} bytes, which is the limit. Split it")
    if not (text := decode(data).replace("\r\n", "\n").replace("\r", "\n")).strip():
        raise Trouble("it is empty")
    return text


def _units(stories: list[Story]) -> tuple[Unit, ...]:
    stories = _distinct(stories)
    if (count := sum(not story.done for story in stories)) > MOST_OPEN_UNITS:
        raise Trouble(f"it has {count:,} open items, and the limit is {MOST_OPEN_UNITS}. Split it")
    _check_dependencies(stories)
    return new_units(PlanState(), [story.unit() for story in sorted(stories, key=lambda story: story.rank)])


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
        if (first.done, first.id, first.criteria) != (story.done, story.id, story.criteria):
            raise Trouble(f"this repeats the item of line {first.line}, but differs. Remove or reword one", story.line)
    return list(found.values())


def _check_dependencies(stories: list[Story]) -> None:
    named: dict[str, Story] = {}
    for story in stories:
        if story.id and named.setdefault(story.id, story) is not story:
            raise Trouble(f"the id {story.id} is also on line {named[story.id].line}. Change one", story.line)
    for story in stories:
        if unknown := [each for each in story.depends_on if each not in named]:
            raise Trouble(f"this depends on {unknown[0]}, and no item has that id", story.line)
    try:
        TopologicalSorter({name: story.depends_on for name, story in named.items()}).prepare()
    except CycleError as error:
        circle = error.args[1]
        raise Trouble(f"the dependencies form a circle: {' → '.join(circle)}", named[circle[0]].line) from None
