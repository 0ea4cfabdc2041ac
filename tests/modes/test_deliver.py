from datetime import timedelta

import pytest

from perpetuum.core.events import CycleEnded, Planned
from perpetuum.core.work import Unit
from perpetuum.modes.deliver.stages import approves
from tests.modes.table import Table, question_block

GOAL, PLAN, WORK, ACCEPT, SUPERVISE = (f"deliver_{step}" for step in ("goal", "plan", "work", "accept", "supervise"))
YES, NO = {"verdict": "accept"}, {"verdict": "reject", "reason": "It lacks a test"}


def ticket(key, *depends_on):
    return {"id": key, "title": f"Ticket {key}", "depends_on": depends_on}


def planned(*tickets, **options):
    table = Table("deliver", **options)
    table.turn(GOAL, {"goal": ["It works"]})
    table.turn(PLAN, {"tickets": tickets})
    return table


def work(table, unit, ruling=YES):
    table.turn(WORK, unit=unit, change=True, confirmed=True, proof="ran it")
    table.turn(ACCEPT, ruling, unit=unit)


@pytest.mark.parametrize(
    ("plan", "told"),
    [
        ({"tickets": [ticket("a", "b"), ticket("b", "a")]}, "form a cycle"),
        ({"tickets": [ticket("a", "a")]}, "form a cycle"),
        ({"tickets": [ticket("a", "z")]}, "a depends on z, which is no ticket"),
        ({"tickets": [ticket("a"), ticket("a")]}, "twice"),
        ({"tickets": [ticket("a")], "goal": ["Less"]}, "the goal is frozen"),
        ({"tickets": [], "drop": ["P9"]}, "not an open ticket"),
    ],
)
def test_a_bad_plan_is_refused_whole(plan, told):
    table = Table("deliver")
    table.turn(GOAL, {"goal": "It works"})
    table.turn(PLAN, plan)
    assert not table.state.plan.units
    assert table.next().prompt == PLAN
    assert told in table.brief


def test_a_new_ticket_may_not_depend_on_a_rejected_one():
    table = planned(ticket("a"))
    work(table, "P1", NO)
    work(table, "P2", YES | {"tickets": [ticket("b", "P1")]})
    assert table.next().prompt == ACCEPT and "P1, which was rejected" in table.brief


def test_numbers_serve_as_ids():
    table = planned({"id": 1, "title": "Later", "depends_on": [2]}, {"id": 2, "title": "Sooner"})
    assert table.next().unit == "P2"


def test_a_changed_brief_or_goal_ends_the_delivery():
    table = planned(ticket("a"))
    table.contract = table.contract.model_copy(update={"task": "Less"})
    assert table.next().reason == "error"
    table = planned(ticket("a"))
    table.record(Planned(memo={"goal": "Less"}))
    assert table.next().reason == "error"


def test_the_claimed_ticket_goes_before_any_other():
    table = planned(ticket("a"), ticket("b"))
    table.turn(WORK, unit="P1", change=True)
    table.record(Planned(order=("P2",)))
    assert table.next().unit == "P1"


def test_evidence_from_another_tree_is_not_accepted():
    table = planned(ticket("a"))
    table.turn(WORK, change=True, confirmed=True, proof="ran it")
    table.owner_edits()
    assert table.next().prompt == WORK


def test_a_ticket_may_not_leave_red_what_it_found_green():
    table = planned(ticket("a"), check=("make",))
    table.next()
    table.checks(green=False)
    table.turn(WORK, change=True, confirmed=True, proof="ran it")
    assert table.next().prompt == WORK
    assert "Make this check pass: make" in table.brief


def test_rework_has_a_new_id_takes_over_the_dependents_and_is_bounded():
    table = planned(ticket("a"), ticket("b", "a"))
    for unit in ("P1", "P3", "P4"):
        work(table, unit, NO)
    assert "It lacks a test" in table.brief
    assert (table.unit("P2").depends_on, table.unit("P5").title) == (("P5",), "Ticket a (rework 3)")
    assert table.next().reason == "blocked"
    table.answer("A smoke test will do")
    work(table, "P5")
    assert "A smoke test will do" in table.brief
    work(table, "P2")


def test_the_supervisors_rework_is_bounded():
    table = planned()
    for _ in range(2):
        table.turn(SUPERVISE, NO)
        table.turn(PLAN, {"tickets": []})
        assert "It lacks a test" in table.brief
    table.turn(SUPERVISE, NO)
    assert table.next().reason == "blocked"
    table.answer("No test is needed")
    table.turn(PLAN, {"tickets": []})
    table.turn(SUPERVISE, YES)
    assert "No test is needed" in table.brief
    assert table.next().verified


def test_the_plan_is_revised_on_acceptance():
    table = planned(ticket("a"), ticket("b"), ticket("c"))
    work(table, "P1", YES | {"tickets": [ticket("new"), ticket("P2", "new")], "drop": ["P3"]})
    work(table, "P4")
    work(table, "P2")
    table.turn(SUPERVISE, YES)
    assert "Dropped by the planner" in table.brief


@pytest.mark.parametrize("asking", [{"verdict": "escalate", "reason": "Is MIT fine?"}, question_block("Is MIT fine?")])
def test_the_planner_and_the_supervisor_may_ask(asking):
    table = planned(ticket("a"))
    work(table, "P1", asking)
    assert table.next().why == "What is left (P1) needs an answer to Q1."
    table.answer("yes")
    table.turn(ACCEPT, YES)
    table.turn(SUPERVISE, asking)  # Answered already, so it is told to decide.
    table.turn(SUPERVISE, {"verdict": "escalate", "reason": "Ship it?"})
    assert table.next().reason == "blocked"
    table.answer("yes")
    table.turn(SUPERVISE, YES)
    assert table.next().reason == "completed"


def test_a_stuck_ticket_holds_up_only_its_dependents():
    table = planned(ticket("a"), ticket("b", "a"), ticket("c"))
    for _ in range(3):
        table.turn(WORK, unit="P1")
    work(table, "P3")
    assert table.next().reason == "blocked"
    table.record(table.skipping("P1"))
    table.revive()
    work(table, "P2")


def test_an_imported_plan_that_cannot_start_goes_back_to_the_planner():
    table = planned(ticket("a"))
    table.add(Unit(id="", title="Imported", depends_on=("X9",)))
    table.turn(PLAN, {"tickets": [{"id": "P2", "title": "Imported"}]})
    assert "P2 depends on X9" in table.brief
    work(table, "P1")


def test_a_red_check_becomes_a_ticket_before_the_supervisor_is_asked():
    table = planned(ticket("a"), check=("make",))
    table.checks(green=False)
    work(table, "P1")
    assert table.next().goal == "Make this check pass: make"


def test_nothing_starts_before_approval():
    table = planned(profile="full")
    table.turn(SUPERVISE, YES)
    table.add("More")
    assert table.next().why == "Stage requirements needs your approval: Q1."
    assert table.state.open_questions[0].context.startswith("Approval:")


@pytest.mark.parametrize("answer", ["yes", "Y", "A", "a) yes", "Approved.", "LGTM", "ok, go on", "Yes, thanks!"])
def test_a_plain_yes_approves(answer):
    assert approves(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "no",
        "B",
        "A different layout",
        "yes, but add auth",
        "ok once it builds",
        "yet",
        "Okay, this is terrible. Redo it.",
        "Yes. Rewrite the parser.",
    ],
)
def test_anything_else_is_a_remark(answer):
    assert not approves(answer)


def test_each_cycle_is_a_delivery_of_its_own():
    table = planned(ticket("a"), every=timedelta(hours=1))
    work(table, "P1")
    table.turn(SUPERVISE, YES)
    assert table.next() == CycleEnded(verified=True)
    table.new_cycle()
    table.turn(GOAL, {"goal": ["It works"]})
    table.turn(PLAN, {"tickets": [ticket("a")]})
    work(table, "P2")
