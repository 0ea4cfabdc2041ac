import json
import subprocess

import pytest

from perpetuum.core import events as on
from tests.morning.conftest import BRANCH
from tests.rig import until


def test_a_dropped_iteration_is_reverted_and_the_loop_is_no_longer_verified(night, perpetuum):
    night.run("--signoff")
    assert night.project.status["verified"]
    (night.root / "README.md").write_text("uncommitted\n")
    assert "no kept iteration 9" in perpetuum("drop", "9", exits=2)

    said = perpetuum("drop", "2")
    assert "not wanted" in said and "drop 2 REASON" in said and "git revert" in said
    assert night.files("main") == ["README.md", "a.txt", "c.txt"]
    assert night.git("status", "--porcelain") == "M README.md"
    assert "Signed-off-by" in night.git("log", "-1", "--format=%B")
    status = night.project.status
    assert (status["reason"], status["verified"], status["gone"]) == ("completed", False, [2])

    assert "already off the branch" in perpetuum("drop", "2", "don't", "call", "it", "b")
    assert night.git("rev-list", "--count", "main") == "5"
    night.project.perpetuum("run")
    assert "Their reason: don't call it b" in night.project.turns[-1]["brief"]
    assert night.project.status["verified"]


def test_what_later_work_needs_stays_and_what_failed_before_may_fail_again(night, perpetuum):
    script = """
        step = int(found(r"iteration (\\d+)"))
        write(*[("lib", "1\\n"), ("user", ""), ("lib", "2\\n"), ("last", "")][step - 1])
        report("COMPLETE" if step == 4 else "IN_PROGRESS", f"Step {step}")
    """
    night.run("--check", "test -e last", script=script, check="test ! -e user || test -e lib")
    tip = night.git("rev-parse", "main")
    assert "Drop these iterations first, in this order: 3" in perpetuum("drop", "1", exits=1)
    assert night.git("rev-parse", "main") == tip
    perpetuum("drop", "3")
    assert "the checks turn red" in perpetuum("drop", "1", exits=1)
    assert "this fails again: `test -e last`" in perpetuum("drop", "4", "again")
    assert night.files("main") == ["README.md", "lib", "user"]
    assert [each["command"] for each in night.project.status["checks"] if not each["green"]] == ["test -e last"]


def test_a_running_loop_drops_between_two_turns(night, perpetuum):
    script = """
        import time
        step = int(found(r"iteration (\\d+)"))
        while step == 2 and not (outside / "go").exists():
            time.sleep(0.02)
        write(f"{step}.txt", " ".join(sorted(path.name for path in Path().glob("?.txt"))))
        report("IN_PROGRESS", f"Step {step}")
    """
    project = night.project
    with project.running("run", "Work", "--judge", "never", "--max-iterations", "3", *project.agent(script)) as runner:
        assert until(lambda: len(project.turns) == 2, 60)
        assert "between two turns" in perpetuum("drop", "1", "too", "early")
        assert (night.root / "1.txt").exists()
        (project.outside / "go").touch()
        output = runner.communicate(timeout=60)[0]
    assert "Reverted iteration 1" in output
    assert (night.git("show", "main:2.txt"), night.git("show", "main:3.txt")) == ("1.txt", "2.txt")
    assert "Their reason: too early" in project.turns[2]["brief"]


def test_a_kill_after_the_revert_loses_neither_it_nor_the_reason(night, perpetuum):
    night.run()
    night.hook("post-merge", f"kill -9 $(cat {night.project.outside}/pid)")
    with night.project.running("drop", "1", "shorter") as process:
        (night.project.outside / "pid").write_text(str(process.pid))
        assert process.wait(60) == -9
    night.hook("post-merge", "true")
    assert night.project.status["gone"] == [1]
    night.project.perpetuum("run")
    assert "Their reason: shorter" in night.project.turns[-1]["brief"]


def test_an_item_is_dropped_whole_if_it_has_landed_and_on_its_own_branch_if_not(backlog, perpetuum):
    backlog.plan(3, after={2: [1]})
    script = """
        if item == "P1" and first_time("half"):
            write("half.txt", "half")
            report("IN_PROGRESS", "Begin P1")
        if item == "P3":
            write("doubtful.txt", "")
            report("BLOCKED", "Half of P3", "A or B?")
    """
    backlog.run(script, exits=5)
    numbers = {row["summary"]: str(row["iteration"]) for row in json.loads(perpetuum("log", "--json"))}
    said = perpetuum("drop", numbers["Begin P1"], "in one piece")
    assert "P1 is open again" in said and "still on the branch: P2" in said
    assert backlog.git("ls-tree", "--name-only", BRANCH).split() == ["P2.txt", "README.md"]
    assert "P3 is skipped" in perpetuum("drop", numbers["Half of P3"])
    assert backlog.git("ls-tree", "--name-only", f"{BRANCH}.P3").split() == ["README.md"]
    assert backlog.statuses == {"P1": "pending", "P2": "done", "P3": "skipped"}

    backlog.run(script)
    assert "in one piece" in backlog.briefs("P1")[-1]
    assert backlog.git("ls-tree", "--name-only", BRANCH).split() == ["P1.txt", "P2.txt", "README.md"]


@pytest.mark.long
def test_an_item_that_is_dropped_while_others_work_begins_again_without_its_work(backlog, perpetuum):
    backlog.plan(2)
    script = """
        if item == "P2":
            until((outside / "go").exists)
        elif not first_time("P1"):
            write("saw.txt", str(Path("P1.txt").exists()))
            (outside / "go").touch()
    """
    with backlog.running(script) as runner:
        assert backlog.until(lambda state: state.plan.units[0].status == "done")
        perpetuum("drop", str(backlog.events(on.Landed)[0].arrivals[0].iteration), "again")
        assert runner.wait(60) == 0
    assert (backlog.show("saw.txt"), backlog.statuses) == ("False", {"P1": "done", "P2": "done"})


@pytest.mark.long
def test_nothing_is_dropped_under_the_agent_of_another_loop(night, perpetuum):
    project = night.run().project
    with project.running("run", "More", "--name", "second", *project.agent("import time; time.sleep(600)")):
        assert until(lambda: len(project.turns) == 4, 60)
        assert "second is at work" in perpetuum("drop", "1", "--name", "night", exits=2)
    assert (night.root / "a.txt").exists()


@pytest.mark.parametrize("place", [("--branch", "work"), ("--worktree",)])
def test_the_way_back_acts_on_the_loops_branch_wherever_it_is_typed(night, perpetuum, place):
    night.run(*place)
    night.git("switch", "-q", "main")
    before, branch = night.git("rev-parse", "main"), night.loop.state.worker.position.branch
    way_back = perpetuum("drop", "2").partition("To undo that: ")[2].partition("\n")[0]
    subprocess.run(f"{way_back} --no-edit", shell=True, cwd=night.root, env=night.project.env, check=True)
    assert night.git("rev-parse", "main") == before and "b.txt" in night.files(branch)
