"""Repositories as they really are."""

import os

import pytest

from perpetuum.core.errors import Refused
from perpetuum.core.position import Position
from perpetuum.ratchet.attempt import collect

SUBMODULE = "git init -q ../lib; (cd ../lib; echo 1 > f; git add f; git commit -qm One);git submodule -q add ../lib lib"


def good_bad_good(repo):
    repo.keep(repo.check(repo.turn("echo 1 > a; git add a; git commit -qm Own")))
    before = repo.files()
    repo.set_aside(repo.check(repo.turn("echo bad > a; echo bad > z")))
    assert repo.files() == before
    repo.keep(repo.check(repo.turn("echo 2 > new")))
    assert repo.subjects()[:2] == ["Work", "Work"]
    assert (repo.committed("HEAD~"), repo.committed()) == (["a"], ["new"])


@pytest.mark.parametrize("init", ["git init -q", "git init -q --object-format=sha256"])
def test_no_commit_yet(folder, init):
    folder.start(f"{init}; echo mine > notes")
    good_bad_good(folder)
    assert (len(folder.subjects()), folder.status()) == (2, "?? notes")


def test_a_linked_worktree(repo):
    repo.sh("git worktree add -q ../linked")
    linked = type(repo)(repo.root.parent / "linked")
    linked.start()
    good_bad_good(linked)
    assert (linked.status(), repo.status(), repo.subjects()) == ("", "", ["First"])


@pytest.mark.parametrize(
    "setup",
    [
        "git switch -q --detach",
        "git pack-refs --all",
        "ln -sf refs/heads/main .git/HEAD",
        "git config core.splitIndex true; git update-index --split-index",
        "git config feature.manyFiles true; git config core.ignoreStat true; git status",
        "git config status.showUntrackedFiles no; git config color.ui always; git config diff.external false;"
        "git config status.showStash true; git config status.branch true; echo 1 > a; git stash -q;"
        "git config commit.cleanup strip; git config core.commentChar W; git config diff.renames copies;"
        "git config i18n.logOutputEncoding UTF-8; git config submodule.recurse true; git config core.abbrev 4",
    ],
)
def test_the_owners_settings(repo, setup):
    repo.start(setup)
    good_bad_good(repo)
    assert repo.status() == ""


def test_an_inherited_git_environment_is_ignored(repo, monkeypatch, tmp_path):
    repo.start()
    repo.sh("echo 1 > a")
    with monkeypatch.context() as patch:
        for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"):
            patch.setenv(name, str(tmp_path / "elsewhere"))
        repo.keep(collect(repo.checkout, repo.position, "1"))
    assert (repo.committed(), repo.status(), (tmp_path / "elsewhere").exists()) == (["a"], "", False)


@pytest.mark.parametrize("name", ["-rf", "*", ":(top)x", 'q"\\', "two\nlines", " é 日本 ", os.fsdecode(b"caf\xe9")])
def test_unusual_names(repo, name):
    try:
        (repo.root / name).write_bytes(b"mine\r\n")
    except OSError:
        pytest.skip("This file system does not allow the name.")
    repo.start("echo '* text=auto' > .git/info/attributes")
    (repo.root / name).write_bytes(b"bad")
    repo.set_aside(repo.turn(":"))
    assert repo.read(name) == b"mine\r\n"
    (repo.root / name).write_bytes(b"good\r\n")
    attempt = repo.turn(":")
    kept = repo.keep(attempt)
    assert (repo.committed(), repo.status()) == ([name], "")
    assert Position.model_validate_json(kept.position.model_dump_json()) == kept.position
    assert kept.owner_paths[0].encode() == attempt.changes[0].path.encode()


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout(repo, index):
    repo.start(
        f"mkdir in out; echo 1 | tee in/f out/f; git add -A; git commit -qm More; git sparse-checkout set {index} in"
    )
    good_bad_good(repo)
    repo.set_aside(repo.turn("mkdir out; echo bad > out/f"))
    assert not (repo.root / "out").exists()
    assert (repo.sh("git show HEAD:out/f"), repo.status(), repo.turn(":").changes) == ("1", "", ())


def test_a_submodules_pointer_is_restored_or_kept(repo):
    repo.start(f"{SUBMODULE}; git commit -qm Lib; git config diff.ignoreSubmodules all")
    move = "cd lib; echo 2 > f; git commit -qam Two"
    repo.set_aside(repo.turn(move))
    assert repo.read("lib/f") == b"1\n"
    assert "Two" in repo.sh("git -C lib log --format=%s --glob=refs/perpetuum")
    repo.keep(repo.turn(move))
    assert repo.sh("git rev-parse HEAD:lib") == repo.sh("git -C lib rev-parse HEAD")
    attempt = repo.turn("echo 3 > lib/f")
    assert attempt.changes == ()
    assert "submodule lib" in attempt.notes[0]


def test_a_new_submodule_is_committed(repo):
    repo.start()
    repo.keep(repo.check(repo.turn(SUBMODULE)))
    assert (repo.committed(), repo.status()) == ([".gitmodules", "lib"], "")


@pytest.mark.parametrize(
    ("setup", "cure"),
    [
        ("git config --global --unset user.email", "user.email"),
        ("git bisect start", "git bisect reset"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "git merge --abort"),
        ("echo 1 > a; git stash -q; echo 2 > a; git commit -qam Two; git stash pop || true", "conflicts in a"),
        ("git config core.bare true", "bare repository"),
    ],
)
def test_a_repository_that_is_not_ready_is_refused(repo, setup, cure):
    with pytest.raises(Refused, match=cure):
        repo.start(setup)


def test_a_damaged_private_index_is_rebuilt(repo):
    repo.start("echo mine > b")
    attempt = repo.turn("echo junk > .git/perpetuum/main/ratchet/index; echo 1 > a")
    assert [change.path for change in attempt.changes] == ["a"]


def test_a_diff_is_cut_at_the_limit(repo):
    repo.start("git config diff.external false")
    attempt = repo.turn("seq 200000 > a")
    patch = repo.checkout.patch(repo.position.tree, attempt.tree, 300)
    assert len(patch) == 300
    assert "-a\n+1\n" in patch
