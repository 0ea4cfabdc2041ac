"""Ralph's prd.json, Task Master's tasks.json, or a bare list of features."""

import re
from collections.abc import Iterator
from typing import Any

from perpetuum.onboarding.json_fields import Fields, plain
from perpetuum.onboarding.stories import DONE_ALREADY, Found, Story, add_implied, priority_of
from perpetuum.steering.markdown import Trouble

_FINISHED = {"true", "yes", "1", "done", "complete", "completed", "passed", "closed"}
_UNFINISHED = {"false", "no", "0", "", "open", "todo", "pending", "inprogress", "notstarted", "blocked", "failed"}
_UNFINISHED |= {"review", "inreview"}
_DROPPED = {"cancelled", "canceled", "skipped", "wontdo"}
_PUT_OFF = {"deferred"}
_LISTS = ("userstories", "stories", "tasks", "features")
_STATUS = ("passes", "done", "completed", "status")
_CRITERIA = ("acceptancecriteria", "criteria", "acceptance", "steps")
_DEPENDENCIES = ("dependson", "dependencies", "blockedby")
_NO_PROSE = {"id", "title", "name", "priority", "subtasks", "expansionprompt", *_STATUS, *_CRITERIA, *_DEPENDENCIES}
_BOOKKEEPING = re.compile(r"(created|updated|completed|started)at|parent(task)?id|complexity|recommendedsubtasks")


def read_stories(top: Any, current_tag: str = "") -> Found:
    fields, notes = _of_tag(top, current_tag) if isinstance(top, Fields) else (Fields(userstories=top), ())
    listed = fields.first(*_LISTS)
    if not isinstance(listed, list) or not listed:
        raise Trouble('it has no stories. They belong in a list named "userStories" or "tasks"', fields.line)
    if not all(isinstance(each, Fields) for each in listed):
        raise Trouble('each story must be an object, such as {"title": "...", "passes": false}', fields.line)
    stories = [_story(each) for each in listed]
    _lift_dependencies(listed, stories)
    about = [fields.first("project", "projectname", "feature", "name", "title"), fields.first("description")]
    return Found(": ".join(each.strip() for each in about if isinstance(each, str)), stories, notes)


def _of_tag(top: Fields, current: str) -> tuple[Fields, tuple[str, ...]]:
    """Task Master keeps a list for each tag, and works on one at a time."""
    tags = [tag for tag, each in top.items() if isinstance(each, Fields) and each.objects("tasks")]
    if (top.first(*_LISTS) and not top.part(*_LISTS)) or not tags:
        return top, ()
    tag = next(each for each in (plain(current), "master", *tags) if each in tags)
    others = ", ".join(top.spelt[each] for each in tags if each != tag)
    note = f"Only the tag {top.spelt[tag]} was read, and not {others}. To choose another: task-master use-tag TAG"
    return top[tag], (note,) if others else ()


def _story(fields: Fields) -> Story:
    title = _title(fields)
    priority = fields.text("priority")
    if priority and priority_of(priority) is None:
        raise Trouble(f"the priority {priority[:40]!r} is unclear. Write a number; 1 comes first", fields.line)
    status, subtasks = _status(fields), [each for each in _subtasks(fields) if _status(each) not in _DROPPED | _PUT_OFF]
    steps = [DONE_ALREADY * (_status(each) in _FINISHED) + _title(each) for each in subtasks]
    told = (f"Subtask: {step}\n{prose}" for step, each in zip(steps, subtasks, strict=True) if (prose := _prose(each)))
    return Story(
        title,
        fields.line,
        id=fields.text("id"),
        done=status in _FINISHED,
        skipped=f"It is {status} in the file." if status in _DROPPED | _PUT_OFF else "",
        put_off=status in _PUT_OFF,
        priority=float(priority) if re.fullmatch(r"-\d+", priority) else priority_of(priority),
        group=fields.text("id"),
        body="\n\n".join(filter(None, (_prose(fields, _CRITERIA), *told))),
        criteria=[*_texts(fields, *_CRITERIA), *steps],
        depends_on=_texts(fields, *_DEPENDENCIES),
    )


def _title(fields: Fields) -> str:
    if not (title := fields.text("title", "name") or fields.text("description")):
        raise Trouble('this story has no "title"', fields.line)
    return title


def _subtasks(fields: Fields) -> list[Fields]:
    return [
        each if isinstance(each, Fields) else Fields(fields.line, title=each) for each in fields.entries("subtasks")
    ]


def _lift_dependencies(listed: list[Fields], stories: list[Story]) -> None:
    """A subtask is no item, so a dependency on 3.2 is one on 3, and a subtask's own are its task's."""
    ids = {story.id for story in stories}
    implied = []
    for fields, story in zip(listed, stories, strict=True):
        on_subtasks = [each for each in story.depends_on if each not in ids and each.partition(".")[0] in ids]
        story.depends_on = [each for each in story.depends_on if each not in on_subtasks]
        of_subtasks = (name for each in _subtasks(fields) for name in _texts(each, *_DEPENDENCIES) if "." in name)
        implied += [(story, name.partition(".")[0]) for name in (*on_subtasks, *of_subtasks)]
    add_implied(stories, implied)


def _status(fields: Fields) -> str:
    value = fields.text(*_STATUS)
    if plain(value) not in _FINISHED | _UNFINISHED | _DROPPED | _PUT_OFF:
        cure = '"status": "done" or "pending"' if fields.first(*_STATUS[:-1]) is None else '"passes": true or false'
        raise Trouble(f"{value[:40]!r} does not say if this story is finished. Write {cure}", fields.line)
    return plain(value)


def _prose(fields: Fields, told_elsewhere: tuple[str, ...] = ()) -> str:
    """Every field that says something, whatever it is called."""
    left_out = _NO_PROSE.difference(set(_CRITERIA).difference(told_elsewhere))
    texts = {name: "\n".join(_lines(value)).strip() for name, value in fields.items() if name not in left_out}
    return "\n\n".join(
        text if name == "description" else f"{fields.spelt[name]}: {text}"
        for name, text in texts.items()
        if text and text != _title(fields) and not _BOOKKEEPING.fullmatch(name)
    )


def _lines(value: Any) -> Iterator[str]:
    if isinstance(value, Fields):
        yield from (f"{value.spelt[name]}: {line}" for name, each in value.items() for line in _lines(each))
    elif isinstance(value, list):
        yield from (line for each in value for line in _lines(each))
    elif value is not None:
        yield str(value)


def _texts(fields: Fields, *names: str) -> list[str]:
    values = fields.entries(*names)
    texts = [each.first("text", "description", "criterion") if isinstance(each, Fields) else each for each in values]
    if not all(isinstance(each, str | int) for each in texts):
        raise Trouble("criteria and dependencies must be lists of text", fields.line)
    return [str(each).strip() for each in texts]
