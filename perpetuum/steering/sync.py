"""What the engine and the owner's commands call."""

from perpetuum.core.errors import Refused
from perpetuum.core.text import one_line, printable
from perpetuum.steering import escalations, inbox, lessons, plan
from perpetuum.steering.answers import answered, id_meant
from perpetuum.steering.mirror import Mirror
from perpetuum.steering.orders import checked
from perpetuum.steering.reading import OwnerFile
from perpetuum.store.loop import Loop

# The plan comes first, because a line of the inbox may name an item that was typed a moment ago.
FILES: tuple[OwnerFile, ...] = (plan, escalations, inbox)


def sync(loop: Loop) -> None:
    """Reads the owner's edits into events, then brings the files up to date."""
    try:
        loop.make_owner_folder()
    except OSError:
        return
    before = loop.state
    for kind in FILES:
        Mirror(loop, kind).sync()
    if loop.state is not before:
        Mirror(loop, plan).sync()


def problems(loop: Loop) -> list[str]:
    """What could not be understood, with file and line. Writes nothing."""
    found = (problem for kind in FILES for problem in Mirror(loop, kind).problems())
    return [printable(problem) for problem in (*found, *lessons.problems(loop.place))]


def ticked_off(loop: Loop, unit: str) -> bool:
    """Whether plan.md, since it was last read, has come to show the unit as done."""
    return Mirror(loop, plan).seen().get(unit, "").startswith("x")


def nudge(loop: Loop, text: str) -> str:
    checked(text)
    sync(loop)
    mirror = Mirror(loop, inbox)
    with loop.locked():
        ledger = mirror.ledger()
        reading = mirror.reading(ledger)
        result = inbox.process(reading, text, by_command=True)
        mirror.commit(reading, ledger)
    sync(loop)
    return result


def answer(loop: Loop, question_id: str, text: str) -> str:
    text = checked(text)
    name = id_meant(question_id)
    sync(loop)
    with loop.locked() as state:
        question = next((each for each in state.questions if each.id == name), None)
        if question is None or question.answer is not None:
            what = f"{name} is already answered" if question else f"There is no question {one_line(question_id, 40)!r}"
            still_open = ", ".join(each.id for each in state.open_questions) or "none"
            raise Refused(f"{what}. Open questions: {still_open}. To say something else: perpetuum nudge TEXT")
        event = answered(question, text)
        loop.record(event)
    sync(loop)
    if question.change:
        return "Approved: the new version is yours." if event.granted else "Declined: it goes back to the agent."
    if question.action is None:
        return f"Answered {name}. The next brief carries it."
    return f"{'Allowed once' if event.granted else 'Declined'}: {one_line(question.action)}"
