"""Ralph's prd.json: an object with `userStories`, or a bare list of features."""

import json
import json.scanner
import re
from bisect import bisect
from typing import Any

from perpetuum.onboarding.stories import Story, priority_of
from perpetuum.steering.markdown import Trouble

_FINISHED = {"true", "yes", "1", "done", "complete", "completed", "passed"}
_UNFINISHED = {"false", "no", "0", "", "open", "todo", "pending", "inprogress", "notstarted", "blocked", "failed"}


class Fields(dict[str, Any]):
    """An object whose keys are compared without case or separators, and which knows its line."""

    line = 1

    def first(self, *names: str) -> Any:
        return next((self[name] for name in names if self.get(name) not in (None, "")), None)

    def text(self, *names: str) -> str:
        value = self.first(*names)
        if isinstance(value, dict | list):
            raise Trouble(f'"{names[0]}" must be text', self.line)
        return "" if value is None else str(value).strip()


def read_json(text: str) -> tuple[str, list[Story]]:
    top = _parse(text)
    fields = top if isinstance(top, Fields) else Fields(userstories=top)
    listed = fields.first("userstories", "stories", "tasks", "features")
    if not isinstance(listed, list) or not listed:
        raise Trouble('it has no stories. They belong in a list named "userStories"', fields.line)
    if not all(isinstance(each, Fields) for each in listed):
        raise Trouble('each story must be an object, such as {"title": "...", "passes": false}', fields.line)
    about = [fields.first("project", "projectname", "feature", "name", "title"), fields.first("description")]
    return ": ".join(each.strip() for each in about if isinstance(each, str)), [_story(each) for each in listed]


def _parse(text: str) -> Any:
    breaks = [found.start() for found in re.finditer("\n", text)]
    decoder: Any = json.JSONDecoder(object_pairs_hook=list, parse_constant=str)
    parse_pairs = decoder.parse_object

    def parse_object(place: tuple[str, int], *rest: Any) -> tuple[Fields, int]:
        pairs, end = parse_pairs(place, *rest)
        fields = Fields()
        fields.line = bisect(breaks, place[1] - 1) + 1
        for key, value in pairs:
            if fields.setdefault(_plain(key), value) != value:
                raise Trouble(f'this object has "{key}" twice. Remove one', fields.line)
        return fields, end

    # Only the scanner that is written in Python says where an object starts.
    decoder.parse_object = parse_object
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        raise Trouble(f"this is not valid JSON ({error.msg}, column {error.colno})", error.lineno) from None
    except (RecursionError, ValueError):
        raise Trouble("its JSON is nested too deeply, or has a number that is too long") from None


def _story(fields: Fields) -> Story:
    description = fields.text("description")
    title = fields.text("title", "name") or description
    if not title:
        raise Trouble('this story has no "title"', fields.line)
    priority = fields.text("priority")
    if priority and priority_of(priority) is None:
        raise Trouble(f"the priority {priority[:40]!r} is unclear. Write a number; 1 comes first", fields.line)
    return Story(
        title,
        fields.line,
        id=fields.text("id"),
        done=_finished(fields),
        priority=float(priority) if re.fullmatch(r"-\d+", priority) else priority_of(priority),
        group=fields.text("id"),
        description=" ".join(each for each in (description, fields.text("notes")) if each != title),
        criteria=_texts(fields, "acceptancecriteria", "criteria", "acceptance", "steps"),
        depends_on=_texts(fields, "dependson", "dependencies", "blockedby"),
    )


def _finished(fields: Fields) -> bool:
    value = fields.text("passes", "done", "completed", "status")
    if _plain(value) not in _FINISHED | _UNFINISHED:
        raise Trouble(
            f'{value[:40]!r} does not say if this story is finished. Write "passes": true or false', fields.line
        )
    return _plain(value) in _FINISHED


def _texts(fields: Fields, *names: str) -> list[str]:
    value = fields.first(*names)
    values = [] if value is None else value if isinstance(value, list) else [value]
    texts = [each.first("text", "description", "criterion") if isinstance(each, Fields) else each for each in values]
    if not all(isinstance(each, str | int) for each in texts):
        raise Trouble("criteria and dependencies must be lists of text", fields.line)
    return [str(each).strip() for each in texts]


def _plain(text: str) -> str:
    return re.sub(r"[\s_-]", "", text).casefold()
