from concurrent.futures import ThreadPoolExecutor

import pytest

from perpetuum.core.errors import Refused
from perpetuum.ratchet import repository
from perpetuum.workspace import branches


def test_switching_creates_or_reuses_and_brings_uncommitted_work(repo):
    repo.sh("echo mine > a")
    for name in ("night", "night", "main"):
        branches.switch_to(repo.root, name)
        assert (repo.sh("git branch --show-current"), repo.status()) == (name, " M a")


@pytest.mark.parametrize("name", ["side", "two words", "--force", "@{-1}", ""])
def test_a_switch_that_cannot_be_made_loses_nothing(repo, name):
    repo.sh("git switch -qc side; echo 1 > a; git commit -qam Side; git switch -q main; echo mine > a")
    with pytest.raises(Refused):
        branches.switch_to(repo.root, name)
    assert (repo.sh("git branch --show-current"), repo.read("a")) == ("main", b"mine\n")


def test_twenty_worktrees_at_once(repo, tmp_path):
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda n: branches.add_worktree(repo.root, tmp_path / f"w{n}", f"loop/{n}"), range(20)))
    assert len(repo.sh("git worktree list").splitlines()) == 21


def test_a_worktree_and_its_branch_are_reused(repo, tmp_path):
    branches.add_worktree(repo.root, tmp_path / "w", "loop")
    repo.sh("cd ../w; echo work > a; git commit -qam Work")
    branches.add_worktree(repo.root, tmp_path / "w", "loop")
    repo.sh("rm -r ../w")
    branches.add_worktree(repo.root, tmp_path / "w", "loop")
    assert (tmp_path / "w/a").read_text() == "work\n"


def test_a_demo_repository_needs_no_identity(folder):
    folder.sh("rm ~/.gitconfig; echo 1 > a")
    repository.init_repository(folder.root)
    repository.commit_all(folder.root, "Start")
    assert repository.identity_problem(folder.root) is None
    assert folder.sh("git log --format=%an") == "perpetuum"
    assert "+1" in repository.show_commit(folder.root, "HEAD", 1000)
    assert repository.git_version()[0].isdigit()
    with pytest.raises(Refused):
        repository.show_commit(folder.root, "--output=x", 1000)
