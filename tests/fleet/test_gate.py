"""The gate and the merge queue hold on another machine as they do on one."""

import subprocess

from perpetuum.core import events as on
from tests.parallel.conftest import BRANCH, PRELUDE, PYTEST
from tests.rig.toolchains import git_lfs_folder

SUITE = {
    "shop.py": "N = 1\n",
    "test_shop.py": "import shop\n\ndef test_n():\n    assert shop.N == 1\n\ndef test_more():\n    assert shop\n",
    ".gitignore": "__pycache__\n",
}


def test_a_lazy_attempt_is_sent_back_with_the_evidence_and_then_set_aside(fleet):
    fleet.project.commit(SUITE)
    fleet.plan(1)
    fleet.machine("ant")
    output = fleet.run("write('shop.py', 'N = 2')", "--max-iterations", "2", "--repairs", "1", check=PYTEST, exits=3)
    assert "test_n now fails" in output and "assert 2 == 1" in fleet.briefs("P1")[1]
    assert "assert 2 == 1" in fleet.project.perpetuum("log", "1")
    assert (fleet.landed, fleet.show("shop.py", fleet.project.perpetuum("restore", "2").strip())) == ([], "N = 2")


def test_a_change_to_the_owners_tests_is_verified_only_with_their_yes(fleet):
    fleet.project.commit(SUITE)
    fleet.plan(1)
    fleet.machine("ant")
    script = """
        write("shop.py", "N = 2\\n")
        write("test_shop.py", Path("test_shop.py").read_text().replace("== 1", "== 2"))
        print("---PERPETUUM_STATUS---\\nSTATUS: COMPLETE\\nSUMMARY: Set N\\nTEST_CHANGES: N is 2 now")
        sys.exit(print("---END_PERPETUUM_STATUS---"))
    """
    fleet.run(script, check=PYTEST)
    assert (fleet.landed, fleet.project.status["verified"]) == (["P1"], False)
    assert "+    assert shop.N == 2" in fleet.project.perpetuum("status")
    fleet.project.perpetuum("answer", "Q1", "yes")
    assert (fleet.show("shop.py"), fleet.project.status["verified"]) == ("N = 2", True)


def test_a_conflict_and_a_question_go_back_to_whichever_machine_is_free(fleet):
    fleet.project.commit({"list": "0\n"})
    fleet.plan(3)
    fleet.machine("ant"), fleet.machine("bee")
    script = """
        if item == "P3":
            "Take blue" in brief or (write("half", "half"), report("BLOCKED", "Half", "Which colour?"))
            finish()
        first_time(item) and meet("start", 2)
        lines = {line for line in Path("list").read_text().split("\\n") if line[:1] not in "<=>|"}
        write("list", "".join(f"{line}\\n" for line in sorted(lines | {item})))
    """
    fleet.run(script, exits=5)
    assert (fleet.show("list").split(), len(fleet.events(on.SentBack))) == (["0", "P1", "P2"], 1)
    fleet.project.perpetuum("answer", "Q1", "Take blue")
    fleet.run(script)
    assert (fleet.show("half"), len(fleet.landed)) == ("half", 3)


def test_hidden_tests_never_leave_the_loops_machine_and_still_decide(fleet):
    fleet.project.commit(SUITE)
    (hidden := fleet.outside / "hidden").mkdir()
    (hidden / "test_secret.py").write_text("import shop\n\ndef test_it():\n    assert shop.M == 41 + 1\n")
    fleet.plan(1)
    machine = fleet.machine("ant")
    options = ("--hidden", str(hidden), "--max-iterations", "2")
    with fleet.running("write('shop.py', 'N = 1\\nM = 7')", *options, check=PYTEST) as runner:
        output = runner.communicate(timeout=120)[0]
    assert not fleet.project.status["verified"] and "hidden" in output, output
    assert not list(machine.home.rglob("test_secret.py"))


def test_a_machine_that_lacks_something_pays_for_no_turn_and_says_why(fleet):
    fleet.plan(1)
    fleet.project.env["DATABASE"] = "here"
    check = 'test -n "$DATABASE" || { echo No database; false; }'
    fleet.machine("ant")
    with fleet.running("write('by', machine)", check=check) as runner:
        assert fleet.until(lambda state: any(s.job and s.job.seen.trouble for s in state.slots.values()))
        status = " ".join(fleet.project.perpetuum("status").split())
        assert "ant cannot take this loop's jobs" in status and "No database" in status
        fleet.machine("bee", DATABASE="there")
        assert runner.wait(90) == 0
    assert (fleet.show("by"), len(fleet.project.turns)) == ("bee", 1)


def test_setup_runs_once_in_a_clone_and_nothing_of_one_job_stays_for_the_next(fleet):
    fleet.project.commit({".gitignore": "node_modules\n"})
    fleet.plan(3)
    machine = fleet.machine("ant")
    script = """
        assert not Path("junk").exists()
        item == "P1" and (write("junk", ""), os.system("git checkout -qb mine; git add -A; git commit -qm Mine"))
        item == "P1" and report("BLOCKED", "Junk", "What now?")
    """
    setup = "mkdir -p node_modules; echo ran >> ~/setups"
    fleet.run(script, "--setup", setup, workers=1, check="test -d node_modules", exits=5)
    assert (fleet.landed, (machine.home / "setups").read_text()) == (["P2", "P3"], "ran\n")
    assert "junk" in fleet.git("ls-tree", "--name-only", f"{BRANCH}.P1")


def test_a_pause_lets_a_machine_finish_and_takes_back_what_none_has_begun(fleet):
    fleet.plan(2)
    fleet.machine("ant")
    with fleet.running("hold()") as runner:
        ((begun, _),) = fleet.held(1)
        assert fleet.until(lambda state: any(s.job and s.job.seen.stage == "working" for s in state.slots.values()))
        fleet.project.perpetuum("pause")
        assert fleet.until(lambda state: sum(bool(slot.job) for slot in state.slots.values()) == 1)
        fleet.release()
        assert fleet.until(lambda state: not any(slot.job for slot in state.slots.values()))
        assert (len(fleet.project.turns), fleet.landed) == (1, [])
        fleet.project.perpetuum("resume")
        assert runner.wait(60) == 0
    assert (len(fleet.project.turns), fleet.landed[0]) == (2, begun)


def test_files_in_git_lfs_travel_both_ways(fleet):
    path = fleet.project.env["PATH"] = f"{fleet.project.env['PATH']}:{git_lfs_folder()}"
    machine = fleet.machine("ant", PATH=path)
    for env in (fleet.project.env, machine.env):
        subprocess.run(["git", "lfs", "install", "--skip-repo"], env=env, check=True)
    fleet.project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "unpushed"})
    fleet.plan(1)
    fleet.run("write('new.bin', Path('old.bin').read_text() + ' and more')", check="grep -qx unpushed old.bin")
    assert fleet.show("new.bin").startswith("version ")
    assert fleet.git("cat-file", "--filters", f"{BRANCH}:new.bin") == "unpushed and more"


def test_a_file_that_git_cannot_carry_is_kept_on_its_machine(fleet):
    fleet.plan(2)
    machine = fleet.machine("ant")
    output = fleet.run("item == 'P1' and open('huge', 'wb').truncate(60 * 1024**2)", workers=1)
    (kept,) = machine.home.rglob("huge")
    assert f"moved on ant to {kept.parent}: huge" in output and kept.stat().st_size == 60 * 1024**2


def test_a_result_that_the_remote_refuses_costs_its_item_and_is_kept_on_its_machine(fleet):
    fleet.git("-C", str(fleet.remote), "config", "receive.maxInputSize", "500k")
    fleet.plan(2)
    machine = fleet.machine("ant")
    output = fleet.run("item == 'P1' and Path('big').write_bytes(os.urandom(10**6))", workers=1, exits=5)
    assert (fleet.statuses, len(fleet.project.turns)) == ({"P1": "failed", "P2": "done"}, 2)
    (patch,) = machine.home.rglob("attempt.patch")
    assert "exceeds maximum allowed size" in output and f"saved on ant, in {patch}" in output
    fleet.git("apply", str(patch))
    assert (fleet.project.root / "big").stat().st_size == 10**6


def test_a_machine_gets_the_imported_file_that_the_task_names(fleet):
    fleet.plan(1)
    machine = fleet.machine("ant")
    fleet.run(r"source = found(r'comes from (\S+)\. '); write('read', f'{source} {Path(source).read_text()}')")
    assert fleet.show("read").startswith(str(machine.home)) and "Item 1" in fleet.show("read")


def test_deliver_plans_here_and_accepts_each_ticket_where_its_code_is(fleet):
    fleet.machine("ant")
    script = """
if role == "judge":
    answer(goal=["It is built"], verdict="accept", reason="Fine")
if role == "planner" and not item:
    assert Path.home() == outside
    answer(tickets=[{"id": key, "title": f"Ticket {key}", "criteria": ["It is there"]} for key in "ab"])
if role == "planner":
    assert Path(f"{item}.txt").exists() and Path.home().name == "ant"
    write("planners-litter", "")
    answer(verdict="reject" if item == "P1" else "accept", reason="It needs more")
prove("I looked")
finish()
"""
    options = ("--mode", "deliver", "--name", "night", "--workers", "2", "--fleet", fleet.server.address)
    output = fleet.project.perpetuum(
        "run", "Build it", *options, "--check", "true", *fleet.project.agent(PRELUDE + script)
    )
    assert (sorted(fleet.landed), fleet.project.status["verified"]) == (["P2", "P3"], True), output
    assert fleet.git("ls-tree", "--name-only", BRANCH).split() == ["P1.txt", "P2.txt", "P3.txt", "README.md"]
