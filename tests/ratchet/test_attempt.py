import pytest

from perpetuum.core.errors import Obstacle
from perpetuum.ratchet.exclusions import DRAFT_NAME
from perpetuum.workspace.ignored import ignored_fingerprints

OWNERS_WORK = "echo staged > b; git add b; echo unstaged > b; echo mine > notes; rm c"


def paths(attempt):
    return [change.path for change in attempt.changes]


def test_an_idle_agent_changes_nothing_on_a_dirty_tree(repo):
    repo.start(OWNERS_WORK)
    assert repo.turn("touch a").changes == ()
    assert "attempts" not in repo.sh("git for-each-ref")


@pytest.mark.parametrize(
    "moves",
    [
        "echo new > a; git add -A; git commit -qm Mine",
        "echo new > a; git commit -qa --amend -m Mine",
        "git reset -q --hard HEAD~; echo new > a",
        "git stash -qu; echo new > a",
        "git reset -q --hard; git clean -qfdx; echo new > a",
        "git update-index --assume-unchanged a; echo new > a",
        "git update-index --skip-worktree a; echo new > a",
        "echo a >> .git/info/exclude; git rm -q --cached a; echo new > a",
    ],
)
def test_whatever_the_agent_does_with_git_the_owners_work_stays(repo, moves):
    repo.start(f"git commit -q --allow-empty -m Second; {OWNERS_WORK}")
    before = repo.status()
    attempt = repo.turn(moves)
    assert paths(attempt) == ["a"]
    assert repo.subjects() == ["Second", "First"]
    repo.keep(attempt)
    assert repo.committed() == ["a"]
    assert (repo.status(), repo.sh("git show :b"), repo.read("b")) == (before, "staged", b"unstaged\n")


def test_folded_commits_give_their_messages_and_stay_reachable(repo):
    repo.start()
    attempt = repo.turn("echo 1 > a; git commit -qam One; echo 2 > a; git commit -qam Two -m Why")
    assert attempt.messages == ("One", "Two\n\nWhy")
    assert "Two" in repo.sh("git log --format=%s --glob=refs/perpetuum")


@pytest.mark.parametrize(
    ("publish", "holder"),
    [("git tag v1", "v1"), ("git branch side", "side"), ("git push -q origin main", "origin/main")],
)
def test_a_published_commit_is_never_rewritten(repo, publish, holder):
    repo.start("git init -q --bare ../remote; git remote add origin ../remote")
    attempt = repo.turn(f"echo 1 > a; git commit -qam Out; {publish}; echo 2 > b; git commit -qam Private")
    assert (attempt.held_by, paths(attempt)) == (holder, ["a", "b"])
    assert repo.keep(attempt).owner_commit is None
    assert (repo.subjects(), repo.status()) == (["Work", "Out", "First"], "")


def test_a_published_commit_that_failed_the_gate_is_undone_by_the_next_kept_one(repo):
    repo.start()
    repo.set_aside(repo.turn("echo bad > a; git commit -qam Bad; git tag v1"))
    assert repo.keep(repo.turn("echo good > b")).owner_commit is None
    assert (repo.sh("git show HEAD:a"), repo.status()) == ("a", "")


def test_a_jump_to_another_branchs_history_does_not_cost_the_owners_commits(repo):
    repo.start(
        "git switch -qc side; git commit -q --allow-empty -m Side; git switch -q main; echo 1 >a; git commit -qam Mine"
    )
    assert repo.turn("git reset -q --hard side").held_by is None
    assert repo.subjects() == ["Mine", "First"]


@pytest.mark.parametrize(
    ("moves", "cure"),
    [
        ("git switch -qc other", "git switch main"),
        ("git switch -q --detach", "git switch main"),
        ("git merge side || true", "git merge --abort"),
        ("git rebase side || true", "git rebase --abort"),
        ("git cherry-pick -n side || true", "conflicts in a"),
    ],
)
def test_a_change_of_branch_or_a_merge_is_an_obstacle(repo, moves, cure):
    repo.start("git switch -qc side; echo 1 > a; git commit -qam Side; git switch -q -; echo 2 > a; git commit -qam M")
    with pytest.raises(Obstacle, match=cure):
        repo.turn(moves)


def test_ignored_files_stay_out_when_the_rules_are_emptied(repo):
    repo.start(
        "printf 'data/\\n*.log\\n' > .gitignore; git add -A; git commit -qm I; mkdir data src; touch data/x src/1.log"
    )
    repo.check(repo.turn(":"), "touch later.log")
    attempt = repo.turn(": > .gitignore; touch src/new.py; git add -A; git commit -qm All")
    assert paths(attempt) == [".gitignore", "src/new.py"]
    repo.set_aside(attempt)
    assert repo.sh("ls data/x src/* later.log").split() == ["data/x", "later.log", "src/1.log"]


def test_the_owner_is_told_of_files_that_the_attempts_own_rules_hide(repo):
    repo.start("echo '*.log' > .gitignore; touch old.log")
    attempt = repo.turn("touch conftest.py; echo conftest.py >> .gitignore")
    assert attempt.notes[0].endswith("not committed: conftest.py.")


def test_secrets_huge_files_and_nested_repositories_are_left_alone(repo):
    repo.start()
    attempt = repo.turn(
        "echo K=1 > .env; echo K= > .env.example; mkdir -p .perpetuum p/__pycache__;"
        "touch .perpetuum/x p/__pycache__/x;"
        "printf -- '-----BEGIN RSA PRIVATE KEY-----\\nAAAAAAAAAAAAAAAAAAAAAAAA\\n' > deploy;"
        "echo 'HEADER = \"-----BEGIN RSA PRIVATE KEY-----\"' > keys.py; git add -A; git commit -qm All;"
        "dd if=/dev/null of=big bs=1048576 seek=51; git init -q nested"
    )
    assert paths(attempt) == [".env.example", "keys.py"]
    assert all(name in " ".join(attempt.notes) for name in (".env", "deploy", "big", "nested/"))
    repo.set_aside(repo.check(attempt))
    assert repo.sh("ls -d .env big deploy nested").split() == [".env", "big", "deploy", "nested"]
    assert repo.turn(":").notes == ()
    assert paths(repo.turn("echo small > big")) == ["big"]


def test_what_checks_leave_is_never_progress(repo):
    repo.start()
    attempt = repo.turn("echo 1 > a")
    checked = repo.check(attempt, "echo 1 > coverage.xml; echo spoiled > b")
    assert (checked.tree, repo.read("b"), len(checked.notes)) == (attempt.tree, b"b\n", 2)
    repo.keep(checked)
    assert repo.committed() == ["a"]
    assert repo.pinned(b"spoiled\n")
    assert repo.turn("echo 2 > coverage.xml").changes == ()


def test_a_check_that_reformats_the_attempt_gives_a_new_tree(repo):
    repo.start()
    attempt = repo.turn("echo ugly > a")
    checked = repo.check(attempt, "echo neat > a")
    assert checked.tree != attempt.tree
    repo.keep(checked)
    assert repo.sh("git show HEAD:a") == "neat"


def test_an_edit_of_the_same_size_in_the_same_second_is_seen(repo):
    repo.start()
    for digit in "12345":
        repo.keep(repo.check(repo.turn(f"echo {digit} > a")))
        assert repo.sh("git show HEAD:a") == digit


def test_fingerprints_see_files_that_no_snapshot_holds(repo):
    repo.start("echo '*.cfg' > .gitignore; mkdir -p t/__pycache__; touch t/x.cfg t/__pycache__/x.pyc t/seen other.cfg")

    def prints():
        return ignored_fingerprints(repo.checkout, lambda path: path.startswith("t/"))

    first = prints()
    repo.check(repo.turn("chmod +x t/x.cfg"), "touch t/leftover")
    second = prints()
    repo.turn("echo 1 > t/x.cfg")
    assert list(first) == list(second) == ["t/x.cfg"]
    assert first != second != prints()


def test_the_owner_is_told_of_work_that_was_wiped_and_put_back(repo):
    repo.start("echo mine > notes")
    assert "wiped your uncommitted work in notes" in repo.turn("git clean -qf").notes[0]


def test_what_is_left_out_is_told_once(repo):
    repo.start()
    assert [len(repo.turn("echo K=1 > .env").notes) for _ in range(2)] == [1, 0]


def test_a_published_commit_that_was_set_aside_is_not_the_owners_work(repo):
    repo.start()
    repo.set_aside(repo.turn("echo bad > a; git commit -qam Bad; git tag v1"))
    attempt = repo.turn("echo bad > a")
    assert (paths(attempt), attempt.notes) == (["a"], ())


def test_a_half_restored_file_is_no_part_of_an_attempt(repo):
    repo.start()
    assert paths(repo.turn(f"mkdir d; touch d/f d/{DRAFT_NAME}")) == ["d/f"]
