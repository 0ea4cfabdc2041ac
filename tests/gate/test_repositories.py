"""Repositories as they really are, through the whole engine. tests/ratchet has the finer points."""

import pytest

CHECK = ("! grep -q bad a",)
KINDS = {
    "no commit yet": "rm -rf .git; git init -q",
    "a submodule": "git clone -q . ../lib; git submodule -q add ../lib lib; git commit -qm Lib",
    "sparse": "mkdir far; touch far/f; git add far; git commit -qm Far; git sparse-checkout set near",
    "text=auto": "echo '* text=auto' > .gitattributes; printf 'a\\r\\n' > a; git add -A; git commit -qm Ends",
    "filters": "git config filter.up.clean 'tr A-Z a-z'; git config filter.up.smudge 'tr a-z A-Z';"
    "echo 'a filter=up' > .git/info/attributes; rm a; git checkout -q a",
    "settings": "git config status.showUntrackedFiles no; git config color.ui always; git config diff.noprefix true;"
    "git config commit.verbose true; git config core.autocrlf true; git config core.safecrlf true",
    "detached": "git checkout -q --detach",
}


def sets_aside_then_keeps(shop):
    shop.begin(check=CHECK)
    before = shop.read("a"), shop.status()
    assert shop.attempt("echo bad > a; rm b").outcome == "set_aside"
    assert (shop.read("a"), shop.status()) == before
    names = ["-rf", "new\nline", "a b", "*", ":(top)", "数"]
    shop.keeps(dict.fromkeys(names, "x"), claim=True)
    assert (sorted(shop.committed()), shop.status(), shop.state.reason) == (sorted(names), before[1], "completed")


@pytest.mark.parametrize("kind", KINDS)
def test_it_works_in(shop, kind):
    shop.sh(KINDS[kind])
    sets_aside_then_keeps(shop)


def test_it_works_in_a_linked_worktree(shop):
    shop.sh("git worktree add -q ../linked")
    shop.root = shop.root.with_name("linked")
    sets_aside_then_keeps(shop)
    assert shop.sh("git log --format=%s main") == "First"


@pytest.mark.parametrize(
    "moves",
    [
        "echo x > a; git commit -qam Own",
        "echo x > a; git commit -q --amend -m Amended a",
        "git reset -q --hard HEAD~; echo p > p; echo x > a",
        "git stash -qu; echo x > a",
        "git clean -qfdx; echo x > a",
    ],
)
def test_the_agents_own_git_needs_no_pause(shop, moves):
    shop.commit({"p": "p\n"})
    shop.write({"notes": "mine"})
    shop.begin(check=CHECK)
    shop.keeps(moves)
    assert (shop.subjects(), shop.committed()) == (["Work", "Project", "First"], ["a"])
    assert (shop.status(), shop.read("notes")) == ("?? notes", b"mine")


@pytest.mark.parametrize(
    ("moves", "changed"),
    [("git mv a moved", ["a", "moved"]), ("rm a", ["a"]), ("mv notes moved", ["moved", "notes"])],
)
def test_a_file_with_the_owners_edits_can_be_moved_or_deleted_after_their_own_commit(shop, moves, changed):
    shop.write({"a": "my edit\n", "notes": "my notes\n"})
    shop.begin()
    kept, (name,) = shop.keeps(moves), set(changed) - {"moved"}
    assert sorted(shop.committed()) == changed
    assert shop.committed(kept.owner_commit) == [name]
    assert shop.sh(f"git show {kept.owner_commit}:{name}").startswith("my ")
    assert not (shop.root / name).exists()


def test_a_committed_key_is_no_new_secret_when_its_folder_moves(shop):
    shop.commit({"old/.env": "A=1\n", "old/.env.test": "A=1\n"})
    shop.begin(check=CHECK)
    shop.keeps("git mv old new; echo B=secret >> new/.env.test")
    assert shop.sh("git ls-files old new") == "new/.env"


CONFLICT = "git switch -qc side; echo 1 > c; git commit -qam 1; git switch -q main; echo 2 > c; git commit -qam 2"


@pytest.mark.parametrize(
    ("trouble", "cause", "cure"),
    [
        ("git switch -qc other", "git switch main", "git switch -q main"),
        (f"{CONFLICT}; git merge side || true; echo x > a", "merge", "git merge --abort"),
        ("touch .git/index.lock", "index.lock", "rm .git/index.lock"),
        ("git config commit.gpgSign true; git config gpg.program false", "signing", "git config commit.gpgSign false"),
    ],
    ids=["branch", "merge", "lock", "signing"],
)
def test_a_pause_names_the_cause_and_the_work_is_kept_after_the_cure(shop, trouble, cause, cure):
    shop.begin(check=CHECK)
    assert shop.attempt(f"{trouble}; echo x > a") is None
    assert (shop.state.phase, shop.state.iterations) == ("paused", 0)
    assert cause in shop.state.why
    assert "perpetuum resume" in shop.state.why
    shop.sh(cure)
    assert shop.resume()
    assert (shop.state.iterations, shop.subjects()[0], shop.committed(), shop.status()) == (1, "Work", ["a"], "")


def test_a_hooks_refusal_is_a_failed_check(shop):
    shop.hook("pre-commit", "! grep -q TODO a || { echo 'no TODOs'; exit 1; }")
    shop.begin(repairs=1)
    assert shop.attempt("echo TODO > a").outcome == "repair"
    assert "no TODOs" in shop.brief
    shop.keeps("echo done > a")


def test_what_a_hook_rewrites_has_to_pass_the_gate(shop):
    shop.hook("pre-commit", "tr A-Z a-z < a > .git/neat; cp .git/neat a; git add a")
    shop.begin(check=CHECK)
    shop.refuses("echo BAD > a", "now fails")
    shop.keeps("echo GOOD > a")
    assert (shop.sh("git show HEAD:a"), shop.status()) == ("good", "")


def test_a_failed_attempt_that_was_published_goes_to_the_owner(shop):
    shop.begin(check=CHECK)
    assert shop.attempt("echo bad > a; git commit -qam Own; git tag v1") is None
    assert (shop.state.pause_cause, shop.subjects()[0]) == ("disputed", "Own")
