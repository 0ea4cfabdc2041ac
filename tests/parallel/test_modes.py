"""The planning modes with several workers."""

import pytest

from tests.parallel.conftest import BRANCH, PRELUDE


def run(backlog, mode, script, exits=0):
    agent = backlog.project.agent(PRELUDE + script)
    options = ("--mode", mode, "--name", "night", "--workers", "2", "--check", "true")
    return backlog.project.perpetuum("run", "Build it", *options, *agent, exits=exits)


def test_explore_plans_on_what_has_landed(backlog):
    script = """
if role == "planner":
    missing = [name for name in ("P1", "P2", "P3") if not Path(f"{name}.txt").exists()][:2]
    answer(items=[{"title": f"Write {name}"} for name in missing])
if item != "P3":
    meet("start", 2)
finish()
"""
    output = run(backlog, "explore", script)
    assert sorted(backlog.landed) == ["P1", "P2", "P3"], output
    assert [turn["role"] for turn in backlog.project.turns].count("planner") == 4


def test_deliver_lands_a_ticket_once_it_is_accepted_and_a_rework_starts_from_its_work(backlog):
    script = """
if role == "judge":
    answer(goal=["It is built"], verdict="accept", reason="Fine")
if role == "planner" and not item:
    answer(tickets=[{"id": key, "title": f"Ticket {key}", "criteria": ["It is there"]} for key in "ab"])
if role == "planner":
    assert Path(f"{item}.txt").exists() and not landed(item)
    answer(verdict="reject" if item == "P1" else "accept", reason="It needs more")
prove("I looked")
finish()
"""
    output = run(backlog, "deliver", script)
    assert (sorted(backlog.landed), backlog.project.status["verified"]) == (["P2", "P3"], True), output
    assert backlog.git("ls-tree", "--name-only", BRANCH).split() == ["P1.txt", "P2.txt", "P3.txt", "README.md"]


def test_a_backlog_invents_nothing(backlog):
    backlog.plan(1)
    output = backlog.run(check="false", workers=1)
    assert (backlog.landed, len(backlog.project.turns)) == (["P1"], 1)
    assert "completed, unverified" in output


def test_workers_need_a_plan(backlog):
    output = backlog.project.perpetuum("run", "Build it", "--workers", "2", exits=2)
    assert "Add --mode backlog" in output


def test_a_task_that_is_a_checklist_is_the_backlog(backlog):
    (backlog.outside / "todo.md").write_text("- [ ] Sell _(after P2)_\n- [ ] List goods\n- [x] Open the shop\n")
    options = ("--mode", "backlog", "--task-file", str(backlog.outside / "todo.md"))
    assert "Work only on P2: List goods" in backlog.run("", *options, "--dry-run")
    backlog.run("", *options)
    assert backlog.landed == ["P2", "P1"]
    assert backlog.loop.state.plan.units[0].title == "Sell"


@pytest.mark.parametrize("above", ["", "---\ntitle: Shop\n---\n"])
def test_a_typed_checklist_is_not_taken_for_an_option(backlog, above):
    task = f"{above}- [ ] Sell\n- [ ] List goods"
    backlog.run("", task, "--mode", "backlog", "--completion-promise", "- done", "--max-iterations", "1", exits=3)
    loop = backlog.loop
    assert (loop.contract.task, loop.settings.completion_promise) == (task, "- done")
    assert [unit.title for unit in loop.state.plan.units] == ["Sell", "List goods"]


def test_a_line_that_is_added_to_the_plan_may_name_what_it_depends_on(backlog):
    backlog.plan(1)
    plan, added = backlog.project.root / ".perpetuum/night/plan.md", "- [ ] Then _(after p1)_\n- [ ] Odd _(after P9)_\n"
    plan.write_text(plan.read_text().replace("## Pending\n", f"## Pending\n{added}"))
    backlog.run()
    assert backlog.landed == ["P1", "P2"]
    assert "comes after P9, and no item has that id" in backlog.project.perpetuum("status")
