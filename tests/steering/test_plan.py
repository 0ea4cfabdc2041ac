import pytest

from perpetuum.core.events import Asked, Planned, Released
from perpetuum.core.plan import MOST_OPEN_UNITS, PlanState, new_units
from perpetuum.core.position import Position
from perpetuum.core.state import State
from perpetuum.core.work import Question, Unit
from perpetuum.steering.sync import problems, sync

FIRST = "- [ ] P1: Parse dates\n"
UNTOUCHED = ["P1 pending", "P2 pending", "P3 pending"]


def test_new_units_have_fresh_ids_and_dependencies_follow():
    state = State(plan=PlanState(units=(Unit(id="P7", title="Old thing", status="skipped"),)))
    items = [
        Unit(id="a", title="old  THING!"),
        Unit(id="b", title="C++"),
        Unit(id="c", title="C#", depends_on=("a", "b")),
    ]
    assert [(unit.id, unit.depends_on) for unit in new_units(state.plan, [*items, "c++", " "])] == [
        ("P8", ()),
        ("P9", ("P7", "P8")),
    ]
    assert len(new_units(state.plan, map(str, range(999)))) == MOST_OPEN_UNITS


def test_the_file_shows_the_state(desk):
    unit = Unit(id="T1", title="Ship", criteria=("fast", "``` odd", "[x] box"), depends_on=("P1",), status="active")
    desk.loop.record(Planned(units=(unit,)), Asked(question=Question(id="Q1", text="?", unit="T1")))
    sync(desk.loop)
    assert "- [ ] T1: Ship _(active; after P1; waits for Q1)_\n  - fast\n" in desk.read("plan")
    desk.edit("plan", "# Plan", "# Mine")
    assert desk.state.plan.units[-1] == unit and problems(desk.loop) == []


def test_new_lines_become_units_where_they_stand(desk):
    desk.edit("plan", FIRST, f"### Soon\n* Fix CI <!-- why -->\n    * on macOS\n{FIRST}")
    assert desk.plan == ["P4 pending", *UNTOUCHED] and desk.state.plan.units[0].criteria == ("on macOS",)
    assert "### Soon\n- [ ] P4: Fix CI\n  - on macOS\n<!-- why -->\n" in desk.read("plan")


def test_a_removed_line_is_skipped_and_comes_back_only_when_moved_back(desk):
    desk.edit("plan", FIRST, "")
    desk.edit("plan", "## Pending\n", "## Pending\n- parse dates\n")
    assert desk.plan[0] == "P1 skipped" and "repeats P1" in problems(desk.loop)[0]
    line = "- [ ] P1: Parse dates _(skipped)_\n"
    desk.save("plan", desk.read("plan").replace(line, "").replace("- parse dates\n", line))
    assert desk.plan == UNTOUCHED


@pytest.mark.parametrize(("mode", "status"), [("task", "done"), ("explore", "skipped"), ("verify", "pending")])
@pytest.mark.parametrize("moved", [False, True])
def test_what_a_tick_means(make_desk, mode, status, moved):
    desk = make_desk(mode)
    text = desk.read("plan")
    desk.save(
        "plan",
        text.replace(FIRST, "").replace("## Done\n", f"## Done\n{FIRST}") if moved else text.replace("[ ]", "[X]", 1),
    )
    assert f"P1 {status}" in desk.plan
    assert len(problems(desk.loop)) == (mode == "verify")


def test_a_frozen_plan_can_only_be_reordered(make_desk):
    desk = make_desk("deliver")
    text = desk.read("plan").replace(FIRST, "").replace("docs\n", f"docs\n{FIRST}- Extra\n")
    desk.save("plan", text.replace("- [ ] P2: Parse quotes\n", "").replace("Write docs", "Do nothing"))
    assert [unit.title for unit in desk.state.plan.units] == ["Write docs", "Parse dates", "Parse quotes"]
    assert all(unit.open for unit in desk.state.plan.units)
    assert len(problems(desk.loop)) == 3 and "- Extra" in desk.read("plan")


def test_a_title_can_be_reworded(desk):
    desk.edit("plan", "Parse dates", "Parse ISO dates")
    assert desk.plan == UNTOUCHED and desk.state.plan.units[0].title == "Parse ISO dates"


@pytest.mark.parametrize("text", ["", "\n", "# Plan\n\n## Pending\n"])
def test_an_emptied_file_changes_nothing(desk, text):
    desk.save("plan", text)
    assert desk.plan == UNTOUCHED and FIRST in desk.read("plan")


def test_a_save_from_an_editor_that_missed_a_rewrite_undoes_nothing(desk):
    stale = desk.read("plan")
    done = desk.state.plan.units[1].model_copy(update={"status": "done"})
    desk.loop.record(Planned(units=(done, *new_units(desk.state.plan, ["Planned meanwhile"]))))
    sync(desk.loop)
    for _ in range(2):
        desk.save("plan", stale.replace("docs\n", "docs\n- Mine\n"))
    assert desk.plan == ["P1 pending", "P2 done", "P3 pending", "P4 pending", "P5 pending"]
    assert problems(desk.loop) == []


def test_done_is_bounded(make_desk):
    desk = make_desk(titles=[Unit(id="", title=f"Step {number}", status="done") for number in range(80)])
    assert desk.read("plan").count("- [x]") == 50


@pytest.mark.parametrize("line", ["", "- [x] P1: Parse dates\n"])
def test_a_worker_cannot_close_its_own_item_in_the_file(make_desk, line):
    desk = make_desk("explore")
    desk.loop.record(Planned(units=(desk.state.plan.units[0].model_copy(update={"status": "active"}),)))
    sync(desk.loop)
    desk.edit("plan", "- [ ] P1: Parse dates _(active)_\n", line)
    assert "P1 active" in desk.plan and "P1 was being worked on" in problems(desk.loop)[0]
    desk.loop.record(Released(position=Position(branch="", head=None, tree="t", staged="t"), tree="t"))
    desk.edit("plan", "- [ ] P1: Parse dates _(active)_\n", line)
    assert "P1 skipped" in desk.plan
