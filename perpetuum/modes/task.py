"""One task, pursued until the gate confirms that it is done."""

from perpetuum.core import circuit_breaker
from perpetuum.core.contract import Contract, Settings
from perpetuum.core.decide import limit_reached
from perpetuum.core.events import Ended, Event
from perpetuum.core.state import State
from perpetuum.core.work import UNSPOKEN, Assignment, Iteration


def prepare(contract: Contract, state: State) -> list[Event]:
    return []


def choose(contract: Contract, state: State) -> Assignment | Ended:
    if state.worker.claim == "confirmed" and state.worker.last and not _owed_a_turn(contract.settings, state):
        last, has_checks = state.worker.last, contract.settings.has_checks
        verified = not last.assurance.lacking if last.assurance else last.verified
        unchecked = "but the gate could not confirm it" if has_checks else "with nothing to check it against"
        is_inferred = UNSPOKEN in last.notes
        claim = "The agent stopped once the checks were green" if is_inferred else "The agent reported the task done"
        how = "and the gate confirmed it" if verified else unchecked
        return Ended(reason="completed", why=f"{claim}, {how}.", verified=verified)
    if state.worker.claim == "blocked" and state.open_questions:
        waiting = ", ".join(question.id for question in state.open_questions)
        return Ended(reason="blocked", why=f"The agent cannot go on without an answer to {waiting}.")
    return Assignment()


def review(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    return []


def _owed_a_turn(settings: Settings, state: State) -> bool:
    """A message that came during the last turn was promised the next brief, if no limit or brake forbids one."""
    if not state.mail or settings.triggered or state.stop_after_current or state.active_at is None:
        return False
    braked = circuit_breaker.needs_new_angle(state) or circuit_breaker.tripped(settings, state)
    return not (braked or limit_reached(settings, state, state.active_at))
