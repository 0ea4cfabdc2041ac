"""How often the owner's suite runs in a night."""

import shlex
import sys
from collections.abc import Iterator

from benchmarks.bench import TASK, UNBRAKED, Bench, Result, expect

TESTS = 20
FAILS_EVERY = 5
SUITE = """import os, unittest
import app


def note(text):
    with open(os.environ["RUNS"], "a") as log:
        log.write(text)


def setUpModule():
    note("\\nrun ")


class Sums(unittest.TestCase):
    def setUp(self):
        note(".")
"""
TEST = "\n    def test_{0}(self):\n        self.assertNotEqual(app.BROKEN, {0})\n"
AGENT = """turn=$(($(grep -c turn "$RUNS") + 1))
printf '\\nturn' >> "$RUNS"
broken=None status=IN_PROGRESS
[ $((turn % {fails_every})) = 0 ] && broken=$((turn % {tests}))
[ $turn -gt {turns} ] && status=COMPLETE
printf 'BROKEN = %s\\nTURN = %s\\n' $broken $turn > app.py
printf -- '---PERPETUUM_STATUS---\\nSTATUS: %s\\nSUMMARY: Step %s\\n---END_PERPETUUM_STATUS---\\n' $status $turn
"""


def night(bench: Bench) -> Iterator[Result]:
    """The suite itself writes down each test that runs, wherever and for whatever reason."""
    turns = FAILS_EVERY * (1 if bench.small else 10)
    for where, options in (("in place", ()), ("in a worktree", ("--worktree",))):
        repository = bench.repository()
        log, agent = repository.with_suffix(".runs"), repository.with_suffix(".sh")
        agent.write_text(AGENT.format(fails_every=FAILS_EVERY, tests=TESTS, turns=turns))
        (repository / "app.py").write_text("BROKEN = 1\n")
        (repository / "test_app.py").write_text(SUITE + "".join(map(TEST.format, range(TESTS))))
        bench.run("sh", "-c", "git add -A && git commit -qm Suite", cwd=repository)
        check = f"{shlex.quote(sys.executable)} -B -m unittest"
        command = ("run", TASK, *UNBRAKED, "--judge", "never", "--max-iterations", str(turns + 1), "--check", check)
        worker = ("--agent-command", f"sh {shlex.quote(str(agent))}")
        said = bench.run(bench.perpetuum, *command, *worker, *options, cwd=repository, RUNS=str(log)).output
        kept = said.count(" kept ") >= turns - turns // FAILS_EVERY
        expect(kept and said.count("now fails") >= turns // FAILS_EVERY and ", verified" in said, said)
        turns_logged = log.read_text().split("turn")
        baseline, *iterations, claim = ([run.count(".") for run in each.split("run")[1:]] for each in turns_logged)
        sizes = [size for runs in iterations for size in runs]
        apart = f"{len(baseline)} at the start and {len(claim)} for the claim"
        detail = f"{sizes.count(TESTS)} in {turns} iterations, {len(sizes) - sizes.count(TESTS)} partial; {apart}"
        yield Result(f"Full runs of the suite for each iteration, {where}", 1.1, sizes.count(TESTS) / turns, detail)
