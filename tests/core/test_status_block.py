import pytest
from hypothesis import given
from hypothesis import strategies as st

from perpetuum.core.status_block import read_report
from tests.rig.worker import block

DONE = block("COMPLETE", "Parse quoted fields", next="The empty row")
TEMPLATE = block("IN_PROGRESS | COMPLETE | BLOCKED | WAITING", "one line", question="for the owner")
prose = st.text().filter(lambda text: "STATUS" not in text.upper())


def ralph(status, signal):
    return f"---RALPH_STATUS---\nSTATUS: {status}\nEXIT_SIGNAL: {signal}\nRECOMMENDATION: Go on\n---END_RALPH_STATUS---"


@pytest.mark.parametrize(
    "message",
    [
        DONE,
        f"```\n{DONE}\n```",
        "\n".join(f"**{line}**" for line in DONE.splitlines()),
        DONE.replace("STATUS: ", "**STATUS:** "),
        DONE.lower(),
        DONE.replace("\n", "\r\n"),
        f"For example:\n{block('BLOCKED')}\nAnd now:\n{DONE}",
    ],
)
def test_a_block_is_read_however_it_is_dressed(message):
    report = read_report(message)
    assert (report.claim, report.summary.lower(), report.next.lower()) == (True, "parse quoted fields", "the empty row")


@pytest.mark.parametrize(
    "message", ["", "STATUS: COMPLETE", "It is COMPLETE.", TEMPLATE, f"{DONE}\n{block()}", ralph("COMPLETE", "false")]
)
def test_no_claim(message):
    report = read_report(message)
    assert not report.claim and not report.question


def test_ralphs_block_claims_by_its_exit_signal():
    report = read_report(ralph("IN_PROGRESS", "true"))
    assert (report.claim, report.next) == (True, "Go on")


@pytest.mark.parametrize(
    ("message", "claim"),
    [
        ("All good.\n<promise>DONE</promise>", True),
        ("&lt;promise&gt;DONE&lt;/promise&gt;\r\n", True),
        ("I can't say <promise>DONE</promise> yet", False),
        ("```\n<promise>DONE</promise>\n```", False),
        ("DONE", False),
        ("<promise>NOT DONE</promise>", False),
        (DONE, False),
    ],
)
def test_the_promise_stands_on_a_line_of_its_own(message, claim):
    assert read_report(message, "DONE").claim is claim


def test_a_question_keeps_its_options():
    report = read_report(block("BLOCKED", question="Which one? OPTIONS: A) red B) blue"))
    assert (report.status, report.question, report.options) == ("BLOCKED", "Which one?", "A) red B) blue")
    assert read_report(block(question="None.")).question == ""


@given(prose, prose, st.sampled_from(["IN_PROGRESS", "COMPLETE", "BLOCKED", "WAITING"]))
def test_prose_around_a_block_changes_nothing(before, after, status):
    assert read_report(f"{before}\n{block(status)}\n{after}") == read_report(block(status))


@given(prose)
def test_prose_alone_claims_nothing(text):
    assert not read_report(text).claim


@given(st.text())
def test_any_summary_becomes_one_safe_line(text):
    summary = read_report(block(summary=text)).summary
    assert len(summary.encode()) <= 200 and not set(summary) & set("\n\r\x1b\0")


@pytest.mark.parametrize(
    ("line", "declared"),
    [
        ("TEST_CHANGES: It triples\n  now", "It triples now"),
        ("**Test changes:** None of them fit the new format", "None of them fit the new format"),
        ("TEST_CHANGES: None at this time.", ""),
        ("TEST_CHANGES: No tests were changed", ""),
        ("TEST_CHANGES: why the owner's tests had to change (optional)", ""),
    ],
)
def test_only_a_reason_declares_a_change_to_the_tests(line, declared):
    assert read_report(f"---PERPETUUM_STATUS---\nSTATUS: COMPLETE\n{line}\n").test_changes == declared
