"""Races with another git that are over in an instant, such as `git gc` removing a folder that was just made."""

import os
import shutil

import pytest

from perpetuum.ratchet.git import FOLDER_WAS_PRUNED


def test_the_worktrees_are_listed_again_if_one_was_half_made(repo, tmp_path, monkeypatch):
    repo.start(f"git worktree add -q --detach '{tmp_path}/second'")
    whole = (pointer := repo.root / ".git/worktrees/second/commondir").read_text()
    pointer.write_text("")
    monkeypatch.setattr("perpetuum.ratchet.git.time.sleep", lambda _: pointer.write_text(whole))
    assert "second" in repo.checkout.git.line("worktree", "list")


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
