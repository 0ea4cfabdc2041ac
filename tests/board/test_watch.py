"""What both boards list, and the commands that they show."""

import os
import shutil
import subprocess
import zlib

import pytest

from perpetuum.core import events as on
from perpetuum.core.phases import EXIT_STATUS
from perpetuum.system.clock import SystemClock
from perpetuum.views.watch import IN_FULL_AT_ONCE, Watch, particulars
from tests.board.machine import recorded

ASKS = 'report("BLOCKED", "Stuck", question="Which delimiter?")'
WORKS = 'write("work.txt", str(os.getpid())); report("IN_PROGRESS", "Work")'
ONCE = ("--judge", "never", "--max-iterations", "1")


def listed(machine):
    watch = Watch(machine.home, SystemClock())
    watch.scan()
    return {each.view.name: each for each in watch.readings.values()}


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def write_as_the_first_release_did(machine, story, checkout):
    folder = machine.home / "state/perpetuum/repositories"
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / f"{zlib.crc32(bytes(story.place.common_dir)):08x}").write_text(str(checkout))
    return folder


def test_a_repository_outlasts_a_worktree_and_is_found_again_after_a_move(machine, project):
    project.env["XDG_STATE_HOME"] = os.environ["XDG_STATE_HOME"]
    project.perpetuum("run", "Parse", "--name", "first", *project.agent(ASKS), *ONCE, exits=EXIT_STATUS["blocked"])
    main, worktree = project.root, project.outside / "elsewhere"
    git(main, "worktree", "add", worktree)
    project.root = worktree
    project.perpetuum("run", "Work", "--name", "second", *project.agent(WORKS), *ONCE, exits=3)
    git(main, "worktree", "remove", "--force", worktree)
    loops = listed(machine)
    assert list(loops) == ["first", "second"] and "Which delimiter?" in loops["first"].needs[0].text
    assert loops["second"].view.go_on is None and not loops["second"].view.damage

    project.root = main.rename(main.with_name("moved"))
    assert not listed(machine)
    project.perpetuum("answer", "Q1", "a comma", "--name", "first")
    project.perpetuum("run", "--name", "first", "--max-iterations", "2", exits=3)
    assert listed(machine)["first"].view.folder == project.root


@pytest.mark.parametrize("named", ["its checkout", "a worktree", "a removed worktree", "a worktree removed later"])
def test_an_entry_of_the_first_release_still_opens(machine, named):
    story = machine.loop()
    worktree = machine.folder / ("far/away" if "later" in named else "beside")
    git(story.root, "worktree", "add", "--detach", worktree)
    folder = write_as_the_first_release_did(machine, story, story.root if named == "its checkout" else worktree)
    (folder / "0badf00d").write_bytes(b"\xff\0")
    if "later" in named:
        listed(machine)
        (folder / f"{zlib.crc32(bytes(story.place.common_dir)):08x}").write_text(str(worktree))
    if "removed" in named:
        git(story.root, "worktree", "remove", worktree)
    assert listed(machine)["parser"].view.folder == story.root


def test_loops_that_need_the_owner_come_first_and_work_moves_none(machine):
    stories = [machine.loop(f"loop{n}", f"project{n}") for n in range(9)]
    stories[0].ask("Which one?")
    stories[0].end("blocked", "It is blocked.")
    stories[4].ask("And here?")
    stories[2].die()
    stories[8].end()
    order = list(listed(machine))
    assert order == [f"loop{n}" for n in (4, 0, 2, 7, 6, 5, 3, 1, 8)]
    stories[1].iterate("Work")
    assert list(listed(machine)) == order


def test_no_loop_is_called_verified_before_git_was_asked(machine):
    for n in range(IN_FULL_AT_ONCE + 1):
        machine.loop(f"loop{n}", f"project{n}").end("completed", "Done.", verified=True)
    watch = Watch(machine.home, SystemClock())
    for last in ("completed", "completed, verified"):
        watch.scan()
        assert [each.view.label for each in watch.readings.values()] == ["completed, verified"] * 5 + [last]


def test_a_command_works_from_another_repository_with_the_same_question(machine):
    other, story = machine.loop(repository="other"), machine.loop("ours", "it's a $(folder) 日本")
    for each in (other, story):
        each.ask("Which one?")
    story.loop.record(on.Paused(cause="obstacle", why="Look at `git status`, then type `perpetuum resume`."))
    answer, stop = listed(machine)["ours"].needs
    status, resume = stop.text.split("`")[1::2]
    (story.root / "only-here.txt").touch()
    script = f"{status} && ({answer.command}) && {resume}"
    said = subprocess.check_output(script, shell=True, cwd=other.root, text=True, timeout=120)
    assert "only-here.txt" in said and story.loop.state.active
    assert [len(recorded(each, on.Answered)) for each in (other, story)] == [0, 1]


def test_the_gates_advice_leads_to_the_loop_and_an_agents_words_stay(machine):
    story = machine.loop()
    story.iterate("Ran `git status`", "set_aside", why="Put it right, then type `perpetuum resume`.")
    story.ask("May I?", options="A) run `git push` B) no")
    reading = listed(machine)["parser"]
    fields = dict(particulars(reading.view, reading.view.recent(1)[0]))
    assert fields["Summary"] == "Ran `git status`" and "run `git push`" in reading.needs[0].text
    for heading in ("Verdict", "Restore"):
        assert fields[heading].count(f"cd {story.root} && ") == fields[heading].count("--name parser") == 1
