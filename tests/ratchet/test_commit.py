import pytest

from perpetuum.core.errors import Obstacle
from perpetuum.ratchet.commit import CommitRefused, Rewritten, recover_keep


def test_kept_iterations_are_one_commit_each_and_leave_no_refs(repo):
    repo.start()
    for number in range(3):
        repo.keep(repo.check(repo.turn(f"echo {number} > new{number}")), f"# {number} $(touch x) 日本")
    assert repo.subjects() == [f"# {number} $(touch x) 日本" for number in (2, 1, 0)] + ["First"]
    assert repo.status() == ""
    assert repo.sh("git for-each-ref --format='%(refname)' refs/perpetuum") == "refs/perpetuum/main/position"
    repo.sh("git fsck --strict")


def test_the_owners_version_is_committed_first_and_the_staged_one_is_pinned(repo):
    repo.start("echo staged > a; git add a; echo mine > a; echo other > b; echo x > later; git add -N later")
    kept = repo.keep(repo.turn("echo agent >> a"))
    assert (kept.owner_paths, repo.committed(kept.owner_commit)) == (("a",), ["a"])
    assert repo.sh(f"git show {kept.owner_commit}:a") == "mine"
    assert "Perpetuum-Iteration" not in repo.sh("git log -1 HEAD~")
    assert repo.status() == " M b\n A later"
    repo.keep(repo.turn("echo 1 > c"))
    repo.keep(repo.turn("echo 2 > c"))
    assert repo.pinned(b"staged\n")


def test_a_refusal_takes_the_owners_commit_back(repo):
    repo.hook("pre-commit", "printf 'lint failed \\377'; exit 3")
    repo.start("echo mine > a")
    with pytest.raises(CommitRefused, match="lint failed"):
        repo.keep(repo.turn("echo agent >> a"))
    assert (repo.subjects(), repo.status()) == (["First"], " M a")


@pytest.mark.parametrize(
    "hook",
    [
        "echo neat > a; git add a",
        "grep -q neat a || { echo neat > a; exit 1; }",
        "git update-index --cacheinfo 100644,$(echo neat | git hash-object -w --stdin),a",
    ],
)
def test_what_a_hook_rewrites_is_gated_again(repo, hook):
    repo.hook("pre-commit", hook)
    repo.start()
    with pytest.raises(Rewritten):
        repo.keep(repo.turn("echo ugly > a"))
    assert (repo.subjects(), repo.read("a")) == (["First"], b"neat\n")
    repo.keep(repo.turn(":"))
    assert (repo.sh("git show HEAD:a"), repo.status()) == ("neat", "")


def test_a_hook_cannot_sweep_the_owners_files_into_the_commit(repo):
    repo.hook("pre-commit", "git add -A")
    repo.start("echo mine > b")
    with pytest.raises(Obstacle, match="not part of the attempt: b"):
        repo.keep(repo.turn("echo 1 > a"))
    assert repo.subjects() == ["First"]


def test_a_hook_that_hangs_is_a_refusal(repo):
    repo.hook("pre-commit", "sleep 600")
    repo.start()
    with pytest.raises(CommitRefused, match="ran over"):
        repo.keep(repo.turn("echo 1 > a"), timeout=0.3)
    assert repo.sh("find .git -name '*.lock'") == ""


def test_a_hook_that_hangs_after_the_commit_does_not_undo_it(repo):
    repo.hook("post-commit", "sleep 600")
    repo.start()
    repo.keep(repo.turn("echo 1 > a"), timeout=1)
    assert (repo.subjects(), repo.status()) == (["Work", "First"], "")


@pytest.mark.parametrize("owners", [":", "echo mine > a"])
def test_failing_signing_is_an_obstacle(repo, owners):
    repo.hook("pre-commit", "true")
    repo.start(f"git config commit.gpgsign true; git config gpg.program false; {owners}")
    with pytest.raises(Obstacle, match="sign"):
        repo.keep(repo.turn("echo 1 >> a"))
    assert repo.subjects() == ["First"]


def test_both_commits_are_signed(repo):
    repo.start(
        "ssh-keygen -q -t ed25519 -N '' -f ../key; git config gpg.format ssh; git config user.signingKey ../key;"
        "git config commit.gpgsign true; git config log.showSignature true; echo mine > a"
    )
    kept = repo.keep(repo.turn("echo 1 >> a"))
    assert all("gpgsig" in repo.sh(f"git cat-file commit {commit}") for commit in (kept.commit, kept.owner_commit))


def test_an_editors_lock_is_an_obstacle_and_is_not_removed(repo):
    repo.start()
    attempt = repo.turn("echo 1 > a; touch .git/index.lock")
    with pytest.raises(Obstacle, match=r"index\.lock"):
        repo.keep(attempt)
    assert recover_keep(repo.checkout, repo.position, attempt.tree, 1) is None
    repo.sh("rm .git/index.lock")
    assert repo.subjects() == ["First"]


def test_a_lock_taken_during_the_commit_leaves_a_job_that_recovery_finishes(repo):
    repo.hook("post-commit", "touch .git/index.lock")
    repo.start()
    attempt = repo.turn("echo 1 > a")
    with pytest.raises(Obstacle, match=r"index\.lock"):
        repo.keep(attempt)
    repo.sh("rm .git/index.lock")
    assert recover_keep(repo.checkout, repo.position, attempt.tree, 1).commit == repo.sh("git rev-parse HEAD")
    assert repo.status() == ""


def test_a_commit_made_during_the_checks_is_not_reverted(repo):
    repo.start()
    attempt = repo.turn("echo 1 > a")
    repo.sh("echo mine > b; git commit -qm Mine b")
    with pytest.raises(Obstacle, match="while the checks ran"):
        repo.keep(attempt)
    assert repo.subjects() == ["Mine", "First"]


@pytest.mark.parametrize(
    ("owner", "agent"),
    [("echo mine > x", "rm x; mkdir x; echo 1 > x/f"), ("mkdir x; echo mine > x/f", "rm -r x; echo 1 > x")],
)
def test_the_owners_file_and_the_agents_folder_can_swap_places(repo, owner, agent):
    repo.start(owner)
    before = repo.files()
    repo.set_aside(repo.turn(agent))
    assert repo.files() == before
    kept = repo.keep(repo.turn(agent))
    assert (repo.sh(f"git show HEAD~:{kept.owner_paths[0]}"), repo.status()) == ("mine", "")
