import pytest

from perpetuum.core.errors import Obstacle, Refused
from perpetuum.ratchet.repository import branch_from, drop_attempts, show_attempt
from perpetuum.ratchet.set_aside import recover_set_aside

CRLF = "printf 'x\\r\\ny\\r\\n' > a"
LOSSY = "git config filter.strip.clean 'sed /^out/d'; echo 'a filter=strip' > .gitattributes"
COMMIT = "git add -A; git commit -qm Setup"


@pytest.mark.parametrize(
    ("setup", "moves"),
    [
        (":", "echo 1 > a; rm b; mkdir -p d/e; touch d/e/f; git add -N d; chmod +x c"),
        ("echo staged > a; git add a; echo mine > a; echo x > notes", "echo 1 >> a; echo 1 >> notes; git add -A"),
        (f"echo '* text=auto' > .gitattributes; {CRLF}; {COMMIT}", "echo 1 > a"),
        (f"echo '* text=auto' > .gitattributes; {CRLF}; {COMMIT}", "printf 'x\\ny\\n' > a"),
        (f"echo '* text eol=crlf' > .gitattributes; {COMMIT}", "rm a"),
        (f"git config core.autocrlf input; {CRLF}; {COMMIT}; git config core.safecrlf true", "rm a"),
        ("git config core.autocrlf true", "echo 1 > a"),
        (f"{LOSSY}; echo 'out 1' >> a; {COMMIT}", "echo 1 > a"),
        (f"{LOSSY}; echo 'out 1' >> a; {COMMIT}", "printf 'a\\nout 2\\n' > a"),
        (
            f"ln -s a link; chmod 755 b; chmod 600 c; {COMMIT}",
            "rm link a; echo 1 > link; ln -s b a; chmod -x b; echo >c",
        ),
        (f"mkdir d; touch d/f; {COMMIT}", "rm -r d a; touch d; mkdir -p a/empty; touch a/f"),
        (f"mkdir d ../elsewhere; echo 1 > d/f; {COMMIT}", "rm -r d; ln -s ../elsewhere d"),
        (f"mkdir -p d/e; touch d/e/f; {COMMIT}", "rm -r d"),
        (":", "echo hidden > .gitignore; echo cheat > hidden"),
        ("git update-index --skip-worktree a; echo local > a", "echo 1 >> a"),
    ],
)
def test_the_position_comes_back_byte_for_byte(repo, setup, moves):
    repo.start(setup)
    before, staged = repo.files(), repo.sh("git ls-files -sv")
    repo.sh("git gc -q --prune=now")
    attempt = repo.check(repo.turn(moves))
    written = [content for _, content in repo.files().values() if isinstance(content, bytes)]
    repo.sh("git gc -q --prune=now")
    repo.set_aside(attempt)
    assert (repo.files(), repo.sh("git ls-files -sv")) == (before, staged)
    assert all(repo.pinned(content) for content in written)
    assert repo.turn(":").changes == ()


def test_bytes_of_a_kept_iteration_come_back_too(repo):
    repo.start("echo '* text=auto' > .gitattributes")
    repo.keep(repo.turn(CRLF))
    repo.set_aside(repo.turn("echo 1 > a"))
    assert repo.read("a") == b"x\r\ny\r\n"


def test_lfs_content_is_not_copied_into_git(repo):
    repo.start(
        "git config filter.lfs.clean 'tr a-z A-Z'; git config filter.lfs.smudge 'tr A-Z a-z';"
        f"echo 'big filter=lfs' > .gitattributes; echo payload > big; {COMMIT}"
    )
    repo.set_aside(repo.turn("echo other > big"))
    assert repo.read("big") == b"payload\n"
    assert not repo.pinned(b"payload\n")


def test_a_file_that_changed_since_the_snapshot_is_not_overwritten(repo):
    repo.start()
    attempt = repo.turn("echo 1 > a; echo 1 > b")
    repo.sh("echo mine > a")
    with pytest.raises(Obstacle, match="a changed"):
        repo.set_aside(attempt)
    assert (repo.read("a"), repo.read("b")) == (b"mine\n", b"1\n")
    recover_set_aside(repo.checkout, repo.position, attempt.tree, "1")
    assert (repo.read("a"), repo.read("b")) == (b"mine\n", b"b\n")


def test_a_file_outside_the_snapshot_is_not_overwritten(repo):
    repo.start()
    with pytest.raises(Obstacle, match="in the way of a"):
        repo.set_aside(repo.turn("rm a; mkdir a; echo K=1 > a/.env"))
    assert repo.read("a/.env") == b"K=1\n"


def test_an_attempt_goes_on_a_branch_without_the_owners_files(repo):
    repo.start("echo mine > b; echo mine > notes")
    repo.set_aside(repo.turn("echo tried > a; rm c"))
    repo.keep(repo.turn("echo 1 > d"))
    first, second = branch_from(repo.checkout, "1"), branch_from(repo.checkout, "1")
    assert (first, second) == ("perpetuum-main-attempt-1", "perpetuum-main-attempt-1.2")
    assert repo.committed(first) == ["a", "c"]
    assert repo.sh(f"git log -1 --format=%s {first}~") == "First"
    assert "+tried" in show_attempt(repo.root, "main", "1", 1000)
    drop_attempts(repo.checkout, ["1", "9"])
    for label in ("1", "2"):
        with pytest.raises(Refused, match="no set-aside attempt"):
            branch_from(repo.checkout, label)


def test_a_later_loop_of_the_same_name_drops_nothing(repo):
    repo.start("echo mine > b")
    repo.set_aside(repo.turn("echo tried > a"))
    repo.start("git checkout -q b")
    repo.iteration = 0
    repo.keep(repo.turn("echo 1 > a"))
    assert repo.pinned(b"tried\n")
    assert repo.pinned(b"mine\n")


def test_a_turn_that_changed_no_file_has_no_attempt_to_restore(repo):
    repo.start()
    repo.turn("git commit -q --allow-empty -m Nothing")
    with pytest.raises(Refused, match="no set-aside attempt"):
        branch_from(repo.checkout, "1")
