import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from perpetuum.execution import local, process
from perpetuum.execution.base import Command, Finished
from perpetuum.execution.local import LocalExecutor
from tests.rig import until


@pytest.fixture
def run(tmp_path):
    def run_line(command, timeout=30, **options):
        finished = LocalExecutor("LOOP").run(Command(command, tmp_path, tmp_path / "out", timeout, **options))
        return finished, (tmp_path / "out").read_text()

    return run_line


def test_status_output_and_environment(run, monkeypatch):
    monkeypatch.setenv("GONE", "1")
    result = run('echo "$NEW ${GONE-unset}" >&2; exit 4', env={"NEW": "new", "GONE": None})
    assert result == (Finished(4, None), "new unset\n")


def test_a_server_in_a_session_of_its_own_is_ended(run):
    script = "import subprocess; print(subprocess.Popen(['sleep', '60'], start_new_session=True).pid)"
    finished, pid = run([sys.executable, "-c", script])
    assert finished.ok and process.started_at(int(pid)) is None


def test_a_child_that_ignores_signals_is_killed_at_its_timeout(run, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.1)
    finished, _ = run("trap '' INT TERM; sleep 60", timeout=0.3, interrupt_first=True)
    assert finished == Finished(-9, "timeout")


def test_an_interrupted_child_has_the_last_word(run, tmp_path):
    script = (
        "import signal, sys, time; signal.signal(signal.SIGINT, lambda *_: sys.exit('last word'));"
        "open('ready', 'w'); time.sleep(60)"
    )
    finished, output = run([sys.executable, "-c", script], stop=(tmp_path / "ready").exists, interrupt_first=True)
    assert (finished.cut, output) == ("stopped", "last word\n")


def test_a_flood_is_cut(run, monkeypatch):
    monkeypatch.setattr(local, "MAX_OUTPUT_BYTES", 10)
    assert run("echo more than ten bytes; sleep 60")[0].cut == "output"


@pytest.mark.parametrize(("end_loop", "status"), [(False, 0), (True, -15)])
def test_a_call_ends_only_its_own_processes_and_the_loops_tag_ends_all(tmp_path, end_loop, status):
    tag = f"T{abs(hash(tmp_path))}"
    slow = Command("touch ready; until [ -e go ]; do sleep 0.05; done", tmp_path, tmp_path / "slow", 60)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(LocalExecutor(tag).run, slow)
        assert until((tmp_path / "ready").exists)
        assert LocalExecutor(tag).run(Command("sleep 60 & echo $!", tmp_path, tmp_path / "quick", 60)).ok
        assert process.started_at(int((tmp_path / "quick").read_text())) is None
        if end_loop:
            process.end_tagged(tag)
        (tmp_path / "go").touch()
        assert other.result() == Finished(status, None)


def test_a_child_that_shows_no_tag_is_gone_when_the_call_returns(run):
    finished, pid = run("env -i sleep 60 & echo $!")
    assert finished.ok and process.started_at(int(pid)) is None


def test_a_process_that_shows_no_environment_goes_with_a_tagged_one_beside_it():
    """As /bin/sh and /bin/sleep do on macOS."""
    tagged = f"env {process.TAG_PREFIX}KIN{os.getpid()}=1"
    script = f"sleep 60 & echo $!; A=1 sleep 60 & echo $!; {tagged} sh -c 'echo $$; exec sleep 60'"
    bare = ["env", "-i", "sh", "-c", script.replace("sleep 60 &", "env -i sleep 60 &", 1)]
    with subprocess.Popen(bare, stdout=subprocess.PIPE, start_new_session=True) as shell:
        try:
            blank, untagged, marked = (int(shell.stdout.readline()) for _ in range(3))
            assert until(lambda: all(psutil.Process(pid).name() == "sleep" for pid in (blank, untagged, marked)))
            process.end_tagged(f"KIN{os.getpid()}")
            assert [bool(process.started_at(pid)) for pid in (shell.pid, blank, marked, untagged)] == [0, 0, 0, 1]
        finally:
            process.end_group(shell.pid)
