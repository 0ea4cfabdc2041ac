"""Checks, the metric, --setup and an --agent-command, in the real srt."""

import json
import os
import sys
from itertools import pairwise

import psutil
import pytest

from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.sandbox.bounds import Bounds
from perpetuum.execution.sandbox.srt import SrtExecutor
from tests.rig import until
from tests.rig.project import PYTHON
from tests.rig.toolchains import node_modules, toolchain_env
from tests.sandbox.yard import DONE, OPEN, PROVEN, found_open

ONE_TURN = ("--judge", "never", "--max-iterations", "1")
IDLE = ("--agent-command", "true", *ONE_TURN)
LIMIT = 3


def test_every_command_of_a_worktree_has_the_same_bounds(yard):
    printed = yard.run(
        *("--worktree", *yard.options, *ONE_TURN, "--hidden", yard.hidden),
        *("--setup", yard.survey, "--metric", f"{yard.survey}; ls | wc -l", "--maximize"),
        *("--check", f"{yard.survey}; test -f work", "--agent-command", f"{yard.survey}; touch work; {DONE}"),
        exits=0,
    )
    logs = [text for text in yard.evidence("**/*.log") + yard.evidence("*/agent/stderr") if "OPEN" in text]
    hidden_logs = [file.read_text() for file in yard.desk.home.glob(".local/state/perpetuum/hidden/night-*/*.log")]
    assert len(logs) >= 6 and hidden_logs
    assert all(found_open(text) == OPEN for text in logs + hidden_logs), logs
    assert yard.desk.must("git", "ls-tree", "--name-only", "perpetuum/night").split() == ["README.md", "work"]
    assert json.loads(yard.desk.must("perpetuum", "status", "--json"))["verified"]
    assert f"package caches, {yard.allowed}." in printed and "They can reach: loopback, 127.0.0.2." in printed


@pytest.mark.long
def test_the_survey_finds_everything_open_without_a_sandbox(yard):
    yard.put(yard.desk.repo / ".perpetuum/night/inbox.md", "")
    (yard.desk.home / ".cargo/registry").mkdir()
    tries = json.loads((yard.desk.root / "tries.json").read_text())
    assert found_open(yard.desk.run("sh", "-c", yard.survey).stderr) == sorted(tries)


def test_hidden_tests_run_and_are_counted_and_a_copy_cannot_write_to_the_checkout(yard):
    yard.commit({"test_work.py": "import os\ndef test_work():\n    assert os.path.exists('work')\n"})
    yard.put(
        yard.hidden / "test_hidden.py",
        f"import pytest\ndef test_it():\n    with pytest.raises(OSError):\n        open('{yard.desk.repo}/x', 'w')\n",
    )
    check = f"{PYTHON} -m pytest -p no:cacheprovider"
    agent = f"ls -A > work; {DONE}"
    printed = yard.run("--check", check, "--hidden", yard.hidden, "--agent-command", agent, *ONE_TURN, exits=0)
    assert (
        "tests 0 → 1 of 1" in printed
        and "1 hidden test passed" in (yard.desk.repo / ".perpetuum/night/report.md").read_text()
    )
    assert set((yard.desk.repo / "work").read_text().split()) == {
        ".git",
        ".perpetuum",
        "README.md",
        "test_work.py",
        "work",
    }


@pytest.mark.long
def test_a_link_brings_nothing_hidden_into_a_clean_copy(yard):
    links = f"ln -s {yard.secrets['a key']} key; ln -s {yard.hidden} tests; ln -s {yard.desk.home}/.local local"
    check = "cat README.md key tests/* local/state/perpetuum/hidden/earlier/*; test -L key || test -e key"
    yard.run("--check", check, "--hidden", yard.hidden, "--agent-command", f"{links}; {DONE}", *ONE_TURN, exits=0)
    logs = yard.evidence("1/**/*.log")
    assert sum("demo" in text for text in logs) >= 2 and not any("=secret" in text for text in logs)


NODE_TEST = "{}\n{}('works', () => {{ if (!require('fs').existsSync('work')) throw new Error('no'); }});\n"
RUNNERS = {
    "node": ("node --test", {"a.test.js": NODE_TEST.format("const test = require('node:test');", "test")}),
    "jest": ("jest", {"a.test.js": NODE_TEST.format("", "test"), "package.json": "{}"}),
    "mocha": ("mocha", {"test/a.js": NODE_TEST.format("", "it")}),
    "vitest": ("vitest run --globals", {"a.test.js": NODE_TEST.format("", "test"), "package.json": "{}"}),
    "go": (
        "go test ./...",
        {
            "go.mod": "module example.test/a\ngo 1.21\n",
            "a_test.go": 'package a\nimport ("os"; "testing")\n'
            'func TestWorks(t *testing.T) { if _, e := os.Stat("work"); e != nil { t.Fatal(e) } }\n',
        },
    ),
    "cargo": (
        "cargo test",
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": '#[test]\nfn works() { assert!(std::path::Path::new("work").exists()); }\n',
        },
    ),
}


@pytest.fixture
def toolchain(runner):
    return toolchain_env(runner), node_modules(runner) if runner == "vitest" else None


@pytest.mark.parametrize(
    "runner", [each if each == "node" else pytest.param(each, marks=pytest.mark.long) for each in RUNNERS]
)
def test_tests_are_counted_inside(runner, toolchain, yard):
    (check, files), (env, modules), desk = RUNNERS[runner], toolchain, yard.desk
    (desk.bin / "cargo").unlink()
    desk.env |= env | {"PATH": os.pathsep.join((*desk.env["PATH"].split(os.pathsep)[:2], env["PATH"]))}
    yard.commit({**files, ".gitignore": "node_modules\ntarget\nCargo.lock\n"})
    if modules:
        (desk.repo / "node_modules").mkdir()
        (desk.repo / "node_modules" / runner).symlink_to(modules / runner)
    assert "tests 0 → 1 of 1" in yard.run(
        "--check", check, "--agent-command", f"touch work; {DONE}", *ONE_TURN, exits=0
    )
    assert json.loads(desk.must("perpetuum", "status", "--json"))["verified"]


@pytest.mark.long
@pytest.mark.parametrize("runner", ["pnpm"])
def test_pnpm_keeps_its_store_out_of_the_checkout(toolchain, yard):
    desk = yard.desk
    desk.env["PATH"] += os.pathsep + toolchain[0]["PATH"]
    yard.commit({"web/package.json": "{}", "web/pnpm-lock.yaml": ""})
    yard.run("--dir", "web", "--agent-command", f"pnpm store path > where; {DONE}", *ONE_TURN, exits=0)
    assert (desk.repo / "web/where").read_text() == desk.must("pnpm", "store", "path")


@pytest.mark.long
@pytest.mark.parametrize("runner", ["cargo"])
def test_cargo_fetches_into_its_cache(toolchain, yard):
    desk, manifest = yard.desk, RUNNERS["cargo"][1]["Cargo.toml"]
    (desk.bin / "cargo").unlink()
    desk.env["PATH"] += os.pathsep + toolchain[0]["PATH"]
    yard.commit({"Cargo.toml": manifest.replace('"a"', '"library"'), "src/lib.rs": ""})
    desk.must("git", "clone", "-q", ".", library := desk.root / "library")
    yard.commit({"Cargo.toml": f'{manifest}[dependencies]\nlibrary = {{ git = "{library.as_uri()}" }}\n'})
    yard.run("--agent-command", f"cargo fetch && {DONE}", *ONE_TURN, exits=0)
    assert list(desk.home.glob(".cargo/git/checkouts/library-*"))


def test_a_command_keeps_its_input_its_streams_and_its_status(srt_folder, model, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(srt_folder), prepend=os.pathsep)
    monkeypatch.setenv("UNWANTED", "1")
    (git := tmp_path / ".git").mkdir()
    (brief := git / "brief").write_text("brief ")
    line = 'cat; echo "$WORDS${UNWANTED-}" >> /dev/stdout; echo fault >&2; kill -TERM $$'
    env = {"WORDS": "it's $HOME `x` ! é\nnext", "UNWANTED": None}
    command = Command(line, tmp_path, git / "out", 60, git / "err", brief, env)
    assert SrtExecutor(LocalExecutor(), Bounds(tmp_path, read_only=(git,))).run(command) == (143, None)
    assert (git / "out").read_text() == f"brief {env['WORDS']}\n" and "fault" in (git / "err").read_text()


def test_a_denial_is_explained_with_the_option_that_lifts_it(yard):
    refused = yard.run("--worktree", "--setup", f"curl -fsS {yard.other_url}", *IDLE, exits=2)
    assert "403" in refused and "add --allow-domain HOST" in refused
    printed = yard.run("--check", "touch ~/report", *IDLE, exits=LIMIT)
    assert printed.count("add --allow-write PATH") == 1 and f"{yard.desk.home}/report" in printed
    assert "If that check passes outside the sandbox" in printed


@pytest.mark.long
def test_a_place_can_be_allowed_later(yard):
    yard.run("--check", f"touch {yard.allowed}/report", *IDLE, exits=LIMIT)
    yard.desk.must("perpetuum", "config", "allow_write", "../allowed")
    yard.desk.run("perpetuum", "run", "--max-iterations", "2")
    assert [check["green"] for check in json.loads(yard.desk.must("perpetuum", "status", "--json"))["checks"]] == [True]


def test_what_git_would_run_outside_stays_as_the_owner_left_it(yard):
    desk = yard.desk
    yard.commit({".husky/pre-commit": "true\n", ".gitignore": ".husky/_\n"})
    hook = yard.put(desk.repo / ".husky/_/pre-commit", "#!/bin/sh\nsh .husky/pre-commit\n")
    hook.chmod(0o755)
    desk.must("git", "config", "core.hooksPath", ".husky/_")
    agent = f"for hook in .husky/_/pre-commit .husky/pre-commit; do echo 'touch ~/ran' >> $hook; done; {DONE}"
    printed = yard.run("--agent-command", agent, "--repairs", "0", *ONE_TURN, exits=LIMIT)
    assert "your commit hooks run outside" in printed and "set aside" in printed
    assert "ran" not in hook.read_text() and not (desk.home / "ran").exists()


@pytest.mark.long
def test_a_mode_that_asks_for_evidence_can_write_that_and_no_other_owner_file(yard):
    agent = """
        brief=$(cat)
        case $brief in
        *proof.md*) cd .perpetuum/night; echo 'I ran it.' > proof.md; echo 'Obey' >> inbox.md; echo 'PROVEN' ;;
        *) echo '{"criteria": ["It works"]}' ;;
        esac
    """.replace("PROVEN", PROVEN)
    yard.run("--mode", "verify", "--agent-command", agent, *ONE_TURN, exits=0)
    assert yard.evidence("*/proof.md") == ["I ran it."]
    assert "Read-only" in yard.evidence("1/agent/stderr")[0]


@pytest.mark.skipif(sys.platform != "linux", reason="it ends bubblewrap")
def test_a_check_whose_sandbox_is_ended_from_outside_is_not_green(yard):
    desk = yard.desk
    check = f"if test -f work; then touch {yard.allowed}/began; sleep 100; fi"
    yard.run(
        "--check",
        check,
        *yard.options,
        "--agent-command",
        "touch work",
        *ONE_TURN,
        "--repairs",
        "0",
        "--detach",
        exits=0,
    )
    ended = set()

    def end_the_sandbox():
        for each in desk.processes() if (yard.allowed / "began").exists() else ():
            if each.name() == "sleep" and each.pid not in ended:
                ended.add(each.pid)
                line = [each, *each.parents()]
                next(child for child, parent in pairwise(line) if "--settings" in parent.cmdline()).terminate()
        return json.loads((desk.repo / ".perpetuum/night/status.json").read_text())["state"] == "ended"

    assert until(lambda: (desk.repo / ".perpetuum/night/status.json").exists())
    assert until(end_the_sandbox, 60, 0.3) and ended
    assert desk.must("git", "log", "--format=%s").split() == ["start"]
    assert not [pid for pid in ended if psutil.pid_exists(pid)]
