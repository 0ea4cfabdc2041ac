"""What the boards and `status` say of a loop that has stopped, and of what it found."""

import os
import subprocess

from perpetuum.core import events as on
from perpetuum.core.phases import EXIT_STATUS
from perpetuum.core.work import Question
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
from tests.board.machine import Known
from tests.board.test_watch import ASKS, listed
from tests.modes.test_end_to_end import CALCULATOR, VERIFIER


def test_every_limit_in_the_way_is_asked_for(machine, server):
    story = machine.loop(max_iterations=1, max_tokens=5)
    story.iterate("Work")
    story.end("stalled", "No headway.")
    assert story.view.go_on == "perpetuum run --name parser --max-iterations N --max-tokens N"
    page = server.request(server.page_of(story))[1]
    assert 'name="max_iterations"' in page and 'name="max_tokens"' in page


def test_an_answer_to_one_of_two_questions_is_noted(machine):
    story = machine.loop()
    story.loop.record(*(on.Asked(question=Question(id=key, text=key)) for key in ("Q1", "Q2")))
    story.end("blocked", "The agent cannot go on without an answer to Q1, Q2.")
    story.say("answer", "Q1", "this")
    assert story.view.why.endswith("to Q1, Q2. You have answered Q1 since.")


def test_a_removed_worktree_is_said_and_no_command_that_fails_is_offered(machine, project, server):
    project.env["XDG_STATE_HOME"] = os.environ["XDG_STATE_HOME"]
    main, worktree = project.root, project.outside / "topic"
    project.git("worktree", "add", str(worktree))
    project.root = worktree
    project.perpetuum("run", "Parse", "--name", "inwt", *project.agent(ASKS), exits=EXIT_STATUS["blocked"])
    project.root = main
    subprocess.run(["git", "worktree", "remove", "--force", worktree], cwd=main, check=True)
    story, gone = Known(Loop(Place.around(main), "inwt", SystemClock())), "The checkout of loop inwt is gone"
    assert gone in listed(machine)["inwt"].needs[1].text
    reply = server.send(story, server.form(story, "Answer Q1", text="a comma"))[1]
    for said in (reply, server.request(server.page_of(story))[1], project.perpetuum("status", "--name", "inwt")):
        assert gone in said and "on the branch topic" in said
        assert "run --name" not in said and "Start again" not in said


def test_proven_and_failed_criteria_are_told_apart(machine, project, server):
    project.env["XDG_STATE_HOME"] = os.environ["XDG_STATE_HOME"]
    project.commit(CALCULATOR)
    project.perpetuum("run", "calc works", "--name", "calc", "--mode", "verify", *project.agent(VERIFIER), exits=5)
    page = server.request(server.page_of(Known(Loop(Place.around(project.root), "calc", SystemClock()))))[1]
    assert "Failed (1)" in page and "Dropped" not in page and "no change" not in page
    assert page.count('"badge proven">proven') == 2 and '"badge failed">failed' in page
    status = project.perpetuum("status")
    assert "proven    P1" in status and "failed    P2" in status


def test_loops_at_work_come_before_newer_ended_ones(machine):
    stories = [machine.loop(f"loop{n}", f"project{n}") for n in range(4)]
    for story in stories[2:]:
        story.end("cancelled", "Cancelled by the owner.")
    assert list(listed(machine)) == ["loop1", "loop0", "loop3", "loop2"]
