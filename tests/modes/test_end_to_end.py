"""Each mode and profile, through the command line, with a fresh process for every turn."""

from pathlib import Path

import psutil

from tests.rig import until
from tests.rig.project import PYTHON

EXPLORER = """
    if role == "planner":
        write("scribble.txt", "A planner may not change files.")
        missing = [name for name in ("a", "b", "c") if not Path(name).exists()]
        print("Gaps:" + "".join(f"\\n- Write {name}" for name in missing[:2]) if missing else '{"items": []}')
        sys.exit()
    name = found(r"Work only on \\w+: Write (\\w)")
    if name == "a" and "Answer: blue" not in brief:
        report("BLOCKED", "Needs a colour", question="Which colour?")
    write(name, "blue")
    report("COMPLETE", f"Write {name}")
"""
CALCULATOR = {"calc.py": "def add(a, b):\n    return a + b\n\n\ndef sub(a, b):\n    return a + b\n"}
VERIFIER = """
    if role == "planner":
        answer(criteria=["add(2, 3) == 5", "sub(5, 3) == 2"])
    if "Fix the failed criterion" in brief:
        write("calc.py", Path("calc.py").read_text() + FIX)
        report("COMPLETE", "Fix sub")
    call, wanted = found(r"disprove \\w+: (.*)").split(" == ")
    exec(Path("calc.py").read_text())
    prove(f"{call} gave {eval(call)}")
    holds = eval(call) == int(wanted)
    report("COMPLETE" if holds else "IN_PROGRESS", f"Try {call}", verdict="pass" if holds else "fail")
"""
STAGED = """
    stage = found(r'This stage is "(.*?)"')
    if "State its goal" in brief:
        answer(goal=["It is delivered"])
    if "Cut what this stage" in brief:
        answer(tickets=[{"id": "T1", "title": f"Do {stage} " + found(r"did not approve this stage: (.*)")}])
    if role != "worker":
        answer(verdict="accept" if Path(f"{stage}.md").exists() else "reject", reason=f"Looked for {stage}.md")
    write(f"{stage}.md", found(r"Work only on ticket (.*)"))
    prove(f"Wrote {stage}.md")
    report("COMPLETE", stage)
"""


def test_explore_plans_works_parks_and_goes_on_after_the_answer(project):
    check = ("--check", "test -f a -a -f b -a -f c")
    project.perpetuum("run", "Write a, b and c", "--mode", "explore", *check, *project.agent(EXPLORER), exits=5)
    assert project.subjects() == ["Write b", "Write c"]
    assert "To go on: perpetuum run --name" in project.perpetuum("answer", "Q1", "blue")
    project.perpetuum("run")
    assert project.subjects() == ["Write b", "Write c", "Write a"]
    status = project.status
    assert (status["reason"], status["verified"], status["iterations"]) == ("completed", True, 4)
    assert not (project.root / "scribble.txt").exists()


def test_verify_reports_a_failure_then_proves_the_owners_fix(project):
    project.commit(CALCULATOR)
    project.perpetuum("run", "calc adds and subtracts", "--mode", "verify", *project.agent(VERIFIER), exits=5)
    assert project.subjects() == []
    assert "gave 8" in project.perpetuum("report")
    project.commit({"calc.py": "from operator import add, sub\n"})
    project.perpetuum("run")
    status = project.status
    assert (status["reason"], status["verified"], status["iterations"]) == ("completed", True, 4)


def test_verify_fixes_in_a_worktree_and_proves_everything_again(project):
    project.commit(CALCULATOR)
    agent = project.agent('    FIX = "from operator import sub\\n"' + VERIFIER)
    project.perpetuum("run", "calc adds and subtracts", "--mode", "verify", "--fix", *agent)
    assert "> sub(5, 3) gave 8" in project.briefs("Fix the failed criterion")[0]
    assert len(project.briefs("disprove P1")) == 2
    assert (project.subjects(), project.subjects("--branches")) == ([], ["Fix sub"])


def test_verify_escalates_two_failed_fixes(project):
    project.commit(CALCULATOR)
    agent = project.agent('    FIX = "# a vain attempt\\n"' + VERIFIER)
    project.perpetuum("run", "calc", "--mode", "verify", "--fix", "--judge", "never", *agent, exits=5)
    assert len(project.briefs("Fix the failed criterion")) == 2
    assert "P2 still fails" in project.status["open_questions"][0]["question"]


def test_deliver_with_dependencies_rework_a_blocked_ticket_and_a_kill(project):
    agent = project.agent("""
        import time
        if "State its goal" in brief:
            answer(goal=["store, api, login, audit, banner and docs exist"])
        if "Plan the rework" in brief:
            answer(tickets=[{"id": "a", "title": "docs"}])
        if "Cut what this stage" in brief:
            needs = {"api": ["store"], "login": [], "audit": ["login"], "store": [], "banner": []}
            if first_time("plan"):
                needs["store"] = ["api"]
            answer(tickets=[{"id": name, "title": name, "depends_on": each} for name, each in needs.items()])
        if role == "planner":
            sloppy = Path(found(r"Rule on ticket \\w+: (\\w+)")).read_text() == "sloppy"
            answer(verdict="reject" if sloppy else "accept", reason="It is sloppy" if sloppy else "It is there")
        if role == "judge":
            answer(verdict="accept" if Path("docs").exists() else "reject", reason="The brief asks for docs")
        name = found(r"Work only on ticket \\w+: (\\w+)")
        if name == "login" and "Answer: OAuth" not in brief:
            report("BLOCKED", "Needs a provider", question="Which provider?")
        write(name, "sloppy" if name == "store" and "It is sloppy" not in brief else "sound")
        if name == "api" and first_time("half way"):
            time.sleep(100)
        prove(f"{name} exists")
        report("COMPLETE", name)
    """)
    options = ("--mode", "deliver", "--check", "test -f docs -o -f README.md", "--judge", "never", *agent)
    with project.start("run", "Build the service, with docs", *options) as runner:
        reached = until(lambda: (project.outside / "half way").exists() or runner.poll() is not None, 90)
        runner.kill()
    assert reached and runner.returncode == -9
    orphan = psutil.Process(project.turns[-1]["pid"])
    project.perpetuum("nudge", "PRIORITIZE P5")

    project.perpetuum("run", exits=5)
    assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE
    assert project.subjects() == ["store", "store", "api", "banner"]
    project.perpetuum("answer", "Q1", "OAuth")
    project.perpetuum("run")

    assert project.subjects()[4:] == ["login", "audit", "docs"]
    assert len(project.briefs("form a cycle")) == 1
    status = project.status
    assert (status["reason"], status["verified"]) == ("completed", True)
    unaccepted = [(unit["id"], unit["title"]) for unit in status["plan"] if unit["status"] != "done"]
    assert unaccepted == [("P4", "store")]
    assert len({turn["pid"] for turn in project.turns}) == len(project.turns)
    assert {turn["role"] for turn in project.turns} == {"judge", "planner", "worker"}


def test_the_full_profile_waits_for_approval_between_stages(project):
    options = ("--mode", "deliver", "--profile", "full", "--judge", "never", *project.agent(STAGED))
    project.perpetuum("run", "A to-do app", *options, exits=5)
    project.perpetuum("answer", "Q1", "no, cover offline use")
    project.perpetuum("run", exits=5)
    assert "cover offline use" in (project.root / "requirements.md").read_text()
    for question, exits in (("Q2", 5), ("Q3", 5), ("Q4", 0)):
        project.perpetuum("answer", question, "yes")
        project.perpetuum("run", exits=exits)
    assert project.subjects() == ["requirements", "requirements", "design", "build", "release"]


def test_the_editorial_profile_passes_through_each_role(project):
    check = ("--check", f"{PYTHON} -c pass")
    project.perpetuum("run", "An essay", "--mode", "deliver", "--profile", "editorial", *check, *project.agent(STAGED))
    assert project.subjects() == ["research", "draft", "fact-check", "edit"]
    for role in ("researcher", "writer", "fact-checker", "editor"):
        assert len(project.briefs(f"You are the {role}.")) == 1
    assert "You are the reviewer." in project.turns[-1]["brief"]
    assert sorted(path.stem for path in Path(project.root).glob("[a-z]*.md")) == sorted(project.subjects())


def test_explore_with_an_agent_that_knows_only_the_plan_and_the_status_block(project):
    agent = project.agent("""
        plan = Path(".perpetuum/task/plan.md")
        if role == "worker":
            item = re.search(r"(?m)^- \\[ \\] (P\\d)", plan.read_text())
            write(item[1], "")
            plan.write_text(plan.read_text().replace(item[0], f"- [x] {item[1]}"))
            report("IN_PROGRESS", item[1])
        if first_time("plan"):
            plan.write_text(plan.read_text().replace("## Pending", "## Pending\\n- [ ] One\\n- [ ] Two", 1))
        report("IN_PROGRESS", "Planned")
    """)
    project.perpetuum("run", "task", "--mode", "explore", *agent)
    assert (project.subjects(), project.status["iterations"]) == (["P1", "P2"], 2)
