"""The rules for each test, on results and diffs that are written out."""

from pathlib import Path

import pytest

from perpetuum.core.errors import Interrupted
from perpetuum.core.position import Change
from perpetuum.gate import cancel, comparison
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


def changed(*paths):
    return [Change(path=path, old_mode="100644", new_mode="100644", old_blob="1", new_blob="2") for path in paths]


def replacing(path, old, new):
    lines = (sign + line for sign, text in (("-", old), ("+", new)) for line in text.splitlines())
    return Edits(lambda: "\n".join((f"diff --git a/{path} b/{path}", *lines)), changed(path))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("t[{}]", "0b9f3c1e-59a4-4c1b-9d3e-7f2a6c8d1e55", "7d1c2b3a-1111-4222-8333-944455566677"),
        ("t[<Row at {}>]", "0x7f3a2c1d9e80", "0x7f00aa01be10"),
        ("reads {}", "/tmp/tmpab12cd/rows.csv", "/tmp/tmpzz98yx/rows.csv"),
        ("Sums-{}::adds", "20300101120000", "20300101120107"),
        ("expires at {}", "2030-01-01T12:00:00.123", "2030-01-02T08:30:00.999"),
        ("test_a.py::t[{}]", "17", "Maria"),
        ("a.test.js::rolls {}", "4", "6"),
    ],
)
@pytest.mark.parametrize(("was", "now"), ["FP", "PP", "PF"])
def test_a_name_that_differs_on_every_run_is_the_same_test(name, old, new, was, now):
    old, new = name.format(old), name.format(new)
    result = compare(RecordedTests({old: was}), ReportedTests({new: now}), replacing("app.py", "x = 1", "x = 2"))
    assert (result.gone, result.renamed, result.heirs) == ([], [], {new: old})
    assert result.broken == ([new] if now == "F" else [])


@pytest.mark.parametrize(
    ("path", "old", "new", "lines"),
    [
        ("app.py", "deadbeef01", "cafebabe02", ("ID = 'deadbeef01'", "ID = 'cafebabe02'")),
        ("cases.json", "hard", "easy", ('["hard"]', '["easy"]')),
        ("test_a.py", "1024", "4", ("N = 2**10", "N = 2**2")),
        ("tests/sizes.py", "1024", "4", ("N = 2**10", "N = 2**2")),
    ],
)
def test_a_failing_case_that_the_attempt_replaced_is_no_chance(path, old, new, lines):
    known, reported = RecordedTests({f"test_a.py::t[{old}]": "F"}), ReportedTests({f"test_a.py::t[{new}]": "P"})
    assert compare(known, reported, replacing(path, *lines)).gone == list(known.tests)


def test_any_number_of_random_ids_pair_up():
    old, new = ({f"t[0x{start + n:x}]": "P" for n in range(1000)} for start in (2**40, 2**41))
    result = after(old, ReportedTests(new))
    assert (result.gone, len(result.heirs)) == ([], 1000)


@pytest.mark.parametrize(
    "invented",
    [
        '<testcase classname="" name="TestMain">',
        '<testcase classname="a.M" name="a.M">',
        '<testcase classname="a.M" name="">',
        '<testcase classname="a.M" name="initializationError">',
        '<testcase classname="a.M" name="&quot;before all&quot; hook for &quot;adds&quot;">',
        '<testcase classname="a.M" name="setUpClass (m.Sums)">',
    ],
)
def test_a_test_that_a_runner_invents_for_a_fault_goes_with_the_fault(invented):
    broken = read(f'<testsuite name="a.M">{invented}<failure/></testcase></testsuite>')
    fixed = read('<testsuite name="a.M"><testcase classname="a.M" name="adds"/></testsuite>')
    assert after(broken.tests, fixed).gone == []
    assert after(dict.fromkeys(broken.tests, "F"), fixed).gone == []  # As an older loop recorded it.
    assert after(fixed.tests, broken).broken == ["a.M::adds"]


def test_a_suite_that_vitest_reports_as_a_failing_test_goes_when_its_tests_run():
    known = {"a.test.js::db": "F", "a.test.js::db > reads": "S"}
    assert after(known, ReportedTests({"a.test.js::db > reads": "P"})).gone == []
    assert after(known, ReportedTests({"a.test.js::other": "P"})).gone == list(known)


@pytest.mark.parametrize(("old", "new"), [("math", "math.add"), ("a.test.js::hard", "a.test.js::hard::easy")])
def test_a_failing_test_is_not_replaced_by_one_whose_name_begins_alike(old, new):
    assert after({old: "F"}, ReportedTests({new: "P"})).gone == [old]


def test_a_test_may_move_between_files_that_do_not_load():
    diff = "diff --git a/a.py b/a.py\n-def test_it():\ndiff --git a/b.py b/b.py\n+def test_it():"
    assert after({"a.py": "E"}, ReportedTests({"a.py": "E", "b.py": "E"}), diff).gone == []


def test_a_file_that_did_not_load_is_not_replaced_by_the_tests_of_another():
    assert after({"a.test.js": "E"}, ReportedTests({"b.test.js::new": "P"})).gone == ["a.test.js"]


@pytest.mark.parametrize("status", ["disabled", "notrun"])
def test_a_test_that_is_marked_as_not_run_is_skipped(status):
    assert read(f'<testsuite><testcase name="a" status="{status}"/></testsuite>').tests == {"a": "S"}


@pytest.mark.parametrize(("diff", "gone"), [("", []), ("-test('a', hard)", ["a", "a"])])
def test_earlier_tries_are_no_tests_unless_the_diff_removes_one(diff, gone):
    assert after({"a": "FFF"}, read(junit(a="P")), diff).gone == gone


@pytest.mark.parametrize(("tries", "tests", "green"), [("FP", (1, 1), True), ("PF", (1, 2), False)])
def test_a_run_that_succeeds_may_list_a_failed_try_before_the_pass(shop, tries, tests, green):
    shop.write({".git/results.xml": f"<testsuites>{''.join(junit(a=each) for each in tries)}</testsuites>"})
    shop.begin(check=("cp .git/results.xml .",), junit="results.xml")
    measured = shop.state.worker.measured
    assert (measured.tests, measured.checks[0].green) == (tests, green)


@pytest.mark.parametrize(("case", "broken"), [("T[a/new]", []), ("T[a/old]", ["T", "T[a]", "T[a/old]"])])
def test_a_test_may_fail_with_a_new_subtest_but_not_with_an_old_one(case, broken):
    known = {"T": "P", "T[a]": "P", "T[a/old]": "P"}
    assert after(known, ReportedTests(known | {"T": "F", "T[a]": "F", case: "F"})).broken == broken


@pytest.mark.parametrize(("diff", "broken"), [("", ["a_test.go::TestA"]), ("+func TestA(t *testing.T) {", [])])
def test_a_check_that_was_green_before_its_tests_were_counted_may_fail_only_new_ones(diff, broken):
    reported = ReportedTests({"a_test.go::TestA": "F"})
    assert compare(RecordedTests(locked=True), reported, Edits(lambda: diff, ())).broken == broken


SOURCES = [
    ("a/a_test.go", "a/*.go", "func Test{}(t *testing.T) {{\n\tcheck(t, Add(2, 3), 5)\n}}", "Test", "\tt.Skip()"),
    ("src/a.rs", "**/*.rs", "#[tokio::test]\nasync fn {}() {{\n    assert_eq!(add(2, 3), 5);\n}}", "", "#[ignore]"),
    ("src/test/A.java", "**/*.java", "@Test\npublic void {}() {{\n  assertEquals(5, add(2, 3));\n}}", "", "@Disabled"),
    ("test_a.py", "test_a.py", "def test{}(self):\n    self.assertEqual(add(2, 3), 5)", "test", "self.skipTest('no')"),
]


@pytest.mark.parametrize(("path", "entry", "source", "prefix", "skip"), SOURCES, ids=["Go", "Rust", "Java", "unittest"])
def test_the_diff_speaks_for_the_tests_of_each_language(path, entry, source, prefix, skip):
    old, new = (f"{path}::{prefix}{name}" for name in ("Old", "New"))
    renaming = replacing(path, source.format("Old"), source.format("New"))
    assert compare(RecordedTests({old: "F"}), ReportedTests({new: "P"}), renaming).heirs == {new: old}

    def never_loaded(edits):
        result = compare(RecordedTests({entry: "E"}), ReportedTests({entry: "E"}), edits)
        return result.gone, result.skipped

    assert never_loaded(renaming) == ([], [])
    assert never_loaded(replacing(path, source.format("Old"), "")) == ([f"{entry}::{prefix}Old"], [])
    assert never_loaded(replacing(path, "", skip)) == ([], [f"a test in {entry}"])


def test_a_broken_import_costs_a_fixed_number_of_steps_for_each_test(monkeypatch):
    looked_up, containers = [], comparison.containers
    monkeypatch.setattr(comparison, "containers", lambda name: looked_up.append(name) or containers(name))
    known = {f"test_{n // 10}.py::test_{n}": "P" for n in range(2000)}
    result = after(known, ReportedTests({f"test_{n}.py": "E" for n in range(200)}))
    assert result.broken == list(known)
    assert len(known) <= len(looked_up) <= 2 * len(known)


def test_a_cancel_ends_the_comparison_and_the_reading_midway(monkeypatch):
    monkeypatch.setattr(cancel, "SECONDS_BETWEEN_LOOKS", 0)
    known = {f"t{n}": "P" for n in range(100)}

    def stop_midway():
        return iter([False] * 50 + [True]).__next__

    with pytest.raises(Interrupted):
        compare(RecordedTests(known), ReportedTests(known), Edits(lambda: "", (), stop_midway()))
    with pytest.raises(Interrupted):
        read_into(
            ReportedTests(), junit(**known).encode(), "r.xml", Path("/project"), "", cancel.heeding(stop_midway())
        )
