"""Refactoring, moving and adding tests need no permission, and cost little."""

import pytest

from perpetuum.engine import control
from tests.verified.projects import PYTHON, RUST

TEST = "tests/test_calc.py"
FIX = PYTHON.edited(PYTHON.fix)
OWN = {"tests/test_own.py": "import calc\n\n\ndef test_own():\n    assert calc.double(1) == 2\n"}


def assert_verified(shop):
    assert (shop.state.verified, shop.state.questions) == (True, ()), (shop.state.why, shop.state.unverified_because)


def test_tests_may_be_refactored_moved_and_renamed(shop):
    shop.commit(PYTHON.files)
    shop.begin(check=(PYTHON.check,))
    shop.keeps(PYTHON.edited((TEST, "test_double", "test_twice")))
    shop.keeps(f"mkdir tests/unit; git mv {TEST} tests/unit/test_sums.py")
    rewritten = "from calc import *\n\n\ndef test_half():\n    assert half(5) == 2.5\n\n\n"
    shop.keeps({"tests/unit/test_sums.py": rewritten + "def test_twice():\n    assert double(0) == 0\n"})
    shop.refuses({"tests/unit/test_sums.py": rewritten}, "test_twice no longer runs")
    shop.keeps(FIX, claim=True)
    assert_verified(shop)
    assert shop.state.assurance.shown[:2] == (
        "1 of your tests went from red to green",
        "your 2 tests pass as you left them",
    )


def test_the_agents_own_tests_are_its_to_rewrite_and_remove(shop):
    shop.commit(PYTHON.files)
    shop.begin(check=(PYTHON.check,))
    shop.keeps(OWN | {TEST: PYTHON.files[TEST] + "\n\ndef test_beside():\n    assert calc.double(3) == 6\n"})
    shop.keeps({"tests/test_own.py": "def test_other():\n    assert len('ab') == 2\n"})
    shop.keeps({TEST: PYTHON.files[TEST]})
    shop.keeps("rm tests/test_own.py")
    shop.keeps(FIX, claim=True)
    assert_verified(shop)


@pytest.mark.parametrize("options", [{}, {"no_clean_copy": True}], ids=["with a copy", "without"])
def test_in_a_new_project_the_agent_writes_the_first_tests(shop, options):
    shop.commit({".gitignore": "__pycache__\n"})
    shop.begin(check=(PYTHON.check,), **options)
    shop.keeps({"calc.py": FIX["calc.py"], "pytest.ini": "[pytest]\n", **OWN})
    shop.keeps({"tests/test_own.py": PYTHON.files[TEST]}, claim=True)
    assert shop.state.questions == ()
    assert shop.state.verified == (not options), "Only a copy can show that the agent's own tests see anything"


def test_a_linter_may_want_the_tests_changed(shop):
    shop.commit(PYTHON.files | {TEST: "import os\n" + PYTHON.files[TEST]})
    shop.begin(check=(PYTHON.check, "ruff check --no-cache --select F ."))
    shop.keeps({TEST: PYTHON.files[TEST], **FIX}, claim=True)
    assert_verified(shop)


def test_only_the_checks_part_of_a_manifest_goes_back(shop):
    makefile = "NAME = a\n\nbuilt.txt:\n\techo $(NAME) > built.txt\n\ntest: built.txt\n\tgrep -q b built.txt\n"
    shop.commit({"Makefile": makefile, ".gitignore": "built.txt\n"})
    shop.begin(check=("rm -f built.txt; make test",))
    shop.keeps({"Makefile": makefile.replace("= a", "= b").replace("-q", "-qs")}, claim=True)
    assert_verified(shop)


def test_rust_tests_may_move_with_their_code_and_grow(shop, monkeypatch):
    RUST.set_up(shop, monkeypatch)
    shop.begin(check=(RUST.check,))
    source = RUST.edited(RUST.fix)["src/lib.rs"]
    more = source.replace(
        "    #[test]", '    #[test]\n    fn zero() { assert_eq!(double(0), 0, "}}"); }\n\n    #[test]', 1
    )
    shop.keeps({"src/lib.rs": more})
    shop.keeps({"src/lib.rs": "mod sums;\npub use sums::*;\n", "src/sums.rs": more}, claim=True)
    assert_verified(shop)


def test_what_each_kind_of_iteration_costs(shop, tmp_path):
    shop.commit(PYTHON.files)
    shop.begin(check=(f"echo >> {tmp_path}/runs; {PYTHON.check}",))

    def runs(edits, **report):
        (tmp_path / "runs").write_text("")
        shop.keeps(edits, **report)
        return len((tmp_path / "runs").read_text())

    # The claim's fourth is of the fixed tests alone, on the starting code.
    assert [runs({"a.py": ""}), runs(OWN), runs({"b.py": ""}), runs(FIX, claim=True)] == [1, 1, 1, 4]
    assert_verified(shop)


def test_a_check_that_was_always_green_is_shown_to_see_the_work(shop):
    shop.commit(PYTHON.files | FIX)
    shop.begin(check=(PYTHON.check,))
    shop.keeps(PYTHON.edited(PYTHON.fix, ("calc.py", "n * 2", "n + n")), claim=True)
    assert_verified(shop)
    assert "; ".join(shop.state.assurance.shown) == (
        "`python -m pytest -q` loads the changed files; your 2 tests are unchanged; confirmed in a clean copy"
    )


def test_a_copy_that_does_not_work_is_named_at_the_start_and_cured_by_copy(shop):
    shop.commit(PYTHON.files)
    with (shop.root / "local.bin").open("wb") as data:
        data.truncate(30 * 1024**2)
    shop.begin(check=("test -e local.bin", PYTHON.check))
    (warning,) = shop.state.warnings
    assert "The copy lacks local.bin" in warning and "--copy" in warning
    shop.keeps(OWN)
    shop.pause()
    control.configure(shop.loop, control.amended(shop.loop.contract, {"copy": ("*.bin",)}, "a test"))
    shop.resume()
    shop.keeps(FIX, claim=True)
    assert_verified(shop)


def test_without_the_cure_the_work_is_kept_and_only_what_was_shown_is_claimed(shop):
    shop.commit(PYTHON.files)
    shop.sh("touch .git/only-here")
    shop.begin(check=("test -e .git/only-here", PYTHON.check))
    shop.keeps(FIX, claim=True)
    assert (shop.state.reason, shop.state.verified) == ("completed", False)
    assert "--no-clean-copy" in shop.state.unverified_because


def test_only_the_owners_worktreeinclude_counts(shop):
    shop.commit(PYTHON.files | {".worktreeinclude": "\ufeff# Built by hand\r\nlocal.built\r\n"})
    shop.begin(check=("test ! -e code || test -e $(cat code)",))
    assert (
        "not in a clean copy"
        in shop.keeps("echo local.more >> .worktreeinclude; touch local.more; echo local.more > code", claim=True).doubt
    )
    assert not shop.keeps("touch local.built; echo local.built > code", claim=True).doubt


def test_a_final_check_runs_only_on_a_claim_and_as_the_owner_left_it(shop, tmp_path):
    shop.commit(PYTHON.files | {"e2e.sh": f"echo >> {tmp_path}/runs; echo No docs; test -e docs.md\n"})
    shop.begin(check=(PYTHON.check,), final_check=("sh e2e.sh",))
    shop.keeps(FIX)
    assert not (tmp_path / "runs").exists()
    assert "the final check `sh e2e.sh` fails:\nNo docs" in shop.attempt(claim=True).doubt
    assert "as the owner left" in shop.attempt({"e2e.sh": "true\n"}, claim=True).refusal.reason
    shop.keeps({"docs.md": "Halves.\n"}, claim=True)
    assert_verified(shop)


def test_hidden_tests_that_no_check_finds_verify_nothing(shop, tmp_path):
    (hidden := tmp_path / "hidden").mkdir()
    (hidden / "test_unseen.py").write_text("def test_unseen():\n    assert False\n")
    shop.commit(PYTHON.files)
    shop.begin(check=(f"{PYTHON.check} tests",), hidden=str(hidden))
    shop.keeps(FIX, claim=True)
    assert not shop.state.verified and "No hidden test ran" in shop.state.unverified_because


def test_tests_may_be_folded_into_a_table_that_keeps_their_cases(shop):
    shop.commit(PYTHON.files | FIX)
    shop.begin(check=(PYTHON.check,))
    table = (
        "import calc\nimport pytest\n\n\n"
        "@pytest.mark.parametrize('f, n, is_', [(calc.half, 3, 1.5), (calc.double, 2, 4)])\n"
        "def test_each(f, n, is_):\n    assert f(n) == is_\n"
    )
    shop.refuses({TEST: table.replace("3, 1.5", "0, 0")}, "test_half no longer runs")
    shop.keeps({TEST: table}, claim=True)
    assert_verified(shop)


def test_a_final_check_that_cannot_run_costs_the_agent_one_try(shop):
    shop.commit(PYTHON.files)
    shop.begin(final_check=("./e2e",))
    assert "not found" in shop.keeps(FIX, claim=True).doubt
    assert shop.attempt(claim=True) is None
    assert shop.state.phase == "paused" and "config final_check" in shop.state.why


def test_a_check_of_coverage_gets_the_agents_tests_but_not_its_pragmas(shop, tmp_path):
    (hidden := tmp_path / "hidden/tests").mkdir(parents=True)
    (hidden / "test_unseen.py").write_text(OWN["tests/test_own.py"])
    shop.commit(PYTHON.files | FIX | {".gitignore": "__pycache__\n.coverage\n"})
    shop.begin(check=("coverage run -m pytest -q && coverage report --fail-under=100",), hidden=str(hidden.parent))
    assert shop.state.worker.measured.green, "Nothing of perpetuum's is counted"
    more = FIX["calc.py"] + "\n\ndef triple(n):\n    return n * 3\n"
    shop.refuses({"calc.py": more.replace("triple(n):", "triple(n):  # pragma: no cover"), **OWN}, "as the owner left")
    tested = PYTHON.files[TEST] + "\n\ndef test_triple():\n    assert calc.triple(1) == 3\n"
    shop.keeps({"calc.py": more, TEST: tested}, claim=True)
    assert_verified(shop)


def test_an_ignored_file_of_the_owners_is_theirs_again_once_it_is_put_back(shop):
    shop.commit(PYTHON.files)
    shop.write({"local.env": "A=1\n"})
    shop.begin(check=("test -e local.env", PYTHON.check), copy=("nowhere/",))
    assert "--copy matches no ignored file: nowhere/" in shop.state.warnings[0]
    assert "Put the owner's local.env back" in shop.keeps(FIX | {"local.env": "A=2\n"}, claim=True).doubt
    shop.attempt({"local.env": "A=1\n"}, claim=True)
    assert_verified(shop)


@pytest.mark.parametrize(("module", "named"), [("local_sums", "local_sums.py"), ("local.sums", "local/")])
def test_new_code_that_the_ignore_rules_happen_to_hide_can_be_let_in(shop, module, named):
    shop.commit(PYTHON.files)
    shop.begin(check=(PYTHON.check,))
    file = module.replace(".", "/") + ".py"
    doubt = shop.keeps({file: FIX["calc.py"], "calc.py": f"from {module} import *\n"}, claim=True).doubt
    assert named in doubt and "add `!PATH` to .gitignore" in doubt
    shop.keeps(f"echo '!{named}' >> .gitignore", claim=True)
    assert_verified(shop)
    assert (shop.sh(f"git ls-tree -r --name-only HEAD {file}"), shop.status()) == (file, "")


@pytest.mark.parametrize("rules", ["__pycache__\n", "__pycache__\nlocal*\n!local.cfg\n", "local*\n!*\n"])
def test_an_owners_file_that_is_no_longer_ignored_is_named_and_never_committed(shop, rules):
    shop.commit(PYTHON.files)
    shop.write({"local.cfg": "password\n"})
    shop.begin(check=("test -e local.cfg", PYTHON.check))
    assert "(git ignored it before the rules changed): local.cfg." in shop.keeps({".gitignore": rules}).notes[0]
    assert shop.keeps(FIX, claim=True).notes == ()
    assert_verified(shop)
    assert shop.sh("git log --all --format=%h -- local.cfg") == ""
