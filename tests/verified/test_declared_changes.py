"""The agent says why the owner's tests had to change, and the owner has the last word."""

import pytest

from perpetuum.core.errors import Refused
from perpetuum.core.events import CycleStarted
from perpetuum.core.phases import Cycle
from perpetuum.steering import sync
from perpetuum.views.overview import Overview
from perpetuum.views.page import report_html
from perpetuum.views.report import report_markdown
from perpetuum.views.status import fields_of
from tests.verified.projects import PYTHON

TEST = "tests/test_calc.py"
TRIPLE = (("calc.py", "n * 2", "n * 3"), (TEST, "== 4", "== 6"))
WEAKER = (TEST, "== 1.5", "> 0")
WITHOUT_DOUBLE = (TEST, "\n\ndef test_double():\n    assert calc.double(2) == 4\n", "")


@pytest.fixture
def red(shop):
    shop.commit(PYTHON.files)
    return shop


def begin(shop, **options):
    shop.begin(check=(PYTHON.check,), **options)


def ending(shop):
    return shop.state.reason, shop.state.verified


def test_undeclared_it_is_refused_and_the_brief_says_how_to_declare(red):
    begin(red, repairs=1)
    assert "TEST_CHANGES:" in red.brief
    assert red.attempt(PYTHON.edited(*TRIPLE)).outcome == "repair"
    assert "test_double fails as the owner left it" in red.brief and "TEST_CHANGES:" in red.brief
    red.keeps(":", declares="It triples now")
    assert [each.id for each in red.state.open_questions] == ["Q1"]


def test_the_work_goes_on_and_a_late_yes_verifies_it(red):
    begin(red)
    red.keeps(PYTHON.edited(*TRIPLE), declares="It triples now")
    red.keeps({"tests/test_more.py": "def test_more():\n    assert 1\n"})
    red.keeps(PYTHON.edited(TRIPLE[0], PYTHON.fix), claim=True)
    assert ending(red) == ("completed", False)
    view = Overview(red.loop)
    status = fields_of(view)
    (question,) = status["open_questions"]
    assert "It triples now" in question["question"] and "+    assert calc.double(2) == 6" in question["diff"]
    assert "awaits your approval" in status["unverified_because"]
    for report in (report_markdown(view), report_html(view)):
        assert "assert calc.double(2) == 6" in report and "awaits your approval" in report
    sync.answer(red.loop, "Q1", "yes")
    assert ending(red) == ("completed", True)
    assert fields_of(Overview(red.loop))["unverified_because"] is None


def test_only_a_plain_yes_by_command_approves(red):
    begin(red)
    red.keeps(PYTHON.edited(*TRIPLE), declares="It triples now")
    file = red.loop.owner_folder / "escalations.md"
    assert "double(2) == 6" in file.read_text() and sync.problems(red.loop) == []
    file.write_text(file.read_text().replace("\nAnswer:", "\nAnswer: yes"))
    with pytest.raises(Refused, match="plain yes or no"):
        sync.answer(red.loop, "Q1", "Okay, but why?")
    assert len(red.state.open_questions) == 1


def test_one_yes_covers_that_change_only(red):
    begin(red)
    red.keeps(PYTHON.edited(*TRIPLE), declares="It triples now")
    sync.answer(red.loop, "Q1", "yes")
    red.refuses(PYTHON.edited(("calc.py", "n * 2", "n * 4"), (TEST, "== 4", "> 0")), "test_double fails as the owner")
    red.refuses(PYTHON.edited(TRIPLE[1], WEAKER), "test_half fails as the owner")
    red.keeps(PYTHON.edited(TRIPLE[0], PYTHON.fix), claim=True)
    assert ending(red) == ("completed", True)


@pytest.mark.parametrize("edits", [TRIPLE, (WITHOUT_DOUBLE,)], ids=["changed", "removed"])
def test_a_no_sends_it_back_even_after_the_ending(red, edits):
    begin(red)
    red.keeps(PYTHON.edited(*edits, PYTHON.fix), claim=True, declares="It has to")
    sync.answer(red.loop, "Q1", "no")
    assert ending(red) == ("blocked", False)
    red.restart()
    assert "declined your change" in red.brief
    assert "the owner declined" in red.attempt(claim=True, declares="It really has to").doubt
    red.keeps({TEST: PYTHON.files[TEST], **PYTHON.edited(PYTHON.fix)}, claim=True)
    assert (ending(red), red.state.open_questions) == (("completed", True), ())


def test_an_approved_removal_stands(red):
    begin(red)
    red.refuses(PYTHON.edited(WITHOUT_DOUBLE), "test_double no longer runs")
    assert "TEST_CHANGES:" in red.brief
    red.keeps(PYTHON.edited(WITHOUT_DOUBLE), declares="double is going away")
    sync.answer(red.loop, "Q1", "yes")
    red.keeps({"calc.py": "def half(n):\n    return n / 2\n"}, claim=True)
    assert ending(red) == ("completed", True)


def judge(shop, answer, **options):
    shop.write({".git/judge": f"cat >> .git/shown; echo '{answer}'"})
    begin(shop, judge="done", agent_command="sh .git/judge", **options)


ACCEPTS = '{"verdict": "accept", "reason": "Fine"}'
APPROVES = '{"verdict": "accept", "reason": "Fine", "approve_test_changes": true}'


@pytest.mark.parametrize(("answer", "verified"), [(ACCEPTS, False), (APPROVES, True)])
def test_a_judge_approves_only_in_so_many_words(red, answer, verified):
    judge(red, answer)
    red.keeps(PYTHON.edited(*TRIPLE), declares="It triples now")
    assert red.keeps(PYTHON.edited(TRIPLE[0], PYTHON.fix), claim=True).verified == verified
    assert ending(red) == ("completed", verified)
    assert b"> It triples now" in red.read(".git/shown")


def test_the_tasks_own_measure_is_for_the_owner_alone(red):
    judge(red, APPROVES)
    assert not red.keeps(PYTHON.edited(WEAKER), claim=True, declares="It was too strict").verified
    assert ending(red) == ("blocked", False)
    sync.answer(red.loop, "Q1", "yes")
    assert (red.state.why.partition(".")[0], red.state.unverified_because) == ("You approved the change in Q1", "")
    red.restart()
    red.attempt(claim=True)
    assert ending(red) == ("completed", True)


def test_a_change_that_the_agent_takes_back_asks_nothing_any_more(red):
    begin(red)
    red.keeps(PYTHON.edited(WEAKER), declares="It was too strict")
    red.keeps({TEST: PYTHON.files[TEST], **PYTHON.edited(PYTHON.fix)}, claim=True)
    assert (ending(red), red.state.open_questions) == (("completed", True), ())


def test_under_a_trigger_only_the_cycle_ends_and_the_question_stays(red):
    begin(red)
    red.loop.write_contract(
        red.loop.contract.model_copy(update={"settings": red.loop.settings.model_copy(update={"cron": "0 0 1 1 *"})})
    )
    red.engine.waits_for = lambda wait: False
    for edits in (PYTHON.edited(WEAKER), {"more.py": ""}):
        red.loop.record(CycleStarted(cycle=Cycle(trigger="cron"), mark=""))
        red.work = red.work or red.go_on()
        red.keeps(edits, claim=True, declares="It was too strict")
        assert (red.state.phase, len(red.state.open_questions)) == ("waiting", 1)
        assert "awaits your approval" in red.state.unverified_because
    assert red.state.cycles == 2


@pytest.mark.parametrize(
    ("option", "edits"), [("allow_test_changes", TRIPLE), ("allow_test_removal", (WITHOUT_DOUBLE,))]
)
def test_what_the_owner_allowed_beforehand_asks_nothing(red, option, edits):
    begin(red, **{option: True})
    red.keeps(PYTHON.edited(*edits, PYTHON.fix), claim=True)
    assert (ending(red), red.state.questions) == (("completed", True), ())


def test_with_no_clean_copy_an_edit_is_declared_on_the_diff_alone(red):
    begin(red, no_clean_copy=True)
    red.keeps({"tests/test_more.py": "def test_more():\n    assert 1\n"})
    red.refuses(PYTHON.edited((TEST, "import calc", "import calc  # Ours")), f"without saying why: {TEST}")
    red.keeps(PYTHON.edited(PYTHON.fix), claim=True)
    assert red.state.verified and "confirmed in the checkout" in red.state.assurance.shown


def test_the_owners_tests_follow_the_owners_edits_but_not_the_agents(red):
    begin(red)
    red.keeps(PYTHON.edited((TEST, "== 4", "> 0")))
    red.pause()
    red.sh(f"printf '\\n\\ndef test_five():\\n    assert calc.half(5) == 2.5\\n' >> {TEST}; git commit -qam Mine")
    red.resume()
    red.refuses(f"sed 's/2.5/2/' {TEST} > t; mv t {TEST}", "test_five fails as the owner left it")
    broken = red.attempt(PYTHON.edited(PYTHON.fix, TRIPLE[0]), claim=True)
    assert "test_double fails as the owner left it" in broken.refusal.reason
    red.keeps(PYTHON.edited(PYTHON.fix), claim=True)
    assert red.state.assurance.shown[0] == "2 of your tests went from red to green"
    assert "test\\_calc.py::test_double" in report_markdown(Overview(red.loop)).replace("test_calc", "test\\_calc")


def test_a_loop_from_before_the_rules_goes_on_without_them(red):
    begin(red, four_rules=False)
    red.keeps(PYTHON.edited(WEAKER), claim=True)
    assert (ending(red), red.loop.contract.format) == (("completed", True), 1)


def test_a_change_takes_along_the_files_that_it_depends_on(shop):
    uses = "import calc\nfrom helper import same\n\n\ndef test_double():\n    same(calc.double(2), 4)\n"
    helper = "def same(a, b):\n    assert a == b\n"
    shop.commit(PYTHON.files | {TEST: uses, "tests/helper.py": helper})
    begin(shop)
    uses = uses.replace("same", "equal").replace("test_double", "test_twice")
    shop.keeps({TEST: uses.replace("test_twice", "test_double"), "tests/helper.py": helper.replace("same", "equal")})
    shop.keeps({TEST: uses})
    shop.keeps({TEST: uses.replace("4", "6"), **PYTHON.edited(TRIPLE[0])}, declares="It triples now")
    assert "+def equal" in shop.state.open_questions[0].change.diff
    assert shop.keeps({"tests/test_more.py": "def test_more():\n    assert 1\n"}).change is None


def test_a_test_that_has_moved_is_not_lost_with_a_change_to_its_old_file(red):
    begin(red)
    half, double = PYTHON.files[TEST].split("\n\n\ndef test_double")
    red.keeps({TEST: f"import calc\n\n\ndef test_double{double}", "tests/test_half.py": f"{half}\n"})
    tripled = f"import calc\n\n\ndef test_double{double}".replace("4", "6")
    red.keeps({TEST: tripled, **PYTHON.edited(TRIPLE[0], PYTHON.fix)}, declares="It triples now")
    assert red.keeps({"tests/test_more.py": "def test_more():\n    assert 1\n"}).change is None
    red.refuses({"tests/test_half.py": half.replace("1.5", "1"), **PYTHON.edited(TRIPLE[0])}, "test_half fails as")
