import pytest

from perpetuum.core.errors import Refused
from perpetuum.core.events import Planned
from perpetuum.core.plan import new_units
from perpetuum.steering.orders import MOST_DIRECTIONS
from perpetuum.steering.sync import nudge, problems, sync

CLEAN = """## Pending
- SKIP P1
- PRIORITIZE docs
- ADD Fix CI
- DIRECTION be brief
- STOP renaming
- hi
## Processed
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("- ", "* "),
        CLEAN.replace("- ", "12) "),
        CLEAN.replace("- ", "- [ ] "),
        CLEAN.replace("- ", ""),
        CLEAN.replace("- ", "    - "),
        "# Mine\n\n" + CLEAN.replace("## Pending", "### PENDING:"),
        CLEAN.replace("## Pending", "Pending\n-------"),
        CLEAN.lower().replace("fix ci", "Fix CI"),
        CLEAN.replace("SKIP", "**Skip:**").replace("ADD", "add:"),
        CLEAN.replace("- hi", "<!--\n- SKIP P2\n-->\n```\n## Processed\nSKIP P2\n```\n- hi <!-- aside -->"),
        CLEAN.replace("## Pending\n", "").replace("## Processed\n", ""),
    ],
)
def test_every_verb_however_it_is_typed(desk, text):
    desk.save("inbox", text)
    sync(desk.loop)
    assert desk.plan == ["P3 pending", "P1 skipped", "P2 pending", "P4 pending"]
    assert desk.state.plan.units[-1].title == "Fix CI"
    assert desk.state.directions == ("be brief", "Stop renaming")
    assert len(desk.state.mail) == 4 and desk.state.mail[-1] == "hi"
    assert problems(desk.loop) == []
    assert desk.read("inbox").count(" UTC: ") == 6
    assert ("aside" in desk.read("inbox")) == ("aside" in text)
    assert "P4: Fix CI" in desk.read("plan")


@pytest.mark.parametrize(
    "text",
    ["Skip the slow tests for now", "Stop when CI is green", "Note that CI is slow", "Address the review", "add-ons"],
)
def test_prose_that_starts_with_a_verb_is_a_note(desk, text):
    desk.type(text)
    assert (desk.state.mail, desk.state.directions, len(desk.plan)) == ((text,), (), 3)


def test_sentences_keep_their_verb(desk):
    desk.type("Add tests for X", "Stop editing docs")
    assert (desk.state.plan.units[-1].title, desk.state.directions) == ("Add tests for X", ("Stop editing docs",))


def test_what_is_not_understood_stays_and_never_strikes_later(desk):
    desk.save("inbox", "## Pending\n- SKIP parse\n- SKIP P4\n- STOP\n- fine\n## Processed\n")
    desk.loop.record(Planned(units=new_units(desk.state.plan, ["Later"])))
    desk.type()
    nudge(desk.loop, "DIRECTION x")
    first, second, third = problems(desk.loop)
    assert "inbox.md:2: 'parse' matches P1, P2" in first and "inbox.md:3" in second and "perpetuum cancel" in third
    assert desk.state.mail == ("fine",) and all(unit.open for unit in desk.state.plan.units)


def test_with_no_plan_a_skip_goes_to_the_agent(make_desk):
    desk = make_desk(titles=())
    desk.type("SKIP the docs")
    assert desk.state.mail == ("SKIP the docs",)


def test_the_inbox_steers_a_delivery(make_desk):
    desk = make_desk("deliver")
    desk.type("SKIP P1", "ADD More", "PRIORITIZE P3")
    assert desk.plan == ["P3 pending", "P1 skipped", "P2 pending", "P4 pending"]


def test_only_the_command_drops_a_frozen_criterion(make_desk):
    desk = make_desk("verify")
    desk.type("SKIP P1", "ADD More", "PRIORITIZE P3")
    assert desk.plan == ["P3 pending", "P1 pending", "P2 pending", "P4 pending"] and len(problems(desk.loop)) == 1
    assert nudge(desk.loop, "SKIP P1, P2") == "Skipped P1 Parse dates; P2 Parse quotes"


def test_directions_are_bounded_and_can_be_withdrawn(desk):
    desk.type(*(f"DIRECTION rule {number}" for number in range(MOST_DIRECTIONS + 1)))
    assert len(desk.state.directions) == MOST_DIRECTIONS and len(problems(desk.loop)) == 1
    nudge(desk.loop, "WITHDRAW rule 1")
    assert "rule 1" not in desk.state.directions and desk.state.directions[-1] == f"rule {MOST_DIRECTIONS}"
    with pytest.raises(Refused, match="exactly one"):
        nudge(desk.loop, "WITHDRAW rule")
    nudge(desk.loop, "withdraw all")
    assert desk.state.directions == ()


@pytest.mark.parametrize(
    "text", ["a <!-- b", "x\n## Pending\n- SKIP P1", "```\nopen", "\\<!-- `<!--` ` <!--", "$(x) 日本"]
)
def test_a_nudge_stays_text(desk, text):
    nudge(desk.loop, text)
    nudge(desk.loop, f"ADD: {text}")
    desk.type("next")
    desk.edit("plan", "# Plan", "# Our plan")
    assert (desk.state.mail[0], desk.state.mail[2:]) == (text, ("next",))
    assert desk.state.plan.units[-1].title == " ".join(text.split())
    assert problems(desk.loop) == [] and all(unit.open for unit in desk.state.plan.units)


@pytest.mark.parametrize("text", ["", " ", "x" * 4001, "DIRECTION " + "x" * 501, "SKIP P9"])
def test_a_bad_nudge_changes_nothing(desk, text):
    before = desk.state
    with pytest.raises(Refused):
        nudge(desk.loop, text)
    assert desk.state is before


def test_the_same_line_typed_again_is_delivered_again_and_processed_is_bounded(desk):
    for _ in range(35):
        desk.type("again")
    assert len(desk.state.mail) == 35 and desk.read("inbox").count("again") == 30


def test_a_line_appended_to_the_file_counts(desk):
    desk.save("inbox", desk.read("inbox") + "SKIP P2\n")
    assert desk.plan[1] == "P2 skipped" and desk.read("inbox").endswith("-->\n")
