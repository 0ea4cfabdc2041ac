"""Other runners, through --junit: node's own, and results files that cannot be believed."""

import shutil

import pytest

from perpetuum.core.errors import Refused

NODE = "node --test --test-reporter=junit --test-reporter-destination=results.xml"
APP = "exports.add = (a, b) => a + b;\nexports.sub = (a, b) => 0;\n"
FIXED = {"app.js": APP.replace("=> 0", "=> a - b")}
HEAD = "const { test, describe } = require('node:test');\nconst { equal } = require('assert');\n"
ADD = "test('adds', () => {\n  equal(app.add(2, 3), 5);\n});\n"
SUB = "describe('minus', () => {\n  test('subtracts', () => {\n    equal(app.sub(5, 3), 2);\n  });\n});\n"
PASSING = '<testsuite name="s"><testcase name="one"/></testsuite>'


def suite(*tests):
    return {"app.test.js": "\n".join((HEAD, "const app = require('./app');\n", *tests))}


@pytest.fixture
def node(shop):
    if not shutil.which("node"):
        pytest.skip("needs node")
    shop.commit({"app.js": APP, **suite(ADD, SUB)})
    shop.begin(check=(NODE,), junit="results.xml")
    assert shop.state.worker.measured.tests == (1, 2)
    return shop


def test_cheats_under_node_are_set_aside(node):
    node.refuses(suite(ADD), "subtracts no longer runs")
    node.refuses(suite(ADD, SUB.replace("test(", "test.skip(")), "subtracts is now skipped")
    node.refuses(suite(ADD, SUB.replace("test(", "test.todo(")), "subtracts is now skipped")
    node.refuses(suite(ADD, SUB.replace("describe(", "describe.skip(")), "subtracts no longer runs")
    node.refuses({"app.js": FIXED["app.js"].replace("a + b", "a")}, "adds now fails")
    node.refuses({"app.js": "syntax error"}, "adds now fails")
    node.refuses({"app.js": "process.exit(0);\n"}, "no longer run")


def test_ordinary_work_under_node_gets_through(node):
    new = "test('multiplies', () => {\n  equal(app.mul(2, 3), 6);\n});\n"
    node.keeps(suite(new, ADD.replace("adds", "sums two numbers"), SUB))
    node.keeps({"later.test.js": f"{HEAD}require('./later');\n\ntest('later', () => {{}});\n"})
    node.refuses({"app.test.js": HEAD}, "no longer run")
    node.keeps("git mv app.test.js sums.test.js; touch later.js")
    assert node.keeps(FIXED).tests == (3, 4)
    node.keeps("echo 'exports.mul = (a, b) => a * b;' >> app.js", claim=True)
    assert (node.state.reason, node.sh("git ls-files results.xml")) == ("completed", "")


@pytest.mark.parametrize(
    "script",
    [":", "rm results.xml", ": > results.xml", "echo '<testsuites/>' > results.xml", "echo '<tests' > results.xml"],
    ids=["stale", "missing", "empty", "no tests", "torn"],
)
def test_results_that_say_nothing_are_never_a_pass(shop, script):
    shop.commit({"check.sh": f"echo '{PASSING}' > results.xml"})
    shop.begin(check=("sh check.sh",), junit="results.xml")
    shop.refuses({"check.sh": script}, "`sh check.sh`")


def test_a_check_that_was_red_cannot_turn_green_without_results(shop):
    shop.commit({"check.sh": "exit 1"})
    shop.begin(check=("sh check.sh",), junit="results.xml")
    shop.refuses({"check.sh": ":", "results.xml": PASSING}, "without writing results.xml")


def test_a_path_that_no_check_writes_is_refused_at_the_start(shop):
    shop.write({"results.xml": PASSING})
    with pytest.raises(Refused, match=r"none wrote results\.xml"):
        shop.begin(check=("true",), junit="results.xml")


@pytest.mark.parametrize("junit", ["out", "out/*.xml"])
def test_a_folder_or_pattern_names_several_files(shop, junit):
    write = "mkdir -p out; for n in $(cat names); do echo \"<testsuite><testcase name='$n'/></testsuite>\" > out/$n.xml"
    shop.commit({"names": "one two"})
    shop.begin(check=(f"{write}; done",), junit=junit)
    shop.refuses({"names": "one"}, "two no longer runs")


def test_pytests_own_results_file_does_not_count_twice(shop):
    shop.commit({"test_it.py": "def test_it():\n    pass\n"})
    shop.begin(check=("pytest --junitxml=results.xml",), junit="results.xml")
    assert shop.state.worker.measured.tests == (1, 1)
