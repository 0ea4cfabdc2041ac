"""Markdown that is easily misread, and the files of Kiro, Task Master, beads and gh."""

import json

import pytest

from perpetuum.core.errors import Refused


def graph(plan):
    """By title: the status, then what it depends on."""
    titles = {unit.id: unit.title for unit in plan.units}
    return {unit.title: (unit.status, *(titles[key] for key in unit.depends_on if unit.open)) for unit in plan.units}


def open_titles(plan):
    return [unit.title for unit in plan.units if unit.open]


def body(plan, title):
    return plan.bodies[next(unit.body for unit in plan.units if unit.title == title)]


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        (
            "- [ ] **2.4** ~~Old~~ (dropped)\n- [ ] T7: ~~Older~~\n- [ ] A (cancelled)\n- [ ] Use ~~X~~ Y",
            ["Use ~~X~~ Y"],
        ),
        ("### US-1: ~~Old~~\nGone.\n### US-2: New\nHere.\n", ["New"]),
        ("- [ ] A\n- [ ] B (p2)\n- [ ] C\n", ["A", "B (p2)", "C"]),
        ("- [ ] A (low)\n- [ ] B\n- [ ] C [P0]\n", ["C [P0]", "B", "A (low)"]),
        (
            "## Done\n- [ ] (none yet)\n## Tasks\n- _Nothing_\n- [ ] N/A\n- [ ] None is a valid key",
            ["None is a valid key"],
        ),
        ("- [ ] 1. A\n- [x] 1.1 B\n- [ ] 1.2 C\n- [ ] 2. D\n", ["1.2 C", "2. D"]),
        ("- [ ] 1. A\n  - [x] 1.1 B\n", ["1. A"]),
        ("# T\n## Step 1\n- [ ] A\n## Step 2: B\nIn prose.\n", ["A", "Step 2: B"]),
        ("# T\n## Phase 1\nA summary.\n## Phase 2\nAnother.\n## Tasks\n- [ ] A\n", ["A"]),
    ],
)
def test_what_is_open_in_markdown(read, text, titles):
    assert open_titles(read(text)) == titles


def test_a_few_routine_boxes_do_not_hide_work_in_prose(read):
    routine = "## Definition of done\n- [ ] It builds\n"
    plan = read(
        f"# T\n## Phase 1: A ✅\nOld.\n## Phase 2: B\nOne.\n### Detail\nTwo.\n## Phase 3: C\n- Three\n{routine}"
    )
    assert graph(plan) == {
        "Phase 1: A ✅": ("done",),
        "Phase 2: B": ("pending",),
        "Phase 3: C": ("pending", "Phase 2: B"),
    }
    assert body(plan, "Phase 2: B") == "One.\n### Detail\nTwo." and "Definition of done" in plan.notes[0]
    assert read(f"# T\n## Orders\nStore them.\n## Payments\nTake them.\n{routine}").prose


def test_an_item_keeps_its_ticks_its_paragraphs_and_its_code(read):
    plan = read("- [ ] A\n  - [x] Table\n  - [ ] Form\n\n  Like so:\n  ```py\n  if x:\n      - [ ] y\n  ```\n- [ ] B\n")
    assert plan.units[0].criteria[0] == "Done already: Table" and not plan.units[1].body
    assert body(plan, "A").endswith("\n\nLike so:\n```py\nif x:\n    - [ ] y\n```")
    many = read("- [ ] A\n" + "".join(f"  - Criterion number {number}\n" for number in range(400)))
    assert body(many, "A").count("Criterion") == 400


KIRO = """# Implementation Plan

- [x] 1. Orders
  - [x] 1.1 Table
  - [ ]* 1.2 Test the table
- [-] 2. Payments
  - Use the gateway
  - [~] 2.1 Cards
    - _Requirements: 3.1, 3.2_
  - [ ]\\* 2.2 Test cards
  - [ ] 2.3 Refunds
- [ ] 3. Checkpoint
"""


def test_kiros_tasks_follow_each_other_and_nothing_waits_for_an_optional_one(read):
    plan = read(KIRO, "tasks.md")
    assert list(graph(plan).items()) == [
        ("1. Orders", ("done",)),
        ("2.1 Cards", ("pending",)),
        ("2.3 Refunds", ("pending", "2.1 Cards")),
        ("3. Checkpoint", ("pending", "2.3 Refunds")),
        ("1.2 Test the table (optional)", ("pending",)),
        ("2.2 Test cards (optional)", ("pending", "2.1 Cards")),
    ]
    assert plan.units[1].criteria == ("_Requirements: 3.1, 3.2_",) and "Use the gateway" in body(plan, "2.1 Cards")


def test_kiros_waves_say_what_may_run_side_by_side(read):
    waves = json.dumps({"waves": [{"id": 0, "tasks": ["2.1", "2.3"]}, {"id": 1, "tasks": ["2.2"]}]})
    found = graph(read(f"{KIRO}\n## Task Dependency Graph\n```json\n{waves}\n```\n"))
    assert found["2.3 Refunds"] == ("pending",)
    assert found["3. Checkpoint"] == found["2.2 Test cards (optional)"] == ("pending", "2.1 Cards", "2.3 Refunds")


SUBTASKS = [
    {"id": 1, "title": "Form", "status": "done"},
    {"id": 2, "title": "Post", "details": "Twice", "status": "pending", "dependencies": [1, "6.1"]},
]
TASKS = [
    {"id": 1, "title": "A", "status": "done", "dependencies": [77]},
    {
        "id": 2,
        "title": "B",
        "status": "in-progress",
        "details": "One\n  two",
        "testStrategy": "Try",
        "subtasks": SUBTASKS,
    },
    {"id": 3, "title": "C", "status": "deferred"},
    {"id": 4, "title": "D", "status": "pending", "dependencies": ["3"]},
    {"id": 5, "title": "E", "status": "cancelled"},
    {"id": 6, "title": "F", "status": "review", "dependencies": [1, 5]},
    {"id": 7, "title": "G", "status": "blocked", "dependencies": ["2.1"]},
]


@pytest.mark.parametrize("whole", [{"tasks": TASKS}, {"x": {"tasks": TASKS[:1]}, "master": {"tasks": TASKS}}])
def test_task_master(read, whole):
    plan = read(json.dumps(whole), "tasks.json")
    assert graph(plan) == {
        "A": ("done",),
        "B": ("pending", "F"),
        **dict.fromkeys("CDE", ("skipped",)),
        "F": ("pending", "A", "E"),
        "G": ("pending", "B"),
    }
    assert plan.units[1].criteria == ("Done already: Form", "Post") and "Skipped 4 D" in plan.notes[1]
    assert body(plan, "B") == "details: One\n  two\n\ntestStrategy: Try\n\nSubtask: Post\ndetails: Twice"


def test_task_masters_current_tag_is_the_one_that_is_read(read, tmp_path):
    (tmp_path / "state.json").write_text('{"currentTag": "new-shop"}')
    plan = read(json.dumps({"master": {"tasks": TASKS}, "new-shop": {"tasks": TASKS[:1]}}), "tasks/tasks.json")
    assert list(graph(plan)) == ["A"] and "new-shop was read, and not master" in plan.notes[0]


def bead(name, status="open", **links):
    dependencies = [
        {"issue_id": name, "depends_on_id": to, "type": kind.replace("_", "-")} for kind, to in links.items()
    ]
    return {"id": name, "title": name, "status": status, "priority": 2, "dependencies": dependencies}


def test_beads(read):
    rows = [
        bead("base") | {"description": "What", "design": "How", "comments": [{"author": "ann", "text": "Soon"}]},
        bead("epic", blocks="base"),
        bead("part", "in_progress", parent_child="epic", related="gone"),
        bead("gone", "tombstone"),
        bead("after", waits_for="epic", blocks="gone", discovered_from="base"),
        bead("rescue", conditional_blocks="base"),
        bead("old"),
        bead("old", "closed"),
        {"_type": "memory", "key": "a", "value": "b"},
    ]
    plan = read("".join(json.dumps(row) + "\r\n" for row in rows), "issues.jsonl")
    assert graph(plan) == {
        "base": ("pending",),
        "epic": ("pending", "base", "part"),
        "part": ("pending", "base"),
        "after": ("pending", "part"),
        "rescue": ("skipped",),
        "old": ("done",),
    }
    assert body(plan, "base") == "What\n\nDesign:\nHow\n\nComment by ann:\nSoon"


def test_the_issues_of_gh(read):
    def blocked(number, state="OPEN"):
        return {"blockedBy": {"nodes": [{"number": number, "state": state}], "totalCount": 1}}

    issues = [
        {"number": 5, "title": "Held", **blocked(90)},
        {"number": 4, "title": "No", "state": "CLOSED", "stateReason": "NOT_PLANNED"},
        {"number": 3, "title": "Same", "body": "Depends on #1, #80", **blocked(2)},
        {"number": 2, "title": "Same", "url": "https://example.com/a/b/issues/2", **blocked(70, "CLOSED")},
        {"number": 1.0, "title": "First", "state": "CLOSED"},
    ]
    plan = read(json.dumps(issues), "issues.json")
    assert list(graph(plan).items()) == [
        ("First", ("done",)),
        ("#2: Same", ("pending",)),
        ("#3: Same", ("pending", "#2: Same", "First")),
        ("No", ("skipped",)),
        ("Held", ("skipped",)),
    ]
    assert (plan.units[1].ticket, plan.units[1].url) == ("#2", issues[3]["url"])
    assert "blocked by #90" in plan.notes[0] and "#80" in plan.notes[1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([bead("a"), bead("b", blocks="c")], "line 2: this depends on c, and no item has that id"),
        ([bead("a", blocks="b"), bead("b", blocks="a")], "circle: a → b → a"),
        ([bead("a"), {"id": "b"}], 'line 2: each issue needs an "id" and a "title"'),
    ],
)
def test_bad_beads_are_refused(read, rows, message):
    with pytest.raises(Refused, match=message):
        read("\n".join(map(json.dumps, rows)), "issues.jsonl")
