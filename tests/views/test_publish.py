"""What the drivers call after each turn."""

import json
import subprocess
import sys

from perpetuum.core import events as on
from perpetuum.store.journal import Journal
from perpetuum.store.loop import Loop
from perpetuum.system.installation import PACKAGE
from perpetuum.views import report
from perpetuum.views.publish import publish, write_checkpoint
from tests.views.terminal import COLOUR, at_terminal, without_styles

OPEN_THE_LOOP = f"""
import sys
sys.path.insert(0, {str(PACKAGE.parent)!r})
from pathlib import Path
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
loop = Loop(Place.around(Path.cwd()), "parser", SystemClock())
"""
END_IT = """
from perpetuum.core.events import Ended
from perpetuum.views.publish import publish, write_checkpoint
loop.record(Ended(reason="stalled", why="No progress."))
publish(loop), write_checkpoint(loop)
print(*sys.modules)
"""
SHOW_PROGRESS = """
from perpetuum.views.progress import Progress
with Progress(loop) as progress:
    progress.activity("Edit [/]parser.py\\x1b[2J")
    progress.line("perpetuum 1/50  kept a1b2c3d  [bold]x\\x1b[2J")
"""


def test_an_ending_writes_the_report_and_says_how_to_go_on(story):
    loop = story()
    loop.iterate("Parse quoted fields")
    assert len(publish(loop.loop)) == 1
    assert not (loop.loop.owner_folder / "report.md").exists()
    loop.end()
    assert publish(loop.loop) == [
        "perpetuum ended: max_iterations. Reached --max-iterations 50. 1 of 50 iterations, 1 kept, 0 set aside. "
        "Report: .perpetuum/parser/report.md  (to go on: perpetuum run --name parser --max-iterations N)"
    ]
    assert (loop.loop.owner_folder / "report.md").read_text() == loop.say("report")
    assert json.loads((loop.loop.owner_folder / "status.json").read_text()) == loop.json("status")
    assert publish(loop.loop) == []


def test_a_broken_view_or_folder_never_reaches_the_loop(story, monkeypatch):
    loop = story()
    loop.end()
    monkeypatch.setattr(report, "template", lambda name: "{{ nonsense }}")
    assert publish(loop.loop)[-1].startswith("perpetuum note: report.md could not be written")
    assert (loop.loop.owner_folder / "status.json").exists()

    other = story("other")
    other.loop.owner_folder.write_text("a file in the folder's place")
    other.iterate("Goes on")
    assert "Goes on" in publish(other.loop)[0]
    assert "Done: Goes on" in write_checkpoint(other.loop)


def test_the_checkpoint_stays_short(night):
    for _ in range(3):
        night.iterate("many words " * 50, decisions="more words " * 50, next="next words " * 50)
    assert len(write_checkpoint(night.loop).split()) < 130


def test_a_turn_reads_none_of_a_long_journal(story, monkeypatch):
    loop = story(max_iterations=0)
    last = loop.iterate("One of many")
    loop.repeat_last(2000)
    monkeypatch.setattr(Journal, "read", None)
    fresh = Loop(loop.place, "parser", loop.clock)
    fresh.record(on.Concluded(iteration=last.model_copy(update={"number": 2002}), position=fresh.state.worker.position))
    [line] = publish(fresh)
    assert line.startswith("perpetuum 2002  kept")
    assert json.loads((fresh.owner_folder / "status.json").read_text())["iterations"] == 2002
    assert "Iteration: 2002" in write_checkpoint(fresh)


def test_even_an_ending_imports_nothing_heavy(story):
    loop = story(notify_command="true")
    modules = subprocess.check_output([sys.executable, "-c", OPEN_THE_LOOP + END_IT], cwd=loop.root, text=True)
    assert (loop.loop.owner_folder / "report.md").exists()
    assert not {"rich", "click", "markdown_it", "pygal", "textual", "apprise", "aiohttp"} & set(modules.split())


def test_progress_has_a_footer_on_a_terminal_and_plain_lines_in_a_pipe(story):
    loop, program = story(), [sys.executable, "-c", OPEN_THE_LOOP + SHOW_PROGRESS]
    loop.begin()
    line = "perpetuum 1/50  kept a1b2c3d  [bold]x\n"
    assert subprocess.check_output(program, cwd=loop.root, text=True) == line
    shown = at_terminal(loop, program=program)
    assert COLOUR.search(shown)
    assert "\x1b[2J" not in shown
    for part in (line, "iteration 1 is under way", "Edit [/]parser.py", "tests 41 of 52"):
        assert part in without_styles(shown)
