"""The views of a loop with several workers."""

import html
import json
import re

from perpetuum.core import events as on
from perpetuum.core.turn import Spend
from perpetuum.liveness import still_holds_checkout
from perpetuum.views.history import Timeline
from tests.morning.conftest import BRANCH
from tests.rig import until
from tests.views.stories import Story


def test_each_worker_the_queue_and_a_blocked_item_are_shown(backlog, perpetuum):
    backlog.plan(4)
    outside = backlog.outside
    script = """
        if item == "P1":
            write("half.txt", "half")
            report("BLOCKED", "Half of P1", "A or B?")
        if item == "P2":
            write("same.txt", "two")
        if item == "P3":
            write("same.txt", "three")
            until((outside / "land").exists)
        if item == "P4":
            until((outside / "go").exists)
    """
    slow_landing = f'while test "${{PWD##*/}}" = night -a -e P2.txt -a ! -e {outside}/land; do sleep 0.1; done'
    with backlog.running(script, workers=3, check=slow_landing) as runner:
        assert backlog.until(lambda state: state.merge and len(backlog.project.turns) == 4 == state.iterations + 2)
        assert backlog.until(lambda state: len(state.busy_slots) == 2)
        status, screen = json.loads(perpetuum("status", "--json")), perpetuum("status")
        at_work = {each["item"]: each for each in status["workers"] if each["state"] == "working"}
        assert (len(status["workers"]), sorted(at_work)) == (3, ["P3", "P4"])
        assert status["merge_queue"] == [{"item": "P2", "title": "Item 2", "at_the_gate": True}]
        assert [(each["item"], each["branch"]) for each in status["blocked"]] == [("P1", f"{BRANCH}.P1")]
        assert re.search(rf"Worker {at_work['P4']['worker']} +P4: iteration \d is under way", screen), screen
        assert "P2 at the gate" in screen and f"P1 (on {BRANCH}.P1): waits for an answer to Q1: A or B?" in screen
        assert "2/3 workers · 0 of 4 done · 1 to land · 1 blocked" in perpetuum("status", "--line")
        assert "none yet" in perpetuum("log", str(at_work["P4"]["iteration"]))

        (outside / "land").touch()
        assert backlog.until(lambda state: backlog.events(on.SentBack) and len(state.busy_slots) == 1)
        perpetuum("pause")
        loop = backlog.loop
        assert still_holds_checkout(loop, loop.state)
        (outside / "go").touch()
        assert until(lambda: not still_holds_checkout(loop, loop.state), 60)
        assert not any(each.in_turn for each in loop.state.workers)
        perpetuum("cancel")
        output = runner.communicate(timeout=60)[0]

    landed = backlog.git("log", "--format=%h", "--abbrev=7", "--grep=Item: P2", BRANCH)
    for text in (output, perpetuum("log")):
        assert re.search(r"\d  P1  kept \w+  Half of P1", text), text
        assert (text.count(f"landed P2 as {landed}"), text.count("sent back P3: it conflicts")) == (1, 1)
    done = perpetuum("report").split("## What was done")[1].split("##")[0]
    assert f"{landed} Do P2 (P2, iteration" in done and "Half of P1" not in done and "Left out" not in done
    checkpoint = (backlog.loop.owner_folder / "checkpoint.md").read_text()
    assert "Item 2" in checkpoint and "Half of P1" not in checkpoint and f"Blocked: P1 (on {BRANCH}.P1)" in checkpoint
    perpetuum("report", "--html", str(outside / "page.html"))
    page = html.unescape((outside / "page.html").read_text())
    assert ">not landed<" in page and f"P1 (on {BRANCH}.P1)" in page


def test_a_usage_limit_gives_one_line_and_one_notice(backlog, perpetuum):
    backlog.plan(3)
    notices = backlog.outside / "notices.jsonl"
    script = """
        meet("start", 3)
        sys.exit("You've hit your usage limit. Try again in 2 hours.")
    """
    with backlog.running(script, "--notify-command", f"cat >> {notices}", workers=3) as runner:
        assert backlog.until(lambda state: state.wait and not any(each.turn for each in state.workers))
        assert [each["state"] for each in backlog.project.status["workers"]] == ["waiting"] * 3
        assert until(notices.exists, 60)
        runner.terminate()
        assert runner.communicate(timeout=60)[0].count("waiting until") == 1
    assert [json.loads(line)["event"] for line in notices.read_text().splitlines()].count("waiting") == 1


def test_spend_goes_to_the_iteration_of_the_worker_who_spent_it(tmp_path):
    story = Story(tmp_path / "project", "parser")
    story.iterate("One")
    concluded = next(each.event for each in story.loop.entries() if isinstance(each.event, on.Concluded))
    timeline = Timeline()
    spent = [(1, on.Spent(spend=Spend(tokens=10))), (2, on.Spent(spend=Spend(tokens=7)))]
    for slot, event in (*spent, (2, concluded), (1, concluded)):
        timeline._take(on.Entry(story.clock.now(), event, slot))
    assert [(each.worker, each.spend.tokens) for each in timeline.turns] == [(2, 7), (1, 10)]
