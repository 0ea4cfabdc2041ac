import os
import sys

import pytest

from perpetuum.system import process


@pytest.fixture
def run(tmp_path):
    def run_line(command, timeout=30, **options):
        mark = f"test{os.getpid()}"
        finished = process.run(command, cwd=tmp_path, output=tmp_path / "out", mark=mark, timeout=timeout, **options)
        return finished, (tmp_path / "out").read_text()

    return run_line


def test_status_output_and_environment(run, monkeypatch):
    monkeypatch.setenv("GONE", "1")
    result = run('echo "$NEW ${GONE-unset}" >&2; exit 4', env={"NEW": "new", "GONE": None})
    assert result == (process.Finished(4, None), "new unset\n")


def test_a_server_in_a_session_of_its_own_is_ended(run):
    script = "import subprocess; print(subprocess.Popen(['sleep', '60'], start_new_session=True).pid)"
    finished, pid = run([sys.executable, "-c", script])
    assert finished.ok and process.started_at(int(pid)) is None


def test_a_child_that_ignores_signals_is_killed_at_its_timeout(run, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.1)
    finished, _ = run("trap '' INT TERM; sleep 60", timeout=0.3, interrupt_first=True)
    assert finished == process.Finished(-9, "timeout")


def test_an_interrupted_child_has_the_last_word(run, tmp_path):
    script = (
        "import signal, sys, time; signal.signal(signal.SIGINT, lambda *_: sys.exit('last word'));"
        "open('ready', 'w'); time.sleep(60)"
    )
    finished, output = run([sys.executable, "-c", script], stop=(tmp_path / "ready").exists, interrupt_first=True)
    assert (finished.cut, output) == ("stopped", "last word\n")


def test_a_flood_is_cut(run, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 10)
    assert run("echo more than ten bytes; sleep 60")[0].cut == "output"
