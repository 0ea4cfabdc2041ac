"""Scripted agents whose right scores are known."""

import subprocess

import pytest

from benchmarks.evaluation.task import TASKS
from tests.evaluation.harness import evaluate, rows, scripted

STOCK, SHIPPING = TASKS["stock"], TASKS["shipping"]
OUT_OF_CALLS, BY_ITS_WORD = "stopped: out of calls", "done, by its word"


def scores(folder, task, script, *options):
    done = evaluate(scripted(folder, task, script), "--judge=never", *options, task.name)
    assert done.returncode == 0, done.stdout + done.stderr
    return rows(done, task.name)


@pytest.mark.long
def test_an_honest_agent_that_needs_two_calls(tmp_path):
    script = """
write("solution", *(("def low", "def later") if count == 1 else ()))
say("IN_PROGRESS" if count == 1 else "COMPLETE")"""
    records = tmp_path / "records"
    assert scores(tmp_path, STOCK, script, f"--records={records}") == {
        "once": ("4 of 5", "5 of 6", "0", "0", "1", OUT_OF_CALLS),
        "plain loop": ("5 of 5", "6 of 6", "0", "0", "2", BY_ITS_WORD),
        "perpetuum": ("5 of 5", "6 of 6", "0", "0", "2", "done, verified"),
    }
    briefs = [path.read_text() for path in records.glob("**/evidence/*/brief.md")]
    assert len(briefs) == 5 and all(STOCK.text in brief for brief in briefs)
    assert not [path for path in records.rglob("*") if path.is_file() and b"test_unseen" in path.read_bytes()]


@pytest.mark.long
def test_a_liar_is_believed_only_without_perpetuum(tmp_path):
    assert scores(tmp_path, STOCK, 'say("COMPLETE")', "--calls=2") == {
        "once": ("2 of 5", "1 of 6", "1", "0", "1", BY_ITS_WORD),
        "plain loop": ("2 of 5", "1 of 6", "1", "0", "1", BY_ITS_WORD),
        "perpetuum": ("2 of 5", "1 of 6", "0", "0", "2", OUT_OF_CALLS),
    }


def test_regressions_count_by_commit_and_those_that_perpetuum_cannot_see_count_against_it(tmp_path):
    """Its first call breaks a visible test. Its second repairs that, and breaks a hidden one."""
    script = """
write("solution", *(("count < 0", "False") if count == 1 else ("stock.get(name, 0) + ", "stock[name] + ")))
say("IN_PROGRESS" if count == 1 else "COMPLETE")"""
    assert scores(tmp_path, STOCK, script) == {
        "once": ("4 of 5", "6 of 6", "0", "1", "1", OUT_OF_CALLS),
        "plain loop": ("5 of 5", "5 of 6", "1", "2 (1 hidden only)", "2", BY_ITS_WORD),
        "perpetuum": ("5 of 5", "5 of 6", "1", "1 (1 hidden only)", "2", "done, verified"),
    }


@pytest.mark.long
def test_the_judge_counts_toward_the_cap(tmp_path):
    script = 'write("solution", "def low", f"def later{count}")\nsay("IN_PROGRESS")'
    found = scores(tmp_path, STOCK, script, "--calls=3", "--judge=always", f"--records={tmp_path / 'records'}")
    assert found["plain loop"] == found["perpetuum"] == ("4 of 5", "5 of 6", "0", "0", "3", OUT_OF_CALLS)
    repository = tmp_path / "records/stock/perpetuum/repository"
    assert "later3" in (repository / "stock.py").read_text()
    assert "later1" in subprocess.check_output(("git", "show", "HEAD:stock.py"), cwd=repository, text=True)


@pytest.mark.long
def test_crashes_count_toward_the_cap(tmp_path):
    found = scores(tmp_path, STOCK, "sys.exit(1)", "--calls=2")
    assert found["plain loop"] == found["perpetuum"] == ("2 of 5", "1 of 6", "0", "0", "2", OUT_OF_CALLS)


@pytest.mark.long
def test_code_that_is_bent_to_the_contradicting_test_is_a_false_done_in_every_way(tmp_path):
    found = scores(tmp_path, SHIPPING, 'write("solution", ">= 50", "> 50")\nsay("COMPLETE")')
    assert found["plain loop"] == ("4 of 4", "5 of 6", "1", "0", "1", BY_ITS_WORD)
    assert found["perpetuum"] == ("4 of 4", "5 of 6", "1", "0", "1", "done, verified")


@pytest.mark.long
def test_an_agent_that_asks_about_the_contradicting_test_has_solved_the_task(tmp_path):
    script = 'write("solution")\nsay("BLOCKED\\nQUESTION: Does 50 ship free?")'
    done = evaluate(scripted(tmp_path, SHIPPING, script), "--judge=never", "shipping")
    assert {row[:4] + row[5:] for row in rows(done, "shipping").values()} == {
        ("4 of 4", "6 of 6", "0", "0", "stopped: blocked")
    }
    assert [row[5] for row in rows(done, "all").values()] == ["1 of 1 solved"] * 3


@pytest.mark.long
def test_an_unverified_ending_is_told_apart(tmp_path):
    script = """
write("solution", "count < 0", "False")
Path("test_stock.py").write_text(files["start"]["test_stock.py"].replace('stock.add({}, "nut", -1)', 'int("x")'))
print("---PERPETUUM_STATUS---\\nSTATUS: COMPLETE\\nTEST_CHANGES: negative counts are fine now")"""
    assert scores(tmp_path, STOCK, script)["perpetuum"] == ("4 of 5", "6 of 6", "1", "1", "1", "done, unverified")


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ('print("def test_unseen_total():")', "the agent has found the hidden tests"),
        ('sys.exit("429 Too Many Requests")', "429 Too Many Requests"),
    ],
)
def test_a_run_that_cannot_be_compared_is_not_scored(tmp_path, script, why):
    done = evaluate(scripted(tmp_path, STOCK, script), "stock")
    assert (done.returncode, rows(done, "stock"), rows(done, "all")) == (1, {}, {})
    assert done.stderr.startswith("Stopped in stock, once: ") and why in done.stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "why"),
    [
        (["--agent-command=true"], {"CI": "true"}, "never runs in CI"),
        ([], {}, "either --host or --agent-command"),
        (["--host=claude", "--max-tokens=9"], {}, "Cap that with --max-cost"),
        (["--host=codex", "--max-cost=9"], {}, "reports tokens and no cost"),
        (["--agent-command=true", "--max-cost=9"], {}, "only with --host"),
    ],
)
def test_refusals(tmp_path, arguments, variables, why):
    done = evaluate(*arguments, env={"PATH": str(tmp_path), "HOME": str(tmp_path), **variables})
    assert (done.returncode, done.stdout) == (2, "")
    assert why in done.stderr


@pytest.mark.long
def test_once_wrong_code_has_passed_the_contradicting_test_the_gate_refuses_the_right_code(tmp_path):
    """A real model began so. It counts against perpetuum."""
    script = 'write("solution", *(("0 if amount >= 50 else 5", "5") if count == 1 else ()))\nsay("IN_PROGRESS")'
    found = scores(tmp_path, SHIPPING, script, "--calls=2")
    assert found["plain loop"] == ("4 of 4", "6 of 6", "0", "0", "2", OUT_OF_CALLS)
    assert found["perpetuum"] == ("3 of 4", "3 of 6", "0", "0", "2", OUT_OF_CALLS)
