"""Only finished items land, one commit each, and the branch is never red."""

import re

import pytest

from perpetuum.core import events as on
from tests.docs.pages import line
from tests.parallel.conftest import BRANCH, PYTEST

BOTH_AT_ONCE = "! { test -e left && test -e right; }"


def test_items_run_side_by_side_and_each_lands_as_one_commit(backlog):
    backlog.plan(5, after={5: [1, 2]})
    (backlog.project.root / "README.md").write_text("The owner's edit\n")
    before = backlog.git("status", "--porcelain"), backlog.git("rev-parse", "HEAD")
    script = """
        if item in ("P1", "P2", "P3"):
            meet("start", 3)
        if item == "P1" and first_time("half"):
            write("half.txt", "half")
            report("IN_PROGRESS", "Begin P1")
        if item == "P5":
            write("saw.txt", " ".join(sorted(path.stem for path in Path().glob("P[12].txt"))))
        (outside / f"in-{Path.cwd().name}").touch()
    """
    output = backlog.run(script, workers=3)
    assert sorted(backlog.landed) == ["P1", "P2", "P3", "P4", "P5"], output
    assert backlog.git("rev-list", "--count", f"main..{BRANCH}") == "5"
    message = backlog.git("log", "--format=%B", "--grep=Item: P1", BRANCH)
    assert message.split("\n")[:3] == ["Begin P1", "", "Do P1"]
    assert (backlog.show("saw.txt"), backlog.show("half.txt")) == ("P1 P2", "half")
    assert sorted(each.iteration.number for each in backlog.events(on.Concluded)) == [1, 2, 3, 4, 5, 6]
    assert len(list(backlog.outside.glob("in-*"))) == 3
    assert (backlog.branches, backlog.worktrees) == ([], 2)
    assert (backlog.git("status", "--porcelain"), backlog.git("rev-parse", "HEAD")) == before


def test_a_blocked_item_keeps_its_branch_and_holds_up_only_its_dependents(backlog):
    backlog.plan(4, after={2: [1]})
    script = """
        if item == "P1" and "Use B" not in brief:
            write("half.txt", "half")
            report("BLOCKED", "Half of P1", "A or B?")
        if item == "P3" and not (outside / "easier").exists():
            report("IN_PROGRESS", "Nothing")
    """
    output = backlog.run(script, exits=5)
    assert backlog.statuses == {"P1": "pending", "P2": "pending", "P3": "failed", "P4": "done"}, output
    assert (backlog.landed, backlog.branches, backlog.worktrees) == (["P4"], [f"{BRANCH}.P1"], 2)
    assert backlog.show("half.txt", f"{BRANCH}.P1") == "half"
    assert "answer to Q1: P1" in output and "No headway was made on P3" in output

    backlog.project.perpetuum("answer", "Q1", "Use B")
    (backlog.outside / "easier").touch()
    backlog.run(script)
    assert sorted(backlog.landed) == ["P1", "P2", "P3", "P4"]
    assert (backlog.show("half.txt"), backlog.branches) == ("half", [])
    assert backlog.git("log", "--format=%B", "--grep=Item: P1", BRANCH).split("\n")[:3] == ["Do P1", "", "Half of P1"]


def test_two_that_are_green_apart_and_red_together(backlog):
    backlog.plan(2)
    script = """
        if first_time(item):
            meet("start", 2)
            write("left" if item == "P1" else "right", "")
            until(lambda: item == "P1" or landed("P1"))
        elif "not on the branch" in brief:
            Path("right").rename("middle")
    """
    backlog.run(script, check=BOTH_AT_ONCE)
    assert backlog.landed == ["P1", "P2"]
    assert "now fails" in backlog.briefs("P2")[1] and "have landed: Do P1" in backlog.briefs("P2")[1]
    assert not any({"left", "right"} <= set(backlog.git("ls-tree", "--name-only", tip).split()) for tip in backlog.tips)
    assert backlog.show("middle") == ""


@pytest.mark.parametrize(
    "lazily", ["pass", "write('list', re.sub(r'(?m)^[<>]{7}.*\\n', '', Path('list').read_text()))"]
)
def test_a_conflict_goes_back_and_no_marker_is_committed(backlog, lazily):
    backlog.project.commit({"list": "first\n"})
    backlog.plan(2)
    script = f"""
        if first_time(item):
            meet("start", 2)
            write("list", f"first\\n{{item}}\\n")
            until(lambda: item == "P1" or landed("P1"))
        elif first_time("lazy"):
            {lazily}
        else:
            write("list", re.sub(r"(?m)^[<=>]{{7}}.*\\n", "", Path("list").read_text()))
    """
    backlog.run(script)
    assert backlog.show("list").split() == ["first", "P1", "P2"]
    _, returned, repair = backlog.briefs("P2")
    assert "conflicts with them in list" in returned and "left conflict markers in list" in repair
    assert "=======" not in backlog.git("log", "--patch", "--branches", "--reflog", "--grep=Perpetuum-Loop")


def test_a_test_that_an_item_made_pass_must_pass_where_it_lands(backlog):
    """The suite is red from the start, so the branch's own results would not object."""
    tests = "from pathlib import Path\n\ndef test_never():\n    assert False\n\ndef test_two():\n"
    backlog.project.commit({"test_it.py": tests + "    assert Path('P2.txt').exists() > Path('P1.txt').exists()\n"})
    backlog.plan(2)
    script = """
        if first_time(item):
            meet("start", 2)
            until(lambda: item == "P1" or landed("P1"))
    """
    output = backlog.run(script, check=PYTEST, exits=5)
    assert (backlog.landed, backlog.statuses["P2"]) == (["P1"], "failed"), output
    assert "test_two fails, though it had made that pass" in backlog.briefs("P2")[1]
    assert backlog.branches == [f"{BRANCH}.P2"]


def test_a_queue_that_backs_up_is_one_batch_and_a_red_batch_is_bisected(backlog):
    backlog.plan(5)
    hold = f"""
        case $PWD in */night) test ! -e P1.txt || {{ touch {backlog.outside}/landing
        until [ -e {backlog.outside}/go ]; do sleep 0.05; done; }};; esac; {BOTH_AT_ONCE}"""
    script = """
        if first_time(item):
            meet("start", 5)
            until(lambda: item == "P1" or (outside / "landing").exists())
            if item in ("P1", "P5"):
                write("left" if item == "P1" else "right", "")
        else:
            Path("right").unlink()
    """
    with backlog.running(script, workers=5, check=hold) as runner:
        assert backlog.until(lambda state: len(state.finished_items) == 5)
        (backlog.outside / "go").touch()
        assert runner.wait(120) == 0, runner.stdout.read()
    assert sorted(backlog.landed) == ["P1", "P2", "P3", "P4", "P5"]
    assert sorted(backlog.events(on.Bisected)[0].items) == ["P2", "P3", "P4", "P5"]
    assert [each.item for each in backlog.events(on.SentBack)] == ["P5"]
    landings = [each.arrivals for each in backlog.events(on.Landed)]
    assert max(map(len, landings)) == 2
    texts = line("views.md", "tested as one batch"), backlog.project.perpetuum("log")
    shown, logged = (re.sub(r"P\d as \w{7}", "ITEM", text) for text in texts)
    assert shown in logged
    assert backlog.tips[::-1][1:] == [arrivals[-1].commit for arrivals in landings]


def test_a_batch_that_has_failed_is_not_tried_again_after_a_kill(backlog):
    backlog.plan(3)
    journal = backlog.project.root / ".git/perpetuum/night/journal.jsonl"
    hold = f"""
        case $PWD in */night) test ! -e P1.txt || {{ touch {backlog.outside}/landing
        until [ -e {backlog.outside}/go ]; do sleep 0.05; done; }}
        if grep -q '"Bisected"' {journal} && mkdir {backlog.outside}/halfway; then sleep 600; fi;; esac
        {BOTH_AT_ONCE}"""
    script = """
        if first_time(item):
            meet("start", 3)
            until(lambda: item == "P1" or (outside / "landing").exists())
            if item != "P1":
                write("left" if item == "P2" else "right", "")
        else:
            Path("left" if item == "P2" else "right").unlink()
    """
    with backlog.running(script, workers=3, check=hold) as runner:
        assert backlog.until(lambda state: len(state.finished_items) == 3)
        (backlog.outside / "go").touch()
        assert backlog.until(lambda state: (backlog.outside / "halfway").exists())
        runner.kill()
        runner.wait()
    backlog.project.perpetuum("run", "--name", "night")
    assert sorted(backlog.landed) == ["P1", "P2", "P3"]
    assert [sorted(each.items) for each in backlog.events(on.Bisected)] == [["P2", "P3"]]


def test_what_passes_only_with_an_ignored_file_of_the_agents_never_lands(backlog):
    backlog.project.commit({".gitignore": "local\n"})
    backlog.plan(1)
    output = backlog.run("write('local', '')", check="test ! -e P1.txt || test -e local", exits=5)
    assert (backlog.landed, backlog.statuses) == ([], {"P1": "failed"}), output
    assert len(backlog.briefs("P1")) == 3


def test_a_whole_backlog_is_verified_by_the_four_rules(backlog):
    tests = "".join(f"def test_{n}():\n    import p{n}\n" for n in (1, 2, 3))
    backlog.project.commit({"test_it.py": tests, ".gitignore": "__pycache__\n"})
    backlog.plan(3)
    output = backlog.run("write(f'{item.lower()}.py', 'ok = True')", check=PYTEST, workers=3)
    assert (backlog.project.status["verified"], backlog.project.status["tests_passed"]) == (True, 3), output
