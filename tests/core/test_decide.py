"""The decision and the brakes, from events alone."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum.core import events as on
from perpetuum.core.circuit_breaker import needs_new_angle
from perpetuum.core.contract import Settings
from perpetuum.core.decide import decide
from perpetuum.core.position import Position
from perpetuum.core.state import Driver, OpenTurn, State, Wait
from perpetuum.core.transitions import apply_all
from perpetuum.core.turn import Outage, Spend
from perpetuum.core.waits import after_outage, asked_wait
from perpetuum.core.work import Assignment, CheckResult, Iteration, Standing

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

    def turn(self, tree, outcome="kept", failure="", toward_plateau=False):
        number = self.state.iterations + 1
        iteration = Iteration(number=number, label=str(number), started_at=self.now, outcome=outcome, tree=tree)
        standing = Standing(checks=(CheckResult(command="x", green=not failure, fingerprint=failure),))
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


@pytest.mark.parametrize(
    ("settings", "trees", "keywords", "ending"),
    [
        ({"max_iterations": 3}, "abcde", {}, (3, "max_iterations")),
        ({}, ["start"] * 9, {"outcome": "unchanged"}, (5, "stalled")),
        ({}, "abababababab", {}, (7, "stalled")),
        ({}, "abcdefghi", {"outcome": "set_aside"}, (5, "stalled")),
        ({}, "abcdefghijklmnop", {"failure": "same"}, (11, "stalled")),
        ({}, "abcdefghijklmnop", {}, None),
        ({"stall_after": 0}, "a" * 20, {}, None),
        ({"plateau": 7}, "abcdefghi", {"outcome": "set_aside", "toward_plateau": True}, (7, "plateau")),
    ],
)
def test_endings(settings, trees, keywords, ending):
    assert Night(**settings).turns_until_ended(trees, **keywords) == ending


def test_two_idle_turns_demand_a_new_angle_and_progress_clears_that():
    night, demands = Night(), []
    for tree in ("start", "start", "new"):
        night.turn(tree)
        demands.append(needs_new_angle(night.state))
    assert demands == [False, True, False]


def test_work_that_is_done_on_the_last_iteration_is_done():
    night, done = Night(max_iterations=1), on.Ended(reason="completed", why="")
    night.turn("a")
    assert night.next(done) == done


def test_the_limiter_slides():
    night = Night(max_per_hour=2)
    night.turn("a")
    night.record(on.Heartbeat(), after=timedelta(minutes=20))
    night.turn("b")
    assert night.next().until == START + timedelta(hours=1)
    night.record(on.Heartbeat(), after=timedelta(minutes=40))
    assert night.next() == WORK
    night.turn("c")
    assert night.next().until == START + timedelta(minutes=80)


def test_time_counts_while_waiting_but_not_while_dead():
    night = Night(max_time=timedelta(hours=2))
    night.record(on.Waited(wait=Wait(kind="agent", why="")), after=timedelta(hours=1))
    night.record(on.Lost(), on.Bound(driver=RUNNER), after=timedelta(days=3))
    night.record(on.Heartbeat(), after=timedelta(minutes=59))
    assert night.next() == WORK
    night.now += timedelta(minutes=1)
    assert night.next().reason == "max_time"


@pytest.mark.parametrize(("limit", "half"), [("max_tokens", Spend(tokens=5)), ("max_cost", Spend(cost_usd=5))])
def test_a_budget_is_checked_before_spending_and_outlives_a_revival(limit, half):
    night = Night(**{limit: 10})
    night.record(on.Spent(spend=half))
    assert night.next() == WORK
    night.record(on.Spent(spend=half), on.Ended(reason="cancelled", why=""), on.Bound(driver=RUNNER))
    assert night.next().reason == limit


def test_a_check_in_comes_every_n_iterations():
    night, paused_at = Night(check_in=2), []
    for tree in "abcde":
        night.turn(tree)
        if isinstance(decision := night.next(), on.Paused):
            paused_at.append(night.state.iterations)
            night.record(decision, on.Resumed())
    assert paused_at == [2, 4]


def test_nothing_writes_a_cancelled_loop_back():
    night = Night()
    night.record(on.Ended(reason="cancelled", why=""))
    night.record(on.Waited(wait=Wait(kind="agent", why="")), on.Woke(), on.Paused(cause="owner", why=""), on.Resumed())
    night.record(on.Ended(reason="completed", why=""))
    assert (night.state.phase, night.state.reason) == ("ended", "cancelled")


def waited(event):
    return (event.wait.until - START).total_seconds()


def test_outages_by_class():
    def after(kind, earlier=0, **more):
        return after_outage(Outage(kind=kind, message="x", **more), earlier, START)

    assert after("auth").reason == after("billing").reason == after("crash", 2).reason == "error"
    assert 1 <= waited(after("overload")) <= 2
    assert 8 <= waited(after("network", 3)) <= 9
    assert waited(after("overload", 10_000)) <= 301
    assert waited(after("usage_limit", resets_at=START + timedelta(hours=5))) == 5 * 3600 + 2
    assert 60 <= waited(after("usage_limit", resets_at=START - timedelta(hours=1))) <= 120
    assert waited(after("usage_limit", 2, resets_at=START + timedelta(seconds=30))) == 32
    assert waited(after("usage_limit", 9, resets_at=START + timedelta(seconds=1))) >= 300
    assert waited(after("spend_limit")) >= 3600


def test_a_bad_hour_at_the_api_does_not_count_as_crashes():
    night = Night()
    for kind in ("overload", "usage_limit", "network", "context", "crash", "crash"):
        assert night.state.active
        outage = Outage(kind=kind, message="x")
        night.record(after_outage(outage, night.state.outages_before(crash=outage.crash), START))
    assert "3 times" in night.state.why


@pytest.mark.parametrize(("text", "seconds"), [("10m", 600), ("until 03:00", 3 * 3600), ("soon", 300)])
def test_the_agents_wait_is_in_local_time_across_daylight_saving(text, seconds):
    assert waited(asked_wait(text, 0, START, ZoneInfo("Europe/Zurich"))) == seconds


def test_repeated_waiting_backs_off():
    lengths = [waited(asked_wait("1s", earlier, START, UTC)) for earlier in (0, 1, 3, 6)]
    assert lengths == sorted(lengths) and lengths[0] == 1 and lengths[-1] > 400
