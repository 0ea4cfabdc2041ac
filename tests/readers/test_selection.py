"""Each real runner, asked for only some tests. The tests write down that they ran."""

import json
from typing import NamedTuple

import pytest

from tests.rig.toolchains import node_modules


class Runner(NamedTuple):
    command: str
    toolchain: str
    file: str
    head: str
    test: str
    name: str
    other_files: dict[str, str] = {}  # noqa: RUF012


PYTHON_TEST = "    def test_NAME(self):\n        open(os.environ['RAN'], 'a').write('NAME ')\n"
PYTHON = ("test_FILE.py", "import os, unittest\nclass T(unittest.TestCase):\n", PYTHON_TEST, "T::test_NAME")
JS_TEST = "it('NAME (1)', () => require('fs').appendFileSync(process.env.RAN, 'NAME '));\n"
JS = ("FILE.test.js", "", JS_TEST, "NAME (1)")
GO_TEST = (
    'func Test_NAME(t *testing.T) { f, _ := os.OpenFile(os.Getenv("RAN"), os.O_APPEND|os.O_WRONLY, 0); '
    'f.WriteString("NAME ") }\n'
)
GO = (
    "FILE/a_test.go",
    'package a\nimport ("os"; "testing")\n',
    GO_TEST,
    "Test_NAME",
    {"go.mod": "module m\ngo 1.19\n"},
)
RUST_TEST = (
    '#[test]\nfn NAME() { std::fs::File::options().append(true).open(std::env::var("RAN").unwrap()).unwrap()'
    '.write_all(b"NAME ").unwrap() }\n'
)
CRATE = {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n'}
RUST = ("tests/FILE.rs", "use std::io::Write;\n", RUST_TEST, "NAME", CRATE)
RUNNERS = {
    "pytest": Runner("pytest -x", "", *PYTHON),
    "xdist": Runner("pytest -n2", "", *PYTHON),
    "two pytests": Runner("pytest test_b.py && pytest test_a.py", "", *PYTHON),
    "unittest": Runner("python -m unittest", "", *PYTHON),
    "node": Runner("node --test", "node", *JS)._replace(head="const { it } = require('node:test');\n"),
    "vitest": Runner("vitest run --globals .test", "vitest", *JS),
    "jest": Runner("jest -i .test", "jest", *JS),
    "go": Runner("go test -vet=off ./...", "go", *GO),
    "cargo": Runner("cargo test", "cargo", *RUST),
    "nextest": Runner("cargo nextest run", "nextest", *RUST),
}
LONG = ("jest", "nextest")


def set_up(runner, checked, shop, monkeypatch, ran):
    """In a package of a monorepo."""
    monkeypatch.setenv("RAN", str(ran))
    checked.use(*filter(None, [runner.toolchain]))
    files = {"package.json": json.dumps({"scripts": {"test": runner.command}}), **runner.other_files}
    for file, tests in {"a": ("one", "one_more"), "b": ("two",)}.items():
        files[runner.file.replace("FILE", file)] = runner.head + "".join(runner.test.replace("NAME", n) for n in tests)
    shop.write({f"pkg/{name}": text for name, text in files.items()})
    if runner.toolchain in ("vitest", "jest", "mocha"):
        (shop.root / "pkg/node_modules").symlink_to(node_modules(runner.toolchain))

    def run(*only):
        ran.write_text("")
        done = checked.run("npm test" if runner.file.endswith(".js") else runner.command, only=only, dir="pkg")
        return done, sorted(ran.read_text().split())

    return run


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.long] * (n in LONG)) for n in RUNNERS])
def test_a_runner_runs_only_the_test_or_the_file_that_is_asked_for(checked, shop, monkeypatch, tmp_path, name):
    runner = RUNNERS[name]
    run, file = set_up(runner, checked, shop, monkeypatch, tmp_path / "ran"), f"pkg/{runner.file.replace('FILE', 'a')}"
    one, more = (f"{file}::{runner.name.replace('NAME', each)}" for each in ("one", "one_more"))
    done, ran = run(one)
    assert (ran, done.narrowed, done.finished.ok, done.reported.tests[one]) == (["one"], True, True, "P")
    done, ran = run(file, one, *[more] * file.endswith(".rs"))
    assert (ran, done.narrowed, done.reported.tests) == (["one", "one_more"], True, {one: "P", more: "P"})


@pytest.mark.parametrize(
    ("runner", "only"), [(Runner("mocha *.test.js", "mocha", *JS), "pkg/a.test.js"), (RUNNERS["unittest"], "no file")]
)
def test_a_run_that_cannot_be_narrowed_counts_as_whole(checked, shop, monkeypatch, tmp_path, runner, only):
    done, ran = set_up(runner, checked, shop, monkeypatch, tmp_path / "ran")(only)
    assert (ran, done.narrowed) == (["one", "one_more", "two"], False)
