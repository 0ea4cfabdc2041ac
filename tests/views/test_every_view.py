"""What holds for all the views alike."""

import pytest

from perpetuum.store.journal import Journal
from tests.views.stories import CLAUDE, KEY, NOTIFY_TOKEN, SHOWN
from tests.views.terminal import COLOUR, at_terminal, without_styles

VIEWS = ("status", "status --json", "status --line", "status --all", "log", "log --json", "report")


def everything(story, *more):
    page = story.root.parent / "report.html"
    story.say("report", "--html", str(page))
    return {"page": page.read_text(), **{view: story.say(*view.split()) for view in (*VIEWS, *more)}}


def test_no_view_shows_a_key_a_token_or_a_terminal_escape(night):
    night.end("error", f"The hook at {night.loop.settings.notify[0]} refused {KEY} \x1b[2J")
    for view, text in everything(night, "log 4", "log 4 --json").items():
        assert [each for each in (KEY, NOTIFY_TOKEN, "\x1b", "\x07", "\\u001b") if each in text] == [], view


def test_no_view_changes_a_file(night):
    def files():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in night.root.rglob("*") if path.is_file()}

    night.die()
    before = files()
    everything(night, "log 3", "log 4", "log --follow")
    assert files() == before


def test_a_loop_with_no_iteration_yet(story):
    shown = everything(story())
    assert "0 of 50 iterations" in shown["status"]
    assert shown["log"] == "Loop parser has no iteration yet.\n"
    assert shown["log --json"] == "[]\n"
    assert "Nothing was kept." in shown["report"]
    assert "There is no iteration yet." in shown["page"]


def test_a_line_that_is_still_being_written_changes_nothing(night):
    before = everything(night)
    with night.loop.journal.path.open("ab") as journal:
        journal.write(b'{"format": 1, "at": "2026-03-0')
    after = everything(night)
    assert [after[view] for view in VIEWS] == [before[view] for view in VIEWS]


def spoil_a_line(folder):
    lines = (folder / "journal.jsonl").read_bytes().splitlines(keepends=True)
    lines[5] = b"\xff\x00 rubbish\n"
    (folder / "journal.jsonl").write_bytes(b"".join(lines))
    (folder / "state.json").write_text("{")


def write_a_later_format(folder):
    with (folder / "journal.jsonl").open("a") as journal:
        journal.write('{"format": 99}\n')


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (spoil_a_line, "1 line of the journal could not be read"),
        (lambda folder: (folder / "contract.json").write_text("[1"), "is missing or damaged"),
        (lambda folder: (folder / "contract.json").unlink(), "is missing or damaged"),
        (write_a_later_format, "Update perpetuum"),
    ],
)
def test_a_damaged_loop_is_shown_with_what_is_wrong(night, damage, told):
    damage(night.loop.folder)
    shown = everything(night)
    assert [view for view in ("status", "status --json", "log", "report", "page") if told not in shown[view]] == []
    assert night.json("status")["damaged"]


@pytest.mark.parametrize("view", ["status", "log", "log 4"])
def test_colour_follows_the_terminal_and_no_color(night, view):
    coloured = at_terminal(night, *view.split())
    assert COLOUR.search(coloured)
    assert "[bold]x[/bold]" in coloured
    assert "\x1b" not in without_styles(coloured)
    assert not COLOUR.search(at_terminal(night, *view.split(), NO_COLOR="1"))
    assert SHOWN in night.say(*view.split())


def test_ten_thousand_iterations(story, monkeypatch):
    loop = story(max_iterations=0)
    loop.iterate("One of many")
    loop.repeat_last(9_999)
    parsed, parse = [], Journal._parse
    monkeypatch.setattr(Journal, "_parse", lambda self, line: parsed.append(1) or parse(self, line))

    assert loop.json("status")["iterations"] == 10_000
    assert "parser 10000" in loop.say("status", "--line")
    assert "parser" in loop.say("status", "--all")
    assert not parsed
    assert "10000 kept" in loop.say("status")
    assert 0 < len(parsed) < 200

    parsed.clear()
    assert "Left out: 9900 earlier commits." in loop.say("report")
    assert len(parsed) < 10_000  # Of 20,000.
    page = loop.root.parent / "report.html"
    loop.say("report", "--html", str(page))
    assert page.stat().st_size < 1024**2
    assert "Left out: the first 9500 turns, and the diffs and evidence of all but the latest 100" in page.read_text()

    for view in ("log", "log --json", "report"):
        assert len(loop.say(*view.split(), session=CLAUDE).encode()) < 10_000
    assert "earlier lines are left out" in loop.say("log", session=CLAUDE)
