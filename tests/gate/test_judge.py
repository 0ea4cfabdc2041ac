"""What the judge is shown, and what follows from its answer."""

from datetime import timedelta

import pytest

from perpetuum.core.events import CycleStarted
from perpetuum.core.phases import Cycle


def judge(shop, script, **options):
    shop.write({".git/judge": f"cat >> .git/shown; {script}"})
    shop.begin(judge="always", agent_command="sh .git/judge", **options)


def says(verdict):
    return f"""echo '{{"verdict": "{verdict}", "reason": "Because"}}'"""


def test_it_sees_the_task_the_diff_and_the_event(shop):
    judge(shop, says("accept"))
    (shop.loop.folder / "event.txt").write_text("The build broke")
    shop.loop.record(CycleStarted(cycle=Cycle(trigger="when", payload="event.txt"), mark=""))
    shop.keeps("echo mended > a")
    for words in (b"Do it", b"+mended", b"The build broke"):
        assert words in shop.read(".git/shown")


@pytest.mark.parametrize(("verdict", "outcome", "questions"), [("reject", "repair", 0), ("escalate", "set_aside", 1)])
def test_a_rejection_may_be_repaired_and_an_escalation_goes_to_the_owner(shop, verdict, outcome, questions):
    judge(shop, says(verdict), repairs=1)
    assert (shop.attempt("echo x > a").outcome, len(shop.state.open_questions)) == (outcome, questions)
    assert "Because" in shop.brief


@pytest.mark.parametrize("script", ["echo Fine by me", f"{says('accept')}; exit 1", "sleep 600"])
def test_without_a_clean_verdict_nothing_is_kept_or_undone(shop, script):
    judge(shop, script, turn_timeout=timedelta(seconds=1 if "sleep" in script else 600))
    assert shop.attempt("echo x > a") is None
    assert "no verdict in 3 tries" in shop.state.why
    assert (shop.state.phase, shop.subjects(), shop.read("a")) == ("paused", ["First"], b"x\n")


def test_a_second_try_does_not_see_what_the_first_wrote(shop):
    first = "touch .git/tried; echo good > a"
    judge(
        shop,
        f"if [ ! -e .git/tried ]; then {first}; elif grep -q good a; then {says('accept')}; else {says('reject')}; fi",
    )
    shop.refuses("echo bad > a", "the judge rejected it")


def test_a_claim_is_not_judged_again_when_a_hook_undoes_the_change(shop):
    shop.hook("pre-commit", "git checkout -q HEAD -- a")
    judge(shop, says("accept"))
    assert "undid the change" in shop.attempt("echo x > a", claim=True).refusal.reason
    assert shop.read(".git/shown").count(b"An agent claims") == 1
