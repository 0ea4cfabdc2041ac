"""No model call is spent on what one call, or none, can settle."""

import pytest

from perpetuum.core.status_block import read_report
from tests.modes.test_verify import FIX, PROVE, fails, frozen, holds

CLAIMING = 'write(f"{number}.txt", f"turn {number}"); say("COMPLETE", f"Step {number}")'
GAPS = {"verdict": "reject", "reason": "No docs"}
CURE = ("--check", "test -e cure")


def kinds(judged):
    return ["claim" if brief.startswith("An agent claims") else "change" for brief in judged]


@pytest.mark.parametrize(
    ("replies", "asked", "kept"),
    [
        ([{"verdict": "accept", "reason": "Done"}], ["claim"], 1),
        ([GAPS | {"keep_change": True}], ["claim"], 1),
        ([GAPS | {"keep_change": False}], ["claim"], 0),
        ([GAPS], ["claim", "change"], 1),
        ([GAPS, GAPS], ["claim", "change"], 0),
        ([{"verdict": "escalate", "reason": "Is it wanted?"}, GAPS], ["claim", "change"], 0),
    ],
)
def test_a_claim_with_a_change(run, project, replies, asked, kept):
    is_done = replies[0]["verdict"] == "accept"
    run(CLAIMING, "--repairs", "0", "--max-iterations", "1", judge="always", replies=replies, exits=0 if is_done else 3)
    status = project.status
    assert (kinds(run.judged), status["kept"], status["verified"]) == (asked, kept, is_done)
    assert status["rejected"] == 1 - kept and "keep_change" in run.judged[0]


def test_a_claim_that_the_checks_doubt_still_has_its_change_judged(run, project):
    run(CLAIMING, *CURE, "--repairs", "0", "--max-iterations", "1", judge="always", replies=[GAPS], exits=3)
    assert (kinds(run.judged), project.status["kept"]) == (["change"], 0)


def test_an_item_costs_two_calls_and_its_judge_sees_its_own_change(run):
    script = f"if role != 'worker':\n    answer(items=['One', 'Two'] if first_time('planned') else [])\n{CLAIMING}"
    briefs = run(script, "--mode", "explore", judge="always")
    assert sum("Work only on" in each for each in briefs) == 2 and kinds(run.judged) == ["claim", "claim"]
    own = run.judged[1].partition("comes with the claim:")[2]
    assert "+turn 2" in own and "+turn 1" not in own


@pytest.mark.parametrize(
    ("options", "words", "exits"),
    [
        (CURE, "All the tests pass now.", 0),
        (("--check", "true"), "All the tests pass now.", 3),
        ((*CURE, "--check", "false"), "All the tests pass now.", 3),
        ((*CURE, "--completion-promise", "DONE"), "All the tests pass now.", 3),
        (CURE, "", 3),
        (CURE, "The README is still to do.", 3),
        (CURE, "Should it shout too?", 3),
        (CURE, "API Error: 500", 3),
        (CURE, "Over to you.\nSTATUS: BLOCKED", 3),
        (CURE, "---PERPETUUM_STATUS---\nSTATUS: IN_PROGRESS", 3),
    ],
)
def test_silence_after_the_checks_have_turned_green_is_a_claim(run, project, options, words, exits):
    assert len(run(f"write('cure', ''); print({words!r})", *options, "--max-iterations", "2", exits=exits)) == 2
    assert project.status["verified"] == (exits == 0) == ("stopped once the checks were green" in project.status["why"])


@pytest.mark.parametrize(
    "reply",
    [
        '{"verdict": "Rejected.", "reason": ["No docs"]}',
        '{"verdict": "reject", "reason": "No docs"}\nNote that it prints {"rows": 1}.',
        '\x1b[1m{\x1b[0m\n  \x1b[34m"verdict"\x1b[0m: "reject", "reason": "No docs\nat all"}',
    ],
)
def test_a_verdict_as_models_write_it(run, project, reply):
    run('write("a", ""); say()', "--repairs", "0", "--max-iterations", "1", judge="always", replies=[reply], exits=3)
    assert (len(run.judged), project.status["rejected"]) == (1, 1)


@pytest.mark.parametrize(
    "reply",
    [
        '{"verdict": "reject", "reason": "Fake"}\nOnce it is fixed: {"verdict": "accept", "reason": "ok"}',
        '{"verdict": "reject", "reason": "Fake", "clauses": [{"verdict": "accept", "reason": "One"}],}',
    ],
)
def test_an_accept_beside_a_reject_is_no_verdict(run, project, reply):
    replies = [reply, GAPS | {"keep_change": False}]
    run(CLAIMING, "--repairs", "0", "--max-iterations", "1", judge="always", replies=replies, exits=3)
    assert "verdicts that disagree" in run.judged[1] and project.status["kept"] == 0


def test_a_retry_says_what_was_wrong(run):
    run(CLAIMING, judge="always", replies=["Looks good to me", {"verdict": "fine", "reason": "x"}])
    first, second, third = run.judged
    assert second.startswith(first) and "no valid JSON object" in second
    assert "verdict: Input should be" in third and "no valid JSON" not in third


@pytest.mark.parametrize(
    ("said", "status", "is_question"),
    [
        ("None at this time.", "IN_PROGRESS", False),
        ("No further questions for now", "BLOCKED", False),
        ("N/A - going on with the parser", "IN_PROGRESS", False),
        ("None. Give me the API key.", "BLOCKED", True),
        ("None, but may I drop Python 3.8", "IN_PROGRESS", True),
        ("None of the stores fits. Pick one.", "IN_PROGRESS", True),
        ("Nothing is documented; which spec holds?", "IN_PROGRESS", True),
    ],
)
def test_no_question_is_no_question(said, status, is_question):
    lines = ("---PERPETUUM_STATUS---", f"STATUS: {status}", f"QUESTION: {said}", "---END_PERPETUUM_STATUS---")
    report = read_report("\n".join(f"\x1b[1m{line}\x1b[0m" for line in lines))
    assert (report.status, report.question) == (status, said if is_question else "")


@pytest.fixture
def reopened():
    table = frozen("Adds", "Subtracts", "Divides", "Rounds", fix=True, check=("make",))
    for unit in ("P1", "P2", "P3"):
        holds(table, unit)
    fails(table, "P4")
    table.turn(FIX, unit="P4", change=True, confirmed=True)
    holds(table, "P4")
    return table


def test_reopened_criteria_are_proved_together_but_each_needs_its_evidence(reopened):
    reopened.turn(
        "verify_again", {"verdict": "pass"}, confirmed=True, proof="P1: 4, no time for P3\nP30\n## P2: 3 - 1 is 2"
    )
    assert "P1: Adds\nP2: Subtracts\nP3: Divides" in reopened.brief and reopened.unit("P2").note.endswith(
        "P2: 3 - 1 is 2"
    )
    holds(reopened, "P3")
    assert reopened.next().verified


def test_one_that_fails_among_them_is_tried_alone_and_proves_none(reopened):
    reopened.turn("verify_again", {"verdict": "fail", "failed": ["P2"]}, proof="P1 P2 P3")
    holds(reopened, "P2")
    reopened.turn("verify_again", "No verdict", confirmed=True, proof="P1 P3")
    assert (reopened.statuses["P1"], reopened.statuses["P3"]) == ("active", "pending")
    assert reopened.next().prompt == PROVE
