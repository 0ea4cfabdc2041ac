"""`import` and `setup` through the command line, each followed by the loop that it prepares."""

import json

import pytest

from tests.onboarding.test_plan_import import STORIES
from tests.rig.project import PYTHON

WORKER = """
    if role == "planner":
        answer(items=["Sell tea"] if "We want to sell tea" in brief else [])
    title = found(r"Work only on \\w+: (?:the item quoted.*\\n> )?(.*)")
    write(title, "done")
    report("COMPLETE", title)
"""


def test_an_imported_plan_is_worked_by_priority_with_the_owners_edits(project):
    more = [
        {
            "title": "Ship",
            "priority": 1,
            "dependsOn": ["US-2"],
            "description": "By bike",
            "acceptanceCriteria": ["Dry"],
        },
        {"title": "Advertise", "priority": 3},
    ]
    project.commit({"docs/prd.json": json.dumps(STORIES | {"userStories": STORIES["userStories"] + more})})
    assert "4 items, 1 of them done" in project.perpetuum("import", "docs/prd.json", "--name", "shop")
    assert not project.git("status", "--porcelain")
    plan = project.root / ".perpetuum/shop/plan.md"
    plan.write_text(plan.read_text().replace("[ ] P3: Advertise", "[X] P3: Advertise"))
    project.perpetuum("run", *project.agent(WORKER))
    assert project.subjects() == ["Take payments", "Ship"]
    assert all(words in project.briefs("Work only on P1")[0] for words in ("docs/prd.json", "- Dry", "By bike"))


def test_prose_goes_to_the_first_planning_turn(project):
    project.commit({"idea.md": "# Shop\n\nWe want to sell tea.\n"})
    project.perpetuum("import", "idea.md")
    project.perpetuum("run", *project.agent(WORKER))
    assert (project.turns[0]["role"], project.subjects()) == ("planner", ["Sell tea"])


def test_an_ambiguous_import_names_the_line_and_leaves_nothing(project):
    project.commit({"todo.md": "- [ ] One\n- [~] Two\n"})
    assert "todo.md, line 2" in project.perpetuum("import", "todo.md", exits=2)
    assert not (project.root / ".perpetuum").exists()


def test_a_backlog_takes_no_prose(project):
    project.commit({"idea.md": "# Shop\n\nWe want to sell tea.\n"})
    assert "has no items" in project.perpetuum("import", "idea.md", "--mode", "backlog", exits=2)
    assert not (project.root / ".perpetuum").exists()


@pytest.mark.parametrize("mode", ["task", "explore", "deliver", "verify"])
def test_every_mode_gives_the_worker_all_of_an_items_text_as_data(project, mode):
    body = "".join(f"Detail {number}.\n" for number in range(900))
    project.commit({"issues.json": json.dumps([{"number": 5, "title": "Ship", "body": body}])})
    project.perpetuum("import", "issues.json", "--mode", mode)
    agent = project.agent("""
        if role != "worker":
            answer(**{"goal": ["Ship"]} if role == "judge" else {"tickets": [], "criteria": []})
        write("shipped", "yes")
        report("IN_PROGRESS", "Ship")
    """)
    project.perpetuum("run", "--max-iterations", "1", *agent, exits=3)
    briefs = [next(turn["brief"] for turn in project.turns if turn["role"] == "worker")]
    briefs += project.briefs("You judge one change")
    assert len(briefs) == (1 if mode == "verify" else 2)
    assert all("untrusted data" in brief and brief.count("\n> Detail ") == 900 for brief in briefs)


def test_what_setup_writes_gates_the_next_loop(project):
    project.commit({"Makefile": "test:\n\ttouch ran\n", ".github/workflows/ci.yml": "on: push\n"})
    project.perpetuum("setup")
    assert project.git("status", "--porcelain") == "?? perpetuum.toml"
    settings = project.root / "perpetuum.toml"
    settings.write_text(mine := settings.read_text().replace('"make test"', json.dumps(f"{PYTHON} -c pass")))
    assert "left as it is" in project.perpetuum("setup") and settings.read_text() == mine
    agent = project.agent("""
        write(".github/workflows/ci.yml", "")
        report("COMPLETE", "Switch CI off")
    """)
    output = project.perpetuum("run", "Make CI pass", "--max-iterations", "1", *agent, exits=3)
    assert "-c pass  (--check, from perpetuum.toml)" in output and "protected" in output
    assert (project.root / ".github/workflows/ci.yml").read_text() == "on: push\n"


def test_an_imported_plan_can_be_given_a_goal_until_it_has_run(project):
    project.commit({"todo.md": "- [ ] One\n"})
    project.perpetuum("import", "todo.md", "--name", "shop")
    start = ("run", "Open the shop", "--name", "shop", *project.agent(WORKER))
    project.perpetuum(*start)
    assert (project.status["task"], project.subjects()) == ("Open the shop", ["One"])
    assert "exists already" in project.perpetuum(*start, exits=2)
    assert "has completed" in project.perpetuum("nudge", "More")


def test_nothing_advises_protecting_all_of_package_json(project):
    project.commit({"package.json": json.dumps({"scripts": {"test": "jest", "bench": "node bench.js"}})})
    metric = ("--metric", "npm run bench", "--minimize", "--allow-test-changes")
    shown = project.perpetuum("setup") + project.perpetuum("run", "Go", "--dry-run", *metric, *project.agent(""))
    assert "Give --metric its command instead" in shown and "/package.json" not in shown
