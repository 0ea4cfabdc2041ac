import shutil

import pytest
from rich.cells import cell_len

from perpetuum.core import events as on
from perpetuum.core.assurance import DeclaredChange
from perpetuum.views import outbox, words
from perpetuum.workspace.branches import add_worktree
from tests.views.stories import CLAUDE, SHOWN, Story
from tests.views.terminal import at_terminal, without_styles


def test_it_leads_with_what_needs_the_owner_and_the_command_for_each(night):
    lines = [line.strip() for line in night.say("status").splitlines()]
    assert lines[:5] == [
        "Needs you",
        f"Q1 Should a bare CR end a row? {SHOWN} — Options: A) yes B) no",
        "perpetuum answer Q1 TEXT",
        "Q2 May the agent push? Command: git push origin main — Options: yes, no",
        "perpetuum answer Q2 yes",
    ]
    assert {
        "Progress  7 of 50 iterations, 3 kept, 2 set aside",
        "Tests     41 → 49 of 52 pass",
        "Metric    900 → 640 (lower is better)",
        "Spend     2h36m, 410,000 tokens, $2.56",
        "Next      Handle a byte-order mark",
        "Latest    7 kept      Read in chunks  tests 46 → 49 of 52, metric 640",
    } <= set(lines)


def test_json_has_the_fields_of_the_interface(night):
    night.wait(minutes=30)
    expected = {
        "name": "parser",
        "task": "Write a CSV parser that passes the tests",
        "state": "waiting",
        "reason": None,
        "iterations": 7,
        "kept": 3,
        "rejected": 2,
        "verified": False,
        "waiting_until": "2026-03-03T01:06:00+09:00",
        "tokens": 410_000,
        "cost_usd": 2.5625,
    }
    status = night.json("status")
    assert {key: status[key] for key in expected} == expected
    assert [(each["id"], each["question"]) for each in status["open_questions"]][1] == ("Q2", "May the agent push?")


def test_it_tells_working_from_waiting_and_from_dead(story):
    loop = story()
    loop.begin()
    loop.passes(seconds=95)
    assert "iteration 1 is under way, 1m35s in" in loop.say("status")
    assert loop.say("status", "--line") == "parser 0/50 · running · tests 41/52\n"

    loop.wait(minutes=30)
    assert "waiting until 22:31 (30m): usage limit" in loop.say("status")
    assert "waiting until 22:31" in loop.say("status", "--line")

    loop.die()
    loop.passes(hours=5)
    status = loop.json("status")
    assert (status["state"], status["waiting_until"], status["elapsed_seconds"]) == ("paused", None, 95)
    assert "is gone.\n    perpetuum run --name parser\n" in loop.say("status")
    assert "paused (dead)" in loop.say("status", "--line")


def test_commands_are_given_as_they_are_typed_where_the_owner_is(story):
    loop = story()
    loop.ask("Which?")
    loop.end()
    in_host = loop.say("status", session=CLAUDE)
    assert "/perpetuum:answer Q1 TEXT" in in_host
    assert "/perpetuum:run --name parser --max-iterations N" in in_host
    loop.loop.record(on.Bound(driver=CLAUDE))
    assert "perpetuum answer Q1 TEXT" in loop.say("status")


def test_a_request_for_consent_shows_where_one_command_ends(story):
    loop = story()
    loop.ask("May it?", action="echo\ngit push")
    assert "echo ⏎ git push" in loop.say("status")


def test_a_change_to_the_tests_shows_lines_that_look_like_a_diffs_own(story):
    loop, diff = story(), "--- a/test.sql\n+++ b/test.sql\n@@ -1,2 +1,2 @@\n same\n--- expect 3\n+++ i"
    loop.ask("Do you approve?", change=DeclaredChange(tests=("t",), reason="Why", diff=diff, before="a", after="b"))
    assert [line.strip() for line in loop.say("status").splitlines()[2:6]] == [
        "test.sql",
        "same",
        "--- expect 3",
        "+++ i",
    ]
    assert "- -- expect 3 ⏎ + ++ i" in words.asked(loop.loop.state.open_questions[0])


def test_it_fits_one_screen_however_much_needs_the_owner(night):
    for number in range(40):
        night.ask(f"{number} " + "why 日本語 " * 50)
    for id in ("Q1", "Q2"):
        night.loop.record(on.Answered(id=id, text="no"))
    night.end("blocked", "Only you can help. " * 60)
    outbox.note_failure(night.loop, "It did not arrive. " * 50)
    lines = without_styles(at_terminal(night, "status")).splitlines()
    assert len(lines) <= 23
    assert max(map(cell_len, lines)) <= 80
    assert {"    perpetuum answer Q3 TEXT", "    perpetuum run --name parser"} <= set(lines)
    assert "  39 more in .perpetuum/parser/escalations.md" in lines


def test_all_lists_the_loops_of_every_worktree(story, tmp_path):
    first = story()
    first.end("completed", "Done.", verified=True)
    add_worktree(first.root, tmp_path / "side", "side-work")
    second = Story(tmp_path / "side", "docs", worktree=True)
    second.ask("Which tone?")
    rows = [" ".join(line.split()) for line in first.say("status", "--all").splitlines()]
    assert rows[1:4] == [
        "docs running 0/50 0 22:00 side-work (worktree)",
        "needs you: Q1 Which tone?",
        "parser completed, verified 0/50 0 22:00 main",
    ]
    assert {each["name"] for each in second.json("status", "--all")} == {"docs", "parser"}


def test_without_a_loop_the_line_is_empty_and_the_screen_says_how_to_start(story):
    loop = story()
    shutil.rmtree(loop.loop.folder)
    assert loop.call("status", "--line") == (0, "")
    assert loop.json("status", "--all") == []
    status, said = loop.call("status")
    assert status == 2
    assert "perpetuum run" in said
    shutil.rmtree(loop.root / ".git")
    assert loop.call("status", "--line") == (0, "")


@pytest.mark.parametrize("arguments", [("--line", "--json"), ("--all", "--name", "parser")])
def test_options_that_contradict_each_other_are_refused(story, arguments):
    assert story().call("status", *arguments)[0] == 2


def test_the_latest_verdict_is_shown_after_a_very_long_wait(story):
    loop = story()
    loop.iterate("Parse quoted fields")
    loop.loop.journal.append([on.Entry(loop.clock.now(), on.Heartbeat())] * 2000)
    assert "1 kept      Parse quoted fields" in loop.say("status")


def test_a_line_of_the_inbox_that_was_not_understood_needs_the_owner(story):
    loop = story()
    (loop.loop.make_owner_folder() / "inbox.md").write_text("## Pending\n\n```\nSKIP P1\n")
    [need] = loop.json("status")["needs_owner"]
    assert need["kind"] == "file"
    assert "inbox.md" in need["text"]
