"""The owner's say in changes to their tests, and what that does to an ending."""

from perpetuum.core.assurance import AWAITS_APPROVAL, NOTHING_TO_CHECK, DeclaredChange, in_words
from perpetuum.core.contract import Settings
from perpetuum.core.events import Answered, Asked, Ended, Event
from perpetuum.core.questions import next_id
from perpetuum.core.state import State
from perpetuum.core.text import one_line
from perpetuum.core.work import Iteration, Question

WITHDRAWN = "Withdrawn: the agent put your tests back."


def events_after(state: State, iteration: Iteration) -> list[Event]:
    lapsed = [each.id for each in state.open_changes if each.change and each.change.after in iteration.withdrawn]
    events: list[Event] = [Answered(id=key, text=WITHDRAWN, withdrawn=True) for key in lapsed]
    if change := iteration.change:
        text = f"Do you approve a change to {_named(change)}? The agent's reason: {change.reason.rstrip('.')}."
        stake = "They failed at the start, so they measure the task." if change.is_measure else "They passed before."
        context = f"Iteration {iteration.label}. {stake}"
        question = Question(id=next_id(state), text=one_line(text, 900), context=context, approval=True, change=change)
        events.append(Asked(question=question))
    return events


def ending_given(state: State, settings: Settings, ending: Ended) -> Ended:
    """A mode's `completed`, as far as the gate's findings and the open questions bear it out."""
    waiting = state.unapproved_changes
    found = state.assurance
    lacking = found.lacking or one_line(found.doubt, 400) if found else ""
    if not (lacking or ending.verified):
        lacking = ending.why if settings.has_checks else NOTHING_TO_CHECK
    because = f"{lacking} {AWAITS_APPROVAL}".strip() if waiting else lacking
    measures = ", ".join(each.id for each in waiting if each.change and each.change.is_measure)
    if measures and not settings.triggered:
        why = f"The agent changed tests that failed at the start, which no judge can approve ({measures})."
        return Ended(reason="blocked", why=why, unverified_because=because)
    why = "The agent reported the work done." if waiting and not lacking else ending.why
    return Ended(
        reason="completed",
        why=why,
        verified=not because,
        unverified_because=because,
        lacks_only_approval=bool(waiting) and not lacking,
    )


def _named(change: DeclaredChange) -> str:
    first, *rest = change.tests
    return one_line(in_words(first), 150) + (" and more of your tests" if rest else "")
