"""What a command may print, and what a ticket may say of its blockers."""

import json

import pytest

from perpetuum.core.errors import ForgeTrouble
from perpetuum.core.tickets import Ticket
from perpetuum.engine.ticket_sources import Printed
from perpetuum.onboarding.blockers import stated_blockers

SITE = "https://example.com/team/shop/issues"


@pytest.mark.parametrize(
    ("body", "blockers"),
    [
        ("Blocked by #3", "#3"),
        ("This depends on #3, #4 and #5. See #6.", "#3 #4 #5"),
        ("**Blocked by:** #3 (the table), other/repo#4, team/shop#5", "#3 other/repo#4 #5"),
        (f"Depends on [the table]({SITE}/2), [#3]({SITE}/3) and {SITE}/4#issuecomment-1", "#2 #3 #4"),
        ("blocked-by: ENG-2 & ENG-3. Requires UTF-8", "ENG-2 ENG-3"),
        ("## Blocked by\n\n- #3 the table\n- [ ] #4\n- [x] #5\n\n## Related\n- #6", "#3 #4"),
        ("Dependencies:\r\n* issue 3\r\n* a server\r\n* #4\r\nThen text.\r\n* #5", "#3 #4"),
        ("- [ ] #3\n- [ ] Depends on #4\n- [ ] Look at #5\n- [x] Blocked by #6", "#3 #4"),
        ("Depends on #3, unlike #4. Blocks #5. Depends on #1", "#3"),
        ("No longer blocked by #3. ~~Depends on #4~~ Unblocked by #5. It doesn't depend on #6", ""),
        ("```\nBlocked by #3\n```\n<!-- Depends on #4 -->\n> Blocked by #5\nUpdate dependencies #6", ""),
        ("### Follow-ups\n- [ ] #3\n### Parts\n- [ ] #4", "#4"),
        ("Needs #3 first\nAfter #4 is merged\nDepends on the parser work in #5", "#3 #4 #5"),
        ("It broke after #3. It needs care, as in #4. That depends on the flag from #5\nNo longer needs #6", ""),
        ("Blocked by: none\n- #3", ""),
    ],
)
def test_stated_blockers(body, blockers):
    assert stated_blockers(Ticket(key="#1", title="T", body=body, url=f"{SITE}/1"), ["ENG-9"]) == blockers.split()


@pytest.fixture
def printed(tmp_path):
    def read(output):
        (tmp_path / "output").write_text(output if isinstance(output, str) else json.dumps(output))
        return Printed("cat output", tmp_path, lambda: False, ()).read()

    return read


ONE = {"key": "ENG-1", "title": "One", "body": "Text", "url": "https://example.com/browse/ENG-1"}
TWO = {"key": "ENG-2", "title": "Two", "blocked_by": ["ENG-1", "ENG-0"]}
DOCUMENT = {"type": "doc", "content": [{"type": "paragraph", "content": [{"type": "text", "text": "Text"}]}]}


def link(key, category):
    issue = {"key": key, "fields": {"status": {"name": "Any", "statusCategory": {"key": category}}}}
    return {"type": {"name": "Blocks", "inward": "is blocked by"}, "inwardIssue": issue}


JIRA = [
    {"id": "7", "key": "ENG-1", "self": "https://example.com/rest/api/3/issue/7"}
    | {"fields": {"summary": "One", "description": DOCUMENT}},
    {"key": "ENG-2", "fields": {"summary": "Two", "issuelinks": [link("ENG-1", "new"), link("ENG-0", "done")]}},
]
RELATIONS = [{"type": "blocks", "issue": {"identifier": "ENG-1"}}, {"type": "related", "issue": {"identifier": "X-1"}}]
LINEAR = [
    {"id": "a-b", "identifier": "ENG-1", "title": "One", "description": "Text", "url": ONE["url"]},
    {"identifier": "ENG-2", "title": "Two", "description": None, "inverseRelations": {"nodes": RELATIONS}},
    {"identifier": "ENG-3", "title": "Three", "state": {"name": "Shipped", "type": "completed"}},
]


@pytest.mark.parametrize(
    "output",
    [
        [ONE, TWO],
        {"tickets": [ONE, TWO]},
        f"\ufeff{json.dumps(ONE)}\r\n{json.dumps(TWO, indent=2)}\r\n",
        json.dumps([ONE]) + json.dumps([ONE, TWO]),
        {"issues": JIRA, "isLast": True},
        {"data": {"team": {"issues": {"nodes": LINEAR, "pageInfo": {"hasNextPage": False}}}}},
    ],
)
def test_the_shapes_of_a_list(printed, output):
    first, second = printed(output)
    assert (first.key, first.title, first.body.strip(), first.url) == tuple(ONE.values())
    assert (second.key, second.blocked_by) == ("ENG-2", ("ENG-1",))


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("", r"no JSON in it. For no tickets, that is \[\]"),
        ("null", "is no ticket"),
        ("<html>", "not valid JSON"),
        ({"errors": [{"message": "Too many"}], "data": {"issues": {"nodes": []}}}, "an error.*Too many"),
        ({"message": "Bad credentials"}, "Bad credentials"),
        ({"issues": JIRA, "isLast": False}, "only the first page"),
        ({"issues": JIRA, "startAt": 0, "total": 60}, "only the first page"),
        ({"data": {"issues": {"nodes": LINEAR, "pageInfo": {"hasNextPage": True}}}}, "only the first page"),
        ([ONE, ONE | {"title": "Other"}], "ENG-1 is also on line 1"),
        ([{"title": "One"}], 'no "key"'),
    ],
)
def test_what_may_be_less_than_all_the_tickets_is_a_failure(printed, output, message):
    with pytest.raises(ForgeTrouble, match=message):
        printed(output)
