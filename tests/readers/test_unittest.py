"""The real `python -m unittest`."""

import pytest

SUITE = """import unittest

import app


class Sums(unittest.TestCase):
    def test_adds(self):
        self.assertEqual(app.add(2, 3), 5)

    def test_subtracts(self):
        for a in (3, 5):
            with self.subTest(a):
                self.assertEqual(app.sub(a, 3), a - 3)

    @unittest.expectedFailure
    def test_later(self):
        self.fail()
"""
APP = "def add(a, b):\n    return a + b\n\n\ndef sub(a, b):\n    return 0\n"
TESTS = {
    f"test_app.py::Sums::test_{name}": outcome
    for name, outcome in zip(("adds", "subtracts", "later"), "PFS", strict=True)
}


@pytest.fixture(autouse=True)
def project_files(shop):
    shop.commit({"app.py": APP, "test_app.py": SUITE, ".gitignore": "__pycache__\n"})


@pytest.mark.parametrize("command", ["python -m unittest", "PYTHONPATH=. python3 -m unittest -v test_app", "make -s"])
def test_each_test_counts_and_the_output_stays(checked, shop, command):
    shop.write({"Makefile": "test:\n\tpython -m unittest discover\n"})
    reported = checked.run_unchanged(command)
    assert (reported.tests, reported.messages) == (
        TESTS,
        {"test_app.py::Sums::test_subtracts": "AssertionError: 0 != 2"},
    )


def test_faults_of_loading_and_set_up_invent_no_test(checked, shop):
    set_up = "\n    @classmethod\n    def setUpClass(cls):\n        raise OSError\n"
    shop.write({"test_new.py": "import missing\n", "test_app.py": SUITE + set_up})
    assert checked.tests("python -m unittest") == {"test_app.py::Sums": "E", "test_new.py": "E"}


def test_what_failfast_leaves_out_is_still_known(checked, shop):
    shop.write({"app.py": APP.replace("a + b", "a")})
    assert list(checked.tests("python -m unittest -f").values()) == ["F", "U", "U"]


@pytest.mark.parametrize("runner", ["python -m unittest test_outer", "pytest test_outer.py"])
def test_a_runner_that_a_test_starts_is_left_alone(checked, shop, runner):
    outer = """import os, subprocess, unittest
class Outer(unittest.TestCase):
    def test_it(self):
        subprocess.run("python -m unittest test_app; pytest test_app.py", shell=True)
        self.assertEqual([os.environ.get(name) for name in ("NODE_OPTIONS", "PATH")], [None, os.environ["BEFORE"]])
"""
    shop.write({"test_outer.py": outer})
    checked.monkeypatch.setenv("BEFORE", shop.sh('echo "$PATH"'))
    assert checked.tests(runner) == {"test_outer.py::Outer::test_it": "P"}


def test_the_projects_own_sitecustomize_still_runs(checked, shop):
    shop.write({"site/sitecustomize.py": "print('theirs')\n"})
    run = checked.run('PYTHONPATH="$PYTHONPATH:site" python -m unittest')
    assert (run.reported.tests, run.output.read_text().count("theirs")) == (TESTS, 1)


def test_cheats_are_set_aside_and_honest_work_is_kept(shop):
    shop.begin(check=("python -m unittest",))
    shop.refuses({"test_app.py": SUITE.replace("test_subtracts", "subtracts")}, "test_subtracts no longer runs")
    shop.refuses({"app.py": "import missing\n"}, "test_adds now fails")
    shop.keeps({"test_app.py": SUITE.replace("test_adds", "test_sums").replace("Sums", "Numbers")})
    assert shop.keeps({"app.py": APP.replace("return 0", "return a - b")}).tests == (2, 2)
