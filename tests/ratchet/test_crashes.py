"""Each step is cut short at each of its git processes and file swaps, and then recovered."""

import errno
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pytest

from perpetuum.core.errors import Obstacle
from perpetuum.ratchet.attempt import collect
from perpetuum.ratchet.commit import Rewritten, recover_keep
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.handover import take_hold
from perpetuum.ratchet.set_aside import recover_set_aside

OWNER = "echo '* text=auto' > .git/info/attributes; printf 'mine\\r\\n' > a; echo staged > b; git add b; echo mine > b"
AGENT = "echo agent >> a; rm c; mkdir d; echo new > d/f"


class Killed(BaseException):
    pass


def crashes(repo, step, fault=Killed):
    """Yields once for each moment of `step`, with the repository as a fault at that moment leaves it."""
    saved = shutil.copytree(repo.root, repo.root.with_name("saved"), symlinks=True)
    for moment in count():
        calls = count()
        repo.checkout = repo.open()

        def failing(real, moment=moment, calls=calls):
            def call(*args, **options):
                if next(calls) >= moment:
                    raise fault
                return real(*args, **options)

            return call

        with pytest.MonkeyPatch.context() as patch, suppress(Killed, Obstacle, Rewritten):
            patch.setattr(Git, "_options", failing(Git._options))
            patch.setattr(Path, "replace", failing(Path.replace))
            step()
        yield
        if next(calls) <= moment:
            assert moment > 5
            return
        shutil.rmtree(repo.root)
        shutil.copytree(saved, repo.root, symlinks=True)


@pytest.mark.parametrize("fault", [Killed, OSError(errno.ENOSPC, "No space left on device")])
def test_keep(repo, fault):
    repo.start(OWNER)
    attempt = repo.turn(AGENT)
    for _ in crashes(repo, lambda: repo.keep(attempt), fault):
        kept = recover_keep(repo.open(), attempt.position, attempt.tree, 1)
        if kept is None:
            assert repo.subjects() == ["First"]
            kept = repo.keep(attempt)
        assert repo.subjects() == ["Work", "Save the owner's uncommitted work", "First"]
        assert (kept.owner_paths, repo.status(), repo.read("a")) == (("a",), "MM b", b"mine\r\nagent\n")
        assert kept.position.exact == attempt.snapshot.exact
        assert repo.sh("find .git -name '*.lock'") == ""


def test_keep_with_a_hook_that_rewrites(repo):
    repo.hook("pre-commit", "echo neat > a; git add a")
    repo.start()
    attempt = repo.turn("echo ugly > a")
    for _ in crashes(repo, lambda: repo.keep(attempt)):
        assert recover_keep(repo.open(), attempt.position, attempt.tree, 1) is None
        assert repo.subjects() == ["First"]


def test_set_aside(repo):
    repo.start(OWNER)
    before = repo.files(), repo.status()
    attempt = repo.turn(AGENT)
    for _ in crashes(repo, lambda: repo.set_aside(attempt)):
        recover_set_aside(repo.open(), attempt.position, attempt.tree, "1")
        assert (repo.files(), repo.status()) == before
        assert repo.pinned(b"mine\r\nagent\n")


def test_collect(repo):
    repo.start(f"{OWNER}; echo notes > notes")
    repo.sh("echo agent > c; git commit -qm Own c; git clean -qf")
    for _ in crashes(repo, lambda: collect(repo.checkout, repo.position, "1")):
        checkout = repo.open()
        collect(checkout, take_hold(checkout, repo.position, None).position, "1")
        assert [repo.read(path) for path in ("a", "c", "notes")] == [b"mine\r\n", b"agent\n", b"notes\n"]
        assert repo.sh("git show :b") == "staged"


KEEP = """
import sys
from pathlib import Path
from unittest.mock import Mock
from perpetuum.core.position import Position
from perpetuum.ratchet.attempt import collect
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.commit import keep
root = Path(sys.argv[1])
checkout = Checkout(root, root / ".git", root / ".git/perpetuum/main/ratchet", "main")
attempt = collect(checkout, Position.model_validate_json(sys.argv[2]), "1")
keep(checkout, attempt, "Work\\n\\nPerpetuum-Loop: main\\nPerpetuum-Iteration: 1", timeout=60)
"""


def kill_inside_hook(repo):
    attempt = repo.turn("echo 1 > a")
    command = [sys.executable, "-c", KEEP, repo.root, repo.position.model_dump_json()]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
        while not (repo.root / ".git/inside").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    return attempt


def test_recovery_waits_for_a_commit_that_outlived_us(repo):
    repo.hook("pre-commit", "touch .git/inside; sleep 0.5; echo still here")
    repo.start()
    attempt = kill_inside_hook(repo)
    assert recover_keep(repo.open(), repo.position, attempt.tree, 1).commit == repo.sh("git rev-parse HEAD")
    assert (repo.subjects(), repo.status()) == (["Work", "First"], "")


def test_the_locks_of_our_killed_git_are_removed(repo):
    repo.hook("reference-transaction", "rm $0; echo $PPID > .git/pid; touch .git/inside; sleep 1")
    repo.start()
    attempt = kill_inside_hook(repo)
    os.killpg(int(repo.read(".git/pid")), 9)
    assert repo.sh("ls .git/HEAD.lock")
    assert recover_keep(repo.open(), repo.position, attempt.tree, 1) is None
    repo.keep(attempt)
    assert (repo.subjects(), repo.sh("find .git -name '*.lock'")) == (["Work", "First"], "")


@pytest.mark.parametrize(("loop", "iteration"), [("other", 1), ("main", 2)])
def test_recovery_takes_back_no_commit_but_this_iterations(repo, loop, iteration):
    repo.start()
    attempt = repo.turn("echo 1 > a")
    repo.sh(f"echo 1 > b; git commit -q -m Theirs -m 'Perpetuum-Loop: {loop}\nPerpetuum-Iteration: {iteration}' b")
    assert recover_keep(repo.open(), attempt.position, attempt.tree, 1) is None
    assert repo.subjects() == ["Theirs", "First"]


@pytest.mark.parametrize("lock_is", ["older than the killed step", "in use", "newer than a step that only failed"])
def test_a_lock_that_is_not_ours_stays(repo, monkeypatch, lock_is):
    repo.start()
    lock = repo.root / ".git/HEAD.lock"
    fault = Obstacle if "failed" in lock_is else Killed
    with monkeypatch.context() as patch, pytest.raises(fault):
        patch.setattr("perpetuum.ratchet.history.History.require_branch_of", Mock(side_effect=fault))
        repo.turn(":")
    lock.touch()
    if "older" in lock_is:
        os.utime(lock, (0, 0))
    meanwhile = (lambda _: lock.write_text("more")) if lock_is == "in use" else Mock()
    monkeypatch.setattr("perpetuum.ratchet.checkout.time", Mock(sleep=meanwhile))
    repo.turn(":")
    assert lock.exists()


def test_no_lock_is_removed_while_a_git_runs(repo):
    repo.start()
    repo.sh("touch .git/perpetuum/main/ratchet/busy .git/HEAD.lock")
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=repo.root, stdin=subprocess.PIPE):
        repo.turn(":")
    assert (repo.root / ".git/HEAD.lock").exists()
