"""The issues.jsonl of beads, or what `bd export` and `bd list --json` print."""

from collections.abc import Iterator
from typing import Any

from perpetuum.onboarding.json_fields import Fields, plain
from perpetuum.onboarding.stories import Found, Story, add_implied, priority_of
from perpetuum.steering.markdown import Trouble

_PROSE = {"description": "", "design": "Design:\n", "acceptancecriteria": "Acceptance criteria:\n", "notes": "Notes:\n"}
_NO_WORK = {"message", "event", "agent", "role", "rig", "gate", "convoy", "slot"}
_PUT_OFF = {"deferred", "draft"}


def are_beads(values: list[Any], *, one_a_line: bool) -> bool:
    rows = _rows(values)
    plain_rows = one_a_line and all(isinstance(each, Fields) and "passes" not in each for each in rows)
    return plain_rows or any(isinstance(each, Fields) and {"id", "issuetype"} <= each.keys() for each in rows)


def read_beads(values: list[Any]) -> Found:
    issues: dict[str, Fields] = {}
    for row in _rows(values):
        if isinstance(row, Fields) and (row.text("_type") not in ("", "issue") or "_schema" in row):
            continue
        if not (isinstance(row, Fields) and row.text("id") and row.text("title")):
            raise Trouble('each issue needs an "id" and a "title"', getattr(row, "line", None))
        issues[row.text("id")] = row  # After a merge the later line is the newer.
    stories = {name: _story(issue) for name, issue in issues.items() if _is_work(issue)}
    if not stories:
        raise Trouble("it has no issue to work on")
    links = [(stories[name], *link) for name in stories for link in _links(issues[name])]
    children: dict[str, list[Story]] = {}
    for story, kind, other in links:
        if kind == "parentchild":
            children.setdefault(other, []).append(story)
        elif kind == "conditionalblocks":
            story.skipped, story.put_off = f"It is to be done only if {other} fails.", True
        elif kind == "blocks" and (other in stories or other not in issues):
            story.depends_on.append(other)
        elif kind == "blocks" and issues[other].text("issuetype") == "gate" and _status(issues[other]) == "open":
            story.skipped, story.put_off = f"It waits for the gate {other}.", True
    waiting = [(story, other) for story, kind, other in links if kind == "waitsfor"]
    add_implied(list(stories.values()), _of_families(stories, children, waiting))
    return Found("", list(stories.values()))


def _of_families(
    stories: dict[str, Story], children: dict[str, list[Story]], waiting: list[tuple[Story, str]]
) -> list[tuple[Story, str]]:
    """What blocks a parent blocks all below it, and a parent is finished last."""

    def below(name: str) -> list[Story]:
        found = list(children.get(name, ()))
        for story in found:
            found += [child for child in children.get(story.id, ()) if child not in found]
        return found

    parents = [story for name, story in stories.items() if name in children and not story.done]
    inherited = [(child, each) for parent in parents for child in below(parent.id) for each in parent.depends_on]
    last = [(parent, child.id) for parent in parents for child in children[parent.id]]
    spawned = [(story, each.id) for story, name in waiting for each in children.get(name, ())]
    return [*last, *inherited, *spawned, *(pair for pair in waiting if pair[1] not in children)]


def _rows(values: list[Any]) -> list[Any]:
    return [row for value in values for row in (value if isinstance(value, list) else [value])]


def _status(issue: Fields) -> str:
    return plain(issue.text("status")) or "open"


def _is_work(issue: Fields) -> bool:
    kept_apart = any(issue.get(flag) is True for flag in ("ephemeral", "istemplate", "pinned"))
    return not (kept_apart or _status(issue) in ("tombstone", "pinned") or issue.text("issuetype") in _NO_WORK)


def _story(issue: Fields) -> Story:
    status = _status(issue)
    parts = [label + text for name, label in _PROSE.items() if (text := issue.text(name))]
    parts += [f"Comment by {each.text('author')}:\n{each.text('text')}" for each in issue.objects("comments")]
    return Story(
        issue.text("title"),
        issue.line,
        id=issue.text("id"),
        done=status in ("closed", "done"),
        skipped=f"It is {status} in the file." if status in _PUT_OFF else "",
        put_off=status in _PUT_OFF,
        priority=priority_of(issue.text("priority") or "0"),  # Some versions leave the most urgent one out.
        group=issue.text("id"),
        body="\n\n".join(parts),
    )


def _links(issue: Fields) -> Iterator[tuple[str, str]]:
    for link in issue.entries("dependencies"):
        if isinstance(link, Fields):
            yield plain(link.text("type", "dependencytype")) or "blocks", link.text("dependsonid", "id")
        else:
            yield "blocks", str(link)
