"""Tickets as JSON: the plain shape of docs/tickets.md, and what gh, GitLab, Jira and Linear answer."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from perpetuum.core.tickets import Ticket
from perpetuum.onboarding.blockers import key_of
from perpetuum.onboarding.json_fields import Fields, plain
from perpetuum.steering.markdown import Trouble

SHAPE = '[{"key": "ENG-1", "title": "...", "body": "..."}]'
_KEYS = ("key", "identifier", "number", "iid", "id")
_WRAPPERS = ("issues", "tickets", "items", "tasks", "nodes", "edges", "node", "results", "values", "value", "data")
_DROPPED = {"canceled", "cancelled", "notplanned", "duplicate", "wontfix", "wontdo"}
_CLOSED = {"closed", "done", "completed", "complete", "resolved", "merged", *_DROPPED}


class Listed(NamedTuple):
    ticket: Ticket
    """Its blockers are those that the JSON does not show as closed."""
    line: int
    closed: bool
    dropped: bool
    open_blockers: tuple[str, ...]
    """Those that it shows as open."""


def read_tickets(values: list[Any]) -> list[Listed]:
    """Each value may be one page of the list."""
    if not values:
        raise Trouble("there is no JSON in it. For no tickets, that is []")
    if isinstance(values[-1], Fields) and _has_more(values[-1]):
        raise Trouble("this is only the first page of the tickets. Ask for more at once, or give every page")
    found: dict[str, Listed] = {}
    for listed in map(_listed, _entries(values, 1)):
        if (first := found.setdefault(listed.ticket.key, listed)).ticket != listed.ticket:
            raise Trouble(f"the key {first.ticket.key} is also on line {first.line}, for another ticket", listed.line)
    return list(found.values())


def are_tickets(values: list[Any]) -> bool:
    """Of a file to import, which could also be a list of stories."""
    try:
        first = next(_entries(values, 1), Fields())
    except Trouble:
        return False
    named = first.keys() & {"number", "identifier", "iid", "key"} or "/issues/" in str(first.get("url"))
    return bool(named) and first.keys().isdisjoint(("passes", "done", "completed", "acceptancecriteria", "dependson"))


def _entries(value: Any, line: int) -> Iterator[Fields]:
    if isinstance(value, list):
        for each in value:
            yield from _entries(each, line)
    elif not isinstance(value, Fields):
        raise Trouble(f"{str(value)[:40]!r} is no ticket. Give a list such as {SHAPE}", line)
    elif errors := value.first("errors", "errormessages", "error"):
        raise Trouble(f"the tracker answered with an error: {str(errors)[:300]}", value.line)
    elif value.first("title", "summary", "fields") is None and (inner := _inside(value)) is not None:
        yield from _entries(inner, value.line)
    else:
        yield value


def _inside(wrapper: Fields) -> Any:
    """GraphQL wraps its list in an object for each step of the query."""
    only = next(iter(wrapper.values())) if len(wrapper) == 1 else None
    named = (wrapper[name] for name in _WRAPPERS if isinstance(wrapper.get(name), list | Fields))
    return next(named, only if isinstance(only, Fields) else None)


def _has_more(page: Fields) -> bool:
    total, inner = page.first("total", "totalcount"), _inside(page)
    start = page["startat"] if isinstance(page.get("startat"), int) else 0
    cut = "startat" in page and isinstance(total, int) and isinstance(inner, list) and start + len(inner) < total
    more = cut or page.get("islast") is False or page.part("pageinfo").get("hasnextpage") is True
    return more or (isinstance(inner, Fields) and _has_more(inner))


def _listed(entry: Fields) -> Listed:
    fields = _flat(entry)
    url = fields.text("htmlurl", "weburl", "url", "link")
    key, title = _key(fields), fields.text("title", "summary", "name")
    if not (key and title):
        said = f" ({fields['message'][:200]})" if isinstance(fields.get("message"), str) else ""
        raise Trouble(f'this has no "{"title" if key else "key"}"{said}. Give a list such as {SHAPE}', entry.line)
    if not url and "/rest/api/" in (own := fields.text("self")):
        url = f"{own.partition('/rest/api/')[0]}/browse/{key}"
    states = {_blocker_key(each, url): _state(_flat(each)) for each in _blockers(fields)}
    blockers = tuple(name for name, state in states.items() if name and name != key and state not in _CLOSED)
    body = _prose(fields.first("body", "description", "text", "details"))
    ticket = Ticket(key=key, title=title, body=body, url=url, blocked_by=blockers)
    closed = _state(fields) in _CLOSED or fields.get("closed") is True or bool(fields.get("pullrequest"))
    dropped = not _DROPPED.isdisjoint((_state(fields), plain(fields.text("statereason"))))
    return Listed(ticket, entry.line, closed, closed and dropped, tuple(name for name in blockers if states[name]))


def _flat(entry: Fields) -> Fields:
    """Jira keeps all but the key one level down."""
    flat = Fields(entry.line)
    flat.update(entry.part("fields") | entry)
    return flat


def _key(fields: Fields) -> str:
    in_url = re.search(r"/issues/(\d+)$", fields.text("htmlurl", "weburl", "url"))
    return key_of(fields.text(*_KEYS[:-1]) or (in_url[1] if in_url else fields.text("id")))


def _state(fields: Fields) -> str:
    """Empty if it names none."""
    state = fields.first("state", "status")
    if isinstance(state, Fields):
        state = state.part("statuscategory").first("key") or state.first("type", "name")
    return plain(str(state or ""))


def _blockers(fields: Fields) -> Iterator[Fields]:
    for each in fields.entries("blockedby", "dependson", "dependencies", "blockers"):
        if not isinstance(each, Fields):
            yield from (Fields(fields.line, key=name) for name in str(each or "").split(","))
        elif "dependsonid" not in each:
            yield each
        elif each.text("type") in ("", "blocks"):
            yield Fields(each.line, key=each["dependsonid"])
    for link in fields.objects("issuelinks"):
        if "block" in link.part("type").text("inward", "name").casefold() and link.part("inwardissue"):
            yield link.part("inwardissue")
    yield from (each.part("issue") for each in fields.objects("inverserelations") if each.get("type") == "blocks")


def _blocker_key(blocker: Fields, own_url: str) -> str:
    place, found, _ = blocker.text("htmlurl", "url").partition("/issues/")
    elsewhere = found and own_url and not own_url.startswith(f"{place}/")
    return ("/".join(place.split("/")[-2:]) if elsewhere else "") + _key(blocker)


def _prose(value: Any) -> str:
    """Jira writes a description as a tree of nodes."""
    if isinstance(value, list):
        return "".join(f"{each}\n" if isinstance(each, str) else _prose(each) for each in value)
    if not isinstance(value, Fields):
        return "" if value is None else str(value)
    kind, attributes = value.get("type"), value.part("attrs")
    if kind is None:
        return "".join(f"{value.spelt[name]}: {_prose(each)}\n" for name, each in value.items())
    text = _prose(value.first("text", "content") or attributes.first("text", "url"))
    text += "".join(f" ({link})" for mark in value.objects("marks") if (link := mark.part("attrs").get("href")))
    before = {"listItem": "- ", "taskItem": "- ", "codeBlock": "```\n"}.get(str(kind), "")
    after = "\n```\n" if kind == "codeBlock" else "\n" * (kind in ("paragraph", "heading", "hardBreak", "taskItem"))
    return before + text + after
