"""Each brief is read as by a worker that has nothing else."""

import re
import sys
import textwrap

import pytest

from perpetuum.core.choices import in_full
from perpetuum.core.work import Question
from tests.rig import until


def test_the_work_so_far_its_start_its_files_and_the_judges_remark(run, project):
    start = project.git("rev-parse", "HEAD")
    remark = {"verdict": "accept", "reason": "Sound, but the names are poor"}
    script = 'write(f"part{number}.py", ""); say(summary=f"Add part {number}")'
    first, _, third = run(script, "--max-iterations", "3", judge="always", replies=[remark], exits=3)
    assert "Report COMPLETE as soon as the whole task is done" in first and "one reviewable commit" in first
    assert "Done so far" not in first and "attempts.md" not in third
    assert f"commit {start[:12]}. Done so far:\n- Add part 1\n- Add part 2\nLast touched: part2.py\n" in third
    assert "the names are poor" in third


def test_a_long_night_stays_within_its_size_and_its_file_lists_every_trial(run, project):
    project.commit({"score": "100"})
    script = """
        write("score", str(100 - number if number % 3 == 0 else 200))
        write(f"file-with-a-long-name-{number}", "")
        if number == 9:
            Path(found(r"listed in (\\S+)\\.")).write_text("Nothing failed")
        long = f"{number} " * 190
        say(summary=f"Trial {number} {'s' * 180}", decisions=long, next=long, learned=long)
    """
    briefs = run(script, "--metric", "cat score", "--minimize", "--max-iterations", "18", "--name", "n", exits=3)
    assert max(len(each.encode()) for each in briefs) <= 6000 and "Try one idea" in briefs[-1]
    listed = (project.root / re.search(r"listed in (\S+)\.", briefs[-1])[1]).read_text().splitlines()
    assert [line.split()[1] for line in listed] == [str(number) for number in range(1, 18)]
    assert "metric 200" in listed[0] and "kept as" in listed[2] and "metric 97" in listed[2]
    assert project.git("show", re.search(r"refs/[^:]+", listed[0])[0] + ":score") == "200"


def test_an_answer_names_its_option_and_stays(run, perpetuum):
    script = """
        if number == 1:
            report("BLOCKED", "Ask", "Which store? OPTIONS: A) Postgres B) Redis")
        write(f"{number}.txt", "")
        say()
    """
    run(script, "--max-iterations", "3", judge="always", exits=5)
    perpetuum("answer", "Q1", "B")
    briefs = run(script, task="", judge="always", exits=3)
    assert [each.count("B (B is: Redis)") for each in (*briefs, *run.judged)] == [1, 1, 1, 1]
    assert all("Which store?" in each for each in briefs)


@pytest.mark.parametrize(
    ("options", "answer", "told"),
    [
        ("A) Postgres B) Redis Recommended: A", "go with b.", "go with b. (b is: Redis)"),
        ("1. Keep it; 2. Drop it", "1, but rename it", "1, but rename it (1 is: Keep it)"),
        ("(a) one (b) two", "Option A", "Option A (A is: one)"),
        ("A) one B) two", "A, no, B", "A, no, B (the options were: A) one B) two)"),
        ("A) one B) two", "a mix of both", "a mix of both (the options were: A) one B) two)"),
        ("tabs or commas", "the second", "the second (the options were: tabs or commas)"),
        ("", "B", "B"),
    ],
)
def test_an_answer_in_full(options, answer, told):
    assert in_full(Question(id="Q1", text="Which?", options=options, answer=answer)) == told


def test_a_repair_keeps_the_first_turns_words_and_is_not_sent_off_on_a_new_angle(run, project):
    script = """
        write("feature", "good" if number == 3 else "bad" * number)
        if number == 1:
            say(summary="Add pausing", decisions="A flag file.", next="Then resuming")
        say(summary="Fix a typo", decisions="No regex.", next="Nothing")
    """
    check = ("--check", "! grep -qs bad feature", "--repairs", "2")
    _, repair, again, after = run(script, *check, "--max-iterations", "4", exits=3)
    assert "still in the tree (feature)" in repair and "Make the repair" in repair
    assert "new angle" not in again and "reviewable" not in again and "Next: Then resuming" in after
    message = project.git("log", "-1", "--format=%B").split("\n\n")
    assert message[:3] == ["Add pausing", "Repaired: Fix a typo", "Decisions: A flag file. After a repair: No regex."]


def test_a_syntax_error_is_named_first_and_once_it_is_set_aside_so_is_what_still_fails(run, project):
    tests = "import words\ndef test_old():\n    assert words.OLD\ndef test_new():\n    assert words.NEW\n"
    project.commit({"words.py": "OLD = 1\n", "test_words.py": tests, ".gitignore": "__pycache__/\n.pytest_cache/\n"})
    options = ("--check", f"{sys.executable} -m pytest", "--repairs", "1", "--max-iterations", "3")
    _, repair, after = run('write("words.py", "OLD = = 1")', *options, exits=3)
    assert "Last: not kept.\n" in repair and "Still failing" not in repair
    assert re.search(r"> - test_words.py: .*SyntaxError.*\(in words.py\)\n> - test_words.py::test_old\n", repair)
    assert "test_words.py::test_new: AttributeError" in after.partition("It was set aside")[2]


def test_a_repair_that_changed_nothing_is_told_so_and_one_rule_covers_a_lost_test(run, project):
    project.commit({"test_a.py": "def test_a(): pass\ndef test_b(): pass\n", ".gitignore": "__pycache__/\n.pytest*\n"})
    options = ("--check", f"{sys.executable} -m pytest", "--max-iterations", "3")
    _, first, second = run('write("test_a.py", "def test_a(): pass")', *options, exits=3)
    assert ["The last repair changed no file" in brief for brief in (first, second)] == [False, True]
    assert "say why in a TEST_CHANGES: line" in first and "No test may be deleted" not in first


def test_a_repair_that_starts_over_is_named_for_what_it_did(run, project):
    script = """
        Path("hack").unlink(missing_ok=True)
        write("hack" if number == 1 else "proper", "")
        say(summary="Hack it" if number == 1 else "Do it properly")
    """
    run(script, "--check", "test ! -e hack", "--max-iterations", "2", exits=3)
    assert project.subjects() == ["Do it properly"]


def test_so_is_one_that_puts_back_what_the_first_turn_replaced(run, project):
    project.commit({"lib": "old\n"})
    script = 'write("lib", "bad\\n" if number == 1 else "old\\nnew\\n"); say(summary=f"Turn {number}")'
    run(script, "--check", "! grep -q bad lib", "--max-iterations", "2", exits=3)
    assert project.subjects() == ["Turn 2"]


def test_an_item_that_was_skipped_meanwhile_is_not_repaired(run, project):
    script = """
        write("bad", "")
        inbox = Path(".perpetuum/n/inbox.md")
        inbox.write_text(inbox.read_text().replace("## Pending", "## Pending\\nSKIP P1"))
        say()
    """
    script = f"if role != 'worker':\n    answer(items=['One'] if first_time('plan') else [])\n{textwrap.dedent(script)}"
    briefs = run(script, "--mode", "explore", "--name", "n", "--check", "test ! -e bad")
    assert sum("Work only on" in each for each in briefs) == 1 and project.status["rejected"] == 1


def test_an_items_gaps_outlast_its_question_and_reach_the_judge(run, perpetuum):
    script = """
        if number == 2:
            report("BLOCKED", "Ask", "Which?")
        write(f"{number}.txt", "")
        say("COMPLETE")
    """
    gaps = {"verdict": "reject", "reason": "No docs", "keep_change": True}
    run(script, "--mode", "backlog", task="- [ ] Shout", judge="always", replies=[gaps], exits=5)
    perpetuum("answer", "Q1", "That one")
    (brief,) = run(script, task="", judge="always")
    assert "- [ ] No docs" in brief and "attempts.md" in brief and "> No docs" in run.judged[-1]


def test_a_worker_hears_of_what_a_killed_turn_left(project):
    agent = project.agent("import time\nif first_time('a'):\n    write('half', ''); first_time('b'); time.sleep(600)")
    with project.running("run", "Do it", "--judge", "never", "--max-iterations", "1", *agent) as runner:
        assert until((project.outside / "b").exists, 60)
        runner.kill()
    project.perpetuum("run", exits=3)
    assert ["A turn was cut off" in turn["brief"] for turn in project.turns] == [False, True]


def test_dropped_work_is_no_longer_praised_and_the_judge_knows(run, perpetuum):
    script, praise = 'write(f"{number}.txt", ""); say(summary=f"Add {number}")', {"verdict": "accept", "reason": "Neat"}
    run(script, "--max-iterations", "1", judge="always", replies=[praise], exits=3)
    perpetuum("drop", "1")
    (brief,) = run(script, "--max-iterations", "2", task="", judge="always", exits=3)
    assert "Neat" not in brief and "Add 1: the owner dropped it" in run.judged[-1]


def test_the_judges_gaps_stay_until_it_accepts_a_claim(run):
    script = 'write(f"{number}.txt", ""); say("COMPLETE" if number in (1, 4) else "IN_PROGRESS")'
    gaps = {"verdict": "reject", "reason": ["No docs", "No test"]}
    _, second, *later = run(script, judge="done", replies=[gaps])
    assert second.count("No docs") == 1 and len(later) == 2
    assert all("- [ ] No docs\n- [ ] No test\n" in each for each in later)


@pytest.mark.parametrize("mode", ["explore", "deliver"])
def test_the_planners_description_and_files_reach_the_worker(run, mode):
    script = """
        item = {"title": "Parse dates", "description": "It splits on commas today.", "files": ["dates.py", "cli.py"]}
        if role != "worker":
            answer(items=[item], tickets=[item])
        write("dates.py", "")
        say()
    """
    briefs = run(script, "--mode", mode, "--max-iterations", "1", replies=[{"goal": ["It parses"]}], exits=3)
    assert "Parse dates\nIt splits on commas today.\nFiles: dates.py; cli.py" in briefs[-1]


def test_a_prover_may_write_its_proof_and_no_proof_is_listed_as_a_failure(run):
    script = """
        if role != "worker":
            answer(criteria=["One", "Two", "Three"])
        prove("It ran")
        report("COMPLETE", "Prove it", verdict="pass")
    """
    last = run(script, "--mode", "verify")[-1]
    assert "Change no file but that one." in last and "Failed:" not in last and "new angle" not in last


def test_a_worker_on_an_item_hears_of_that_item_alone(backlog):
    backlog.plan(2)
    script = """
        if first_time(f"half-{item}"):
            write(f"half-{item}", "")
            report("IN_PROGRESS", f"Begin {item}")
        if first_time(f"bad-{item}"):
            write("bad", "")
            report("IN_PROGRESS", f"Spoil {item}")
        (outside / item).write_text(Path(found(r"listed in (\\S+)\\.")).read_text())
    """
    backlog.run(script, "--repairs", "0", check="test ! -e bad")
    for item, other in (("P1", "P2"), ("P2", "P1")):
        told = backlog.briefs(item)[-1], (backlog.outside / item).read_text()
        assert all(f"Begin {item}" in text and f"Spoil {item}" in text and other not in text for text in told)
