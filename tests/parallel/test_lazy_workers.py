"""What a worker that takes the shortest way cannot get onto the branch."""

from tests.parallel.conftest import BRANCH, PYTEST
from tests.parallel.test_steering import both_at_work

ONE_AFTER_THE_OTHER = """
    is_first = first_time(item)
    if is_first:
        meet("start", 2)
        until(lambda: item == "P1" or landed("P1"))
"""


def test_a_conflict_that_git_cannot_mark_has_to_be_settled_all_the_same(backlog):
    backlog.project.commit({"art/logo": "0\0", "old": "old\n"})
    backlog.plan(2)
    script = """
    if is_first:
        write("art/logo", item + "\\0")
        Path("old").unlink() if item == "P1" else write("old", "edited")
    elif not first_time("lazy"):
        notes = {path.name: path.read_text() for path in Path().glob("*.perpetuum-conflict")}
        assert "On the branch: deleted" in notes["old.perpetuum-conflict"]
        os.system(notes["art-logo.perpetuum-conflict"].split("earlier work: ")[1].split("\\n")[0] + " > art/logo")
        os.system("rm old *.perpetuum-conflict")
    """
    backlog.run(ONE_AFTER_THE_OTHER + script)
    assert "left conflict markers" in backlog.briefs("P2")[2]
    assert backlog.show("art/logo") == "P2\0"
    assert backlog.git("ls-tree", "--name-only", BRANCH).split() == ["P1.txt", "P2.txt", "README.md", "art"]


def test_dropping_the_landed_side_of_a_conflict_is_refused_once_and_then_told(backlog):
    backlog.project.commit({"news": "first\n"})
    backlog.plan(2)
    output = backlog.run(ONE_AFTER_THE_OTHER + "    write('news', f'first\\nNews of {item}\\n')")
    assert "news: News of P1" in backlog.briefs("P2")[2]
    assert "in news by dropping one side, and stood by that" in output


def test_earlier_work_that_a_worker_wipes_is_laid_out_again(backlog):
    backlog.plan(1)
    script = """
        if first_time("asked"):
            write("half", "half")
            report("BLOCKED", "Half", "Which?")
        if first_time("wiped"):
            Path("half").unlink()
            report("IN_PROGRESS", "Start over")
    """
    backlog.run(script, exits=5)
    backlog.project.perpetuum("answer", "Q1", "That one")
    backlog.run(script)
    assert backlog.show("half") == "half"


def test_an_item_whose_own_test_fails_is_not_finished_though_the_suite_was_red(backlog):
    backlog.project.commit({"test_it.py": "def test_later():\n    assert False\n", ".gitignore": "__pycache__\n"})
    backlog.plan(1)
    output = backlog.run("write('test_own.py', 'def test_own():\\n    assert False')", check=PYTEST, exits=5)
    assert (backlog.landed, len(backlog.briefs("P1"))) == ([], 3), output
    assert "test_own fails" in backlog.briefs("P1")[1]


def test_real_work_after_an_empty_claim_needs_no_evidence_and_evidence_has_a_folder(backlog):
    backlog.plan(2)
    script = """
        if first_time(item):
            report("COMPLETE", "It holds")
        if item == "P2":
            assert os.system("echo I looked > " + found(r"(\\S+/proof\\.md)")) == 0
            report("COMPLETE", "It holds")
    """
    backlog.run(script)
    assert (backlog.landed, len(backlog.project.turns)) == (["P1"], 4)


def test_a_package_that_one_item_drops_is_gone_when_the_next_lands(backlog):
    backlog.project.commit({"requirements.txt": "six\n", "uses": "", ".gitignore": "node_modules\n"})
    backlog.plan(2)
    setup = "mkdir -p node_modules; for each in $(cat requirements.txt); do touch node_modules/$each; done"
    script = """
    write("requirements.txt", "") if item == "P1" else write("uses", "six")
    is_first or write("requirements.txt", "six")
    os.system("touch node_modules/six")
    """
    check = "for each in $(cat uses); do test -e node_modules/$each || exit; done"
    backlog.run(ONE_AFTER_THE_OTHER + script, "--setup", setup, check=check)
    assert (len(backlog.briefs("P2")), backlog.show("requirements.txt")) == (2, "six")


def test_what_lies_uncommitted_in_the_loops_worktree_makes_no_landing_green(backlog):
    backlog.project.commit({"helper": ""})
    backlog.plan(2)
    script = """
    if item == "P1":
        Path("helper").unlink()
    elif is_first:
        until(lambda: '[x]' in Path('../night/.perpetuum/night/plan.md').read_text())
        (Path.cwd().with_name("night") / "helper").touch()  # As the owner might.
        write("needs", "")
    else:
        Path("needs").unlink()
    """
    backlog.run(ONE_AFTER_THE_OTHER + script, check="test ! -e needs || test -e helper")
    assert "passes only with helper, which the branch does not have" in backlog.briefs("P2")[1]


def test_the_plan_that_import_wrote_stays_the_one_that_is_read(backlog):
    backlog.plan(2)
    plan = backlog.project.root / ".perpetuum/night/plan.md"
    with backlog.running("meet('start', 2); until((outside / 'go').exists)") as runner:
        assert both_at_work(backlog)
        plan.write_text(plan.read_text().replace("## Pending\n", "## Pending\n- [ ] Typed later\n"))
        assert backlog.until(lambda state: len(state.plan.units) == 3)
        (backlog.outside / "go").touch()
        assert runner.wait(60) == 0
    assert len(backlog.landed) == 3
