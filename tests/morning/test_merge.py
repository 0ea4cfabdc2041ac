import shutil
import subprocess

import pytest

from tests.morning.conftest import BRANCH, CHECK
from tests.rig.project import PYTHON

PYTEST = f"{PYTHON} -m pytest -q -p no:cacheprovider"


def test_a_fast_forward_keeps_uncommitted_work_and_happens_once(night, perpetuum):
    night.run("--worktree")
    start = night.git("rev-parse", "main")
    (night.root / "README.md").write_text("staged\n")
    night.git("add", "README.md")
    (night.root / "a.txt").write_text("mine\n")
    assert "in the way: a.txt" in perpetuum("merge", exits=1)
    assert ((night.root / "a.txt").read_text(), night.git("rev-parse", "main")) == ("mine\n", start)

    (night.root / "a.txt").write_text("a\n")  # As a checkout that was killed halfway leaves it.
    said = perpetuum("merge")
    assert night.git("rev-parse", "main") == night.git("rev-parse", BRANCH)
    assert night.git("status", "--porcelain") == "M  README.md"
    assert "Merged 3 commits" in said and f"git reset --keep {start[:12]}" in said
    assert "already merged" in perpetuum("merge")


def test_a_conflict_a_red_result_and_a_hook_change_nothing(night, perpetuum):
    night.run("--worktree", "--signoff", "--final-check", "test ! -e late.txt")
    for file, why in (("b.txt", "conflicts with main in b.txt"), ("enemy.txt", "fails"), ("late.txt", "final check")):
        night.project.commit({file: "the owner's\n"})
        before = night.git("rev-parse", "main", BRANCH)
        said = perpetuum("merge", exits=1)
        assert why in said and "git merge main" in said
        assert (night.git("rev-parse", "main", BRANCH), night.git("status", "--porcelain")) == (before, "")
        night.git("reset", "-q", "--hard", "HEAD~")

    night.project.commit({"other.txt": "fine\n"})
    for hook in ("pre-merge-commit", "commit-msg"):
        night.hook(hook, f"echo {hook} says no; exit 1")
        assert f"{hook} says no" in perpetuum("merge", exits=1)
        night.hook(hook, "exit 0")
    perpetuum("merge")
    assert night.git("rev-parse", "main^2") == night.git("rev-parse", BRANCH)
    assert "Signed-off-by: Test" in night.git("log", "-1", "--format=%B")
    assert night.git("status", "--porcelain") == "" and (night.root / "c.txt").exists()


def test_a_squash_goes_on_from_the_last_one_with_the_target_checked_out_nowhere(night, perpetuum):
    for number in range(3):
        night.git("commit", "-q", "--allow-empty", "-m", f"feat: thing {number}")
    script = 'write("n.txt", found(r"iteration (\\d+)") + "\\n"); report("IN_PROGRESS", "feat: count")'
    night.run("--branch", "work", "--max-iterations", "2", script=script, check="true", exits=3)
    perpetuum("merge", "--squash")
    assert "already merged" in perpetuum("merge", "--squash")
    night.project.perpetuum("run", "--max-iterations", "3", exits=3)
    assert "git branch --force main" in perpetuum("merge", "--squash")
    assert night.git("log", "-2", "--format=%s", "main").splitlines() == ["chore: add three files"] * 2
    assert (night.git("show", "main:n.txt"), night.git("branch", "--show-current")) == ("3", "work")


@pytest.mark.long
def test_the_gate_runs_again_if_the_target_moves_meanwhile(night, perpetuum):
    mark = night.project.outside / "move"
    move = f"if test -e {mark}; then rm {mark}; cd {night.root}; touch enemy.txt; git add .; git commit -qm Enemy; fi"
    night.run("--worktree", check=f"({move}); {CHECK}")
    mark.touch()
    assert "Nothing was merged" in perpetuum("merge", exits=1)
    assert night.files("main") == ["README.md", "enemy.txt"]


@pytest.mark.long
def test_what_fails_on_the_target_itself_is_no_obstacle_but_a_test_that_breaks_is(night, perpetuum):
    night.project.commit({"test_c.py": "import os\ndef test_c(): assert os.path.exists('c.txt')\n"})
    night.run("--worktree", check=PYTEST)
    night.project.commit({"test_red.py": "def test_red(): assert False\n"})
    night.project.commit({"test_no_a.py": "import os\ndef test_no_a(): assert not os.path.exists('a.txt')\n"})
    assert "test_no_a now fails" in perpetuum("merge", exits=1)
    night.git("reset", "-q", "--hard", "HEAD~")
    assert "fails as before: test_red.py::test_red" in perpetuum("merge")


@pytest.mark.parametrize("is_red_already", [False, True])
def test_a_new_test_that_cannot_load_on_the_target_is_refused(night, perpetuum, is_red_already):
    red = {"test_red.py": "def test_red(): assert False\n"} if is_red_already else {}
    night.project.commit({"lib.py": "OLD = 1\n", "test_lib.py": "def test_lib(): import lib\n", **red})
    script = (
        'write("test_new.py", "from lib import OLD\\ndef test_new(): assert OLD\\n"); report("IN_PROGRESS", "Test")'
    )
    night.run("--worktree", "--max-iterations", "1", script=script, check=PYTEST, exits=3)
    night.project.commit({"lib.py": "NEW = 1\n"})
    assert "On top of main, test_new.py fails" in perpetuum("merge", exits=1)
    assert "test_new.py" not in night.files("main")


def test_a_failing_test_of_the_loops_does_not_turn_a_green_target_red(night, perpetuum):
    night.project.commit({"test_lib.py": "def test_lib(): pass\n"})
    script = 'write("test_new.py", "def test_new(): assert False\\n"); report("IN_PROGRESS", "Test first")'
    night.run("--worktree", "--max-iterations", "1", script=script, check=PYTEST, exits=3)
    assert "test_new.py::test_new fails" in perpetuum("merge", exits=1)


def test_a_conflict_that_the_owner_committed_is_refused(night, perpetuum):
    night.run("--worktree")
    night.project.commit({"b.txt": "the owner's\n"})
    with pytest.raises(subprocess.CalledProcessError):
        night.there("merge", "main")
    night.there("commit", "-qam", "Merge")
    assert "conflict markers in b.txt" in perpetuum("merge", exits=1)


def test_a_reverted_squash_is_merged_again_and_a_reverted_commit_is_named(night, perpetuum):
    night.run("--worktree")
    perpetuum("merge", "--squash")
    night.git("revert", "--no-edit", "HEAD")
    assert "Merged 3 commits" in perpetuum("merge")
    night.git("revert", "--no-edit", BRANCH)
    assert f"But main has reverted {night.git('rev-parse', BRANCH)[:7]}." in perpetuum("merge")


def test_a_change_to_the_tests_has_to_be_approved_first(night, perpetuum):
    night.project.commit({"n.py": "N = 1\n", "test_n.py": "from n import N\ndef test_n(): assert N == 1\n"})
    script = """
        write("n.py", "N = 2\\n")
        write("test_n.py", "from n import N\\ndef test_n(): assert N == 2\\n")
        report("COMPLETE", "Count to two\\nTEST_CHANGES: It is two now")
    """
    night.run("--worktree", script=script, check=PYTEST)
    assert "answer Q1 yes" in perpetuum("merge", exits=2)
    perpetuum("answer", "Q1", "yes")
    assert "Merged 1 commit" in perpetuum("merge")


def test_a_loop_that_worked_in_place_has_nothing_to_merge(night, perpetuum):
    night.run()
    assert "worked on main itself" in perpetuum("merge")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_a_squash_is_signed_and_reaches_a_target_in_another_worktree(night, perpetuum):
    night.run("--worktree")
    key, elsewhere = night.project.outside / "key", night.project.outside / "elsewhere"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in (("gpg.format", "ssh"), ("user.signingkey", str(key)), ("commit.gpgsign", "true")):
        night.git("config", name, value)
    night.git("switch", "-qc", "other")
    night.git("worktree", "add", "-q", str(elsewhere), "main")
    assert f"To undo it: git -C {elsewhere} reset --keep " in perpetuum("merge", "--squash")
    assert "gpgsig" in night.git("cat-file", "commit", "main")
    assert (elsewhere / "c.txt").exists() and not (night.root / "c.txt").exists()
