"""The owner rewrites the loop's commits by hand."""

import json

import pytest

from perpetuum.steering import fates
from tests.morning.conftest import BRANCH


def standing(perpetuum):
    return {row["iteration"]: row["commit"] for row in json.loads(perpetuum("log", "--json")) if row["on_branch"]}


def rebase(night, edit):
    night.git("-c", f"sequence.editor=sed -i.old {edit}", "-c", "core.editor=true", "rebase", "-qi", "HEAD~3")


def test_each_kind_of_rewrite_is_told_from_a_loss(night, perpetuum):
    night.run()
    tip = night.git("rev-parse", "HEAD")

    def commits():
        return night.git("rev-list", "--reverse", "HEAD").split()[1:]

    night.git("commit", "-q", "--amend", "-m", "In my own words")
    assert list(standing(perpetuum).values()) == commits() and night.project.status["verified"]
    rebase(night, "2s/pick/fixup/")
    first, last = commits()
    assert standing(perpetuum) == {1: first, 2: first, 3: last}
    assert "squashed into one commit" in perpetuum("drop", "2", exits=1)

    night.git("reset", "-q", "--hard", tip)
    rebase(night, "2d")
    assert standing(perpetuum) == dict(zip((1, 3), commits(), strict=True))
    night.git("reset", "-q", "--hard", tip)
    night.git("revert", "--no-edit", "HEAD~2")
    assert list(standing(perpetuum)) == [2, 3]
    night.git("revert", "--no-edit", "HEAD")
    assert list(standing(perpetuum)) == [1, 2, 3]
    night.git("rm", "-q", "b.txt")
    night.git("commit", "-qm", "No b after all")
    assert list(standing(perpetuum)) == [1, 3]
    night.project.commit({"b.txt": "b\n"})
    assert list(standing(perpetuum)) == [1, 2, 3]


def test_verified_is_said_only_of_the_files_that_passed(night, perpetuum):
    night.run()
    tip = night.git("rev-parse", "HEAD")
    night.project.commit({"enemy.txt": ""})
    assert night.project.status["verified"]
    for view in ("status", "report"):
        assert f"That was at {tip[:7]}, and says nothing of 1 later commit." in perpetuum(view)

    night.git("reset", "-q", "--soft", tip)
    night.git("commit", "-q", "--amend", "--no-edit")
    status = night.project.status
    assert (status["verified"], status["gone"]) == (False, []) and "rewritten" in status["unverified_because"]
    assert "completed, unverified" in perpetuum("report") and "all pass\n" not in perpetuum("status")

    night.git("reset", "-q", "--hard", tip)
    assert night.project.status["verified"] and "That was at" not in perpetuum("status")


def test_a_look_in_the_middle_of_a_squash_loses_nothing_and_its_messages_prove_nothing(night, perpetuum):
    night.run()
    messages = night.git("log", "-3", "--reverse", "--format=%B")
    night.git("reset", "-q", "--soft", "HEAD~3")
    assert standing(perpetuum) == {}
    night.git("commit", "-qm", "Three files")
    assert list(standing(perpetuum)) == [1, 2, 3]
    night.git("rm", "-q", "b.txt")
    night.git("commit", "-q", "--amend", "-m", messages)
    assert list(standing(perpetuum)) == [1, 3]


def test_no_view_lists_what_is_gone_as_done_and_the_agent_is_told(project, night, perpetuum):
    (project.outside / "plan.md").write_text("- [ ] First thing\n- [ ] Second thing\n  - it is tidy\n")
    perpetuum("import", str(project.outside / "plan.md"), "--mode", "backlog", "--name", "night")
    script = 'item = os.environ["PERPETUUM_ITEM"]; write(item, item); report("COMPLETE", f"Do {item}")'
    run = ("run", "--name", "night", "--judge", "never", "--check", "true", *project.agent(script))
    project.perpetuum(*run)
    second = night.git("rev-parse", BRANCH)
    night.there("reset", "-q", "--hard", "HEAD~")
    night.there("commit", "-q", "--amend", "-m", "Reworded")
    new = night.git("rev-parse", BRANCH)

    status, folder = project.status, night.loop.owner_folder
    assert ([unit["status"] for unit in status["plan"]], status["verified"]) == (["done", "pending"], False)
    done = perpetuum("report").split("## What was done")[1].split("##")[0]
    assert f"{new[:7]} Do P1" in done and "Do P2" not in done
    assert "Done: Second thing" not in (folder / "report.md").read_text()
    assert "Second thing" not in (folder / "checkpoint.md").read_text().split("Done:")[1].split("\n")[0]
    assert "[ ] P2" in (folder / "plan.md").read_text().replace("**", "")
    assert "gone from the branch  Do P2" in perpetuum("log") and f"P1 as {new[:7]}" in perpetuum("log")
    assert "gone      P2 Do P2" in perpetuum("status")
    perpetuum("report", "--html", str(project.outside / "page.html"))
    assert ">gone<" in (project.outside / "page.html").read_text()

    night.there("cherry-pick", second)
    assert (project.status["reason"], project.status["plan"][1]["status"]) == ("completed", "done")
    night.there("reset", "-q", "--hard", "HEAD~")
    assert project.status["reason"] == "blocked"

    project.perpetuum(*run)
    brief = project.turns[-1]["brief"]
    assert "has taken iteration 2 (Do P2) off the branch" in brief and "it is tidy" in brief
    assert night.files(BRANCH) == ["P1", "P2", "README.md"]


@pytest.mark.parametrize("how", [(), ("--squash",)])
def test_a_branch_that_was_merged_and_deleted_has_lost_nothing(night, perpetuum, how):
    night.run("--branch", "work")
    night.git("switch", "-qc", "develop", "main")
    night.project.commit({"other.txt": ""})
    night.git("merge", "-q", "--no-commit", *how, "work")
    night.git("commit", "-qm", "Take it")
    night.git("branch", "-qD", "work")
    assert list(standing(perpetuum)) == [1, 2, 3] and night.project.status["verified"]


def test_commits_on_top_never_cause_the_journal_to_be_read(night, perpetuum, monkeypatch):
    night.run()
    rebase(night, "1d")
    for _ in range(2):
        perpetuum("status")
    monkeypatch.setattr(fates, "Ledger", None)
    night.project.commit({"later.txt": ""})
    assert json.loads(perpetuum("status", "--json"))["gone"] == [1]
