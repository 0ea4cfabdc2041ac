import shutil
from itertools import islice

import pytest

from perpetuum.engine.removal import remove
from perpetuum.store.place import Place
from tests.morning.conftest import BRANCH
from tests.rig import until
from tests.rig.project import MAIN


def traces(night):
    refs = night.git("for-each-ref", "refs/perpetuum", "refs/heads/perpetuum")
    paths = (".git/perpetuum/night", ".perpetuum/night", ".git/worktrees/night")
    return refs, [path for path in paths if (night.root / path).exists() or (night.root / path).is_symlink()]


def test_unmerged_and_uncommitted_work_needs_force_and_can_still_be_had(night, perpetuum):
    worktree = night.run("--worktree").loop.place.root
    (worktree / "notes.txt").write_text("mine\n")
    night.git("worktree", "lock", str(worktree))
    before = traces(night)
    said = perpetuum("remove", exits=2)
    assert f"3 commits of {BRANCH} that main lacks" in said and "notes.txt" in said
    assert traces(night) == before

    said = perpetuum("remove", "--force")
    assert traces(night) == ("", []) and not worktree.exists()
    way_back = next(line for line in said.splitlines() if "notes.txt" in line).split("git ")[-1].split()
    night.git(*way_back)
    assert night.files(way_back[1]) == ["README.md", "a.txt", "b.txt", "c.txt", "notes.txt"]


@pytest.mark.parametrize("how", ["squash", "rebase", "push"])
def test_work_that_was_merged_in_any_way_or_pushed_is_not_lost(night, perpetuum, how):
    worktree = night.run("--worktree").loop.place.root
    night.project.commit({"other.txt": "meanwhile\n"})
    if how == "squash":
        night.git("merge", "--squash", BRANCH)
        night.git("commit", "-qm", "In my own words")
        night.project.commit({"a.txt": "changed since\n"})
    elif how == "rebase":
        night.git("cherry-pick", f"main..{BRANCH}")
        shutil.rmtree(worktree)
    else:
        night.git("init", "-q", "--bare", remote := str(night.project.outside / "remote"))
        night.git("remote", "add", "origin", remote)
        night.git("push", "-q", "origin", BRANCH)
    assert f"Deleted the branch {BRANCH}" in perpetuum("remove")
    assert traces(night) == ("", [])


def test_a_loop_in_place_leaves_its_commits_and_guards_what_was_pinned(night, perpetuum):
    (night.root / "a.txt").write_text("staged\n")
    night.git("add", "a.txt")
    (night.root / "a.txt").write_text("on disk\n")
    night.run()
    assert "refs/perpetuum/night/owner: a.txt" in perpetuum("remove", exits=2)
    perpetuum("remove", "--force")
    assert traces(night) == ("", []) and "c.txt" in night.files("main")


@pytest.mark.long
def test_the_branch_of_a_blocked_item_counts_too(backlog, night, perpetuum):
    backlog.plan(2)
    backlog.run('if item == "P1": write("half.txt", "half"); report("BLOCKED", "Half", "A or B?")', exits=5)
    assert "not landed: P1" in perpetuum("merge")
    said = perpetuum("remove", exits=2)
    assert f"1 commit of {BRANCH}.P1 that main lacks" in said and said.count("\n- ") == 1
    perpetuum("remove", "--force")
    assert (traces(night), backlog.worktrees) == (("", []), 1)


def test_cancel_all_ends_every_loop_and_only_then_can_one_be_removed(project, perpetuum):
    agent = project.agent("import time; time.sleep(600)")
    with (
        project.running("run", "One", "--worktree", "--name", "one", *agent) as one,
        project.running("run", "Two", "--worktree", "--name", "two", *agent) as two,
    ):
        assert until(lambda: len(project.turns) == 2, 60)
        assert "perpetuum cancel --name one" in perpetuum("remove", "--name", "one", exits=2)
        assert "perpetuum pause --name one" in perpetuum("merge", "--name", "one", exits=2)
        perpetuum("cancel", "--all")
        assert (one.wait(60), two.wait(60)) == (130, 130)
    assert "ended already" in perpetuum("cancel", "--all")
    perpetuum("remove", "--name", "one")
    assert project.status["name"] == "two"


def test_the_agent_may_use_none_of_these(night):
    script = f"""
        import subprocess
        for words in (["merge"], ["remove", "--force"], ["cancel", "--all"]):
            call = subprocess.run([sys.executable, "-I", "{MAIN}", *words], capture_output=True, text=True)
            write(outside / words[0], call.stderr)
        report("IN_PROGRESS", "Try")
    """
    night.run("--worktree", "--max-iterations", "1", script=script, exits=3)
    assert all("Only the owner" in (night.project.outside / each).read_text() for each in ("merge", "remove", "cancel"))


@pytest.mark.long
@pytest.mark.parametrize("steps", range(1, 5))
def test_a_removal_that_is_cut_off_can_be_typed_again(night, perpetuum, steps):
    worktree = night.run("--worktree").loop.place.root
    perpetuum("merge")
    removing = remove(night.loop, Place.around(night.root), force=False)
    assert len(list(islice(removing, steps))) == steps
    removing.close()
    perpetuum("remove")
    assert traces(night) == ("", []) and not list(worktree.parent.iterdir())


def test_a_branch_of_the_owners_with_a_like_name_stays(night, perpetuum):
    night.run("--worktree")
    night.git("branch", f"{BRANCH}.backup", BRANCH)
    perpetuum("remove")
    assert night.git("branch", "--format=%(refname:short)").split() == ["main", f"{BRANCH}.backup"]
