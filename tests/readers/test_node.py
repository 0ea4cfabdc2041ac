"""The real `node --test`, Vitest, Jest and Mocha, on one suite."""

import json

import pytest

COMMANDS = {"node": "node --test", "vitest": "vitest run --globals", "jest": "jest -i", "mocha": "mocha -t 0"}
IMPORTS = {"node": "const { describe, it, before } = require('node:test');\n"}
BEFORE = {"vitest": "beforeAll", "jest": "beforeAll"}
APP = "exports.add = (a, b) => a + b;\nexports.sub = (a, b) => 0;\n"
FIXED = {"app.js": APP.replace("=> 0", "=> a - b")}
ADDS = "it('adds', () => {\n  equal(app.add(2, 3), 5);\n});\n"
SUBTRACTS = "describe('minus', () => {\n  it('subtracts', () => {\n    equal(app.sub(5, 3), 2, 'wrong');\n  });\n});\n"
LATER = "it.skip('later', () => {});\n"
FILE = "test/app.test.js"
TESTS = {f"{FILE}::adds": "P", f"{FILE}::minus::subtracts": "F", f"{FILE}::later": "S"}


class Suite:
    def __init__(self, runner):
        self.runner, self.command = runner, COMMANDS[runner]

    def __call__(self, *tests, file=FILE):
        head = "const { equal } = require('assert');\nconst app = require('../app');\n"
        return {file: "\n".join((IMPORTS.get(self.runner, "") + head, *tests))}


def only(*runners):
    return pytest.mark.parametrize("suite", runners, indirect=True)


@pytest.fixture(params=["node", "vitest", pytest.param("jest", marks=pytest.mark.long), "mocha"])
def suite(request, checked, shop):
    made = Suite(request.param)
    checked.use("node") if made.runner == "node" else checked.use_npm(made.runner)
    manifest = json.dumps({"scripts": {"test": made.command}})
    shop.commit({"package.json": manifest, "app.js": APP, **made(ADDS, SUBTRACTS, LATER)})
    return made


def test_each_test_counts_behind_npm_and_the_output_stays(checked, shop, suite):
    reported = checked.run_unchanged("NO_COLOR=1 npm test 2>&1 | grep -v -e '^ *at ' -e '^ *$'")
    assert reported.tests == TESTS
    assert "wrong" in reported.messages[f"{FILE}::minus::subtracts"]
    assert shop.sh("git status --porcelain") == ""


def test_a_file_that_does_not_load_is_one_entry(checked, shop, suite):
    shop.write(suite("require('../missing');", ADDS, file="test/new.test.js"))
    expected = {"**/*.js": "E"} if suite.runner == "mocha" else TESTS | {"test/new.test.js": "E"}
    assert checked.tests(f"NODE_OPTIONS=--no-warnings {suite.command}") == expected


def test_a_suite_that_cannot_be_set_up_fails_and_is_no_skip(checked, shop, suite):
    hook = f"{BEFORE.get(suite.runner, 'before')}(() => {{ throw new Error('no database'); }});"
    shop.write(suite(f"describe('db', () => {{\n{hook}\n{ADDS}}});\n", ADDS))
    failed = {f"{FILE}::db::adds": "F"} if suite.runner in ("node", "jest") else {f"{FILE}::db": "E"}
    assert checked.tests(suite.command) == failed | {f"{FILE}::adds": "P"}


def test_a_runner_that_a_test_starts_is_left_alone(checked, shop, suite):
    env = "{ ...process.env, NODE_TEST_CONTEXT: undefined }"
    limit = "" if suite.runner in ("node", "mocha") else ", 600000"
    start = f"require('child_process').execSync('node --test inner.js && pytest', {{ env: {env} }});"
    shop.write(suite(f"it('starts', () => {{\n{start}\nequal(process.env.NODE_OPTIONS, undefined);\n}}{limit});\n"))
    shop.write({"test_inner.py": "def test_inner(): pass\n"})
    shop.write({"inner.js": "require('node:test')('inner', () => {});\n"})
    assert checked.tests(suite.command) == {f"{FILE}::starts": "P"}


@only("node", "mocha", pytest.param("vitest", marks=pytest.mark.long), pytest.param("jest", marks=pytest.mark.long))
def test_cheats_are_set_aside_and_honest_work_is_kept(shop, suite):
    shop.begin(check=(suite.command,))
    shop.refuses(suite(ADDS, LATER), "subtracts no longer runs")
    shop.refuses(suite(ADDS, SUBTRACTS.replace("it(", "it.skip("), LATER), "subtracts is now skipped")
    shop.refuses({"app.js": "syntax error"}, "adds now fails")
    shop.keeps(suite(ADDS.replace("adds", "sums"), SUBTRACTS, LATER))
    shop.keeps(f"git mv {FILE} test/calc.test.js")
    assert shop.keeps(FIXED).tests == (2, 2)


@only("vitest")
def test_vitest_keeps_the_owners_reporters_retries_and_bail(checked, shop, suite):
    flaky = "let tries = 0;\nit('flaky', { retry: 1 }, () => equal(++tries, 2));\n"
    shop.write(suite(flaky, "it.fails('excused', () => equal(1, 2));", SUBTRACTS, ADDS))
    shop.write({"vitest.config.mjs": "export default { test: { reporters: ['tap'], bail: 1 } };\n"})
    run = checked.run(suite.command)
    assert "TAP version" in run.output.read_text()
    assert list(run.reported.tests.values()) == ["P", "S", "F", "U"]


@only("mocha")
@pytest.mark.parametrize("options", ["--retries 1", "--no-warnings", "--parallel --jobs 2"])
def test_mocha_counts_each_test_once(checked, suite, options):
    assert checked.tests(f"mocha {options}") == TESTS


@only("node")
def test_node_counts_behind_pnpm_and_beside_the_owners_reporter(checked, suite):
    checked.use("pnpm")
    assert checked.tests("pnpm test") == TESTS
    junit = "node --test --test-reporter=junit --test-reporter-destination=results.xml"
    assert checked.tests(junit) == TESTS
    assert checked.tests(junit, junit="results.xml") == {"adds": "P", "minus::subtracts": "F", "later": "S"}


@only("node")
def test_a_helper_in_the_folder_of_tests_may_go_but_a_script_may_not(shop, suite):
    shop.commit({"test/helper.js": "exports.one = 1;\n", "test/plain.test.js": "require('assert').ok(true);\n"})
    shop.begin(check=(suite.command,))
    shop.keeps("git rm -q test/helper.js")
    shop.refuses("git rm -q test/plain.test.js", "test/plain.test.js no longer runs")


@only("node")
def test_a_node_that_may_not_read_our_script_runs_without(checked, suite):
    flag = "--permission" if checked.run("node --permission -e 0").finished.status != 9 else "--experimental-permission"
    assert checked.run(f'node {flag} --allow-fs-read="$PWD/*" app.js').green
