import pytest

from perpetuum.ratchet.combine import combine

LINES = "printf '%s\\n' 1 2 3 4 5 6 7 8 9 > lines; echo log > news; echo 'news merge=union' > .gitattributes"


@pytest.fixture
def merged(repo):
    def of(ours, theirs):
        repo.start(f"{LINES}; git add -A; git commit -qm Base")
        base, sides = repo.sh("git rev-parse HEAD"), []
        for script in (ours, theirs):
            sides.append(repo.sh(f"{script}; git add -A; git commit -qm Side; git rev-parse HEAD"))
            repo.sh(f"git reset -q --hard {base}")
        before = repo.files()
        result = combine(repo.checkout.objects, base, *sides)
        assert (repo.files(), repo.status()) == (before, "")
        names = repo.sh(f"git ls-tree -r --name-only {result.tree}").split()
        return {name: repo.sh(f"git show {result.tree}:{name}") for name in names}, result.conflicts

    return of


def test_an_edit_follows_a_rename(merged):
    files, conflicts = merged("git mv lines moved", "echo 10 >> lines")
    assert (files["moved"].split()[-1], "lines" in files, conflicts) == ("10", False, ())


def test_a_merge_driver_is_honoured(merged):
    files, conflicts = merged("echo ours >> news", "echo theirs >> news")
    assert (files["news"].split(), conflicts) == (["log", "ours", "theirs"], ())


def test_a_conflict_has_both_sides_and_the_rest_is_merged(merged):
    files, conflicts = merged("echo ours > a; echo new > d", "echo theirs > a; rm b")
    assert conflicts == ("a",)
    assert [line.split()[0] for line in files["a"].splitlines()] == ["<<<<<<<", "ours", "=======", "theirs", ">>>>>>>"]
    assert (files["d"], "b" in files, files["c"]) == ("new", False, "c")


@pytest.mark.parametrize("sides", [("rm a", "echo edited > a"), ("echo edited > a", "rm a")])
def test_a_file_that_one_side_deleted_stays_as_the_other_edited_it(merged, sides):
    files, conflicts = merged(*sides)
    assert (files["a"], conflicts) == ("edited", ("a",))


def test_a_file_against_a_folder_loses_neither(merged):
    files, conflicts = merged("mkdir d; echo inside > d/x", "echo plain > d")
    assert conflicts and {"inside", "plain"} <= set(files.values())


def test_a_binary_file_in_conflict_stays(merged):
    files, conflicts = merged("printf 'o\\0' > a", "printf 't\\0' > a")
    assert (files["a"], conflicts) == ("o\0", ("a",))
