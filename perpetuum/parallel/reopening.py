"""Turns what CI and reviewers say of an item's pull request into more work on that item."""

from typing import NamedTuple

from perpetuum.core import events as on
from perpetuum.core.prompts import render
from perpetuum.core.pull_requests import PullRequest
from perpetuum.core.text import clip, one_line, printable, redact
from perpetuum.forges.records import Check, Review
from perpetuum.modes.typed import Facts
from perpetuum.store.loop import Loop

MOST_ROUNDS = 3
ROUND_BYTES = 12_000
MOST_AT_ONCE = 20
REVIEW = "review "


class Feedback(NamedTuple):
    key: str
    source: str
    text: str


def reviews_heard(pull: PullRequest) -> set[int]:
    return {int(key.removeprefix(REVIEW)) for key in pull.heard if key.startswith(REVIEW)}


def unheard(pull: PullRequest, checks: list[Check], reviews: list[Review]) -> list[Feedback]:
    """A check counts once for each commit, however often it is run again."""
    failed = (
        Feedback(f"{pull.commit[:12]} {one_line(name, 100)}", "CI failed", f"{name}\n{text}".strip())
        for name, result, text in checks
        if result == "failed"
    )
    said = (Feedback(f"{REVIEW}{each.id}", f"A review by {one_line(each.author, 60)}", each.text) for each in reviews)
    return [each for each in (*said, *failed) if each.key not in pull.heard][:MOST_AT_ONCE]


def reopen(loop: Loop, item: str, feedback: list[Feedback]) -> None:
    """An item that is at work again hears of it after its next hand-over."""
    with loop.locked() as state:
        pull = state.pulls[item]
        unit = next((unit for unit in state.plan.units if unit.id == item and unit.status == "done"), None)
        if unit is None:
            return
        causes = ", ".join(dict.fromkeys(each.source for each in feedback))
        pull = pull.model_copy(update={"heard": (*pull.heard, *(each.key for each in feedback)), "reopened": True})
        if pull.rounds >= MOST_ROUNDS:
            text = f"{causes} on {pull.url}. {item} has been reopened {MOST_ROUNDS} times, so that is left to you."
            loop.record(on.PullChanged(item=item, pull=pull), on.Warned(text=text))
            return
        size = ROUND_BYTES // len(feedback)
        told = [{"source": each.source, "text": clip(redact(printable(each.text)), size)} for each in feedback]
        facts = Facts(feedback=render(loop.contract.prompts, "pull_feedback", feedback=told))
        pull = pull.model_copy(update={"rounds": pull.rounds + 1})
        loop.record(
            on.PullChanged(item=item, pull=pull, news=f"reopened: {causes}"),
            on.Planned(units=(facts.onto(unit.now("pending", pull.url)),)),
        )
