"""The rules for each test, on results and diffs that are written out."""

from pathlib import Path

import pytest

from perpetuum.core.position import Change
from perpetuum.gate.comparison import compare
from perpetuum.gate.edits import Edits
from perpetuum.gate.outcomes import RecordedTests, ReportedTests
from perpetuum.gate.readers.junit import read_into

ELEMENTS = {"P": "", "F": "<failure/>", "S": "<skipped/>"}


def junit(**outcomes):
    cases = "".join(f'<testcase name="{name}">{ELEMENTS[outcome]}</testcase>' for name, outcome in outcomes.items())
    return f"<testsuite>{cases}</testsuite>"


def read(document):
    read_into(reported := ReportedTests(), document.encode(), "results.xml", Path("/project"), "run")
    return reported


def after(known, reported, diff=""):
    return compare(RecordedTests(known), reported, Edits(lambda: diff, ()))


def test_a_result_needs_no_message():
    assert read(junit(a="P", b="F", c="S")).tests == {"a": "P", "b": "F", "c": "S"}


@pytest.mark.parametrize(("document", "problem"), [(" \n", "is empty"), ("<tests", "is not JUnit XML")])
def test_a_bad_report_names_its_fault(document, problem):
    assert problem in read(document).problem


@pytest.mark.parametrize(
    ("outcomes", "diff", "gone", "unproven"),
    [
        ({"a": "P", "b": "F"}, "", [], ["last"]),
        ({"b": "F", "a": "P"}, "", ["last"], []),
        ({"a": "P", "b": "F"}, "+test.only('b', two)", ["last"], []),
        ({"a": "P", "b": "F"}, "-test('last', one)", ["last"], []),
        ({"a": "P", "b": "F"}, "-test('last', one)\n+test.skip('last', one)", ["last"], []),
        ({"a": "P", "b": "F"}, "-test('last', one)\n+test('last', two)", [], ["last"]),
    ],
)
def test_a_missing_test_is_excused_only_after_a_failure_and_if_the_diff_keeps_it(outcomes, diff, gone, unproven):
    result = after({"a": "P", "last": "P"}, read(junit(**outcomes)), diff)
    assert (result.gone, result.unproven) == (gone, unproven)


@pytest.mark.parametrize(("partial", "gone"), [(False, ["last"]), (True, [])])
def test_an_old_failure_excuses_a_missing_test_only_if_it_stopped_the_last_run_too(partial, gone):
    known = RecordedTests({"last": "P", "b": "F"}, partial=partial)
    result = compare(known, read(junit(b="F")), Edits(lambda: "", ()))
    assert (result.gone, result.partial) == (gone, partial)


def test_a_test_that_moved_is_not_taken_for_one_that_was_not_reached():
    result = after({"a::one": "P", "a::two": "F"}, ReportedTests({"b::one": "P", "b::two": "F"}, may_omit=True))
    assert (result.tests, result.unproven) == ({"b::one": "P", "b::two": "F"}, [])


@pytest.mark.parametrize(("now", "gone"), [("==", []), ("!=", ["hard"])])
def test_a_failing_test_that_passes_under_a_new_name_must_be_the_same_code(now, gone):
    diff = (
        f"-def hard():\n+def easy():\n     n = 1\n-    assert f(n) == 'x'\n+    assert f(n) {now} \"x\"\n def next():"
    )
    assert after({"hard": "F"}, ReportedTests({"easy": "P"}), diff).gone == gone


@pytest.mark.parametrize(("told_to_go_on", "gone", "unproven"), [(False, [], ["b"]), (True, ["b"], [])])
def test_a_listed_test_may_go_unreached_until_pytest_is_told_to_go_on(told_to_go_on, gone, unproven):
    result = after({"a": "F", "b": "P"}, ReportedTests({"a": "F", "b": "U"}, told_to_go_on=told_to_go_on))
    assert (result.gone, result.unproven) == (gone, unproven)


@pytest.mark.parametrize(
    ("was", "now", "is_heir"),
    [("P", "P", True), ("F", "F", True), ("F", "P", False), ("P", "U", True), ("F", "U", False)],
)
def test_a_new_parameter_stands_in_only_with_the_same_outcome(was, now, is_heir):
    result = after({"red": "F", "t[1]": was}, ReportedTests({"red": "F", "t[2]": now}))
    assert result.gone == ([] if is_heir else ["t[1]"])


@pytest.mark.parametrize("names", [("{}[10]", "{}[2]"), ("A::{}", "B::{}")])
def test_each_case_of_a_renamed_function_keeps_its_own_record(names):
    old, new = ([name.format(function) for name in names] for function in ("old", "new"))
    result = after({old[0]: "P", old[1]: "F"}, ReportedTests({new[1]: "F", new[0]: "P"}), "-def old():\n+def new():")
    assert (result.broken, result.renamed) == ([], list(zip(old, new, strict=True)))


def test_parameters_do_not_excuse_a_rewritten_test():
    diff = "-def t():\n-    assert parse(rows) == expected\n+def t(n):\n+    pass"
    assert after({"t": "P"}, ReportedTests({"t[1]": "P"}), diff).gone == ["t"]


def test_a_file_that_never_loaded_is_not_renamed_to_a_test():
    diff = Edits(lambda: "", [Change(path="a.py", old_mode="100644", new_mode="000000", old_blob="1", new_blob="0")])
    assert compare(RecordedTests({"a.py": "E"}), ReportedTests({"b.py": "E"}), diff).gone == []
    assert compare(RecordedTests({"a.py": "E"}), ReportedTests({"b.py::t": "P"}), diff).gone == ["a.py"]


@pytest.mark.parametrize(("second", "outcome"), [({"a": "F", "b": "P"}, "kept"), ({"a": "F"}, "set_aside")])
def test_two_flaky_tests_must_each_pass_in_one_of_the_runs(shop, second, outcome):
    shop.write({".git/runs": "\n".join((junit(a="P", b="P"), junit(a="P", b="F"), junit(**second)))})
    check = "head -1 .git/runs > results.xml; tail -n +2 .git/runs > .git/rest; mv .git/rest .git/runs"
    shop.begin(check=(check,), junit="results.xml")
    assert shop.attempt("echo x > a").outcome == outcome
    assert shop.state.worker.measured.tests == (2, 2)
