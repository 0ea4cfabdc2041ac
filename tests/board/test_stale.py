"""A form that is sent twice, or from a page that is out of date."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from perpetuum.core import events as on
from perpetuum.core.work import Question
from tests.board.machine import recorded


def test_each_order_is_carried_out_once_however_often_it_comes(machine, server):
    story = machine.loop()
    story.ask("May the agent push?", action="git push origin main")
    for label, fields in [
        ("Answer Q1", {"choice": "yes"}),
        ("Nudge", {"text": "look at the lexer"}),
        ("Pause", {"action": "pause"}),
        ("Resume", {}),
        ("Cancel", {"action": "cancel"}),
    ]:
        with ThreadPoolExecutor(3) as pool:
            replies = list(pool.map(lambda form: server.send(story, form), [server.form(story, label, **fields)] * 3))
        assert [status for status, _ in replies] == [200] * 3, replies
        assert sum("not done twice" in text for _, text in replies) == 2
    assert [len(recorded(story, kind)) for kind in (on.Answered, on.Paused, on.Resumed, on.Ended)] == [1] * 4
    assert sum("look at the lexer" in each for each in story.loop.state.mail) == 1


def test_the_same_order_from_a_newer_page_is_a_new_one_once_the_agent_has_had_the_first(machine, server):
    story = machine.loop()
    for _ in range(2):
        assert "twice" not in server.send(story, server.form(story, "Nudge", text="look at the lexer"))[1]
        assert "twice" in server.send(story, server.form(story, "Nudge", text="look at the lexer"))[1]
        story.iterate("Work")
    assert sum("look at the lexer" in each for each in story.loop.state.mail) == 2


def test_a_nudge_that_was_taken_back_can_be_sent_again(machine, server):
    story = machine.loop()
    for text in ("DIRECTION small commits", "DIRECTION large commits", "DIRECTION small commits"):
        assert "not done twice" not in server.send(story, server.form(story, "Nudge", text=text))[1]


def test_an_old_cancel_says_that_the_loop_has_started_again(machine, server):
    story = machine.loop()
    cancel, driver = server.form(story, "Cancel", action="cancel"), story.loop.state.driver
    assert server.send(story, cancel)[0] == 200
    story.loop.record(on.Bound(driver=driver))
    status, text = server.send(story, cancel)
    assert status == 409 and "has ended and started again since" in text and story.loop.state.active


def test_a_yes_reaches_nothing_but_what_the_page_showed(machine, server):
    story = machine.loop()
    story.ask("May the agent push?", action="git push origin topic")
    yes = server.form(story, "Answer Q1", choice="yes")

    def refusal():
        status, text = server.send(story, yes)
        assert status == 409 and not any(each.granted for each in story.loop.state.questions)
        return text

    story.loop.record(on.Asked(question=Question(id="Q1", text="May the agent push?", action="git push -f")))
    assert "no longer the question that this page showed" in refusal()

    story.ask("May the agent push?", action="git push origin topic")
    yes = server.form(story, "Answer Q2", choice="yes")
    story.say("answer", "Q2", "no")
    assert "Q2 is already answered" in refusal()

    shutil.rmtree(story.loop.folder)
    story = machine.loop()
    for _ in range(2):
        story.ask("May the agent push?", action="git push origin topic")
    assert "an earlier loop named parser" in refusal()


def test_an_old_page_ends_no_later_pause_and_revives_no_cancelled_loop(machine, server):
    story = machine.loop()
    pause = server.form(story, "Pause", action="pause")
    story.loop.record(on.Paused(cause="owner", why="Paused by the owner."))
    resume = server.form(story, "Resume")
    story.loop.record(on.Resumed())
    assert "has gone on since" in server.send(story, pause)[1]
    story.loop.record(on.Paused(cause="check_in", why="A check-in is due."))
    assert server.send(story, resume)[0] == 409
    assert story.loop.state.pause_cause == "check_in"

    resume = server.form(story, "Resume")
    story.end("cancelled", "Cancelled by the owner.")
    assert "has ended since" in server.send(story, resume)[1]
    assert story.loop.state.reason == "cancelled"
