"""A loop that is only events."""

from datetime import UTC, datetime, timedelta

from perpetuum.core import events as on
from perpetuum.core.contract import Settings
from perpetuum.core.decide import decide
from perpetuum.core.phases import Driver
from perpetuum.core.position import Position
from perpetuum.core.state import State
from perpetuum.core.transitions import apply_all
from perpetuum.core.work import Assignment, CheckResult, Iteration, Measurements, OpenTurn

START = datetime(2030, 3, 30, 22, tzinfo=UTC)
RUNNER = Driver(kind="runner", host="command")
WORK = Assignment()


def at(tree):
    return Position(branch="", head=None, tree=tree, staged="")


class Night:
    def __init__(self, **settings):
        self.settings, self.now, self.state = Settings(**settings), START, State()
        self.record(on.Held(position=at("start")), on.Bound(driver=RUNNER))

    def record(self, *events, after=timedelta(0)):
        self.now += after
        self.state = apply_all(self.state, events, self.now)

    def turn(self, tree, outcome="kept", failure="", toward_plateau=False, **more):
        number = self.state.iterations + 1
        iteration = Iteration(number=number, label=str(number), started_at=self.now, outcome=outcome, tree=tree, **more)
        standing = Measurements(checks=(CheckResult(command="x", green=not failure, fingerprint=failure),))
        self.record(
            on.TurnStarted(turn=OpenTurn(assignment=WORK, label=str(number), started_at=self.now)),
            on.Intended(iteration=iteration, position=at(tree), standing=standing),
            on.Concluded(iteration=iteration, position=at(tree), toward_plateau=toward_plateau),
        )

    def next(self, choice=WORK):
        return decide(self.settings, self.state, choice, self.now)

    def turns_until_ended(self, trees, **keywords):
        for tree in trees:
            if isinstance(decision := self.next(), on.Ended):
                return self.state.iterations, decision.reason
            self.turn(tree, **keywords)
        return None
