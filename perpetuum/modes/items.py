"""How explore and backlog have one item of the plan worked on, and close it on evidence."""

from perpetuum.core.contract import Contract
from perpetuum.core.events import Event, Planned, Warned
from perpetuum.core.state import State
from perpetuum.core.text import one_line
from perpetuum.core.work import Assignment, Iteration, Unit
from perpetuum.modes import queue
from perpetuum.modes.typed import Facts, ModeState


def assignment(state: State, unit: Unit, prompt: str) -> Assignment:
    proof = Facts.of(unit).prove
    facts = queue.unit_facts(state, unit) | {"prove": "yes" if proof else ""}
    feedback = Facts.of(unit).feedback
    facts["goal"], goal = ("\n\n".join(filter(None, (each, feedback))) for each in (facts["goal"], queue.goal_of(unit)))
    return Assignment(prompt=prompt, unit=unit.id, goal=goal, proof=proof, facts=facts)


def to_try_again(state: State) -> list[Unit]:
    """What was given up, once the owner has continued the loop."""
    failed = queue.with_status(state, "failed") if ModeState.of(state).revivals is not None else []
    return [Facts(obstacle=unit.note).onto(unit.now("pending", "")) for unit in failed]


def no_headway(failed: list[Unit]) -> str:
    ids = queue.names(unit.id for unit in failed)
    return f"No headway was made on {ids}. Continuing tries again; `perpetuum nudge SKIP {failed[0].id}` drops one."


def review(contract: Contract, state: State, unit: Unit, iteration: Iteration, message: str) -> list[Event]:
    settings, unit = contract.settings, queue.after_try(unit, iteration)
    unit = Facts(prove=False).onto(unit) if iteration.outcome == "kept" else unit
    if iteration.confirmed:
        commit = Facts.of(unit).commit
        if missing := queue.unmet(settings, state, unit):
            unit = Facts(obstacle=missing).onto(unit)
        elif commit or iteration.proof:
            note = f"Commit {commit}" if commit else f"Needed no change: {iteration.proof}"
            return [Planned(units=(Facts(cycle=state.cycles).onto(queue.done(unit, note)),), progress=True)]
        elif not iteration.assignment.proof:
            return [Planned(units=(Facts(prove=True, tries=0, obstacle="").onto(unit),))]
    elif handed := queue.handed_to_owner(state, unit, message):
        return handed
    if queue.out_of_tries(settings, unit, iteration):
        return given_up(unit, Facts.of(unit).obstacle)
    return [Planned(units=(unit,))]


def given_up(unit: Unit, obstacle: str) -> list[Event]:
    unit = queue.closed(unit, "failed", f"No headway: {obstacle}")
    return [Planned(units=(unit,)), Warned(text=one_line(f"Gave up on {unit.id} {unit.title}. {unit.note}", 400))]
