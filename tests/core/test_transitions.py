"""What each event leaves behind in the state."""

from datetime import timedelta

import pytest

from perpetuum.core import events as on
from perpetuum.core.phases import Driver, Wait
from perpetuum.core.plan import MOST_OPEN_UNITS, PlanState, new_units
from perpetuum.core.questions import ask
from perpetuum.core.state import State
from perpetuum.core.transitions import ANSWERS_KEPT
from perpetuum.core.turn import Spend
from perpetuum.core.work import Question, Unit
from tests.core.night import RUNNER, Night, at

SESSION = Driver(kind="session", host="claude", session="one")
TICK = Driver(kind="tick", host="command")
HOUR = timedelta(hours=1)


@pytest.mark.parametrize(
    ("driver", "stop", "again", "counts"),
    [
        (RUNNER, on.Paused(cause="owner", why=""), on.Resumed(), True),
        (RUNNER, on.Paused(cause="obstacle", why=""), on.Resumed(), False),
        (SESSION, on.Paused(cause="owner", why=""), on.Resumed(), False),
        (RUNNER, on.Ended(reason="cancelled", why=""), on.Heartbeat(), False),
        (TICK, on.Waited(wait=Wait(kind="trigger", why="")), on.Bound(driver=TICK), True),
        (TICK, on.Heartbeat(), on.Bound(driver=TICK), False),
        (RUNNER, on.Waited(wait=Wait(kind="trigger", why="")), on.Bound(driver=RUNNER), False),
    ],
)
def test_which_time_counts(driver, stop, again, counts):
    night = Night()
    night.record(on.Bound(driver=driver), stop)
    night.record(again, after=HOUR)
    assert night.state.elapsed == HOUR * counts


def test_only_a_revival_resets_the_brakes():
    night = Night()
    night.turn("start", "unchanged", blocked=True)
    night.record(on.StopRequested(), on.Bound(driver=SESSION))
    assert (night.state.worker.idle, night.state.worker.claim, night.state.stop_after_current) == (1, "blocked", True)
    night.record(on.Ended(reason="blocked", why=""), on.Bound(driver=RUNNER))
    assert (night.state.worker.idle, night.state.worker.claim, night.state.stop_after_current) == (0, None, False)
    assert (night.state.revivals, night.state.iterations) == (1, 1)


def test_a_loop_belongs_to_one_session():
    night = Night()
    assert not night.state.belongs_to("") and not State().belongs_to("one")
    night.record(on.Bound(driver=SESSION))
    assert night.state.belongs_to("one") and not night.state.belongs_to("two")


def test_a_dispute_outlasts_pauses_until_a_fresh_start():
    night = Night()
    night.record(on.Paused(cause="owner", why=""))
    assert (night.state.phase, night.state.worker.disputed) == ("paused", False)
    night.record(on.Paused(cause="disputed", why=""), on.Resumed(), on.Paused(cause="owner", why=""), on.Resumed())
    assert (night.state.phase, night.state.worker.disputed) == ("running", True)
    night.record(on.Held(position=at("a"), fresh_start=True))
    assert not night.state.worker.disputed


@pytest.mark.parametrize(("key", "stale"), [("check", True), ("protect", True), ("metric", True), ("repairs", False)])
def test_a_new_measure_needs_a_new_baseline(key, stale):
    night = Night()
    night.record(on.Configured(changes={key: "x"}))
    assert night.state.worker.measured_is_stale == stale


@pytest.mark.parametrize("outcome", ["kept", "set_aside", "unchanged"])
def test_a_verdict_closes_the_attempt_and_a_repair_does_not(outcome):
    night = Night()
    night.record(on.Held(position=at("start"), unsure=True), on.Folded(messages=("Mine",)))

    def attempt():
        return (
            night.state.worker.failed_tree,
            night.state.worker.repairs_used,
            night.state.worker.agent_messages,
            night.state.worker.unsure,
        )

    night.turn("bad", "repair")
    assert attempt() == ("bad", 1, ("Mine",), True)
    night.record(on.Reviewed())
    night.turn("next", outcome)
    assert attempt() == (None, 0, (), False)
    assert (night.state.turns, night.state.worker.unreviewed) == (2, True)
    assert (night.state.kept, night.state.rejected) == (outcome == "kept", outcome == "set_aside")


def test_only_a_unit_closed_on_evidence_is_progress():
    night = Night()
    night.turn("start", "unchanged")
    night.record(on.Planned())
    assert night.state.worker.idle == 1
    night.record(on.Planned(progress=True))
    assert night.state.worker.idle == 0


def test_directions_stand_until_they_are_replaced():
    night = Night()
    night.record(on.Steered(directions=("Be brief",)), on.Steered(mail=("Hello",)))
    assert (night.state.directions, night.state.mail) == (("Be brief",), ("Hello",))
    night.record(on.Steered(directions=()))
    assert night.state.directions == ()


def test_a_missing_figure_is_not_zero_and_erases_nothing():
    assert Spend() + Spend() == Spend()
    assert Spend(tokens=1) + Spend(cost_usd=2) + Spend(tokens=3, cost_usd=4) + Spend() == Spend(tokens=4, cost_usd=6)


def test_a_question_is_asked_once_and_its_answer_is_repeated():
    night = Night()
    for text, unit in (("Tabs?", None), ("tabs", "P1"), ("TABS!", "P2"), ("Why?", None)):
        night.record(*ask(night.state, text, unit=unit))
    assert [(each.id, each.unit) for each in night.state.open_questions] == [("Q1", "P1"), ("Q2", None)]
    night.record(on.Answered(id="Q1", text="Commas"))
    assert [each.id for each in night.state.open_questions] == ["Q2"]
    (repeated,) = ask(night.state, "Tabs?")
    assert "Commas" in repeated.mail[0]


@pytest.mark.parametrize(("flag", "claim"), [("blocked", None), ("confirmed", "confirmed")])
def test_an_answer_unblocks_but_takes_back_no_completion(flag, claim):
    night = Night()
    night.turn("a", **{flag: True})
    night.record(*ask(night.state, "Tabs?"), on.Answered(id="Q1", text="Commas"))
    assert night.state.worker.claim == claim


def test_old_answers_are_forgotten_but_no_open_question_or_unused_consent():
    night = Night()
    night.record(
        *ask(night.state, "Still open?"), on.Asked(question=Question(id="Q2", text="Push?", action="git push"))
    )
    night.record(on.Answered(id="Q2", text="yes", granted=True))
    for number in range(3, ANSWERS_KEPT + 6):
        night.record(*ask(night.state, f"Number {number}?"), on.Answered(id=f"Q{number}", text="no"))
    assert [each.id for each in night.state.questions[:3]] == ["Q1", "Q2", "Q5"]
    night.record(on.ConsentUsed(id="Q2"))
    assert (night.state.questions[1].granted, night.state.questions[1].used) == (False, True)


def test_the_plan_takes_each_title_once_and_has_an_end():
    state = State(plan=PlanState(units=(Unit(id="P4", title="Learn C++", status="done"),)))
    items = ["learn c++.", "", Unit(id="a", title="Learn C#"), Unit(id="b", title="Teach", depends_on=("a",))]
    assert [(unit.id, unit.depends_on) for unit in new_units(state.plan, items)] == [("P5", ()), ("P6", ("P5",))]
    assert len(new_units(state.plan, (f"Item {number}" for number in range(MOST_OPEN_UNITS + 1)))) == MOST_OPEN_UNITS
