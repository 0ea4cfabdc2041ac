from datetime import timedelta

import pytest

from perpetuum.core.errors import Obstacle
from perpetuum.core.events import Warned
from perpetuum.triggers.when import PATIENCE, When


def later(loop, trigger, mark=None):
    loop.clock.time = trigger.next_look(mark, loop.clock.now())
    return trigger.due(mark, loop.clock.now())


def test_it_fires_on_new_output_and_polls_no_faster_than_asked(make_loop, tmp_path):
    loop = make_loop(when="echo >> polls; echo noise >&2; cat news")
    trigger, news = When(loop, lambda: False), tmp_path / "news"
    news.write_text("\n")
    assert trigger.due(None, loop.clock.now()) is None
    news.write_text("issue 1\n")
    assert trigger.due(None, loop.clock.now() + timedelta(minutes=4)) is None
    first = later(loop, trigger)
    assert first.payload == "issue 1" and later(loop, trigger) == first
    assert later(loop, trigger, first.mark) is None
    assert len((tmp_path / "polls").read_text()) == 3
    assert When(loop, lambda: False).due(first.mark, loop.clock.now()) is None
    news.write_text("issue 2\n")
    assert later(loop, trigger, first.mark).payload == "issue 2"


def poll(loop):
    return When(loop, lambda: False).due(None, loop.clock.now())


def test_a_command_that_has_worked_warns_once_for_each_spell_and_outlasts_an_outage(make_loop, tmp_path):
    loop, news = make_loop(when="echo partial; cat news"), tmp_path / "news"
    assert [poll(loop), poll(loop)] == [None, None]
    news.touch()
    assert poll(loop) and loop.state.warnings[-1] == "--when works again."
    news.unlink()
    assert [poll(loop) for _ in range(7)] == [None] * 7
    assert sum(isinstance(entry.event, Warned) for entry in loop.entries()) == 3
    loop.clock.time += PATIENCE
    with pytest.raises(Obstacle, match=r"8 times in a row.*No such file"):
        poll(loop)


@pytest.mark.parametrize(("command", "tries"), [("false", 5), ("./missing", 1)])
def test_a_command_that_has_never_worked_soon_stops_the_loop(make_loop, command, tries):
    loop = make_loop(when=command)
    assert not any(poll(loop) for _ in range(tries - 1))
    with pytest.raises(Obstacle, match=f"{tries} time"):
        poll(loop)


@pytest.mark.parametrize(
    ("command", "why"), [("sleep 60", "ran for more"), ("head -c 2000000 /dev/zero", "printed more")]
)
def test_a_slow_or_endless_poll_is_a_failure(make_loop, command, why):
    loop = make_loop(when=command, check_timeout=timedelta(seconds=0.3))
    assert When(loop, lambda: False).due(None, loop.clock.now()) is None
    assert why in loop.state.warnings[0]


def test_a_poll_that_the_owner_cuts_short_is_no_failure(make_loop):
    loop = make_loop(when="echo partial; sleep 60")
    assert When(loop, lambda: True).due(None, loop.clock.now()) is None and not loop.state.warnings
