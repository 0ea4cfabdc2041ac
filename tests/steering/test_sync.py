import shutil
import subprocess
import sys

import pytest

from perpetuum.execution import posix
from perpetuum.steering import disk
from perpetuum.steering.sync import problems, sync


def test_with_nothing_new_nothing_is_recorded_or_parsed(desk):
    desk.type("```", "example", "```", "SKIP nothing")
    before = desk.loop.journal.path.read_bytes()
    script = (
        "import sys, pathlib; from perpetuum.steering.sync import sync; from perpetuum.store.loop import Loop, Place;"
        "sync(Loop(Place.around(pathlib.Path(sys.argv[1])), 'night', None)); print('markdown_it' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, desk.loop.place.root], text=True) == "False\n"
    assert desk.loop.journal.path.read_bytes() == before


def test_a_vanished_folder_is_written_again(desk):
    desk.type("hello")
    shutil.rmtree(desk.loop.owner_folder.parent)
    assert problems(desk.loop) == [] and not desk.loop.owner_folder.exists()
    sync(desk.loop)
    assert "P3: Write docs" in desk.read("plan") and "hello" in desk.read("inbox") and desk.state.mail == ("hello",)
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=desk.loop.place.root) == b""


@pytest.mark.parametrize("name", ["inbox", "plan"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"## Pending\n- caf\xe9\n", ":2: The file is not read, because it is not UTF-8"),
        ("## Pending\n- x\n".encode("utf-16"), "not UTF-8"),
        (b"## Pending\n- x\n<!-- oops\n", ":3: The file is not read, because this comment"),
        (b"## Pending\n```\n- x\n", ":2: The file is not read, because this code fence"),
        (b"x" * (disk.FILE_BYTES + 1), "limit is 2,000,000"),
    ],
    ids=["latin-1", "utf-16", "comment", "fence", "size"],
)
def test_a_file_in_trouble_is_left_alone(desk, name, data, cause):
    units = desk.state.plan.units
    desk.save(name, data)
    before = desk.state
    sync(desk.loop)
    assert desk.state is before and (before.plan.units, before.mail) == (units, ())
    assert desk.path(name).read_bytes() == data and cause in problems(desk.loop)[0]


@pytest.mark.parametrize("from_scratch", [False, True])
@pytest.mark.parametrize("rewritten", [False, True])
def test_a_kill_around_the_rewrite_neither_repeats_nor_loses(desk, monkeypatch, from_scratch, rewritten):
    def die(*arguments, replace=disk.replace):
        if rewritten or not desk.state.mail:
            replace(*arguments)
        if desk.state.mail:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(disk, "replace", die)
        desk.save("inbox", "## Pending\n- one\n") if from_scratch else desk.type("- one")
    desk.type("- two", "- one")
    assert sorted(desk.state.mail) == ["one", "one", "two"]
    assert desk.read("inbox").count(" UTC: ") == 3


@pytest.mark.parametrize("renaming", [False, True])
def test_a_save_at_the_last_instant_is_not_lost(desk, monkeypatch, renaming):
    def save_first(draft, path):
        monkeypatch.undo()
        text = "My own line.\n" + path.read_text() + "late\n"
        if renaming:
            path.unlink()
        path.write_text(text)
        return posix.exchange(draft, path)

    monkeypatch.setattr(posix, "exchange", save_first)
    desk.type("early")
    assert desk.state.mail == ("early", "late") and "My own line." in desk.read("inbox")


def test_lines_appended_by_another_process_each_arrive_once(desk):
    script = 'for n in $(seq 150); do echo "line $n" >> "$0"; sleep 0.002; done'
    with subprocess.Popen(["sh", "-c", script, desk.path("inbox")]) as writer:
        while writer.poll() is None:
            sync(desk.loop)
    sync(desk.loop)
    assert sorted(desk.state.mail) == sorted(f"line {number}" for number in range(1, 151))
