from datetime import timedelta

import pytest

from perpetuum.core.events import CycleEnded
from perpetuum.core.work import Refusal, Unit
from tests.modes.table import Table, question_block

FREEZE, PROVE, FIX = "verify_criteria", "verify_prove", "verify_fix"


def frozen(*criteria, **options):
    table = Table("verify", **options)
    table.turn(FREEZE, {"criteria": criteria})
    return table


def holds(table, unit):
    table.turn(PROVE, {"verdict": "PASS"}, unit=unit, confirmed=True, proof="saw it work")


def fails(table, unit):
    table.turn(PROVE, {"verdict": "fail", "reason": "wrong sum"}, unit=unit, proof="2 + 2 gave 5")


def test_a_failure_is_reported_and_the_owners_change_reopens_everything():
    table = frozen("Adds", "Subtracts")
    fails(table, "P1")
    holds(table, "P2")
    end = table.next()
    assert (end.reason, end.verified) == ("blocked", False)
    assert "2 + 2 gave 5" in table.unit("P1").note
    table.owner_edits()
    table.revive()
    holds(table, "P1")
    holds(table, "P2")
    end = table.next()
    assert (end.reason, end.verified) == ("completed", False)


@pytest.mark.parametrize(
    ("message", "results", "told"),
    [
        ("It fails, and I am done.", {"confirmed": True, "proof": "x"}, "no verdict"),
        ({"verdict": "fail"}, {}, "no evidence"),
        ({"verdict": "pass"}, {"proof": "x", "doubt": "the judge found gaps"}, "the judge found gaps"),
        ({"verdict": "pass"}, {"refusal": Refusal(step="guards", reason="r"), "outcome": "set_aside"}, "void"),
    ],
)
def test_what_proves_nothing(message, results, told):
    table = frozen("Adds")
    for _ in range(3):
        table.turn(PROVE, message, **results)
    assert told in table.brief
    assert table.statuses == {"P1": "failed"}


def test_a_fix_gets_the_evidence_and_reopens_what_was_proven():
    table = frozen("Adds", "Subtracts", "Divides", fix=True, check=("make",))
    holds(table, "P1")
    fails(table, "P2")
    table.turn(FIX, unit="P2", change=True, confirmed=True)
    assert "> 2 + 2 gave 5" in table.brief
    for unit in ("P2", "P3", "P1"):
        holds(table, unit)
    assert table.next().verified


def test_two_failed_fixes_escalate_and_an_answer_buys_two_more():
    table = frozen("Adds", fix=True)
    fails(table, "P1")
    for asked in (1, 2):
        for _ in range(2):
            table.turn(FIX, change=True, confirmed=True)
            fails(table, "P1")
        assert (table.next().reason, table.state.questions_asked) == ("blocked", asked)
        table.answer("Use integers")
    assert table.next().prompt == FIX
    assert "Use integers" in table.brief


def test_fixes_that_undo_each_other_end_in_a_question():
    table = frozen("A", "B", fix=True)
    for _ in range(2):
        for unit in ("P1", "P2"):
            fails(table, unit)
            table.turn(FIX, unit=unit, change=True, confirmed=True)
            holds(table, unit)
    fails(table, "P1")
    assert table.state.open_questions[0].unit == "P1"


def test_an_imported_tick_is_no_proof():
    table = Table("verify")
    table.add(Unit(id="", title="Ticked", status="done"))
    table.turn(FREEZE, {"criteria": []})
    holds(table, "P1")
    assert table.next().reason == "completed"


def test_no_criteria_is_no_success():
    table = Table("verify")
    table.turn(FREEZE, {"criteria": []})
    table.turn(FREEZE, {"criteria": ["Adds"]})
    table.record(table.skipping("P1"))
    assert table.next().reason == "blocked"


@pytest.mark.parametrize("message", [{"criteria": [], "question": "Which spec?"}, question_block("Which spec?")])
def test_the_criteria_wait_for_an_answer(message):
    table = Table("verify")
    table.turn(FREEZE, message)
    assert table.next().reason == "blocked"
    table.answer("SPEC.md")
    table.turn(FREEZE, {"criteria": ["Adds"]})
    assert "SPEC.md" in table.brief


@pytest.mark.parametrize("fix", [False, True])
def test_completion_needs_green_checks(fix):
    table = frozen("Adds", check=("make",), fix=fix)
    table.checks(green=False)
    holds(table, "P1")
    assert table.next().prompt == FIX if fix else table.next().reason == "blocked"


def test_each_cycle_proves_the_same_criteria_again():
    table = frozen("Adds", every=timedelta(hours=1), check=("make",))
    fails(table, "P1")
    assert table.next() == CycleEnded(verified=False)
    table.new_cycle()
    holds(table, "P1")
    assert table.next() == CycleEnded(verified=True)
