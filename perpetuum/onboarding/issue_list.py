"""A saved list of tickets, such as that of `gh issue list --json`."""

from typing import Any

from perpetuum.onboarding.blockers import stated_blockers
from perpetuum.onboarding.stories import Found, Story
from perpetuum.onboarding.ticket_json import read_tickets

FIELDS = "number,title,body,url,state"


def read_issue_list(values: list[Any]) -> Found:
    listed = read_tickets(values)
    keys = {each.ticket.key for each in listed}
    if all(key[1:].isdecimal() for key in keys):  # gh lists the newest first.
        listed.sort(key=lambda each: int(each.ticket.key[1:]))
    stories, notes = [], []
    for ticket, line, closed, dropped, open_blockers in listed:
        blockers = dict.fromkeys((*ticket.blocked_by, *stated_blockers(ticket, keys)))
        story = Story(ticket.title, line, id=ticket.key, done=closed and not dropped, group=ticket.key)
        story.ticket, story.url, story.body = ticket.key, ticket.url, ticket.body
        story.depends_on = [key for key in blockers if key in keys]
        missing = [key for key in blockers if key not in keys and not closed]
        if dropped:
            story.skipped = "It was closed as not planned."
        elif holding := [key for key in missing if key in open_blockers]:
            story.skipped, story.put_off = f"It is blocked by {holding[0]}, which is open and not in the file.", True
        elif missing:
            notes.append(f"{ticket.key} depends on {', '.join(missing)}, which the file lacks. That counts as closed.")
        stories.append(story)
    if not any(story.body for story in stories):
        notes.append(f"No issue has a body. To get them: gh issue list --json {FIELDS}")
    return Found("", stories, tuple(notes))
