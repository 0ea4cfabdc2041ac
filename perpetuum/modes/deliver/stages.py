"""The supervisor's layer: the frozen goal, the acceptance of each stage as a whole, and the owner's approval."""

import re
from hashlib import sha256
from typing import Literal

from perpetuum.core.contract import Contract
from perpetuum.core.events import Asked, Ended, Event, Planned
from perpetuum.core.questions import next_id
from perpetuum.core.state import State
from perpetuum.core.text import clip, one_line
from perpetuum.core.work import Assignment, Iteration, Question, Unit
from perpetuum.core.yes_or_no import is_yes
from perpetuum.modes import answers, queue
from perpetuum.modes.answers import Review, Unusable
from perpetuum.modes.profile import Stage, profile_of
from perpetuum.modes.typed import Facts, ModeState

MOST_REWORKS = 2
GOAL_BYTES = 4000

DeliveryStep = Literal["goal", "plan", "work", "approval", "delivered"]


class Delivery(ModeState):
    step: DeliveryStep = "goal"
    stage: int = 0
    goal: str = ""
    brief_sha256: str = ""
    goal_sha256: str = ""
    gaps: str = ""
    rejections: int = 0
    tree: str = ""
    """What was delivered."""


class Goal(answers.Asking):
    goal: answers.Sentences


def step(state: State) -> DeliveryStep:
    return Delivery.of(state).step


def current(contract: Contract, state: State) -> Stage:
    return profile_of(contract).stages[Delivery.of(state).stage]


def facts(contract: Contract, state: State) -> dict[str, str]:
    """What every turn of a delivery is told."""
    stages, stage = profile_of(contract).stages, current(contract, state)
    return {
        "frozen_goal": Delivery.of(state).goal,
        "stage": stage.name,
        "stage_goal": stage.goal,
        "later_stages": ", ".join(each.name for each in stages[Delivery.of(state).stage + 1 :]),
        "answers": queue.answers_for(state),
        "problem": Delivery.of(state).problem,
    }


def tampered(contract: Contract, state: State) -> Ended | None:
    own = Delivery.of(state)
    for name, text, digest in (("brief", contract.task, own.brief_sha256), ("goal", own.goal, own.goal_sha256)):
        if own.step != "goal" and digest != _digest(text):
            return Ended(reason="error", why=f"The {name} has changed since it was frozen. Start a new loop for it.")
    return None


def goal_assignment(contract: Contract, state: State) -> Assignment:
    return _supervisor(contract, state, "deliver_goal")


def review_goal(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    answer = answers.read(Goal, message)
    if answer.question:
        return queue.await_answer(contract, state, answer.question, answer.choices, "Stating the goal")
    goal = "\n".join(f"- {outcome}" for outcome in answer.goal)
    if not goal or clip(goal, GOAL_BYTES) != goal:
        raise Unusable(f"the goal needs at least one outcome, and at most {GOAL_BYTES} bytes")
    return [Delivery(step="plan", goal=goal, brief_sha256=_digest(contract.task), goal_sha256=_digest(goal)).noted()]


def add_shortfall(contract: Contract, state: State) -> list[Event]:
    """Before the supervisor sees the whole, whatever code can see is missing becomes a ticket."""
    title = queue.shortfall(contract.settings, state)
    at_end = _is_last(contract, state) and step(state) in ("work", "delivered")
    settled = not any(unit.open or (unit.title == title and unit.status == "skipped") for unit in state.plan.units)
    if not (title and at_end and settled):
        return []
    unit = Facts(green=True).onto(Unit(id=next(queue.fresh_ids(state)), title=title))
    return [Delivery(step="work").noted(unit)]


def conclusion(contract: Contract, state: State) -> Assignment | Ended:
    """With no ticket left."""
    if _is_last(contract, state) and (missing := queue.shortfall(contract.settings, state)):
        return Ended(reason="blocked", why=f"No ticket is left, but completion needs a skipped one: {missing}")
    if step(state) == "delivered" and Delivery.of(state).tree == queue.tree_of(state):
        return Ended(reason="completed", why="The supervisor accepted the whole against the brief.", verified=True)
    return _supervisor(contract, state, "deliver_supervise")


def review_supervision(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    review, stage = answers.read(Review, message), current(contract, state)
    if review.verdict == "escalate":
        context = f"The supervisor, on stage {stage.name}"
        return queue.await_answer(contract, state, review.grounds, review.choices, context)
    if review.verdict == "reject":
        rejections = Delivery.of(state).rejections + 1
        events: list[Event] = [Delivery(step="plan", gaps=review.grounds, rejections=rejections).noted()]
        if rejections % (MOST_REWORKS + 1) == 0:
            text = f"The supervisor has rejected stage {stage.name} {rejections} times. How should it go on?"
            events += _put(state, text, "Give a direction, or say which gaps do not matter.", f"Gaps: {review.grounds}")
        return events
    if not stage.approval:
        return [_advance(contract, state)]
    text = f"Do you approve stage {stage.name}, at commit {queue.head_of(state)[:7] or 'none'}?"
    asked = _put(
        state, text, "A) yes B) no, with what to change", f"Approval: {review.grounds or stage.goal}", approval=True
    )
    return [*asked, Delivery(step="approval").noted(progress=True)]


def take_answer(contract: Contract, state: State) -> list[Event]:
    awaits = Delivery.of(state).awaits
    if not awaits or queue.is_open(state, awaits):
        return []
    answer = next((each.answer or "" for each in state.questions if each.id == awaits), "")
    taken = Delivery(awaits="").noted(progress=True)
    if step(state) != "approval":
        return [taken]
    if approves(answer):
        return [taken, _advance(contract, state)]
    gaps = one_line(f"The owner did not approve this stage: {answer}", 1500)
    return [taken, Delivery(step="plan", gaps=gaps, rejections=0).noted()]


def approves(answer: str) -> bool:
    """Only a plain yes. Anything else is taken as remarks, after which the owner is asked again."""
    return is_yes(re.sub(r"(?i)^\W*a(?:\)|\W*$)", "yes ", answer))  # A is the option that says yes.


def _supervisor(contract: Contract, state: State, prompt: str) -> Assignment:
    own = {
        "supervisor": profile_of(contract).supervisor,
        "gaps": Delivery.of(state).gaps,
        "skipped": queue.unit_lines(queue.with_status(state, "skipped"), 800, notes=True),
    }
    return Assignment(role="judge", prompt=prompt, facts=facts(contract, state) | own)


def _advance(contract: Contract, state: State) -> Planned:
    if _is_last(contract, state):
        return Delivery(step="delivered", tree=queue.tree_of(state)).noted(progress=True)
    return Delivery(step="plan", stage=Delivery.of(state).stage + 1, gaps="", rejections=0).noted(progress=True)


def _is_last(contract: Contract, state: State) -> bool:
    return Delivery.of(state).stage == len(profile_of(contract).stages) - 1


def _put(state: State, text: str, options: str, context: str, approval: bool = False) -> list[Event]:
    """Always a new question: an earlier answer was about earlier work."""
    question = Question(
        id=next_id(state), text=text, options=options, context=one_line(context, 400), approval=approval
    )
    return [Asked(question=question), Delivery(awaits=question.id).noted()]


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
