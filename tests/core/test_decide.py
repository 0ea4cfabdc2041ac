"""The decision and the brakes, from events alone."""

from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum.core import events as on
from perpetuum.core.circuit_breaker import needs_new_angle
from perpetuum.core.phases import Cycle, Wait
from perpetuum.core.turn import Outage, Spend
from perpetuum.core.waits import after_outage, asked_wait
from tests.core.night import RUNNER, START, WORK, Night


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


@pytest.mark.parametrize("trigger", [{"every": 60}, {"cron": "* * * * *"}, {"when": "true"}, {"webhook": 8000}])
def test_with_a_trigger_completion_ends_only_the_cycle(trigger):
    night, done = Night(**trigger), on.Ended(reason="completed", why="", verified=True)
    assert night.next().kind == night.next(done).kind == "trigger"
    night.record(on.CycleStarted(cycle=Cycle(trigger="any"), mark="1"), on.Planned(memo={"step": "work"}))
    assert night.next() == WORK
    assert night.next(on.Ended(reason="blocked", why="")).reason == "blocked"
    assert night.next(done) == on.CycleEnded(verified=True)
    night.record(night.next(done))
    assert (night.state.cycles, night.state.plan.mode_state, night.state.trigger_marks) == (1, {}, {"any": "1"})
    assert night.next().kind == "trigger"


def test_a_wait_is_sat_out_but_does_not_put_off_a_stop():
    night, wait = Night(), Wait(kind="agent", why="", until=START + timedelta(minutes=5))
    night.record(on.Waited(wait=wait))
    assert night.next() == wait
    night.record(on.StopRequested())
    assert night.next().reason == "cancelled"
    night.record(night.next(), on.Bound(driver=RUNNER), after=timedelta(minutes=5))
    assert night.next() == WORK


def test_no_limit_an_hour_means_none():
    night = Night(max_per_hour=0)
    night.turn("a")
    assert night.next() == WORK


def test_an_outage_names_its_cure_and_a_far_reset_is_not_believed():
    def after(kind, **more):
        return after_outage(Outage(kind=kind, message="x", **more), 0, START)

    assert "Log in" in after("auth").why and "billing" in after("billing").why
    assert waited(after("usage_limit", resets_at=START + timedelta(days=400))) <= 120
