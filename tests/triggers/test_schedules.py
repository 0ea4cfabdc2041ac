from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.triggers.cron import Cron
from perpetuum.triggers.every import Every
from perpetuum.triggers.table import open_triggers, validate

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
ZURICH = ZoneInfo("Europe/Zurich")


def firings(trigger, now, end, mark=None, nap=DAY):
    times = []
    while now < end:
        if firing := trigger.due(mark, now):
            assert trigger.due(mark, now) == firing
            mark = firing.mark
            times.append(now)
        look = trigger.next_look(mark, now)
        assert look > now
        now = min(look, now + nap)
    return times


def test_every_fires_at_once_and_keeps_its_beat_for_a_month(make_loop):
    with open_triggers(make_loop(every=HOUR), lambda: False) as (trigger,):
        assert firings(trigger, START, START + 30 * DAY) == [START + hours * HOUR for hours in range(720)]


def test_beside_a_trigger_that_waits_for_events_every_waits_too(make_loop):
    with open_triggers(make_loop(every=HOUR, when="true"), lambda: False) as (trigger, _):
        assert firings(trigger, START, START + 2 * HOUR) == [START + HOUR]


def test_cron_waits_for_its_first_time():
    assert firings(Cron("@daily", START, UTC), START, START + DAY) == [START + 12 * HOUR]


@pytest.mark.parametrize("trigger", [Every(HOUR, START), Cron("0 * * * *", START, ZURICH)], ids=["every", "cron"])
@pytest.mark.parametrize("jump", [400 * DAY, -400 * DAY])
def test_a_long_sleep_or_a_corrected_clock_runs_once(trigger, jump):
    now = START + jump + HOUR / 2
    assert firings(trigger, now, now + HOUR, START.isoformat()) == [now, now + HOUR / 2]


@pytest.mark.parametrize("trigger", [Every(HOUR, START), Cron("0 * * * *", START, ZURICH)], ids=["every", "cron"])
def test_a_clock_set_back_a_little_repeats_nothing(trigger):
    assert firings(trigger, START - HOUR / 2, START + 1.5 * HOUR, START.isoformat()) == [START + HOUR]


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        ((3, 28), ["28 02:30+0100", "29 03:00+0200", "30 02:30+0200"]),
        ((10, 24), ["24 02:30+0200", "25 02:30+0200", "26 02:30+0100"]),
    ],
)
def test_daylight_saving_neither_drops_nor_repeats_a_time(day, expected):
    start = datetime(2026, *day, tzinfo=UTC)
    times = firings(Cron("30 2 * * *", start, ZURICH), start, start + 3 * DAY, nap=HOUR / 7)
    assert [f"{time.astimezone(ZURICH):%d %H:%M%z}" for time in times] == expected


@pytest.mark.parametrize("day", [(3, 28), (10, 24)])
def test_an_hourly_schedule_stays_hourly_across_daylight_saving(day):
    start = datetime(2026, *day, tzinfo=UTC)
    times = firings(Cron("0 * * * *", start, ZURICH), start, start + 2 * DAY)
    assert times == [start + hours * HOUR for hours in range(1, 48)]


@pytest.mark.parametrize("expression", ["nightly", "61 * * * *", "* * *", "0 0 30 2 *", "*/0 * * * *", "@reboot"])
def test_a_bad_schedule_is_refused(expression):
    with pytest.raises(Refused, match="--cron"):
        validate(Settings(cron=expression))
