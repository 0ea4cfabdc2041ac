"""The released version and this one, taking turns in one repository."""

import json

import pytest

from perpetuum.core import events as on
from perpetuum.core.errors import Refused
from perpetuum.store import formats
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system import side_files
from perpetuum.system.clock import SystemClock
from tests.compatibility.records import describe
from tests.compatibility.sample import AGENT, SAMPLES, WORDING

STEPS = """
    number = found(r"iteration (\\d+)")
    write(f"step{number}", "bad" if number == "2" else "good")
    report("IN_PROGRESS", f"Step {number}", question="Tabs or commas?")
"""
GATE = ("--check", "! grep -qs bad step*", "--repairs", "0", "--judge", "never")
COMMANDS = ("run", "tick", "cancel", "pause", "resume", "nudge Hello", "answer Q1 Tabs", "config repairs 1", "prune")


def loop_in(project, name="night"):
    return Loop(Place.around(project.root), name, SystemClock())


def status_of(run):
    return {key: value for key, value in json.loads(run("status", "--json")).items() if key not in WORDING}


def assert_both_see_the_same(project, released):
    then, now = status_of(released), status_of(project.perpetuum)
    assert {key: now[key] for key in then} == then


def everything(project):
    files = (path for path in project.root.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in files}


def test_they_take_turns_in_a_format_1_loop(project, released):
    versions = (released, project.perpetuum)
    released("run", "Work", *GATE, *project.agent(STEPS), "--name", "night", "--max-iterations", "1", exits=3)
    for limit in (2, 3, 4):
        versions[(limit + 1) % 2]("run", "--max-iterations", str(limit), exits=3)
        assert_both_see_the_same(project, released)
    assert project.subjects() == ["Step 1", "Step 3", "Step 4"]
    assert project.git("show", f"{project.perpetuum('restore', '2').strip()}:step2") == "bad"


def test_the_released_one_leaves_alone_a_loop_under_the_four_rules(project, released):
    project.perpetuum("run", "Work", *GATE, *project.agent(STEPS), "--name", "night", "--max-iterations", "1", exits=3)
    before = everything(project)
    assert "Update perpetuum" in released("run", "--name", "night", "--max-iterations", "2", exits=2)
    assert everything(project) == before


def test_a_delivery_that_waits_for_approval_changes_hands(project, released):
    start = ("run", "Build a shop", "--name", "night", "--mode", "deliver", "--profile", "full")
    released(*start, *project.agent(AGENT), exits=5)
    escalations = project.root / ".perpetuum/night/escalations.md"
    for version, next_one in ((project.perpetuum, released), (released, project.perpetuum)):
        escalations.write_text(escalations.read_text().replace("\nAnswer:", "\nAnswer: yes"))
        version("run", exits=5)
        (question,) = status_of(version)["open_questions"]
        assert "A file cannot give consent or approval" in version("status")
        version("answer", question["id"], "no, make it blue")
        version("run", exits=5)
        assert [each["id"] for each in status_of(next_one)["open_questions"]] != [question["id"]]
        assert_both_see_the_same(project, released)


def test_a_long_plan_is_whole_in_both_and_the_state_file_stays_small(project, released):
    done = "".join(f"- [x] Finished item {number}\n" for number in range(5000))
    project.commit({"todo.md": f"{done}- [ ] The last one\n"})
    released("import", "todo.md", "--name", "night")
    state_file = loop_in(project).folder / "state.json"
    assert state_file.stat().st_size > 250_000
    for version in (project.perpetuum, released, project.perpetuum):
        version("nudge", f"ADD Item {len(loop_in(project).state.plan.units)}")
        assert_both_see_the_same(project, released)
    assert len(project.status["plan"]) == 5004
    assert "is done" in project.perpetuum("nudge", "SKIP P7", exits=2).replace("already ", "")
    (units_file,) = state_file.parent.glob("units-*.json")
    written = units_file.stat().st_mtime_ns
    project.perpetuum("nudge", "ADD One more")
    assert state_file.stat().st_size < 4000 and units_file.stat().st_mtime_ns == written
    units_file.write_text("{}")
    assert len(project.status["plan"]) == 5005


@pytest.mark.parametrize("new", ["Settings.max_files", "Settings.judge=done", "Warned", "Steered.directions"])
def test_the_released_one_leaves_alone_a_loop_that_uses_something_new(project, released, monkeypatch, new):
    released("run", "Work", *GATE, *project.agent(STEPS), "--name", "night", "--max-iterations", "1", exits=3)
    monkeypatch.setattr(formats, "ADDED_IN_2", frozenset({new}))
    loop = loop_in(project)
    loop.record(on.Steered(mail=("Nothing new yet",)))
    assert loop.contract.format == 1
    loop.write_contract(
        loop.contract.model_copy(
            update={"settings": loop.settings.model_copy(update={"max_files": 9, "judge": "done"})}
        )
    )
    loop.record(on.Warned(text="Note"), on.Steered(directions=("Be brief",)))
    before = everything(project)
    for command in COMMANDS:
        assert "Update perpetuum" in released(*command.split(), "--name", "night", exits=2), command
    assert "Update perpetuum" in released("status")
    assert everything(project) == before
    project.perpetuum("run", "--max-iterations", "3", exits=3)
    assert (project.subjects(), loop.contract.format) == (["Step 1", "Step 3"], 2)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("contract.json", '"repairs"', '"from_the_future": 1, "repairs"'),
        ("contract.json", '"mode": "task"', '"mode": "future"'),
        ("journal.jsonl", '"Heartbeat"', '"Foreseen"'),
        ("journal.jsonl", '"Heartbeat", "data": {}', '"Heartbeat", "data": {"future": 1}'),
    ],
)
def test_from_format_2_on_what_is_unknown_is_refused(project, file, old, new):
    project.perpetuum("run", "Work", *GATE, *project.agent(STEPS), "--name", "night", "--max-iterations", "1", exits=3)
    loop = loop_in(project)
    loop.write_contract(loop.contract.model_copy(update={"format": 2}))
    state_file = (loop.folder / "state.json").read_bytes()
    loop.record(on.Heartbeat())
    (loop.folder / "state.json").write_bytes(state_file)
    (loop.folder / file).write_text((loop.folder / file).read_text().replace(old, new))
    before = everything(project)
    for command in ("run --max-iterations 2", "nudge Hello", "config repairs 1"):
        assert "Update perpetuum" in project.perpetuum(*command.split(), exits=2)
    assert everything(project) == before


def test_all_that_format_1_lacks_is_declared():
    first = json.loads((SAMPLES[0] / "fields.json").read_text())
    in_words = {"Unit.ticked", "Unit.for_checks", "Question.approval", "Iteration.referred"}
    new = set()
    for record, fields in describe().items():
        if record != "State":  # The released version rebuilds that from the journal.
            new |= {f"{record}.{name}" for name in fields if name not in first[record]} if record in first else {record}
    for record, fields in first.items():
        for name, then in fields.items():
            added = set(describe()[record][name].get("choices", ())) - set(then["choices"]) if "choices" in then else ()
            new |= {f"{record}.{name}={choice}" for choice in added}
    assert {name.replace("Standing.", "Measurements.") for name in new} == formats.ADDED_IN_2 | in_words


def test_a_side_file_of_a_known_format_is_read_and_a_newer_one_refused(tmp_path):
    file = tmp_path / "side.json"
    for known in (1, 2):
        file.write_text(json.dumps({"format": known, "paths": ["a"]}))
        assert side_files.load(file) == {"paths": ["a"]}
    file.write_text(json.dumps({"format": 3}))
    with pytest.raises(Refused, match="Update perpetuum"):
        side_files.load(file)
