"""Jest, Vitest and Mocha each name a test in their own way.

The shapes are those of jest-junit 17, Vitest 3, mocha-junit-reporter 2 and Mocha's own xunit reporter.
"""

import pytest

from tests.gate.test_comparison import ELEMENTS, read

CASE = '<testsuite name="{}"><testcase classname="{}" name="{}">{}</testcase></testsuite>'
SHAPES = {
    "jest": lambda suite, title: (suite, f"{suite} {title}", f"{suite} {title}"),
    "vitest": lambda suite, title: ("app.test.js", "app.test.js", f"{suite} &gt; {title}"),
    "mocha": lambda suite, title: (suite, title, f"{suite} {title}"),
    "xunit": lambda suite, title: ("Mocha Tests", suite, title),
}
ADDS = ("doesn't carry", "equal(add(2, 3), 5)", "P")
SUBTRACTS = ("takes away", "equal(sub(9, 8), 1)", "F")
UNLOADED = CASE.format("app.test.js", "Test suite failed to run", "app.test.js", "<error/>") * 2
CHECK = {"check": ("cp .git/results.xml .",), "junit": "results.xml"}


def project(runner, *tests, suite="sums"):
    titles = (title.replace("'", "\\'") for title, _, _ in tests)
    source = "\n".join(
        f"  it('{title}', () => {{\n    {t[1]};\n  }});\n" for title, t in zip(titles, tests, strict=True)
    )
    cases = "".join(CASE.format(*SHAPES[runner](suite, title), ELEMENTS[outcome]) for title, _, outcome in tests)
    return {
        "app.test.js": f"describe('{suite}', () => {{\n{source}}});\n",
        ".git/results.xml": f"<testsuites>{cases}</testsuites>",
    }


@pytest.mark.parametrize("runner", SHAPES)
def test_a_deletion_is_told_from_a_rename_while_the_last_test_fails(shop, runner):
    shop.commit(project(runner, ADDS, SUBTRACTS))
    shop.begin(**CHECK, four_rules=False)  # No copy would have the results.
    shop.refuses(project(runner, SUBTRACTS), "doesn't carry no longer runs")
    shop.refuses(project(runner, ("is new", "ok(false)", "F"), SUBTRACTS), "doesn't carry no longer runs")
    shop.refuses(project(runner, ADDS, ("is easy", "equal(sub(9, 8), 0)", "P")), "takes away no longer runs")
    renamed = ("adds", *ADDS[1:]), ("subtracts", *SUBTRACTS[1:])
    assert shop.keeps(project(runner, *renamed)).tests == (1, 2)
    assert shop.keeps(project(runner, *renamed, suite="numbers")).tests == (1, 2)


def test_a_title_may_end_in_the_name_of_its_class():
    document = CASE.format("sums", "test", "a first test", "") + CASE.format("Mocha Tests", "sums", "adds sums", "")
    assert list(read(f"<testsuites>{document}</testsuites>").tests) == ["sums::a first test", "sums::adds sums"]


def test_jest_is_asked_for_the_files_that_do_not_load_and_those_are_no_removal(shop):
    other = CASE.format("other", "other works", "other works", "")
    files = project("jest", ADDS)
    shop.commit(files | {".git/results.xml": files[".git/results.xml"].replace("<testsuites>", f"<testsuites>{other}")})
    check = 'test "$JEST_JUNIT_REPORT_TEST_SUITE_ERRORS" = true && cp .git/results.xml .'
    shop.begin(**CHECK | {"check": (check,)}, allow_test_removal=True)
    broken = {"app.js": "syntax error", ".git/results.xml": f"<testsuites>{other}{UNLOADED}</testsuites>"}
    assert shop.refuses(broken, "sums doesn't carry now fails").tests == (1, 2)
