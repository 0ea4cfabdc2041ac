"""Only the agent's own commits are ever folded or undone."""

import re
import sys

import pytest

from perpetuum.views.overview import Overview

PULLS = ["--ff-only", "--no-rebase --no-edit", "--rebase"]
either_driver = pytest.mark.parametrize("marked", [False, True], ids=["session", "runner"])


def begin(shop, beside, *, marked, **options):
    shop.marked = marked
    shop.begin(check=(beside.check,), **options)


@either_driver
@pytest.mark.parametrize("how", PULLS)
def test_a_pull_outlives_the_attempt_that_is_set_aside(shop, beside, marked, how):
    begin(shop, beside, marked=marked)
    beside.colleague("echo theirs > theirs.txt", "Theirs")
    shop.sh(f"git pull -q {how}")
    pulled = shop.sh("git rev-parse HEAD")
    refused = shop.attempt("echo bad >> app.txt")
    assert (refused.outcome, refused.files) == ("set_aside", ("app.txt",))
    assert (shop.sh("git rev-parse HEAD"), shop.status()) == (pulled, "")
    shop.keeps("echo good >> app.txt")
    assert shop.committed() == ["app.txt"]
    assert shop.sh("git show HEAD:theirs.txt") == "theirs"


@either_driver
@pytest.mark.parametrize("how", PULLS[1:])
def test_unpushed_commits_stay_themselves_through_a_pull(shop, beside, marked, how):
    shop.sh("echo mine > mine.txt; git add .; git commit -qm Mine")
    begin(shop, beside, marked=marked)
    beside.colleague("echo theirs > theirs.txt", "Theirs")
    shop.sh(f"git pull -q {how}")
    pulled = shop.sh("git rev-parse HEAD")
    shop.keeps("echo good >> app.txt")
    assert (shop.sh("git rev-parse HEAD~"), shop.committed()) == (pulled, ["app.txt"])


@either_driver
@pytest.mark.parametrize(
    "bring", ["merge -q side", "merge -q --no-ff --no-edit side", "cherry-pick side", "rebase -q side"]
)
def test_the_agents_commit_meets_the_gate_however_it_arrives(shop, beside, marked, bring):
    begin(shop, beside, marked=marked)
    aside = "git switch -qc side; echo bad > b.txt; git add .; git commit -qnm Sly; git switch -q main"
    shop.refuses(f"{aside}; git {bring}; git branch -qD side", "fails")


@either_driver
def test_a_copy_of_a_set_aside_commit_is_still_the_agents(shop, beside, marked):
    begin(shop, beside, marked=marked)
    shop.refuses(f"echo bad > b.txt; git add .; git commit -qnm Sly; git rev-parse HEAD > {beside.quoted}/id", "fails")
    shop.refuses(f"git cherry-pick $(cat {beside.quoted}/id)", "fails")


def test_a_runner_knows_the_owners_plain_commit_in_a_turn(shop, beside):
    begin(shop, beside, marked=True)
    shop.sh("echo mine > mine.txt; git add .; git commit -qm Mine")
    mine = shop.sh("git rev-parse HEAD")
    shop.keeps("echo good >> app.txt; git commit -qam 'Its own'")
    assert (shop.sh("git rev-parse HEAD~"), shop.committed()) == (mine, ["app.txt"])
    assert shop.sh("git log -1 --format=%cn") == shop.sh("git log -1 --format=%cn HEAD~")


def test_a_session_names_the_plain_commit_that_it_folds(shop, beside):
    begin(shop, beside, marked=False)
    shop.sh("echo mine > mine.txt; git add .; git commit -qm Mine")
    mine = shop.sh("git rev-parse HEAD")
    assert shop.attempt("echo bad >> app.txt").outcome == "set_aside"
    shop.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    shop.sh(re.search(r"git branch saved-\w+ \w+", beside.told)[0])
    assert shop.sh("git rev-parse --branches='saved-*'") == mine


def test_an_agents_commit_under_the_owners_is_never_taken_as_gated(shop, beside):
    begin(shop, beside, marked=True)
    shop.agent("echo bad >> app.txt; git commit -qnam 'Its own'")
    shop.sh("echo mine > mine.txt; git add .; git commit -qm Mine")
    assert shop.attempt(claim=True) is None
    assert shop.state.pause_cause == "disputed"
    assert shop.subjects()[:2] == ["Mine", "Its own"]


@either_driver
@pytest.mark.parametrize("line", ["good", "bad"])
def test_a_commit_while_the_checks_run_stays(shop, beside, marked, line):
    begin(shop, beside, marked=marked)
    beside.during("checks", "echo mine > mine.txt; git add mine.txt; git commit -qnm Mine")
    iteration = shop.attempt(f"echo {line} >> app.txt")
    assert (iteration.outcome, iteration.files) == ("kept" if line == "good" else "set_aside", ("app.txt",))
    assert shop.subjects().count("Mine") == 1
    assert (shop.sh("git show HEAD:mine.txt"), shop.status()) == ("mine", "")


def test_a_commit_while_the_commit_hook_runs_stays(shop, beside):
    begin(shop, beside, marked=True)
    beside.during("hook", "echo mine > mine.txt; git add mine.txt; git commit -qnm Mine mine.txt")
    shop.keeps("echo good >> app.txt")
    assert (shop.subjects()[:2], shop.committed(), shop.status()) == (["Work", "Mine"], ["app.txt"], "")


def test_the_attempt_does_not_answer_for_tests_that_a_colleague_removed(shop, beside):
    shop.commit({"test_it.py": "def test_a(): pass\ndef test_b(): pass\n"})
    shop.sh("git push -q")
    shop.begin(check=("pytest -q",))
    beside.colleague("git pull -q; echo 'def test_a(): pass' > test_it.py", "Drop a test")
    shop.keeps("git pull -q; echo good >> app.txt")
    assert "1 tests run. Before, 2 did" in beside.told


def test_a_pull_does_not_excuse_the_test_that_the_agent_removed(shop, beside):
    shop.commit({"test_it.py": "def test_a(): pass\ndef test_b(): pass\n"})
    shop.sh("git push -q")
    shop.begin(check=("pytest -q",))
    beside.colleague("git pull -q; echo theirs > theirs.txt", "Theirs")
    iteration = shop.attempt("git pull -q; echo 'def test_a(): pass' > test_it.py")
    assert "test_b no longer runs" in iteration.refusal.reason
    assert shop.subjects()[0] == "Theirs"


CUT = "echo 'def test_a(): pass' > test_it.py"


@pytest.fixture
def hard(shop, beside):
    shop.commit({"test_it.py": "def test_a(): pass\ndef test_hard(): assert False\n"})
    shop.sh("git push -q")
    return shop


def holds_up(shop, words):
    assert (shop.state.pause_cause, shop.state.verified) == ("disputed", False)
    assert words in shop.state.why
    assert shop.subjects()[0] == "Ungated"


@pytest.mark.parametrize("phase", ["turn", "checks", "pause", "crash"])
def test_the_owners_commit_of_everything_does_not_excuse_a_deleted_test(hard, beside, phase):
    hard.marked = True
    hard.begin(check=(beside.check, "pytest -q"))
    hard.agent(CUT)
    sweep = "git commit -qnam Ungated"
    if phase == "pause":
        hard.pause()
        hard.sh(sweep)
        hard.resume()
    elif phase == "crash":
        hard.sh(sweep)
        hard.restart()
    else:
        hard.sh(sweep) if phase == "turn" else beside.during("checks", sweep)
        hard.attempt(claim=True)
    holds_up(hard, "deletes or skips test_it.py::test_hard")
    hard.resume()
    assert hard.attempt(claim=True).confirmed


def test_nor_does_it_excuse_a_weakened_one(hard, beside):
    hard.begin(check=("pytest -q",))
    hard.agent("sed 's/assert.*/pass/' test_it.py > t; mv t test_it.py")
    hard.pause()
    hard.sh("git commit -qnam Ungated")
    hard.resume()
    holds_up(hard, "changes your tests in test_it.py")


@either_driver
@pytest.mark.parametrize("protect, words", [((), "deletes or skips"), (("test_it.py",), "changes the protected")])
def test_a_commit_from_another_clone_does_not_excuse_it_either(hard, beside, marked, protect, words):
    hard.marked = marked
    hard.begin(check=("pytest -q",), protect=protect)
    hard.sh(f"cd {beside.mate}; git pull -q; {CUT}; git commit -qam Ungated")
    hard.attempt(f"git pull -q {beside.mate}", claim=True)
    holds_up(hard, words)


def test_a_renamed_branch_gets_a_cure_that_works(shop, beside):
    begin(shop, beside, marked=True)
    shop.sh("git branch -m trunk")
    assert shop.attempt("echo good >> app.txt") is None
    shop.sh(re.search("`(git switch .*?)`", shop.state.why)[1])
    shop.resume()
    assert shop.committed() == ["app.txt"]


def test_a_branch_that_moves_back_under_a_commit_hook_is_gated_again(shop, beside):
    shop.sh("git commit -q --allow-empty -m Mistake")
    shop.begin(check=(beside.check,))
    beside.during("hook", "git reset -q --soft HEAD~")
    shop.keeps("echo good > new.txt")
    assert shop.subjects()[:2] == ["Work", "Project"]


def test_a_set_aside_that_a_crash_cut_off_is_named_before_the_loop_goes_on(shop, beside, monkeypatch):
    shop.begin(check=(beside.check,))
    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(shop.engine.custody, "conclude", sys.exit)
        shop.attempt("echo bad > new.txt; echo mine > notes.md")
    shop.sh("git switch -qc side")
    shop.restart()
    assert ("It took back: new.txt, notes.md", "perpetuum restore 1") in [
        (each.text.partition(". ")[2], each.command) for each in Overview(shop.loop).needs
    ]
