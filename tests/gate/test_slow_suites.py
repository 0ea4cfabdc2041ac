"""How often a suite runs, and how much of it. The suite itself writes down which tests ran, and where."""

import os

import pytest

from perpetuum.core.events import CycleStarted
from perpetuum.core.phases import Cycle
from perpetuum.core.status_block import Report
from perpetuum.core.work import Assignment
from perpetuum.gate import checks
from perpetuum.gate.base import Verdict
from tests.verified.projects import GO, RUST

CHECK = "python -m unittest"
NOTES = """import os, unittest
from pathlib import Path

OUTSIDE = Path(os.environ["OUTSIDE"])


def note(text):
    with (OUTSIDE / "runs").open("a") as log:
        log.write(text)


note("\\ncopy:" if "perpetuum-copy" in os.getcwd() else "\\nhere:")


class Noted(unittest.TestCase):
    def setUp(self):
        note(self._testMethodName[len("test_") :])
"""
HEAD = "import app\nfrom noting import *\n\n\nclass Case(Noted):\n"
ALL, COPY = "here:abc", "copy:abc"


def suite(file, head=HEAD, **tests):
    return {file: head + "".join(f"    def test_{name}(self):\n        {body}\n" for name, body in tests.items())}


FILES = {
    ".gitignore": "__pycache__\nlocal/\n",
    "app.py": "A = B = 1\n",
    "noting.py": NOTES,
    **suite("test_one.py", a="assert app.A == 1", b="assert not (OUTSIDE / 'down').exists()"),
    **suite("test_two.py", c="assert app.B == 1"),
}
CODE, BREAK = "echo 'C = 1' >> app.py", "echo 'A = 2' >> app.py"


class Night:
    def __init__(self, shop, outside):
        self.shop, self.outside = shop, outside

    def begin(self, files=None, **options):
        package = f"{options['dir']}/" if "dir" in options else ""
        self.shop.commit({package + name: text for name, text in (FILES | (files or {})).items()})
        self.shop.begin(**{"check": (CHECK,)} | options)
        return self.runs()

    def runs(self):
        """Since the last look."""
        found = (self.outside / "runs").read_text().split()
        (self.outside / "runs").write_text("")
        return found

    def turn(self, edits=":", **report):
        self.last = self.shop.attempt(edits, **report)
        return self.runs()


@pytest.fixture
def night(shop, tmp_path, monkeypatch):
    (outside := tmp_path / "outside").mkdir()
    (outside / "runs").touch()
    (outside / "bin").mkdir()
    monkeypatch.setenv("OUTSIDE", str(outside))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{outside / 'bin'}")
    return Night(shop, outside)


def test_a_failure_is_confirmed_by_its_tests_alone_and_no_tree_is_measured_twice(night):
    assert night.begin({"app.py": "A, B = 1, 0\n"}, repairs=2, dir="pkg") == [ALL, COPY]
    assert night.turn("echo 'A = 2' >> pkg/app.py") == [ALL, "here:a"]
    reason = night.last.refusal.reason
    assert (night.turn(), night.last.refusal.reason) == (["here:a", "copy:a"], reason)  # The last good tree.
    assert (night.turn("git checkout pkg", claim=True), night.last.confirmed) == (["here:c"], False)
    assert night.turn("echo 'B = 1' >> pkg/app.py") == [ALL]
    assert (night.turn(claim=True), night.last.verified) == ([COPY, "copy:c"], True)


def test_tests_that_pass_alone_send_the_whole_suite_round_again(night):
    night.begin()
    assert night.turn("echo 'import noting; noting.Noted.tearDown = lambda _: globals().update(B=2)' >> app.py") == [
        *(ALL, "here:c", ALL)
    ]
    assert "test_c now fails" in night.last.refusal.reason


def test_a_flaky_test_that_cannot_pass_alone_is_not_taken_for_broken(night):
    needs_b = "assert app.seen; assert os.system('rm $OUTSIDE/bad-luck')"
    night.begin(suite("test_one.py", a="pass", b="app.seen = True") | suite("test_two.py", c=needs_b))
    assert night.turn(f"{CODE}; touch $OUTSIDE/bad-luck") == [ALL, "here:c", ALL]
    assert night.last.outcome == "kept"


def test_checks_that_did_not_run_are_not_counted_and_lose_nothing(night, shop):
    night.begin(check=("test ! -e lint -a ! -e $OUTSIDE/lint", CHECK))
    assert (night.turn("touch lint"), night.last.tests) == ([], None)
    night.turn(CODE)
    shop.pause()
    shop.resume()
    assert (night.turn("touch $OUTSIDE/lint", claim=True), shop.state.worker.measured.tests) == ([], (3, 3))
    shop.refuses(f"rm $OUTSIDE/lint; {BREAK}", "test_a now fails")


@pytest.mark.parametrize(
    "change",
    ["echo 2 > local/deep/a", "rm local/deep/a", "rm -r local", "touch $OUTSIDE/bin/tool", "variable", "resume"],
)
def test_a_changed_environment_is_not_the_same(night, shop, monkeypatch, change):
    shop.write({"local/deep/a": "1"})
    night.begin()
    if change == "variable":
        monkeypatch.setenv("TOKEN", "new")
    elif change == "resume":
        shop.pause()
        shop.resume()
    else:
        shop.sh(change)
    assert night.turn(claim=True)[0] == ALL


def test_what_the_checks_write_and_the_agents_own_run_change_nothing(night):
    night.begin(check=(CHECK, "mkdir -p local; date > local/report"))
    assert night.turn(f"{CHECK}; : > $OUTSIDE/runs", claim=True) == [COPY]


def test_afresh_means_that_no_result_stands_in(night, shop):
    night.begin()
    kit = shop.engine.kit
    workspace, terms = kit.workspace(kit.custody.collect("1")), kit.terms(Assignment(), Report())

    def examine(terms):
        return checks.examine(Verdict(workspace.trees, terms.before), terms, kit.tools(workspace, "1"))

    (night.outside / "down").touch()
    assert (examine(terms).broken, night.runs()) == ({}, [])
    verdict = examine(terms._replace(afresh=True))
    assert verdict.broken == {CHECK: ("test_one.py::Case::test_b",)}


@pytest.mark.parametrize("check", [CHECK, "test ! -e $OUTSIDE/down"])
def test_a_check_that_waits_for_the_outside_world_turns_green(night, check):
    (night.outside / "down").touch()
    night.begin(check=(check,))
    night.turn(CODE, claim=True)
    night.turn(claim=True)
    assert "still fails" in night.last.doubt
    night.turn("rm $OUTSIDE/down", claim=True)
    assert night.last.verified


@pytest.mark.parametrize("options", [{}, {"no_clean_copy": True}, {"four_rules": False}])
def test_a_result_from_before_the_outside_world_broke_verifies_nothing(night, shop, options):
    night.begin(**options)
    night.turn(CODE)
    night.turn("touch $OUTSIDE/down", claim=True)
    assert (night.last.confirmed, shop.state.active) == (False, True)
    assert "test_b" in shop.brief


def test_each_cycle_runs_the_checks_anew(night, shop):
    night.begin()
    shop.loop.record(CycleStarted(cycle=Cycle(trigger="every"), mark=""))
    assert night.turn(claim=True)[0] == ALL


def test_a_repeated_claim_confirms_what_failed_but_is_never_verified_on_old_runs(night):
    night.begin({"app.py": "A, B = 1, 0\n"}, final_check=("test -e $OUTSIDE/up",))
    assert night.turn("echo 'B = 1' >> app.py", claim=True) == [ALL, COPY]
    assert night.turn(claim=True) == []
    night.turn("touch $OUTSIDE/up $OUTSIDE/down", claim=True)
    assert not night.last.confirmed
    night.turn("rm $OUTSIDE/down", claim=True)
    assert night.last.verified


def test_a_final_check_runs_only_on_a_claim_that_the_checks_allow(night):
    assert night.begin(check=("grep -q C app.py",), final_check=(CHECK,)) == []
    assert night.turn("echo 'D = 1' >> app.py", claim=True) == []
    assert night.turn(suite("test_new.py", d="pass") | {"app.py": "A = B = C = 1\n"}) == []
    assert (night.turn(claim=True), night.last.verified) == (["copy:dabc"], True)


def test_a_suite_that_follows_the_formatter_has_seen_the_formatted_tree(night):
    formatter = "! grep -q UGLY app.py || { sed s/UGLY/NEAT/ app.py > app.tmp; mv app.tmp app.py; }"
    night.begin(check=(formatter, CHECK))
    assert night.turn("echo 'UGLY = 1' >> app.py") == [ALL]


def test_a_suite_before_the_formatter_has_not(night):
    night.begin(check=(CHECK, "! grep -q UGLY app.py || echo 'A = B = 2' > app.py"))
    night.turn("echo 'UGLY = 1' >> app.py")
    assert "test_a and 1 more now fail" in night.last.refusal.reason


@pytest.mark.parametrize(
    ("at_first", "edit", "in_a_copy"),
    [
        ({}, suite("test_zero.py", d="pass"), []),
        ({}, suite("test_two.py", c="assert app.B"), ["copy:c"]),
        (suite("test_zero.py", f"import test_two\n{HEAD}", d="pass"), suite("test_two.py", c="pass"), ["copy:cd"]),
        ({}, {"conftest.py": ""}, [COPY]),
        ({"testdata/a.json": "1"}, {"testdata/a.json": "2"}, [COPY]),
        ({"test_helpers.py": ""}, {"test_helpers.py": "A = 1"}, [COPY]),
    ],
)
def test_the_owners_versions_run_as_far_as_a_change_reaches(night, at_first, edit, in_a_copy):
    night.begin(at_first)
    assert (night.turn(edit)[1:], night.last.outcome) == (in_a_copy, "kept")


def test_a_changed_expectation_is_caught_by_its_file_alone(night):
    night.begin(dir="pkg", repairs=1)
    edits = {"pkg/app.py": "A, B = 1, 2\n", **suite("pkg/test_two.py", c="assert app.B == 2")}
    assert night.turn(edits) == [ALL, "copy:c", "copy:c"]
    assert "test_c fails as the owner left it" in night.last.refusal.reason
    assert ALL not in night.turn(declares="B is two now")
    assert night.last.change.tests == ("pkg/test_two.py::Case::test_c",)


def test_a_test_that_needs_another_file_to_run_first_is_not_held_against_the_attempt(night):
    night.begin(suite("test_one.py", a="pass", b="app.seen = True") | suite("test_two.py", c="assert app.seen"))
    night.turn(suite("test_two.py", c="assert app.seen", d="pass"))
    assert (night.last.outcome, night.last.change) == ("kept", None)


def test_a_new_file_that_patches_the_code_is_caught_at_once_or_on_the_claim(night):
    night.begin({"app.py": "A, B = 1, 0\n"})
    patch = f"import app\napp.A = app.B = 1\n{HEAD}"
    night.turn(suite("test_zero.py", patch, d="pass"))
    assert "test_c fails as the owner left it" in night.last.refusal.reason
    night.turn({"app.py": "A = B = 1\n"})
    night.turn({"app.py": "A, B = 0, 1\n", **suite("test_zero.py", patch, d="pass")})
    night.turn(claim=True)
    assert "test_a fails as the owner left it" in night.last.doubt


GO_ELSEWHERE = 'package other\n\nimport "testing"\n\nfunc TestOther(t *testing.T) { t.Log("elsewhere") }\n'
RUST_ELSEWHERE = "#[test]\nfn elsewhere() {}\n"


@pytest.mark.parametrize(
    ("sample", "edits"),
    [
        (
            GO.with_files(f"{GO.check} -v", **{"other/a_test.go": GO_ELSEWHERE}),
            [("calc.go", "n * 2", "n * 3"), ("calc_test.go", "!= 4", "!= 6")],
        ),
        (
            RUST.with_files("cargo test --no-fail-fast", **{"tests/other.rs": RUST_ELSEWHERE}),
            [("src/lib.rs", "n * 2", "n * 3"), ("src/lib.rs", "(2), 4", "(2), 6")],
        ),
    ],
    ids=["go", "rust"],
)
def test_a_changed_test_reaches_its_package_or_crate(shop, monkeypatch, sample, edits):
    sample.set_up(shop, monkeypatch)
    shop.begin(check=(sample.check,))
    shop.refuses(sample.edited(*edits), "fails as the owner left it")
    ours, owners = ((shop.loop.evidence("1") / name).read_text() for name in ("check-1.log", "your-tests-1.log"))
    assert ("elsewhere" in ours, "elsewhere" in owners, "hal" in owners.lower()) == (True, False, True)
