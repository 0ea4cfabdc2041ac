"""One task, pursued until the gate confirms that it is done."""

from perpetuum.core.contract import Contract
from perpetuum.core.events import Ended, Event
from perpetuum.core.state import State
from perpetuum.core.work import Assignment, Iteration


def prepare(contract: Contract, state: State) -> list[Event]:
    return []


def choose(contract: Contract, state: State) -> Assignment | Ended:
    if state.claim == "confirmed" and state.last:
        how = "and the gate confirmed it" if state.last.verified else "with nothing to check it against"
        return Ended(reason="completed", why=f"The agent reported the task done, {how}.", verified=state.last.verified)
    if state.claim == "blocked" and state.open_questions:
        waiting = ", ".join(question.id for question in state.open_questions)
        return Ended(reason="blocked", why=f"The agent cannot go on without an answer to {waiting}.")
    return Assignment()


def review(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    return []
