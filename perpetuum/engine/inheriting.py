"""A change to the owner's tests that one loop left unapproved does not become theirs by starting another."""

from collections.abc import Iterator
from contextlib import suppress

from perpetuum.core.errors import PerpetuumError
from perpetuum.core.events import Answered, Asked, Warned
from perpetuum.core.questions import next_id
from perpetuum.core.state import State
from perpetuum.core.work import Question
from perpetuum.engine.custody import Custody
from perpetuum.store.catalog import loops_in


def inherit_unapproved_changes(custody: Custody) -> None:
    loop = custody.loop
    if not loop.settings.has_checks or loop.settings.allow_test_changes:
        return
    found = list(_changes_still_here(custody))
    seen = {each.change.after for _, each in found if each.change and (each.granted or _judge_settled(each))}
    for name, question in sorted(found, key=lambda each: each[1].answer is None):  # A no goes before no answer.
        if question.change and question.change.after not in seen:
            seen.add(question.change.after)
            context = f"It was {question.id} of loop {name}, and the change is still in the checkout."
            asked = question.model_copy(update={"id": next_id(loop.state), "context": context, "answer": None})
            loop.record(Asked(question=asked), Warned(text=f"{asked.id} is about a change to your tests. {context}"))
            if question.answer is not None:
                loop.record(Answered(id=asked.id, text=question.answer))


def _judge_settled(question: Question) -> bool:
    return question.answer is None and question.change is not None and question.change.judge_approved


def _changes_still_here(custody: Custody) -> Iterator[tuple[str, Question]]:
    """Each with its loop's name. Once the owner has edited those files, they are theirs."""
    loop, objects, tree = custody.loop, custody.checkout.objects, custody.position.tree
    for other in loops_in(loop.place, loop.clock):
        with suppress(PerpetuumError):
            last = other.state.worker.position if other.name != loop.name else None
            for question in other.state.questions:
                if last and (change := question.change) and not question.used:
                    paths = objects.diff(change.before, change.after).keys()
                    untouched = paths.isdisjoint(objects.diff(last.tree, tree))
                    undone = question.answer is not None and _is_undone(other.state, question)
                    if untouched and not undone and not paths.isdisjoint(objects.diff(change.before, tree)):
                        yield other.name, question


def _is_undone(state: State, question: Question) -> bool:
    """The owner declined it, and that loop has got past it since."""
    return not question.granted and (state.verified or question.change not in state.declined_changes)
