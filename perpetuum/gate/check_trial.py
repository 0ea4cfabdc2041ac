"""Finds out how one check fares on an attempt, in as few runs as will do."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from perpetuum.core.text import one_line
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.check_run import CheckRun, run_check
from perpetuum.gate.commands import quoted
from perpetuum.gate.confirming import failed_again, fails_as_before
from perpetuum.gate.objections import CheckOutcome, HeldAgainst, now_fail, rule
from perpetuum.gate.outcomes import UNLOADABLE, failing


@dataclass
class CheckTrial:
    command: str
    log: str
    held: HeldAgainst
    terms: Terms
    tools: Tools
    ran_in_full: bool = False

    def afresh(self) -> CheckOutcome:
        return self._confirmed(self._rule_on(self._run()))

    def given(self, earlier: CheckRun, *, of_this_turn: bool) -> CheckOutcome:
        """`earlier` saw the same tree and environment. A failure is confirmed, as its cause may lie outside both."""
        known = rule(earlier, self.held)
        if _may_hide_a_failure(known):
            return self.afresh()
        if not known.objection and (earlier.green or of_this_turn):
            return known
        run = self._run(only=self._suspects(known) if known.objection else failing(earlier.reported.tests))
        if run.narrowed and known.objection and (confirmed := self._confirmed_by(known, run)):
            return confirmed
        if run.narrowed and not known.objection and fails_as_before(earlier, run):
            return known
        now = self._rule_on(self._run() if run.narrowed else run)
        return now if now.objection == known.objection else self._confirmed(now)

    def _confirmed(self, first: CheckOutcome) -> CheckOutcome:
        if not first.may_be_chance:
            return first
        run = self._run("-again", only=self._suspects(first))
        if run.narrowed and (confirmed := self._confirmed_by(first, run)):
            return confirmed
        return self._of_both(first, self._rule_on(self._run("-again") if run.narrowed else run, "-again"))

    def _suspects(self, outcome: CheckOutcome) -> list[str]:
        """The tests that broke, and the files that took theirs with them by not loading."""
        tests, broken, known = outcome.run.reported.tests, set(outcome.comparison.broken), self.held.known.tests
        stopped_loading = {name for name in tests if UNLOADABLE in tests[name] and known.get(name) != UNLOADABLE}
        wanted = broken if broken <= tests.keys() else broken | stopped_loading
        return [name for name in failing(tests) if name in wanted]

    def _confirmed_by(self, first: CheckOutcome, alone: CheckRun) -> CheckOutcome | None:
        if not failed_again(self._suspects(first), first.run, alone):
            return None
        broken = [name for name in first.comparison.broken if not alone.passed(name)]
        return replace(first, comparison=replace(first.comparison, broken=broken), objection=now_fail(broken))

    def _of_both(self, first: CheckOutcome, second: CheckOutcome) -> CheckOutcome:
        held, run, once, again = self.held, second.run, first.comparison.broken, second.comparison.broken
        if once and again and all(map(run.passed, once)) and all(map(first.run.passed, again)):
            # Each of them passed in one of the two runs. The check stays red, but no test has lost its pass.
            rest = replace(held.known, tests={name: was for name, was in held.known.tests.items() if name not in again})
            second = rule(run, held._replace(known=rest))
            second.comparison.tests.update({name: first.run.reported.tests[name] for name in again})
        flaky = one_line(", ".join(once + again)) or quoted(self.command)
        return second if second.objection else replace(second, flaky=flaky)

    def _rule_on(self, run: CheckRun, ending: str = "") -> CheckOutcome:
        outcome = rule(run, self.held)
        if not _may_hide_a_failure(outcome):
            return outcome
        whole = self._run(f"{ending}-whole", go_on=True)
        return outcome if whole.finished.cut else rule(whole, self.held)

    def _run(self, ending: str = "", *, go_on: bool = False, only: Collection[str] = ()) -> CheckRun:
        output = self.tools.evidence / f"{self.log}{ending}.log"
        run = run_check(self.command, self.terms, self.tools, output, go_on=go_on, only=only)
        self.ran_in_full |= not run.narrowed
        return run


def _may_hide_a_failure(outcome: CheckOutcome) -> bool:
    """Under -x, a new failing test could hide that a later one broke. Then pytest is made to go on."""
    return not outcome.objection and bool(outcome.comparison.unproven) and outcome.run.reported.can_go_on
