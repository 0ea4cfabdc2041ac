"""`git gc` may remove an object folder in the instant between another git's making it and writing to it."""

import os
import shutil

import pytest

from perpetuum.ratchet.git import FOLDER_WAS_PRUNED


@pytest.mark.parametrize("command", ["hash-object", "write-tree", "commit"])
def test_a_write_that_lost_its_folder_is_made_again(repo, tmp_path, monkeypatch, command):
    (programs := tmp_path / "programs").mkdir()
    (programs / "git").write_text(
        f'#!/bin/sh\ncase " $* " in *" {command} "*) if mkdir "{tmp_path}/failed" 2>/dev/null; then\n'
        f'echo "error: {FOLDER_WAS_PRUNED}" >&2; exit 128; fi;; esac\nexec "{shutil.which("git")}" "$@"\n'
    )
    (programs / "git").chmod(0o755)
    repo.start()
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    repo.keep(repo.turn("echo new > new.txt"))
    assert (tmp_path / "failed").exists()
    assert (repo.committed(), repo.status()) == (["new.txt"], "")
