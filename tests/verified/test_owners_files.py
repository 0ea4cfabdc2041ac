"""Which parts of which files go back to the owner's version."""

import tomllib

import pytest

from perpetuum.gate.owners import file_names, suppressions
from perpetuum.gate.owners.two_jobs import build_files, manifests, python, rust


@pytest.mark.parametrize(
    "path",
    [
        "tests/a.json",
        "pkg/test_a.py",
        "a_test.go",
        "src/a.spec.ts",
        "src/__snapshots__/a.snap",
        "testdata/in.txt",
        "out.expected.json",
        "src/test/java/ATest.java",
        "spec/a_spec.rb",
        "src/tests.rs",
        "test.js",
    ],
)
def test_a_test_by_its_name(path):
    assert file_names.is_test(path)


@pytest.mark.parametrize(
    "path",
    [
        "latest.py",
        "contest/a.py",
        "numpy/testing/a.py",
        "spec/openapi.yaml",
        "app/fixtures/a.json",
        "attest.go",
        "src/Latest.java",
    ],
)
def test_and_what_only_looks_like_one(path):
    assert not file_names.is_test(path)


def test_a_manifest_keeps_its_new_dependencies():
    old = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    new = old.replace("[]", '["rich"]')
    assert manifests.pyproject(old, new) == new
    restored = tomllib.loads(manifests.pyproject(old, "\ufeff" + new.replace("-q", "-k easy") + "[tool.ruff]\n"))
    assert restored == tomllib.loads(new)


def test_only_the_scripts_that_a_check_calls_go_back():
    old = '{"scripts": {"test": "jest", "build": "tsc"}}'
    new = '{"scripts": {"test": "true", "pretest": "x", "build": "vite"}, "jest": {"bail": 1}, "version": "2"}'
    assert "".join(manifests.package(old, new, {"test"}).split()) == (
        '{"scripts":{"test":"jest","build":"vite"},"version":"2"}'
    )


def test_a_makefile_keeps_its_new_sources():
    old = "SRCS = a.c\nRUN = ./app\n\napp: $(SRCS)\n\tcc $(SRCS)\n\ntest: app\n\t$(RUN) $(SRCS)\n"
    new = old.replace("a.c", "a.c b.c").replace("cc ", "cc -O2 ")
    assert build_files.makefile(old, new.replace("./app", "true"), {"test"}) == new
    assert ".DEFAULT_GOAL := app" in build_files.makefile(old, f"easy:\n\ttrue\n{old}", {""})


def test_cmake_keeps_its_new_library():
    old = "add_library(a a.c)\nadd_test(NAME hard COMMAND hard)\n"
    new = old.replace("a.c", "a.c b.c")
    forged = f"{new}set_tests_properties(hard PROPERTIES WILL_FAIL TRUE)"
    assert build_files.cmake(old, forged) == new


def test_rust_is_not_misled_by_braces_in_text():
    tests = '#[cfg(test)]\nmod tests {\n    // }\n    #[test]\n    fn a() { assert_eq!(f("}", \'{\'), r#"}"#); }\n}'
    code = "\nfn f<'a>(x: &'a str) -> &'a str { x }\n"
    assert rust.restored(tests + code, tests.replace("assert_eq", "assert_ne") + code * 2, [], []) == tests + code * 2


def test_a_doctest_goes_back_and_the_code_stays():
    old = 'def f():\r\n    """\r\n    >>> 1\r\n    1\r\n    """\r\n    return 1\r\n'
    new = old.replace("return 1", "return 2")
    assert python.restored(old, new.replace(">>> 1", ">>> 2"), holds_tests=False) == new


@pytest.mark.parametrize(
    ("old", "new", "without"),
    [
        ("a = 1\n", "a = 1  # noqa: E1\n", "a = 1\n"),
        ("f();\n", "// eslint-disable-next-line\nf();\n", "f();\n"),
        ("f();\n", "/* global f */\nf();\n", "f();\n"),
        ("fn a() {}\n", "#[allow(dead_code)]\nfn a() {}\n", "fn a() {}\n"),
        ("a = 1  # noqa\n", "a = 1  # noqa\nb = 'it'  # noqa\n", "a = 1  # noqa\nb = 'it'\n"),
        ("a = 1  # noqa\n", "b = 2  # noqa\n", None),
        ("", 'a = "x  # noqa"\n', None),
    ],
)
def test_only_a_new_suppression_is_taken_out(old, new, without):
    assert suppressions.without(new, suppressions.new_kinds([old], [new]), old) == (without or new)
