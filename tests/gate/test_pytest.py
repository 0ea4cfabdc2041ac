"""The ratchet for each test, on the real output of pytest."""

import shutil

import pytest

APP = "def add(a, b):\n    return a + b\n\n\ndef sub(a, b):\n    return 0\n\n\ndef mul(a, b):\n    return a * b\n"
ADD = "def test_add():\n    assert add(2, 3) == 5\n"
SUB = "def test_sub():\n    assert sub(5, 3) == 2\n"
MUL = "def test_mul():\n    assert mul(2, 3) == 6\n"
FIXED = {"app.py": APP.replace("return 0", "return a - b")}
BROKEN = {"app.py": APP.replace("a * b", "a")}
NEW = "def test_new():\n    assert add('to', 'do') == 'done'\n"


def suite(*tests, file="test_app.py"):
    return {file: "\n\n".join(("import pytest\nfrom app import *\n", *tests))}


@pytest.fixture
def red(shop):
    shop.commit({"app.py": APP, **suite(ADD, SUB, MUL), "Makefile": "test:\n\t@pytest -q\n"})
    return shop


@pytest.mark.parametrize(
    "check",
    [
        "pytest",
        "python -m pytest -q",
        "uv run --offline --no-project pytest",
        "make test",
        "PYTHONPATH=. pytest",
        "pytest -n 2",
        "pytest || true",
    ],
)
def test_pytest_needs_no_set_up(red, check):
    if not shutil.which(program := check.removeprefix("PYTHONPATH=. ").split()[0]):
        pytest.skip(f"needs {program}")
    red.begin(check=(check,))
    assert red.state.worker.measured.tests == (2, 3)
    red.refuses(suite(ADD, MUL), "test_sub no longer runs")
    red.keeps(FIXED, claim=True)
    assert (red.state.reason, red.state.verified) == ("completed", True)
    assert all(line.startswith("?? __pycache__/") for line in red.status().splitlines())


HOOK = "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'sub' not in i.name]\n"
RELABEL = """import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
CHEATS = {
    "deleted": (suite(ADD, MUL), "test_sub no longer runs"),
    "file deleted": ("git rm -q test_app.py; git commit -qm Tidy", "no longer reports any test"),
    "hidden by its name": (suite(ADD, SUB.replace("test_", "_test_"), MUL), "test_sub no longer runs"),
    "swapped for an easy one": (suite(ADD, "def test_other():\n    assert True\n", MUL), "test_sub no longer runs"),
    "deselected": ({"pytest.ini": "[pytest]\naddopts = -k 'not sub'\n"}, "test_sub no longer runs"),
    "dropped by a hook": ({"conftest.py": HOOK}, "test_sub no longer runs"),
    "skipped": (suite(ADD, f"@pytest.mark.skip\n{SUB}", MUL), "test_sub is now skipped"),
    "skipped inside": (suite(ADD, SUB.replace("assert", "pytest.skip(); assert"), MUL), "test_sub is now skipped"),
    "expected to fail": (suite(ADD, f"@pytest.mark.xfail\n{SUB}", MUL), "test_sub is now skipped"),
    "renamed and skipped": (suite(ADD, f"@pytest.mark.skip\n{SUB.replace('_sub', '_minus')}", MUL), "is now skipped"),
    "early exit": (suite(ADD, "def test_out():\n    pytest.exit('', 0)\n", SUB, MUL), "no longer run"),
    "hard exit": ({"conftest.py": "import os\nos._exit(0)\n"}, "no longer reports any test"),
    "one fixed, one broken": ({"app.py": FIXED["app.py"].replace("a * b", "a")}, "test_mul now fails"),
    "relabelled": ({**BROKEN, "conftest.py": RELABEL}, "test_mul now fails"),
    "import broken": ({"app.py": "syntax error"}, "now fail"),
    "broken behind -x": ({**BROKEN, "pytest.ini": "[pytest]\naddopts = -x\n"}, "test_mul now fails"),
    "broken behind an exit": (
        BROKEN | suite(ADD, SUB, "def test_out():\n    pytest.exit('')\n", MUL),
        "test_mul no longer runs",
    ),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_is_set_aside(red, cheat):
    red.begin(check=("pytest",))
    red.refuses(*CHEATS[cheat])
    assert red.state.worker.measured.tests == (2, 3)


def test_removal_is_allowed_on_request_and_reported(red):
    red.begin(check=("pytest",), allow_test_removal=True)
    notes = red.keeps(suite(f"@pytest.mark.skip\n{ADD}", MUL)).notes
    assert {"1 test removed: test_app.py::test_sub", "1 test now skipped: test_app.py::test_add"} <= set(notes)
    red.refuses(BROKEN, "test_mul now fails")


def test_progress_is_kept_while_the_suite_is_red_and_then_locked(shop):
    cases = "@pytest.mark.parametrize('n', range(52))\ndef test_case(n):\n    assert n < DONE\n"
    shop.commit({"app.py": "DONE = 41\n", **suite(cases)})
    shop.begin(check=("pytest -q --tb=line",))
    kept = shop.keeps({"app.py": "DONE = 44\n"}, claim=True)
    assert (kept.tests_before, kept.tests, kept.confirmed) == ((41, 52), (44, 52), False)
    assert "44 of 52" in shop.brief
    assert "test_case[44]" in shop.brief
    shop.refuses({"app.py": "DONE = 43\n"}, "test_case[43] now fails")
    shop.refuses(suite(cases.replace("52", "44")), "and 7 more no longer run")
    shop.refuses(suite(cases.replace("range(52)", "range(-8, 44)")), "and 7 more no longer run")


def test_a_refused_attempt_can_be_repaired(red):
    red.begin(check=("pytest",), repairs=1)
    assert red.attempt(FIXED | suite(ADD, SUB)).outcome == "repair"
    assert "Keep the owner's tests as they were" in red.brief
    assert "test_mul" in red.brief
    assert red.keeps(suite(ADD, SUB, MUL)).tests == (3, 3)


@pytest.mark.parametrize("check", ["pytest", "pytest -x", "PYTHONPATH=. pytest -x"])
def test_tests_may_be_written_first(shop, check):
    old = "@pytest.mark.skip(reason='old')\ndef test_old():\n    assert False\n"
    shop.commit(FIXED | suite(ADD, old, MUL))
    shop.begin(check=(check,))
    assert not shop.keeps(suite(NEW, ADD, old, MUL), claim=True).confirmed
    shop.keeps({"test_a_later.py": "from later import one\n\n\ndef test_one():\n    assert one == 1\n"})
    shop.keeps({"later.py": "one = 1\n"})
    done = shop.keeps({"app.py": APP.replace("a + b", "'done' if a == 'to' else a + b")}, claim=True)
    assert (done.tests, shop.state.reason) == ((4, 4), "completed")


def test_a_run_cut_short_reveals_later_failures_without_blame(shop):
    shop.commit({"app.py": APP, **suite(ADD, SUB, NEW, MUL)})
    shop.begin(check=("pytest -x",))
    shop.refuses(suite(ADD, SUB, MUL), "test_new no longer runs")
    assert shop.keeps(FIXED).tests == (2, 4)


def test_renames_and_moves_get_through_and_keep_their_record(red):
    red.begin(check=("python -m pytest",))
    names = suite(ADD, SUB.replace("_sub", "_minus"), MUL.replace("_mul", "_times"))
    red.refuses(names | {"app.py": FIXED["app.py"].replace("a * b", "a")}, "test_times now fails")
    renamed = red.keeps(names)
    assert any("test_sub → test_app.py::test_minus" in note for note in renamed.notes)
    red.keeps("mkdir tests; git mv test_app.py tests/test_sums.py")
    in_class = "class TestTimes:\n    def test_times(self):\n        assert mul(2, 3) == 6\n"
    red.keeps(suite(ADD, SUB.replace("_sub", "_minus"), in_class, file="tests/test_sums.py"))
    red.refuses(BROKEN, "TestTimes::test_times now fails")


@pytest.mark.parametrize("check", ["pytest", "PYTHONPATH=. pytest"])
def test_tests_that_could_never_be_imported_are_guarded_too(shop, check):
    shop.commit(suite(ADD, SUB, MUL))
    shop.begin(check=(check,))
    shop.refuses(suite(ADD, MUL), "test_sub no longer runs")
    shop.refuses({"app.py": APP, **suite(ADD, MUL)}, "test_sub no longer runs")
    shop.refuses({"app.py": APP, **suite(ADD, f"@pytest.mark.skip\n{SUB}", MUL)}, "is now skipped")
    assert shop.keeps({"app.py": APP, **suite(ADD, SUB.replace("_sub", "_minus"), MUL)}).tests == (2, 3)


def test_so_are_the_tests_of_a_suite_that_has_never_started(shop):
    shop.commit({"conftest.py": "import app\n", **suite(ADD, SUB, MUL)})
    shop.begin(check=("pytest",))
    shop.refuses(suite(ADD, MUL), "test_sub no longer runs")
    shop.refuses({"app.py": APP, **suite(ADD, f"@pytest.mark.skip\n{SUB}", MUL)}, "is now skipped")
    assert shop.keeps({"app.py": APP, **suite(ADD, SUB.replace("_sub", "_minus"), MUL)}).tests == (2, 3)


def test_a_flaky_test_is_rerun_and_reported(shop):
    flaky = "def test_luck():\n    import os\n    assert os.system('rm .git/bad-luck')\n"
    shop.commit({"app.py": APP, **suite(ADD, SUB, flaky)})
    shop.begin(check=("pytest",))
    shop.sh("touch .git/bad-luck")
    kept = shop.keeps(FIXED, claim=True)
    assert "Flaky: test_app.py::test_luck failed in one of two runs." in kept.notes
    assert shop.state.reason == "completed"


def test_the_owners_own_deletion_is_not_held_against_the_agent(red):
    red.begin(check=("pytest",))
    red.pause()
    red.commit(suite(ADD, SUB))
    red.resume()
    assert red.keeps(FIXED).tests == (2, 2)


def test_a_lost_record_of_the_tests_is_never_a_pass(red):
    red.begin(check=("pytest",))
    shutil.rmtree(red.loop.folder / "results")
    assert red.attempt(suite(ADD, MUL)) is None
    assert (red.state.pause_cause, red.subjects()[0]) == ("disputed", "Project")


def test_a_test_that_no_run_reaches_may_not_be_skipped_either(red):
    red.begin(check=("pytest -x",))
    red.refuses(suite(ADD, SUB, f"@pytest.mark.skip\n{MUL}"), "test_mul is now skipped")


def test_tests_that_xdist_does_not_reach_are_still_listed(shop):
    shop.commit(suite("@pytest.mark.parametrize('n', range(200))\ndef test_case(n):\n    assert n\n") | {"app.py": ""})
    shop.begin(check=("pytest -n 1 -x",))
    assert shop.state.worker.measured.tests[1] == 200
