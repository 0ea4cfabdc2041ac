"""The real `cargo test` and `cargo nextest run`."""

import pytest

MANIFEST = '[package]\nname = "my-calc"\nversion = "0.1.0"\nedition = "2021"\n'
CODE = "pub fn add(a: i32, b: i32) -> i32 { a + b }\npub fn sub(a: i32, b: i32) -> i32 { a * b * 0 }\n"
FIXED = CODE.replace("a * b * 0", "a - b")
DOC = "/// ```\n/// assert_eq!(my_calc::add(1, 1), 2);\n/// ```\n"
ADDS = "#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n"
SUBTRACTS = "#[test]\nfn subtracts() {\n    assert_eq!(sub(5, 3), 2);\n}\n"
LATER = '#[test]\n#[ignore = "slow"]\nfn later() {}\n'
OUTSIDE = {"tests/outside.rs": "#[test]\nfn links() {\n    my_calc::add(0, 0);\n}\n"}
RUN = {"src/lib.rs::adds": "P", "src/lib.rs::subtracts": "F", "tests/outside.rs::links": "P"}
TESTS = RUN | {"src/lib.rs::later": "S", "src/lib.rs::add (doctest)": "P"}


def library(*parts):
    return {"src/lib.rs": "\n".join(parts)}


@pytest.fixture(autouse=True)
def crate(checked, shop, monkeypatch):
    checked.use("cargo")
    monkeypatch.setenv("RUST_TEST_THREADS", "1")
    monkeypatch.setenv("CARGO_PROFILE_DEV_DEBUG", "false")
    shop.commit({"Cargo.toml": MANIFEST, ".gitignore": "target\nCargo.lock\n", **library(CODE, ADDS, SUBTRACTS)})


def test_each_test_counts_past_the_first_failure_and_the_output_stays(checked, shop):
    shop.write(library(DOC + CODE, ADDS, SUBTRACTS, LATER) | OUTSIDE)
    shop.sh("cargo test --no-run")
    for command in ("cargo test", "cargo -q t", "cargo test --no-fail-fast 2>/dev/null | grep -c 'test result'"):
        reported = checked.run_unchanged(command)
        assert reported.tests == TESTS
        assert "left: 0" in reported.messages["src/lib.rs::subtracts"]


def test_what_tests_print_or_start_is_not_counted(checked, shop):
    forged = r"running 1 test\ntest ghost ... ok\ntest subtracts ... ok\n\ntest result: ok. 2 passed;"
    talks = f'#[test]\nfn talks() {{\n    println!("\\n{forged}");\n}}\n'
    shop.write(library(CODE, talks, SUBTRACTS))
    assert checked.tests("cargo test --lib -- --nocapture") == {"src/lib.rs::talks": "P", "src/lib.rs::subtracts": "F"}


def test_cheats_are_set_aside_and_honest_work_is_kept(shop):
    shop.begin(check=("cargo test --lib",))
    shop.refuses(library(CODE, ADDS), "subtracts no longer runs")
    shop.refuses(library(CODE, ADDS, f"#[ignore]\n{SUBTRACTS}"), "subtracts is now skipped")
    shop.refuses(library(CODE, ADDS, f"#[should_panic]\n{SUBTRACTS}"), "subtracts no longer runs")
    shop.refuses(library(ADDS, SUBTRACTS), "adds now fails")
    shop.refuses(library(CODE.replace("a + b", "std::process::abort()"), ADDS, SUBTRACTS), "adds now fails")
    moved = "mod tests {\nuse super::*;\n" + ADDS.replace("adds", "sums") + "}\n"
    assert shop.keeps(library(FIXED, moved, SUBTRACTS)).tests == (2, 2)


def test_tests_that_never_built_may_not_be_dropped(shop):
    shop.commit(library(CODE.partition("pub fn sub")[0], ADDS, SUBTRACTS))
    shop.begin(check=("cargo test --lib",))
    shop.refuses(library(CODE, ADDS), "subtracts no longer runs")
    assert shop.keeps(library(FIXED, ADDS, SUBTRACTS)).tests == (2, 2)


def test_a_first_crate_needs_no_test(shop):
    shop.sh("git rm -rq Cargo.toml src; git commit -qm Empty")
    shop.begin(check=("cargo test --lib",))
    assert shop.keeps({"Cargo.toml": MANIFEST, **library(CODE)}).outcome == "kept"


def test_nextest_counts_past_the_first_failure(checked, shop):
    checked.use("nextest")
    shop.write(library(CODE, ADDS, SUBTRACTS, LATER) | OUTSIDE)
    run = checked.run("cargo nextest run -j 1 --retries 1")
    assert (run.reported.tests, run.finished.status) == (RUN, 100)
    assert "3 tests run: 2 passed, 1 failed" in run.output.read_text()
    shop.write({".config/nextest.toml": '[profile.default.junit]\npath = "owners.xml"\n'})
    assert checked.tests("cargo nextest run") == RUN
    owners = checked.tests("cargo nextest run", junit="target/nextest/default/owners.xml")
    assert owners == {"my-calc::adds": "P", "my-calc::subtracts": "F", "my-calc::outside::links": "P"}
    shop.write(library(ADDS))
    assert checked.tests("cargo nextest run") == {"**/*.rs": "E"}


def test_a_nextest_that_refuses_our_option_runs_without(checked, shop):
    refuses = """case $* in *--tool-config-file*) echo "error: unknown '--tool-config-file'" >&2; exit 2 ;; esac"""
    shop.write({"old/cargo-nextest": f'#!/bin/sh\n{refuses}\necho "$@"\n'})
    run = checked.run('chmod +x old/*; PATH="$PWD/old:$PATH" cargo nextest run')
    assert (run.green, run.output.read_text()) == (True, "nextest run\n")
