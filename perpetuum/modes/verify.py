"""Acceptance criteria are frozen from the request, then proved one at a time, each on fresh evidence."""

import re

from pydantic import Field

from perpetuum.core.contract import Contract, Settings
from perpetuum.core.events import Ended, Event, Planned, Warned
from perpetuum.core.plan import new_units
from perpetuum.core.questions import ask
from perpetuum.core.state import State
from perpetuum.core.text import clip, count_of, one_line
from perpetuum.core.work import Assignment, Iteration, Unit
from perpetuum.modes import answers, queue
from perpetuum.modes.answers import ProofResult, Proposal, Unusable
from perpetuum.modes.findings import Finding, note_of
from perpetuum.modes.queue import closed
from perpetuum.modes.typed import Facts, ModeState

MOST_FIXES = 2
MOST_CRITERIA = 200
TOGETHER = "verify_again"
MOST_TOGETHER = 10


class Verification(ModeState):
    frozen: bool = False


class Criteria(answers.Asking):
    criteria: tuple[Proposal, ...] = Field(max_length=MOST_CRITERIA)


def prepare(contract: Contract, state: State) -> list[Event]:
    return queue.in_turn(contract, state, _start, _reopen, _add_shortfall, _claim)


def choose(contract: Contract, state: State) -> Assignment | Ended:
    if not _frozen(state):
        if queue.is_open(state, awaits := Verification.of(state).awaits):
            return Ended(reason="blocked", why=f"The criteria cannot be drawn up without an answer to {awaits}.")
        facts = {"answers": queue.answers_for(state), "problem": Verification.of(state).problem}
        return answers.given_up(state) or Assignment(role="planner", prompt="verify_criteria", facts=facts)
    unit = queue.active(state)
    if unit is None:
        return _ending(contract.settings, state)
    facts, goal = queue.unit_facts(state, unit), queue.goal_of(unit)
    if _to_fix(contract.settings, unit):
        facts["evidence"] = Facts.of(unit).evidence
        return Assignment(prompt="verify_fix", unit=unit.id, goal=goal, judge_claims=False, facts=facts)
    if len(together := _to_prove_together(state, unit)) > 1 and TOGETHER in contract.prompts:
        goal = "\n".join(f"{each.id}: {clip(queue.goal_of(each), 600)}" for each in together)
        facts |= {"goal": goal, "together": " ".join(each.id for each in together), "answers": queue.answers_for(state)}
        return Assignment(prompt=TOGETHER, unit=unit.id, goal=goal, proof=True, read_only=True, facts=facts)
    return Assignment(prompt="verify_prove", unit=unit.id, goal=goal, proof=True, read_only=True, facts=facts)


def review(contract: Contract, state: State, iteration: Iteration, message: str) -> list[Event]:
    if not iteration.counts:
        return _freeze(contract, state, message)
    unit = queue.assigned(state, iteration)
    if unit is None:
        return []
    unit = queue.after_try(unit, iteration)
    if not iteration.confirmed and (handed := queue.handed_to_owner(state, unit, message)):
        return handed
    if iteration.assignment.prompt == TOGETHER:
        return _review_together(state, iteration, message)
    if iteration.assignment.read_only:
        return _review_proof(contract.settings, state, unit, iteration, message)
    if iteration.confirmed or queue.out_of_tries(contract.settings, unit, iteration):
        unit = Facts(evidence="", tries=0, obstacle="", fixes=Facts.of(unit).fixes + 1).onto(unit)
        return [Planned(units=(unit,), progress=True)]  # Its proof is due before the breaker may speak.
    return [Planned(units=(unit,))]


def _frozen(state: State) -> bool:
    """The criteria outlast a cycle, though the mode's state does not."""
    return bool(Verification.of(state).frozen or state.cycles)


def _to_fix(settings: Settings, unit: Unit) -> bool:
    return settings.fix and bool(Facts.of(unit).evidence)


def _start(contract: Contract, state: State) -> list[Event]:
    start = queue.starting(state)
    if start is None:
        return []
    if Verification.of(state).revivals is not None:
        again = [Facts(evidence="").onto(unit.now("pending", unit.note)) for unit in queue.with_status(state, "failed")]
    else:
        again = [closed(unit, "pending", "") for unit in state.plan.units if unit.status in ("done", "failed")]
    return [start, Planned(units=tuple(again))]


def _reopen(contract: Contract, state: State) -> list[Event]:
    """A verdict holds for one tree. Those to be proved again go last, so that several fixes share one new proof."""
    tree = queue.tree_of(state)
    stale = [unit for unit in state.plan.units if unit.status in ("done", "failed") and Facts.of(unit).tree != tree]
    if not stale:
        return []
    note = "Reopened by a later change."
    units = tuple(Facts(evidence="", held=unit.status == "done").onto(unit.now("pending", note)) for unit in stale)
    return [Planned(units=units, order=tuple(unit.id for unit in state.plan.units if unit.open))]


def _add_shortfall(contract: Contract, state: State) -> list[Event]:
    missing = queue.shortfall(contract.settings, state)
    settled = _frozen(state) and all(unit.status in ("done", "skipped") for unit in state.plan.units)
    if not (missing and settled and contract.settings.fix) or any(unit.for_checks for unit in state.plan.units):
        return []
    unit = Unit(
        id=next(queue.fresh_ids(state)), title="The owner's checks pass, and any target is met", for_checks=True
    )
    return [Planned(units=(Facts(evidence=missing).onto(unit),))]


def _claim(contract: Contract, state: State) -> list[Event]:
    ready = [unit for unit in state.plan.units if unit.open and not queue.parked(state, unit)]
    return queue.claim(contract.settings, state, ready[:1]) if _frozen(state) else []


def _ending(settings: Settings, state: State) -> Ended:
    proven, failed = queue.with_status(state, "done"), queue.with_status(state, "failed")
    if waiting := queue.waiting_on(state, (unit for unit in state.plan.units if unit.open)):
        why = f"{len(proven)} proven. All that is left needs an answer to {waiting}."
    elif failed:
        ids = queue.names(unit.id for unit in failed)
        why = (
            f"{len(proven)} proven, {len(failed)} failed ({ids}). The report has the evidence. "
            "Once they are fixed, continuing proves them again."
        )
    elif missing := queue.shortfall(settings, state):
        why = f"No criterion failed, but completion needs more. {missing}"
    elif not proven:
        why = "Every criterion is skipped, so nothing is proven. Add one: perpetuum nudge ADD TEXT"
    else:
        skipped = len(state.plan.units) - len(proven)
        why = f"Every criterion is proven: {len(proven)} in all" + (f", and {skipped} skipped." if skipped else ".")
        verified = queue.measured(settings) or all(Facts.of(unit).judged for unit in proven)
        return Ended(reason="completed", why=why, verified=verified)
    # Under a trigger the findings are reported, the cycle ends unverified, and the watch goes on.
    return Ended(reason="completed" if settings.triggered else "blocked", why=why)


def _freeze(contract: Contract, state: State, message: str) -> list[Event]:
    if awaits := queue.asked_in(state, message):
        return [Verification(awaits=awaits).noted()]
    try:
        answer = answers.read(Criteria, message)
        if answer.question and not answer.criteria:
            return queue.await_answer(contract, state, answer.question, answer.choices, "Drawing up the criteria")
        if not answer.criteria and not state.plan.units:
            raise Unusable("it has no criterion")
    except Unusable as why:
        return answers.misread(state, why)
    units = new_units(state.plan, (Unit(id="", title=item.title, criteria=item.criteria) for item in answer.criteria))
    asked = ask(state, answer.question, options=answer.choices) if answer.question else []
    return [*asked, *answers.understood(state), Verification(frozen=True).noted(*units)]


def _review_proof(settings: Settings, state: State, unit: Unit, iteration: Iteration, message: str) -> list[Event]:
    try:
        finding = _finding(iteration, message)
    except Unusable as why:
        unit = Facts(obstacle=one_line(str(why), 600)).onto(unit)
        if not queue.out_of_tries(settings, unit, iteration):
            return [Planned(units=(unit,))]
        return _fail(settings, state, unit, iteration, f"It could not be proven: {why}", on_evidence=False)
    if finding.verdict == "fail":
        return _fail(settings, state, unit, iteration, finding.reason)
    if unit.for_checks and (missing := queue.shortfall(settings, state)):
        return _fail(settings, state, unit, iteration, missing)
    return [Planned(units=(_proven(state, unit, iteration),), progress=True)]


def _proven(state: State, unit: Unit, iteration: Iteration, evidence: str = "") -> Unit:
    note = note_of(Finding("proven", iteration.number), evidence or iteration.proof)
    facts = Facts(tree=queue.tree_of(state), fixes=Facts.of(unit).fixes, judged=iteration.verified)
    return facts.onto(closed(unit, "done", note))


def _to_prove_together(state: State, first: Unit) -> list[Unit]:
    """A ticket's text and the owner's checks each need a turn of their own."""
    held = [
        unit
        for unit in state.plan.units
        if unit.open and Facts.of(unit).held and not (unit.untrusted or unit.for_checks or queue.parked(state, unit))
    ]
    return [first, *(unit for unit in held if unit != first)][:MOST_TOGETHER] if first in held else []


def _review_together(state: State, iteration: Iteration, message: str) -> list[Event]:
    """Only a clean pass counts, and only for a criterion that the evidence names. Any other is tried alone."""
    tried = iteration.assignment.facts["together"].split()
    units = [unit for unit in state.plan.units if unit.open and unit.id in tried]
    try:
        finding = _finding(iteration, message)
    except Unusable:
        finding = ProofResult(verdict="fail")
    if finding.verdict == "fail":
        facts = Facts(held=False, obstacle=one_line(finding.reason, 600))
        alone = [facts.onto(unit) for unit in [u for u in units if u.id in finding.failed] or units]
        return [Planned(units=tuple(alone), order=tuple(unit.id for unit in alone), progress=True)]
    ruled = []
    for unit in units:
        named = re.search(rf"(?ms)^[^\w\n]*{re.escape(unit.id)}(?![\w-]).*", iteration.proof)
        is_proven = named and unit.id not in finding.failed
        ruled.append(_proven(state, unit, iteration, named[0]) if named and is_proven else Facts(held=False).onto(unit))
    return [Planned(units=tuple(ruled), progress=True)]


def _finding(iteration: Iteration, message: str) -> ProofResult:
    if iteration.refusal:
        raise Unusable(f"the turn changed files, so its evidence is void ({queue.names(iteration.files)})")
    try:
        finding = answers.read(ProofResult, message)
    except Unusable as why:
        raise Unusable(f"the message gave no verdict: {why}") from None
    if not iteration.proof:
        raise Unusable("no evidence was written")
    if finding.verdict == "pass" and not iteration.confirmed:
        raise Unusable(iteration.doubt or "a pass also needs the claim of completion")
    return finding


def _fail(
    settings: Settings, state: State, unit: Unit, iteration: Iteration, reason: str, *, on_evidence: bool = True
) -> list[Event]:
    evidence = clip(f"{reason}\n{iteration.proof}".strip(), 2500)
    note = one_line(note_of(Finding("failed", iteration.number), evidence), 1000)
    unit = Facts(tries=0, obstacle="", held=False, tree=queue.tree_of(state)).onto(unit.now(unit.status, note))
    warning = Warned(text=one_line(f"Iteration {iteration.number} found {unit.id} unmet: {unit.title}. {reason}", 400))
    if not settings.fix:
        return [Planned(units=(unit.now("failed", note),), progress=on_evidence), warning]
    events: list[Event] = [Planned(units=(Facts(evidence=evidence).onto(unit),), progress=on_evidence), warning]
    fixes = Facts.of(unit).fixes
    if fixes and fixes % MOST_FIXES == 0:
        text = (
            f"{unit.id} still fails in iteration {iteration.number}, after {count_of(fixes, 'attempt')} to fix it: "
            f"{clip(unit.title, 300)}. How should it be fixed?"
        )
        options = f"Give a direction, or drop it: perpetuum nudge SKIP {unit.id}"
        events += ask(state, text, options=options, context=f"Evidence: {evidence}", unit=unit.id)
    return events
