from datetime import timedelta

import pytest

from perpetuum.core.events import CycleEnded, Planned
from perpetuum.core.work import Unit
from tests.modes.table import Table, question_block

PLAN, WORK = "explore_plan", "explore_work"
DONE = {"change": True, "confirmed": True}


def planned(*titles, **options):
    table = Table("explore", **options)
    table.turn(PLAN, {"items": titles})
    return table


def ending(table):
    table.turn(PLAN, {"items": []})
    table.turn(PLAN, {"items": []})
    return table.next()


@pytest.mark.parametrize(
    "message",
    [
        'Like {"items": ["no"]}, but:\n```json\n{"items": [{"title": "One"}, "Two"]}\n```\nBye.',
        "Gaps:\r\n\r\n* [ ] One\r\n  - a detail\r\n* [X] Old\r\n* Two\r\n",
        "1. One\n2) Two\n\n```\n- an example\n```",
    ],
)
def test_a_plan_is_read_in_any_usual_form(message):
    table = Table("explore")
    table.turn(PLAN, message)
    assert [unit.title for unit in table.state.plan.units] == ["One", "Two"]


@pytest.mark.parametrize("message", ["", "All fine.", '- x\n{"items": [{"title": "cut"}', '{"items": [" "]}'])
def test_unreadable_plans_stall_and_never_complete(message):
    table = Table("explore")
    for _ in range(3):
        table.turn(PLAN, message)
    assert "Your last answer was refused" in table.brief
    assert table.next().reason == "stalled"
    table.revive()
    table.turn(PLAN, {"items": ["One"]})
    table.turn(WORK, unit="P1")


def test_nothing_done_or_skipped_comes_back():
    table = planned("Add a parser", "Add colour")
    table.record(table.skipping("P2"))
    table.turn(WORK, unit="P1", **DONE)
    table.turn(PLAN, {"items": ["add a PARSER.", "Add colour", "New", "new"]})
    assert table.statuses == {"P1": "done", "P2": "skipped", "P3": "pending"}


@pytest.mark.parametrize("check", [(), ("make",)])
def test_an_imported_plan_is_worked_first_and_only_a_check_verifies(check):
    table = Table("explore", check=check)
    table.add("Imported")
    table.turn(WORK, unit="P1", **DONE)
    end = ending(table)
    assert (end.reason, end.verified) == ("completed", bool(check))


def test_a_word_alone_closes_nothing():
    table = planned("One")
    table.turn(WORK, confirmed=True)
    assert table.statuses == {"P1": "active"}
    table.turn(WORK, confirmed=True, proof="ran it")
    assert "proof.md" in table.brief
    assert table.statuses == {"P1": "done"}


def test_an_item_without_headway_is_given_up_and_planning_may_replace_it():
    table = planned("Hard", "Easy")
    for _ in range(3):
        table.turn(WORK, unit="P1", summary="no idea")
    table.turn(WORK, unit="P2", **DONE)
    assert ending(table).reason == "blocked"
    assert "P1 Hard: No headway: nothing changed (no idea)" in table.brief
    table.revive()
    for _ in range(3):
        table.turn(WORK, unit="P1")
    table.turn(PLAN, {"items": [{"title": "Another way", "replaces": "P1"}]})
    table.turn(WORK, unit="P3", **DONE)
    assert ending(table).reason == "completed"


def test_one_question_parks_every_item_that_needs_it_and_its_answer_reaches_each():
    table = planned(*"abcdefg")
    for number in range(1, 7):
        table.turn(WORK, question_block("Which database?"), unit=f"P{number}")
    table.turn(WORK, unit="P7", **DONE)
    end = ending(table)
    assert (end.reason, len(table.state.questions)) == ("blocked", 1)
    table.answer("SQLite")
    for key in ("P1", "P2"):
        table.turn(WORK, unit=key, **DONE)
        assert "SQLite" in table.brief


def test_a_planners_question_blocks_only_at_the_end():
    table = Table("explore")
    table.turn(
        PLAN, {"items": ["One"], "question": "Drop Python 2?", "options": ["yes", "no"], "recommendation": "yes"}
    )
    assert table.state.questions[0].options == "yes; no Recommended: yes"
    table.turn(WORK, **DONE)
    assert ending(table).reason == "blocked"
    table.answer("yes")
    assert ending(table).reason == "completed"


def test_the_owner_reorders_and_skips_at_any_time():
    table = planned("One", "Two")
    table.turn(WORK, unit="P1", change=True)
    table.record(Planned(order=("P2",)))
    table.turn(WORK, unit="P2", meanwhile=[table.skipping("P2")], **DONE)
    assert table.statuses == {"P2": "skipped", "P1": "pending"}


def test_a_red_check_becomes_an_item_that_only_green_closes():
    table = Table("explore", check=("make",))
    table.checks(green=False)
    assert ending(table).unit == "P1"
    table.turn(WORK, **DONE)
    assert table.unit("P1").open
    table.checks(green=True)
    table.turn(WORK, confirmed=True)
    assert ending(table).verified


def test_planning_that_never_leads_to_a_change_stalls():
    table = Table("explore")
    for round_ in range(5):
        table.turn(PLAN, {"items": [f"Idea {round_}"]})
        table.turn(WORK, confirmed=True, proof="true already")
    assert table.next().reason == "stalled"


def test_each_cycle_plans_afresh_and_a_chore_may_recur():
    table = planned("Update the lock file", every=timedelta(hours=1))
    for _ in range(2):
        table.turn(WORK, unit="P1", **DONE)
        assert isinstance(ending(table), CycleEnded)
        table.new_cycle()
        table.turn(PLAN, {"items": ["Update the lock file"]})


def test_a_long_plan_keeps_the_state_and_the_brief_small():
    table = Table("explore")
    for round_ in range(6):
        table.turn(PLAN, {"items": [{"title": f"Item {round_} {n}", "criteria": ["x" * 400]} for n in range(50)]})
        for _ in range(50):
            table.turn(WORK, **DONE)
    assert len(table.next().model_dump_json()) < 2500
    assert len(table.state.plan.model_dump_json(include={"units"})) < 150 * 300


def test_an_imported_dependency_holds_an_item_until_it_or_its_replacement_is_done():
    table = Table("explore")
    table.add(Unit(id="b", title="Second", depends_on=("a",)), Unit(id="a", title="First"))
    for _ in range(3):
        table.turn(WORK, unit="P2")
    table.turn(PLAN, {"items": [{"title": "Another way", "replaces": "P2"}]})
    table.turn(WORK, unit="P3", **DONE)
    table.turn(WORK, unit="P1", **DONE)


def test_an_open_question_ends_only_the_cycle():
    table = planned("One", every=timedelta(hours=1))
    table.turn(WORK, question_block("Which?"))
    assert isinstance(ending(table), CycleEnded)


def test_a_planner_that_reports_completion_has_found_nothing():
    table = Table("explore")
    for _ in range(2):
        table.turn(PLAN, "---PERPETUUM_STATUS---\nSTATUS: COMPLETE\n---END_PERPETUUM_STATUS---")
    assert table.next().reason == "completed"


def test_planning_brings_back_what_was_ticked_off_but_never_done():
    table = planned("One")
    table.record(Planned(units=(table.unit("P1").now("skipped", "", ticked=True),)))
    table.turn(PLAN, {"items": ["One"]})
    assert "still lacks it:\n- P1 One" in table.brief and "do not bring back" not in table.brief
    table.turn(WORK, unit="P1")


def test_unreadable_plans_end_only_the_cycle_and_the_owner_is_told():
    table = Table("explore", every=timedelta(hours=1))
    for _ in range(3):
        table.turn(PLAN, "All fine.")
    assert table.next() == CycleEnded(verified=False) and "no usable answer" in table.state.warnings[0]
