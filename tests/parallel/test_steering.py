"""The owner's commands, and the owner's and the agents' own use of git, while several workers run."""

import shutil
from pathlib import Path

import pytest

from perpetuum.core import events as on
from tests.parallel.conftest import BRANCH, PYTEST
from tests.rig import until

HELD = """
    if first_time(item):
        write(f"early-{item}", "early")
        meet("start", 2)
        until((outside / "go").exists)
        report("IN_PROGRESS", f"Begin {item}")
"""


def both_at_work(backlog):
    return until(lambda: len(list(backlog.outside.glob("start-*"))) == 2, 60)


def test_a_pause_lets_the_turns_end_and_resuming_gates_them(backlog):
    backlog.plan(3)
    with backlog.running(HELD) as runner:
        assert both_at_work(backlog)
        backlog.project.perpetuum("pause")
        (backlog.outside / "go").touch()
        assert backlog.until(lambda state: all(s.worker.ownership.with_owner for s in state.slots.values()))
        assert (len(backlog.project.turns), backlog.loop.state.iterations) == (2, 0)
        backlog.project.perpetuum("resume")
        assert runner.wait(60) == 0
    assert (len(backlog.project.turns), backlog.show("early-P1"), len(backlog.landed)) == (6, "early", 3)


@pytest.mark.parametrize("runner_is_dead", [False, True])
def test_cancel_stops_every_agent_and_saves_what_each_had_written(backlog, runner_is_dead):
    backlog.plan(3)
    with backlog.running(HELD) as runner:
        assert both_at_work(backlog)
        if runner_is_dead:
            runner.kill()
            runner.wait()
        backlog.project.perpetuum("cancel")
        assert runner.wait(60) == (-9 if runner_is_dead else 130)
    restored = [backlog.project.perpetuum("restore", each.label).strip() for each in backlog.events(on.SetAside)]
    assert sorted(backlog.git("diff", "--name-only", "main", each) for each in restored) == ["early-P1", "early-P2"]
    assert (backlog.worktrees, set(backlog.statuses.values())) == (2, {"pending"})
    assert not backlog.agents_alive


def test_a_nudge_reaches_every_worker_or_the_one_that_it_names(backlog):
    backlog.plan(3)
    with backlog.running(HELD) as runner:
        assert both_at_work(backlog)
        for text in ("Use tabs", "P2: mind the cache", "P3: be brief"):
            backlog.project.perpetuum("nudge", text)
        (backlog.outside / "go").touch()
        assert runner.wait(60) == 0
    heard = {
        item: [text for text in ("Use tabs", "mind the cache", "be brief") if text in "".join(backlog.briefs(item))]
        for item in ("P1", "P2", "P3")
    }
    assert heard == {"P1": ["Use tabs"], "P2": ["Use tabs", "mind the cache"], "P3": ["be brief"]}


def test_an_order_in_an_items_last_turn_is_heard_before_it_lands(backlog):
    backlog.plan(1)
    script = "(outside / 'start').touch(); until((outside / 'go').exists); write('n', str('Add more' in brief))"
    with backlog.running(script) as runner:
        assert until((backlog.outside / "start").exists, 60)
        backlog.project.perpetuum("nudge", "P1: Add more")
        (backlog.outside / "go").touch()
        assert runner.wait(60) == 0
    assert (backlog.show("n"), backlog.landed) == ("True", ["P1"])


def test_skipping_an_item_stops_its_agent_and_an_added_one_starts(backlog):
    backlog.plan(2)
    with backlog.running(HELD) as runner:
        assert both_at_work(backlog)
        backlog.project.perpetuum("nudge", "SKIP P1")
        backlog.project.perpetuum("nudge", "ADD: One more")
        assert until((backlog.outside / "start-P3").exists, 60)
        (backlog.outside / "go").touch()
        assert runner.wait(60) == 0
    assert sorted(backlog.landed) == ["P2", "P3"]
    assert "P1" not in backlog.git("ls-tree", "--name-only", BRANCH)


def test_the_owners_commit_on_a_blocked_items_branch_lands_with_it(backlog):
    backlog.plan(2)
    script = "item == 'P1' and first_time('asked') and (write('half', ''), report('BLOCKED', 'Half', 'Which key?'))"
    backlog.run(script, exits=5)
    backlog.git("switch", "-q", f"{BRANCH}.P1")
    backlog.project.commit({"key": "from the owner"})
    head = backlog.git("rev-parse", "HEAD")
    backlog.project.perpetuum("answer", "Q1", "It is on the branch")
    backlog.run(script)
    assert (backlog.show("key"), backlog.show("half")) == ("from the owner", "")
    assert (backlog.git("rev-parse", "HEAD"), backlog.git("status", "--porcelain")) == (head, "")


def test_the_owners_edit_in_a_workers_worktree_is_saved_before_that_goes(backlog):
    backlog.plan(2)
    with backlog.running("item == 'P2' and until((outside / 'go').exists)") as runner:
        assert backlog.until(lambda state: state.plan.units[0].status == "done")
        (backlog.loop.in_slot(1).place.root / "notes").write_text("mine")
        (backlog.outside / "go").touch()
        output = runner.communicate(timeout=60)[0]
    way_back = output.partition("To get it back: git ")[2].partition("\n")[0]
    backlog.git(*way_back.split())
    assert (backlog.project.root / "notes").read_text() == "mine"


def test_a_workers_worktree_that_is_deleted_is_made_again(backlog):
    backlog.plan(2)
    with backlog.running(HELD.replace("if first_time(item)", "if first_time(item + 'x')")) as runner:
        assert both_at_work(backlog)
        shutil.rmtree(backlog.loop.in_slot(1).place.root)
        (backlog.outside / "go").touch()
        assert runner.wait(60) == 0, runner.stdout.read()
    assert sorted(backlog.landed) == ["P1", "P2"]


def test_an_agent_may_make_a_branch_and_one_that_leaves_a_merge_half_done_costs_only_its_item(backlog):
    backlog.plan(3)
    script = """
        if item == "P1":
            os.system("git switch -qc feature && touch made && git add made && git commit -qm Made")
        if item == "P2":
            os.system("echo precious > wip; git bisect start")
    """
    output = backlog.run(script, exits=5)
    assert backlog.statuses == {"P1": "done", "P2": "failed", "P3": "done"}, output
    assert (backlog.show("made"), backlog.worktrees) == ("", 2)
    assert "precious" in backlog.git("log", "--patch", "-m", "--glob=refs/perpetuum")


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_declared_change_to_the_tests_lands_and_awaits_the_owner(backlog, answer):
    test = "from it import N\n\ndef test_n():\n    assert N == {}\n"
    files = {"it.py": "N = 1\n", "test_it.py": test.format(1), "test_new.py": "def test_new():\n    import new\n"}
    backlog.project.commit(files | {".gitignore": "__pycache__\n"})
    backlog.plan(2)
    script = f"""
        if item == "P2":
            write("new.py", "ok = True")
        else:
            n = 1 if "declined" in brief and not first_time("lazy") else 22
            write("it.py", f"N = {{n}}\\n")
            write("test_it.py", {test!r}.format(n))
            print("---PERPETUUM_STATUS---\\nSTATUS: COMPLETE\\nSUMMARY: Set N\\nTEST_CHANGES: N is 22 now")
            print("---END_PERPETUUM_STATUS---")
            sys.exit()
    """
    output = backlog.run(script, check=PYTEST)
    assert (sorted(backlog.landed), backlog.project.status["verified"]) == (["P1", "P2"], False), output
    assert [each["id"] for each in backlog.project.status["open_questions"]] == ["Q1"]
    backlog.project.perpetuum("answer", "Q1", answer)
    if answer == "no":
        backlog.run(script, check=PYTEST)
    assert backlog.project.status["verified"]
    assert backlog.show("it.py") == ("N = 22" if answer == "yes" else "N = 1")


def test_an_item_cannot_quietly_drop_a_test_that_another_has_landed(backlog):
    backlog.project.commit({"test_it.py": "def test_it():\n    pass\n", ".gitignore": "__pycache__\n"})
    backlog.plan(2, after={2: [1]})
    script = """
        if item == "P1":
            write("test_one.py", "def test_one():\\n    pass\\n")
        else:
            Path("test_one.py").unlink(missing_ok=True)
    """
    output = backlog.run(script, check=PYTEST, exits=5)
    assert (backlog.landed, "test_one no longer runs" in output) == (["P1"], True), output


def test_each_worktree_is_set_up_once_and_again_when_the_dependencies_change(backlog):
    backlog.project.commit({"requirements.txt": "a\n", ".gitignore": "installed\n.env\n"})
    (backlog.project.root / ".env").write_text("KEY=1")
    backlog.plan(4, after={2: [1], 3: [2], 4: [3]})
    setup = f"cp requirements.txt installed; pwd >> {backlog.outside}/setups"
    script = "item == 'P2' and (write('requirements.txt', 'b'), write('installed', 'b'))"
    backlog.run(script, "--setup", setup, "--copy", ".env", check="test -e .env && cmp requirements.txt installed")
    assert len(backlog.landed) == 4
    places = [Path(each).name for each in (backlog.outside / "setups").read_text().split() if "/worktrees/" in each]
    assert places == ["night", "night.1", "night"]


def test_hooks_and_sign_off_hold_for_the_landed_commit(backlog):
    hook = backlog.project.root / ".git/hooks/commit-msg"
    hook.write_text('#!/bin/sh\ngit interpret-trailers --in-place --trailer "Change-Id: I$$" "$1"\n')
    hook.chmod(0o755)
    backlog.plan(1)
    backlog.run("first_time('x') and (write('x', ''), report('IN_PROGRESS', 'Begin'))", "--signoff")
    keys = backlog.git("log", "-1", "--format=%(trailers:keyonly)", BRANCH).split()
    assert keys == ["Perpetuum-Loop", "Perpetuum-Iteration", "Perpetuum-Item", "Signed-off-by", "Change-Id"]


def test_an_obstacle_in_one_worktree_holds_up_only_its_item_and_costs_no_turn(backlog):
    backlog.plan(4)
    script = """
        if item == "P1":
            lock = subprocess.check_output(["git", "rev-parse", "--git-path", "HEAD.lock"], text=True).strip()
            write(lock, "")
            write(outside / "lock", lock)
    """
    output = backlog.run(script, exits=1)
    assert (sorted(backlog.landed), backlog.project.status["state"]) == (["P2", "P3", "P4"], "paused"), output
    assert "P1 is held up, and the others go on" in output
    Path((backlog.outside / "lock").read_text()).unlink()
    backlog.run(script)
    assert (len(backlog.landed), len(backlog.project.turns)) == (4, 4)


def test_an_obstacle_that_a_second_worker_meets_pauses_the_loop(backlog):
    backlog.git("config", "commit.gpgsign", "true")
    backlog.git("config", "gpg.program", "false")
    backlog.plan(6)
    output = backlog.run(exits=1)
    assert (len(backlog.project.turns), output.count("paused: `git commit` failed")) == (2, 1), output


def test_a_file_that_may_not_be_committed_outlives_its_worktree(backlog):
    backlog.plan(2)
    script = """
        if item == "P1":
            with open("model.bin", "wb") as file:
                file.truncate(51 * 1024**2)
        assert item == "P1" or not Path("model.bin").exists()
    """
    backlog.run(script, workers=1)
    assert [path.stat().st_size for path in backlog.loop.folder.glob("left-out/*/model.bin")] == [51 * 1024**2]


def test_cancel_after_current_lands_what_those_turns_finish(backlog):
    backlog.plan(4)
    with backlog.running("meet('start', 2); until((outside / 'go').exists)") as runner:
        assert both_at_work(backlog)
        backlog.project.perpetuum("cancel", "--after-current")
        (backlog.outside / "go").touch()
        assert runner.wait(60) == 130
    assert (sorted(backlog.landed), len(backlog.project.turns)) == (["P1", "P2"], 2)


def test_each_unfinished_attempt_of_one_worker_has_a_label_of_its_own(backlog):
    backlog.plan(2)
    with backlog.running("write(f'early-{item}', ''); meet('start', 3)", workers=1) as runner:
        assert until((backlog.outside / "start-P1").exists, 60)
        backlog.project.perpetuum("nudge", "SKIP P1")
        assert both_at_work(backlog)
        backlog.project.perpetuum("cancel")
        runner.wait(60)
    restored = [backlog.project.perpetuum("restore", each.label).strip() for each in backlog.events(on.SetAside)]
    assert [backlog.git("diff", "--name-only", "main", each) for each in restored] == ["early-P1", "early-P2"]
