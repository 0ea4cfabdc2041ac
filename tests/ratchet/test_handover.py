import pytest

from perpetuum.core.errors import Obstacle
from perpetuum.ratchet.attempt import collect
from perpetuum.ratchet.handover import take_hold


def pause(repo, agent, owner):
    repo.sh(agent)
    released = collect(repo.checkout, repo.position, "1")
    repo.sh(f"{owner}; git gc -q --prune=now")
    hold = take_hold(repo.open(), released.position, released.tree)
    repo.position = hold.position
    return hold


def test_a_quiet_pause_changes_nothing(repo):
    repo.start("echo mine > b")
    before = repo.position
    hold = pause(repo, "echo 1 > a; git commit -qam Half", ":")
    assert (hold.position, hold.owner_changed, hold.pending) == (before, False, ("a",))


@pytest.mark.parametrize(
    "owner",
    [
        "echo mine > b",
        "echo mine > b; git add b",
        "echo mine > b; git commit -qm Mine b",
        "echo mine > b; git commit -q --amend -m Amended b",
    ],
)
def test_what_changes_during_a_pause_is_the_owners(repo, owner):
    repo.start()
    hold = pause(repo, "echo 1 > a", owner)
    history, staged = repo.subjects(), repo.sh("git show :b")
    assert (hold.owner_changed, hold.pending) == (True, ("a",))
    repo.set_aside(repo.turn("echo 2 > c"))
    assert (repo.read("a"), repo.read("b")) == (b"a\n", b"mine\n")
    assert (repo.subjects(), repo.sh("git show :b")) == (history, staged)


@pytest.mark.parametrize("owner", ["echo mine > a", "git commit -qam Mine", "git checkout -q a"])
def test_the_owner_can_take_over_a_file_of_the_attempt(repo, owner):
    repo.start()
    assert pause(repo, "echo 1 > a", owner).pending == ()
    assert repo.turn(":").changes == ()


def test_a_file_that_the_owner_starts_to_track_enters_the_snapshots(repo):
    repo.start("echo '*.cfg' > .gitignore; echo 1 > x.cfg")
    pause(repo, ":", "git add -f x.cfg; git commit -qm Track")
    assert [change.path for change in repo.turn("echo 2 > x.cfg").changes] == ["x.cfg"]


def test_after_a_crash_commits_are_adopted_and_the_rest_is_pending(repo):
    repo.start("echo mine > c")
    repo.sh("echo 1 > a; git commit -qm Found a; echo unknown > b; git add b")
    hold = take_hold(repo.open(), repo.position, None)
    assert (hold.owner_changed, hold.pending, repo.pinned(b"unknown\n")) == (True, ("b",), True)
    repo.position = hold.position
    repo.keep(repo.turn(":"))
    assert (repo.subjects(), repo.committed(), repo.status()) == (["Work", "Found", "First"], ["b"], " M c")


def test_another_branch_is_an_obstacle(repo):
    repo.start()
    with pytest.raises(Obstacle, match="git switch main"):
        pause(repo, ":", "git switch -qc other")


def test_a_pause_does_not_turn_a_hidden_deletion_into_a_sparse_checkout(repo):
    repo.start()
    pause(repo, "git update-index --skip-worktree a; rm a", ":")
    assert [change.deleted for change in repo.turn(":").changes] == [True]


def test_after_a_crash_what_is_staged_outside_the_attempt_stays_staged(repo):
    repo.start()
    repo.sh("echo staged > a; git add a; echo a > a; echo unknown > b; git add b")
    repo.position = take_hold(repo.open(), repo.position, None).position
    repo.turn(":")
    assert repo.sh("git show :a :b") == "staged\nb"
