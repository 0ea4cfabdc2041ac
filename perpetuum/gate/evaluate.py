"""The gate. It knows no loop, records no event and changes no argument."""

from perpetuum.core.assurance import Assurance
from perpetuum.core.file_kinds import REPORT, is_tools_work
from perpetuum.core.position import Trees
from perpetuum.core.text import one_line
from perpetuum.core.work import Refusal
from perpetuum.gate import checks, guards, judge, locks, markers, metric, proof
from perpetuum.gate.base import Step, Terms, Tools, Verdict
from perpetuum.system.files import listing

MEASURING: dict[str, Step] = {"check": checks.examine, "metric": metric.examine}
"""By the setting that names their commands, which may change the tree."""
MOST_RUNS = 4
"""Beyond the second, only while one generated file leads to another."""


def evaluate(trees: Trees, terms: Terms, tools: Tools) -> Verdict:
    verdict = Verdict(trees, terms.before, declared=terms.declared)
    # The cheapest first.
    steps: tuple[Step, ...] = (
        guards.examine,
        markers.examine,
        _measure,
        locks.examine,
        _note_claim,
        _owners_tests,
        proof.examine,
    )
    for step in steps:
        verdict = verdict if verdict.refusal else step(verdict, terms, tools)
        if terms.gives_way and verdict.is_outdated_since(trees):
            return verdict
    verdict = _note_claim(verdict, terms, tools)
    verdict = _examine_claim(verdict, terms, tools) if verdict.claimed and not verdict.refusal else verdict
    return judge.examine(verdict, terms, tools)


def assure_whole(trees: Trees, terms: Terms, tools: Tools, *, judged: bool) -> Assurance:
    """For a plan whose items are all done, each on a claim of its own. `trees` holds no attempt."""
    tools.memory.only_this_turn = True
    verdict = _owners_tests(Verdict(trees, terms.before, claimed=True), terms, tools)
    if verdict.doubt:
        return Assurance(tree=trees.tree, doubt=verdict.doubt)
    return _assure(verdict, terms, tools, judged=judged)


def measure_baseline(trees: Trees, terms: Terms, tools: Tools) -> Verdict:
    """Of the owner's own tree. Raises `Refused` if a step cannot work."""
    verdict = guards.baseline(Verdict(trees, terms.before), terms, tools)
    with tools.announce("measuring the baseline"):
        for setting, step in (("check", checks.baseline), ("metric", metric.baseline)):
            verdict = _tidying_after(step, setting, verdict, terms, tools)
    return verdict


def _measure(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    """A file that a check once left behind is the agent's if the agent has written it, and no check does so again."""
    if terms.assignment.role != "worker":
        return verdict
    workspace = tools.workspace
    leftovers = [] if terms.assignment.read_only else workspace.rewritten_leftovers()
    verdict = _admitting([path for path in leftovers if is_tools_work(path, tracked=False)], verdict, terms, tools)
    in_doubt = [path for path in leftovers if not is_tools_work(path, tracked=False)]
    if verdict.refusal or not (verdict.trees.changes or terms.claim or any(not REPORT.search(p) for p in in_doubt)):
        return verdict
    verdict = _measure_until_settled(verdict, terms._replace(afresh=terms.afresh or bool(in_doubt)), tools)
    if in_doubt and not verdict.refusal:
        verdict = _admitting(workspace.rewritten_leftovers(), verdict, terms, tools)
    return verdict if verdict.trees.changes or terms.claim else verdict._replace(measured=terms.before, refusal=None)


def _admitting(paths: list[str], verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    return guards.examine(verdict._replace(trees=tools.workspace.admit(paths)), terms, tools) if paths else verdict


def _measure_until_settled(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    """What is committed is what passed: where a check changes the attempt, the result is measured in its turn."""
    for runs_left in reversed(range(MOST_RUNS)):
        tested, verdict = verdict.trees, verdict._replace(measured=terms.before, refusal=None, broken={})
        for setting, step in MEASURING.items():
            verdict = verdict if verdict.refusal else _tidying_after(step, setting, verdict, terms, tools)
            if refusal := guards.against_updates(tested, verdict.trees, terms, tools):
                return verdict._replace(measured=terms.before, refusal=refusal, broken={})
        if verdict.trees.changes == tested.changes:
            return verdict
        has_grown = len(verdict.trees.changes) > len(tested.changes)
        if runs_left < MOST_RUNS - 1 and not has_grown:
            break
    files = listing({change.path for change in set(tested.changes) ^ set(verdict.trees.changes)})
    reason = one_line(f"the checks change the attempt's files every time they run: {files}")
    unsettled = Refusal(step="checks", reason=reason, detail="If these are their output, have git ignore them.")
    return verdict._replace(refusal=verdict.refusal or unsettled)


def _tidying_after(step: Step, setting: str, verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    """After each step, or the agent's tests could rewrite the metric's script just before it runs."""
    if not (lines := getattr(terms.settings, setting)):
        return step(verdict, terms, tools)
    ran = dict.fromkeys([lines] if isinstance(lines, str) else lines, True)
    try:
        verdict = step(verdict, terms, tools)
        if setting == "check":  # Those after one that refused have not run.
            ran = {check.command: check.green for check in verdict.measured.checks}
    finally:
        trees, notes = tools.workspace.tidy(ran, takes_updates=setting == "check" and bool(verdict.trees.changes))
    rewritten = tools.objects.diff(verdict.trees.tree, trees.tree)
    tools.memory.settle(trees.tree, (tools.workspace.root / path for path in rewritten))
    return verdict._replace(trees=trees, ran_commands=True).noting(*notes)


def _owners_tests(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    has_work = terms.assignment.role == "worker" and (verdict.trees.changes or verdict.claimed)
    if not (terms.origin and terms.settings.has_checks and has_work):
        return verdict
    from perpetuum.gate.owners.owners_tests import OwnersTests
    from perpetuum.gate.owners.step import examine

    return examine(verdict, OwnersTests(terms.origin, verdict.trees, terms, tools))


def _note_claim(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    on_target = bool(verdict.trees.changes) and metric.target_reached(terms.settings, verdict.measured.metric)
    return verdict._replace(claimed=terms.assignment.role == "worker" and (terms.claim or on_target))


def _examine_claim(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    # One piece of a task may be done while a check that was red all along waits for a later piece.
    doubters = (proof.doubt,) if terms.assignment.goal else (checks.doubt, metric.doubt, proof.doubt)
    if doubt := verdict.doubt or next(filter(None, (doubter(verdict, terms) for doubter in doubters)), ""):
        return verdict._replace(doubt=doubt)
    judged = terms.judging != "never" and terms.assignment.judge_claims
    if terms.origin and not terms.assignment.goal:
        return _by_the_four_rules(verdict, terms, tools, judged=judged)
    if judged:
        return judge.examine_claim(verdict, terms, tools)
    has_measure = bool(terms.settings.check) or terms.settings.target is not None
    return verdict._replace(verified=has_measure and verdict.measured.green)


def _by_the_four_rules(verdict: Verdict, terms: Terms, tools: Tools, *, judged: bool) -> Verdict:
    assurance = _assure(verdict, terms, tools, judged=judged)
    verdict = verdict._replace(assurance=assurance, doubt=assurance.doubt)
    if judged and not verdict.doubt:
        verdict = judge.examine_claim(verdict, terms, tools)
        if verdict.doubt or verdict.refusal:
            return verdict._replace(assurance=None)
    if tools.memory.has_lent and not (assurance.doubt or assurance.lacking):
        # An earlier claim's runs are enough to doubt this one, but never to verify it.
        tools.memory.only_this_turn = True
        assurance = _assure(verdict, terms, tools, judged=judged)
        verdict = verdict._replace(assurance=assurance, doubt=assurance.doubt)
    changes = verdict.open_changes(terms)
    approved = all(each.judge_approved or (verdict.judge_approved and not each.is_measure) for each in changes)
    return verdict._replace(verified=approved and not (assurance.doubt or assurance.lacking))


def _assure(verdict: Verdict, terms: Terms, tools: Tools, *, judged: bool) -> Assurance:
    from perpetuum.gate.claim.rules import assure
    from perpetuum.gate.owners.owners_tests import OwnersTests

    assert terms.origin
    origin = terms.origin.model_copy(update={"tests": verdict.change.after}) if verdict.change else terms.origin
    return assure(verdict, OwnersTests(origin, verdict.trees, terms, tools), judged=judged)
