import json
import shutil

from perpetuum.core import events as on
from tests.views.stories import CLAUDE


def test_one_line_for_each_event_in_local_time(night):
    lines = night.say("log").splitlines()
    commit = night.json("log")[0]["commit"][:7]
    assert lines[:4] == [
        f"Mar 02 22:04  1/50  kept {commit}  Parse quoted fields  tests 41 → 44 of 52  metric 870",
        "Mar 02 22:13  2/50  needs repair: test_empty_row now fails",
        "Mar 02 22:17  3/50  set aside: test_empty_row now fails  (perpetuum restore 3)  took back: parser.py",
        "Mar 02 22:17  waiting until 23:52 (1h35m): usage limit: You've hit your session limit",
    ]


def test_json_has_each_iteration_with_its_own_spend(night):
    rows = [(row["iteration"], row["outcome"], row["tokens"]) for row in night.json("log")]
    assert rows[:3] == [(1, "kept", 40_000), (2, "repair", 90_000), (3, "set_aside", 40_000)]
    assert len(rows) == 7


def test_an_attempt_that_an_ending_set_aside_is_shown_as_such(story):
    loop = story()
    loop.iterate("Skip empty rows", "repair", why="a test fails")
    loop.loop.record(on.SetAside(label="1"))
    assert loop.json("log")[0]["outcome"] == "set_aside"


def test_one_iteration_whole(night):
    kept, aside = night.say("log", "7"), night.say("log", "3")
    for part in ("Verdict   kept", "+step_7 = True", "The brief of iteration 7", "all is well", "I did this: Read in"):
        assert part in kept
    for part in ("set aside: test_empty_row now fails", "+step_2 = True\n+step_3 = True", "perpetuum restore 3"):
        assert part in aside
    assert night.json("log", "7")["evidence"]["Brief"] == "The brief of iteration 7"


def test_the_iteration_under_way_shows_its_brief(story):
    loop = story()
    loop.begin()
    assert "none yet\n\n── Brief ──\nThe brief of iteration 1" in loop.say("log", "1")


def test_huge_evidence_is_cut_to_its_end_and_lost_evidence_is_named(night):
    (night.loop.evidence("7") / "check-1.log").write_bytes(b"\xff noise\n" * 500_000 + b"3 failed")
    shown = night.say("log", "7")
    assert len(shown) < 250_000
    assert "[the start is left out]" in shown
    assert "3 failed" in night.say("log", "7", session=CLAUDE)
    shutil.rmtree(night.loop.evidence("7"))
    assert "cleared away" in night.say("log", "7")


def test_an_unknown_iteration_is_refused_with_the_range(night):
    for label in ("8", "../7"):
        status, said = night.call("log", label)
        assert (status, "It has 1 to 7" in said) == (2, True)


def test_follow_prints_what_comes_until_the_loop_ends(story):
    loop = story()
    loop.iterate("First")
    steps = iter([lambda: None, lambda: loop.iterate("Second"), lambda: (loop.iterate("Third"), loop.end())])
    loop.clock.on_sleep = lambda: next(steps)()
    rows = [json.loads(line) for line in loop.say("log", "--follow", "--json").splitlines()]
    assert [row["summary"] for row in rows] == ["First", "Second", "Third"]


def test_follow_stops_when_the_runner_dies(story):
    loop = story()
    loop.clock.on_sleep = loop.die
    assert loop.say("log", "-f").endswith("is gone. To go on: perpetuum run --name parser\n")
    assert loop.call("log", "-f", session=CLAUDE)[0] == 2
