"""The owner's edits and ignored files, in and between turns."""

import re

import pytest

from tests.owner.beside import CHECK, SHARED


def test_what_is_saved_while_the_baseline_is_measured_stays(shop, beside):
    beside.during("checks", "echo mine >> app.txt; echo new > notes.txt")
    shop.begin(check=(beside.check,))
    shop.refuses("echo bad > b.txt", "fails")
    shop.keeps("echo good > g.txt")
    assert (shop.read("app.txt"), shop.read("notes.txt")) == (b"app\nmine\n", b"new\n")
    assert shop.committed() == ["g.txt"]


@pytest.mark.parametrize("phase, line", [("checks", "good"), ("checks", "bad"), ("hook", "good")])
def test_what_is_saved_at_the_gate_stays_and_is_not_committed(shop, beside, phase, line):
    shop.begin(check=(beside.check,))
    beside.during(phase, "echo mine >> shared.txt; echo new > notes.txt")
    assert shop.attempt(f"echo {line} >> app.txt").files == ("app.txt",)
    shop.refuses("echo bad > b.txt", "fails")
    assert shop.status().splitlines() == [" M shared.txt", "?? notes.txt"]
    assert shop.read("shared.txt").decode() == f"{SHARED}mine\n"


def test_what_a_check_does_in_a_clean_copy_too_is_put_back_and_shown_only_once(shop, beside):
    runs = beside.outside / "runs"
    shop.begin(check=(f"echo run >> {beside.quoted}/runs; if [ -e one ]; then echo stamp > app.txt; fi",))
    shop.keeps("touch one")
    assert (shop.read("app.txt"), shop.committed()) == (b"app\n", ["one"])
    runs.write_text("")
    shop.keeps("touch two")
    assert (shop.read("app.txt"), runs.read_text()) == (b"app\n", "run\n")
    shop.sh("cd pkg; " + re.search(r"To undo that: (git .*)", beside.told)[1])
    assert shop.read("app.txt") == b"stamp\n"


def test_a_quiet_iteration_runs_each_check_once(shop, beside):
    shop.begin(check=(f"echo run >> {beside.quoted}/runs",))
    (beside.outside / "runs").unlink()
    shop.keeps("touch one")
    assert (beside.outside / "runs").read_text() == "run\n"


def test_with_no_clean_copy_no_check_runs_elsewhere_and_nothing_unproven_is_undone(shop, beside):
    shop.begin(check=(f"pwd >> {beside.quoted}/places; {beside.check}",), no_clean_copy=True)
    beside.during("checks", "echo mine >> shared.txt")
    shop.keeps("echo good >> app.txt")
    assert set((beside.outside / "places").read_text().splitlines()) == {str(shop.root)}
    assert shop.status() == " M shared.txt"


@pytest.mark.parametrize("move", ["mv pkg lib", "git mv pkg lib", "mkdir deep; mv pkg deep/lib"])
def test_an_ignored_file_moves_back_with_its_folder(shop, beside, move):
    shop.write({"pkg/local.cfg": "password\n"})
    shop.begin(check=(CHECK,))
    shop.refuses(f"{move}; echo bad >> app.txt", "fails")
    assert [path.relative_to(shop.root).as_posix() for path in shop.root.rglob("local.cfg")] == ["pkg/local.cfg"]
    assert shop.read("pkg/local.cfg") == b"password\n"
    assert not shop.pinned(b"password\n")


def test_an_ignored_file_that_moved_is_never_committed(shop, beside):
    shop.write({"pkg/local.cfg": "password\n"})
    shop.begin(check=(CHECK,))
    shop.keeps("mv pkg lib; git add -A; git commit -qnm Move")
    shop.keeps("echo more >> lib/local.cfg; echo good >> app.txt")
    shop.refuses("echo bad >> app.txt", "fails")
    assert "local.cfg" not in shop.sh("git log --name-only main")
    assert shop.read("lib/local.cfg") == b"password\nmore\n"


@pytest.mark.parametrize("away", ["wait", "pause"])
def test_the_owners_line_does_not_launder_the_agents(shop, beside, away):
    shop.begin(check=(CHECK,))
    shop.agent("{ echo bad; cat shared.txt; } > new; mv new shared.txt")
    if away == "wait":
        shop.wait_out_a_limit(lambda: shop.sh("echo mine >> shared.txt"))
    else:
        shop.pause()
        shop.sh("echo mine >> shared.txt")
        shop.resume()
    assert shop.attempt(claim=True).outcome == "set_aside"
    assert shop.read("shared.txt").decode() == f"{SHARED}mine\n"


@pytest.mark.parametrize("file", ["app.txt", "moved.txt"])
def test_lines_that_cannot_be_told_apart_are_gated_and_not_undone(shop, beside, file):
    shop.begin(check=(CHECK,))
    shop.agent("printf 'bad\\ntwo\\nthree\\n' > app.txt")
    shop.wait_out_a_limit(lambda: shop.sh("printf 'bad\\nmine\\nthree\\n' > app.txt"))
    assert shop.attempt(f"mv app.txt between; mv between {file}", claim=True) is None
    assert "app.txt may be yours" in shop.state.why
    assert shop.read(file) == b"bad\nmine\nthree\n"


def test_a_set_aside_names_the_files_and_the_way_back(shop, beside):
    shop.begin(check=(CHECK,))
    shop.refuses("echo bad >> app.txt; echo mine > notes.txt", "fails")
    assert "(perpetuum restore 1)  took back: app.txt, notes.txt" in beside.told


@pytest.mark.parametrize("tracked", [True, False], ids=["submodule", "plain"])
def test_an_edit_in_a_nested_repository_is_named_to_both_each_time(shop, beside, tracked):
    shop.sh("git init -q inner; cd inner; echo one > f; git add f; git commit -qm One")
    shop.sh("git add inner 2>/dev/null; git commit -qm Inner" if tracked else ":")
    shop.begin(check=(CHECK,))
    for told in (1, 2):
        assert shop.attempt("echo more >> inner/f").outcome == "unchanged"
        assert beside.told.count(" inner. That is neither committed nor undone") == told
        assert "inner" in shop.brief
    shop.keeps("echo good >> app.txt")
    assert beside.told.count("neither committed nor undone") == 2
    assert "inner" not in shop.brief


def test_what_a_check_writes_is_not_taken_for_the_owners_because_it_fails_early_in_the_copy(shop, beside):
    shop.write({".git/only-here": "data"})
    shop.begin(check=("cp .git/only-here output.log && echo '1 test failed'; false",))
    shop.keeps("echo good >> app.txt; echo more >> output.log")
    assert shop.committed() == ["app.txt"]
    assert shop.subjects()[:2] == ["Work", "Project"]


@pytest.mark.parametrize("edit", [":", "echo mine >> moved.txt"])
@pytest.mark.parametrize("file", ["shared.txt", "new.txt"])
def test_moving_a_file_does_not_launder_the_agents_lines(shop, beside, file, edit):
    shop.begin(check=(CHECK,))
    shop.write({file: f"bad\n{SHARED}"})
    shop.wait_out_a_limit(lambda: shop.sh(f"mv {file} moved.txt; {edit}"))
    iteration = shop.attempt(claim=True)
    assert iteration.outcome == "set_aside" if iteration else "moved.txt may be yours" in shop.state.why
    assert shop.sh(f"git grep ^bad {shop.state.worker.position.tree} || true") == ""
    assert edit == ":" or shop.read("moved.txt").endswith(b"mine\n")


def test_a_claim_that_rests_on_an_edit_in_a_nested_repository_is_unverified(shop, beside):
    shop.sh("git init -q inner; cd inner; echo one > f; git add f; git commit -qm One")
    shop.begin(check=("test -e done",))
    edited = shop.attempt("touch done; echo more >> inner/f", claim=True)
    assert edited.confirmed and not edited.verified
    assert "inside inner, which no commit holds" in edited.notes[0]
    assert shop.attempt("git -C inner restore f", claim=True).verified


def test_checks_that_ran_while_the_attempt_was_stashed_run_again(shop, beside):
    stashed = beside.quoted + "/stashed"
    shop.begin(check=(f"{beside.check}; passed=$?; rm {stashed} && git stash pop; exit $passed",))
    beside.during("checks", f"git stash; touch {stashed}")
    shop.refuses("echo bad >> app.txt", "fails")


def test_a_save_that_a_failing_hook_wipes_can_be_brought_back(shop, beside):
    shop.begin()
    blob = "$(git hash-object shared.txt)"
    until_saved = f"for _ in $(seq 600); do git cat-file -e {blob} && break; sleep 0.1; done; sleep 0.5"
    shop.hook("pre-commit", f"echo mine >> shared.txt; {until_saved}; git show HEAD:shared.txt > shared.txt; false")
    shop.refuses("echo good >> app.txt", "hook")
    shop.sh(re.search(r"If that was your edit: (git .*)", beside.told)[1])
    assert shop.read("shared.txt").decode() == f"{SHARED}mine\n"


@pytest.mark.parametrize("formatter_first", [True, False])
def test_showing_what_a_formatter_did_needs_no_run_of_the_suite(shop, beside, formatter_first):
    checks = ("tr a-z A-Z < app.txt > .git/new; cat .git/new > app.txt", f"pwd >> {beside.quoted}/runs")
    shop.commit({"app.txt": "APP\n"})
    shop.begin(check=checks if formatter_first else checks[::-1])
    shop.keeps("echo one >> app.txt")
    (beside.outside / "runs").write_text("")
    shop.keeps("echo two >> app.txt")
    assert set((beside.outside / "runs").read_text().splitlines()) == {str(shop.root)}
    assert shop.sh("git show HEAD:app.txt") == "APP\nONE\nTWO"
