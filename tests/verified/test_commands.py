"""The four rules through the command line."""

import sys
import threading
import venv

import pytest

from perpetuum.engine import announcing
from perpetuum.views.overview import Overview
from tests.verified.projects import PYTHON

CHECK = ("--check", f"{sys.executable} -m pytest -q -p no:cacheprovider", "--judge", "never")
FIXES = 'write("calc.py", open("calc.py").read().replace("//", "/")); report("COMPLETE", "Fix half")'


def test_status_and_both_reports_say_what_was_shown(project):
    project.commit(PYTHON.files)
    assert "cannot be counted" not in project.perpetuum("run", "Fix", *CHECK, *project.agent(FIXES))
    project.perpetuum("report", "--html", page := project.outside / "report.html")
    words = "1 of your tests went from red to green; your 2 tests are unchanged; confirmed in a clean copy"
    for view in (project.perpetuum("status"), project.perpetuum("report"), page.read_text()):
        assert words in view
    assert project.status["unverified_because"] is None


def test_they_say_why_not_and_the_banner_says_that_tests_are_not_counted(project):
    project.commit(PYTHON.files)
    printed = project.perpetuum("run", "Fix", "--check", "true", "--judge", "never", *project.agent(FIXES))
    assert "Tests cannot be counted in `true`" in printed
    project.perpetuum("report", "--html", page := project.outside / "report.html")
    because = project.status["unverified_because"]
    for view in (printed, because, project.perpetuum("status"), project.perpetuum("report"), page.read_text()):
        assert "No check sees the work" in view and "--judge done" in view


def test_a_worktree_tests_its_own_code_and_gets_the_files_to_copy(project):
    project.commit({".gitignore": ".env\n__pycache__\n", "src/calc.py": PYTHON.files["calc.py"]})
    (project.root / ".env").write_text("A=1\n")
    venv.create(environment := project.outside / "venv", symlinks=True)
    (environment / f"lib/python3.{sys.version_info.minor}/site-packages/calc.pth").write_text(f"{project.root}/src\n")
    check = f"test -e .env && {environment}/bin/python -c 'import calc; assert calc.half(3) == 1.5'"
    agent = project.agent(FIXES.replace("calc.py", "src/calc.py"))
    printed = project.perpetuum("run", "Fix", "--worktree", "--copy", ".env", "--check", check, *CHECK[2:], *agent)
    assert "completed, verified" in printed


def test_a_plan_is_held_to_the_rules_as_a_whole(project):
    project.commit(PYTHON.files)
    script = """
        if role == "planner":
            answer(items=["Fix half"] if first_time("planned") else [])
        if "Put this right" in brief:
            write("docs.md", "Halves.")
            report("COMPLETE", "Write the docs")
        """
    agent = project.agent(script + FIXES)
    project.perpetuum("run", "Fix", "--mode", "explore", *CHECK, "--final-check", "test -e docs.md", *agent)
    assert project.subjects() == ["Fix half", "Write the docs"]
    assert project.status["verified"] and "the final checks pass" in project.status["shown"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--hidden", "nowhere", *CHECK), "takes a folder with tests"),
        (("--hidden", "tests", *CHECK), "outside the repository"),
        (("--hidden", "../outside"), "needs a --check"),
        (("--hidden", "../outside", "--no-clean-copy", *CHECK), "Give one of them"),
        (("--final-check", "mak e2e"), "names mak, which was not found"),
    ],
)
def test_hidden_tests_and_final_checks_that_cannot_work_are_refused(project, options, words):
    project.commit(PYTHON.files)
    assert words in project.perpetuum("run", "Fix", *options, *project.agent(FIXES), exits=2)


def test_a_slow_step_is_shown_while_it_lasts(shop, monkeypatch):
    shop.begin()
    shop.end_turn()
    monkeypatch.setattr(announcing, "SILENT_SECONDS", 0)
    spoken, lines = threading.Event(), []
    with announcing.announce(shop.loop, lambda line: (lines.append(line), spoken.set()), "running the final checks"):
        spoken.wait()
        assert "(running the final checks)" in Overview(shop.loop, from_driver=True).activity
    assert lines == ["perpetuum is running the final checks…"]
    assert "final" not in Overview(shop.loop, from_driver=True).activity


@pytest.mark.parametrize("when", ["the start", "a refusal"])
def test_what_the_owner_saves_while_a_copy_is_checked_stays_theirs(shop, tmp_path, when):
    shop.commit({"check.sh": "false\n", "notes.txt": "one\n2\n3\n"})
    (link := tmp_path / "checkout").symlink_to(shop.root)  # The copy's commands cannot name the original.
    save = f"if [ -e {tmp_path}/cue ]; then rm {tmp_path}/cue; echo mine >> {link}/notes.txt; fi"
    check = f'case "$PWD" in *perpetuum-copy-*) {save};; esac'
    if when == "the start":
        (tmp_path / "cue").touch()
    shop.begin(check=(check, "sh check.sh"))
    if when == "a refusal":
        (tmp_path / "cue").touch()
    assert shop.attempt("echo true > check.sh; sed s/one/1/ notes.txt > t; mv t notes.txt").outcome == "set_aside"
    assert shop.read("notes.txt") == b"one\n2\n3\nmine\n"


@pytest.mark.parametrize("answer", [None, "no", "yes"])
def test_a_new_loop_does_not_make_an_unapproved_change_the_owners(project, answer):
    project.commit(PYTHON.files)
    weakens = """
        write("tests/test_calc.py", open("tests/test_calc.py").read().replace("== 1.5", "> 0"))
        write("calc.py", open("calc.py").read() + "# Tidy\\n")
        print("---PERPETUUM_STATUS---\\nSTATUS: COMPLETE\\nTEST_CHANGES: Too strict")
        """
    start = ("run", "Fix", *CHECK, *project.agent(weakens), "--max-iterations", "1")
    project.perpetuum(*start, exits=5)
    assert "\n    +    assert calc.half(3) > 0\n" in project.perpetuum("status")
    if answer:
        project.perpetuum("answer", "Q1", answer)
    project.perpetuum(*start, exits={None: 5, "no": 3, "yes": 0}[answer])
    assert (project.status["name"], project.status["verified"]) == ("fix-2", answer == "yes")
