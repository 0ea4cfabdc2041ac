"""What an earlier perpetuum stored, this one opens and continues."""

import json

import pytest

from perpetuum.core.events import EVENTS
from tests.compatibility.records import describe, read, written
from tests.compatibility.sample import BACKLOGS, LOOPS, SAMPLES, free_port, rebuild, shown
from tests.rig import until

ADD_ONE = "No sample holds it. Add one: see tests/compatibility/make_sample.py"


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def sample(request):
    return request.param


@pytest.fixture(params=["with the snapshot", "from the journal"])
def old(request, sample, project):
    rebuild(sample, project)
    for name in LOOPS:
        if request.param == "from the journal":
            (project.root / ".git/perpetuum" / name / "state.json").unlink()
    return project


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def as_far_as(then, now):
    """`now`, less the fields that were added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(value, now[key]) for key, value in then.items() if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [as_far_as(*pair) for pair in zip(then, now, strict=True)]
    return now


def test_the_views_show_what_they_showed(sample, old):
    then = json.loads((sample / "shown.json").read_text())
    assert as_far_as(then, {name: shown(old, name) for name in LOOPS}) == then
    parser = ("--name", "parser")
    assert "Tabs or commas?" in old.perpetuum("status", *parser)
    assert "set aside" in old.perpetuum("log", *parser)
    one = old.perpetuum("log", "3", *parser)
    assert "+version 3" in one and "perpetuum iteration 3" in one
    assert "Parse fields" in old.perpetuum("report", *parser)
    assert "Take payments" in old.perpetuum("report", "--name", "shop")
    old.perpetuum("report", "--html", old.outside / "report.html", *parser)
    assert "version 5" in (old.outside / "report.html").read_text()
    for label in ("3", "6"):
        assert old.git("show", f"{old.perpetuum('restore', label, *parser).strip()}:parser.txt") == f"version {label}"


def test_the_loops_go_on(old):
    last_stored = old.subjects()[-1]
    old.perpetuum("answer", "Q2", "Commas", "--name", "parser")
    assert "higher limit" in old.perpetuum("run", "--name", "parser", exits=2)
    printed = old.perpetuum("run", "--name", "parser", "--max-iterations", "9", "--webhook", free_port(), exits=3)
    assert "one no longer runs" in printed
    first, _, last = (turn["brief"] for turn in old.turns)
    for words in ("iteration 7 of 9", "The second event", "Commas", "Keep it short", "A line that is not yet read"):
        assert words in first
    assert "The third event" in last and "The second event" not in last
    assert old.subjects()[-3:] == [last_stored, "Step 7", "Step 9"], "Step 8 repairs step 7"
    assert old.git("status", "--porcelain") == "?? notes.txt"
    notices = old.outside / "notices.jsonl"
    assert until(lambda: notices.exists() and notices.read_text().count("\n") == 2, 120)
    assert [(notice["event"], notice["iterations"]) for notice in rows(notices)] == [("ended", 6), ("ended", 9)]

    old.perpetuum("run", "--name", "shop", "--max-iterations", "5")
    status = shown(old, "shop")["status"]
    assert (status["reason"], status["iterations"]) == ("completed", 3), "The tree has changed, so P1 is proved again"
    assert [unit["status"] for unit in status["plan"]] == ["done", "done"]


@pytest.mark.parametrize("from_the_journal", [False, True])
@pytest.mark.parametrize("stored", BACKLOGS, ids=lambda path: path.parent.name)
def test_a_backlog_shows_what_it_showed_and_goes_on(stored, from_the_journal, project):
    rebuild(stored, project)
    if from_the_journal:
        (project.root / ".git/perpetuum/night/state.json").unlink()
    then = json.loads((stored / "shown.json").read_text())
    assert as_far_as(then, {"night": shown(project, "night")}) == then

    (project.outside / "landing").touch()
    project.perpetuum("answer", "Q1", "Use tabs")
    project.perpetuum("run", "--name", "night")
    (again,), (answered,) = project.briefs("only on P3"), project.briefs("only on P6")
    assert "Use the standard library" in again and "Use tabs" in answered and len(project.turns) == 2
    files = project.git("ls-tree", "--name-only", "perpetuum/night").split()
    assert files == [*(f"P{number}.txt" for number in range(1, 7)), "README.md", "check.sh", "half.txt", "left"]


def test_the_snapshot_is_read(sample, project):
    """An unreadable one would be rebuilt without a word, so here there is nothing to rebuild it from."""
    rebuild(sample, project)
    journal = project.root / ".git/perpetuum/parser/journal.jsonl"
    journal.write_bytes(b" " * (journal.stat().st_size - 1) + b"\n")
    assert json.loads(project.perpetuum("status", "--json", "--name", "parser"))["iterations"] == 6


def test_every_field_is_read_as_it_was_written(sample):
    for row in rows(sample / "every-field.jsonl"):
        ((name, then),) = row.items()
        assert as_far_as(then, written(read(name, then))) == then


def test_no_field_has_lost_its_name_its_default_or_a_choice(sample):
    """A default is not written, so a change to one would change what is stored."""
    now = describe()
    for record, fields in json.loads((sample / "fields.json").read_text()).items():
        for name, then in fields.items():
            field = now[record][name]
            assert "default" not in then or field.get("default", "lost") == then["default"], f"{record}.{name}"
            assert set(then.get("choices", ())) <= set(field.get("choices", ())), f"{record}.{name}"
        for name in now[record].keys() - fields.keys():
            assert "default" in now[record][name], f"{record}.{name} is new, so it needs a default"


def test_some_sample_holds_every_event_and_every_field():
    journals = [path for sample in SAMPLES for path in sample.rglob("journal.jsonl")]
    assert EVENTS.keys() - {row["event"] for path in journals for row in rows(path)} == set(), ADD_ONE

    def names(records):
        return {f"{record}.{name}" for record, fields in records.items() for name in fields}

    held = set().union(*(names(json.loads((sample / "fields.json").read_text())) for sample in SAMPLES))
    assert names(describe()) - held == set(), ADD_ONE
