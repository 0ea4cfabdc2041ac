"""The title and the body of a pull request: the loop's report, or one item's."""

import re
from collections.abc import Iterable

from perpetuum.core.pull_requests import WHOLE, Destination, PullRequest
from perpetuum.core.work import Unit
from perpetuum.store.loop import Loop
from perpetuum.views import words
from perpetuum.views.history import Timeline
from perpetuum.views.overview import Overview
from perpetuum.views.pull_text import PublicCensor, within_limit
from perpetuum.views.report import markdown_environment, report_markdown
from perpetuum.views.report_facts import MOST_LISTED, latest

TITLE_BYTES = 200


def public_view(loop: Loop) -> Overview:
    view = Overview(loop, read_files=False)
    view.commands = words.Commands(name=view.name)  # With no folder, as others read it.
    checkouts = (each.place.root for each in (loop, *loop.slots))
    view.censor = PublicCensor(view.settings, (loop.place.sibling(".").root, *checkouts))
    if WHOLE in view.state.pulls:  # A pull request does not list itself.
        view.state = view.state.model_copy(update={"pulls": {}})
    return view


def title_of(view: Overview, text: str) -> str:
    return view.censor.line(text.strip().partition("\n")[0].lstrip("# "), TITLE_BYTES) or view.name


def loop_body(view: Overview, destination: Destination) -> str:
    done = (unit for unit in view.state.plan.units if unit.status == "done")
    return within_limit("\n\n".join(filter(None, (_links(view, destination, done), report_markdown(view)))), view.name)


def item_body(view: Overview, destination: Destination, unit: Unit, pull: PullRequest, history: Timeline) -> str:
    state = view.state
    pushed = (each.iteration for each in history.turns if each.at <= pull.at)
    turns = [each for each in pushed if each.assignment.unit == unit.id]
    asked = [each for each in state.questions if unit.id in (each.item, each.unit) and not each.action]
    others = {key: each for key, each in state.pulls.items() if each.state != "merged"}
    report = markdown_environment(view.censor).render_template(
        "pull_request.md",
        name=view.name,
        unit=unit,
        pull=pull,
        builds_on=[others[key] for key in pull.builds_on if key in others],
        conflicts=[others[key] for key in pull.conflicts if key in others and others[key].state == "open"],
        kept=latest([each for each in turns if each.outcome == "kept"], MOST_LISTED),
        set_aside=sum(each.outcome == "set_aside" for each in turns),
        decisions=list(dict.fromkeys(each.decisions for each in turns if each.decisions and not each.refusal)),
        changes=[each for each in asked if each.change and not each.used],
        questions=[each for each in asked if not each.change],
        passing=words.passing,
        figure=words.figure,
    )
    return within_limit("\n\n".join(filter(None, (_links(view, destination, [unit]), report))), view.name)


def _links(view: Overview, destination: Destination, units: Iterable[Unit]) -> str:
    """The only closing words in a body. Another tracker's #12 is not this forge's."""
    from_here = (view.settings.tickets or "").lower().startswith(f"{destination.forge}:")
    lines = []
    for unit in (each for each in units if each.ticket):
        number = re.fullmatch(r"#?(\d+)", unit.ticket)
        if number and (from_here or unit.url.casefold() == f"{destination.url}/issues/{number[1]}".casefold()):
            lines.append(f"Closes #{number[1]}")
        else:
            address = unit.url if re.fullmatch(r"https?://[^\s<>]+", unit.url) else ""
            name = view.censor.line(unit.ticket).replace("`", "")
            lines.append(f"Ticket: `{name}` {address and f'<{view.censor.line(address, 500)}>'}".rstrip())
    return "\n".join(lines)
