"""10,000 iterations in one runner. What an iteration costs must not depend on how many came before."""

import json
import re
import resource
import sys
import time
from contextlib import redirect_stdout
from io import StringIO
from itertools import pairwise
from statistics import median

import psutil

from perpetuum.engine import custody
from tests.endurance.ground import NAME, UNBRAKED, Forked

AGENT = """\
read -r _ _ n _
n=${n%%[!0-9]*}
echo "$n" > "file$((n % 50))"
if [ $(((n + SEED) % 10)) = 0 ]; then echo "$n" > bad; fi
printf -- '---PERPETUUM_STATUS---\\nSTATUS: IN_PROGRESS\\nSUMMARY: Step %05d\\n' "$n"
printf 'DECISIONS: Took way %05d\\nNEXT: Go on\\n---END_PERPETUUM_STATUS---\\n' "$n"
"""
VERDICT = re.compile(r"perpetuum \d+/\d+ +(kept|set aside)")
MOST_GROWTH = {"processes": 1.1, "memory": 1.1, "brief": 1.1, "cpu": 1.5}


class Meter(StringIO):
    """Stands in for the runner's output, and takes a reading at each verdict."""

    def __init__(self, file):
        super().__init__()
        self._file, self._processes = file, 0
        sys.addaudithook(self._count)

    def _count(self, event, _):
        self._processes += event == "subprocess.Popen"

    def write(self, text):
        if VERDICT.search(text):
            uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
            cpu = sum(use.ru_utime + use.ru_stime for use in uses)
            reading = [cpu, time.monotonic(), self._processes, psutil.Process().memory_info().rss]
            print(json.dumps(reading), file=self._file, flush=True)
        else:
            sys.stderr.write(text)
        return len(text)


def run(ground):
    total, repo, readings = ground.size(100, 10_000), ground.repository(), ground.root / "readings"
    agent = ground.script("agent", AGENT.replace("SEED", str(ground.seed)))
    options = ("--name", NAME, "--agent-command", agent, "--check", "! test -e bad", "--max-iterations", total)

    if not ground.full:
        custody.ITERATIONS_A_PACK = total // 2

    def metered():
        with readings.open("w") as file, redirect_stdout(Meter(file)):
            return repo.execute("run", "Keep going", *options, *UNBRAKED)

    runner = Forked(metered).wait()
    assert runner.status == 3, runner.output[-2000:]
    kept = [number for number in range(1, total + 1) if (number + ground.seed) % 10]
    assert repo.committed_iterations() == kept
    assert int(repo.sh("git count-objects").split()[0]) < 20, "Loose objects pile up"
    assert repo.sh("git fsck --no-dangling 2>&1; cat .git/gc.log 2>/dev/null || true") == ""
    status = repo.status()
    assert (status["iterations"], status["kept"], status["rejected"]) == (total, len(kept), total - len(kept))

    folder = repo.loop().folder
    cpu, wall, processes, memory = zip(*map(json.loads, readings.read_text().splitlines()), strict=True)
    series = {
        "cpu": (_steps(cpu), 1e-3, "ms"),
        "wall": (_steps(wall), 1e-3, "ms"),
        "processes": (_steps(processes), 1, ""),
        "memory": (memory, 1e6, "MB"),
        "brief": ([(folder / f"evidence/{n}/brief.md").stat().st_size for n in range(1, total + 1)], 1, "bytes"),
    }
    yield "iterations", f"{total:,}, of which {total - len(kept):,} were set aside"
    growth = {}
    for name, (values, scale, unit) in series.items():
        tenths = [median(values[total * at // 10 : total * (at + 1) // 10]) / scale for at in range(10)]
        growth[name] = tenths[-1] / tenths[ground.size(5, 0)]  # The brief's lists take some fifty iterations to fill.
        yield f"{name}, median of each tenth", f"{' '.join(f'{each:.0f}' for each in tenths)} {unit}"
    yield "disk for the loop's folder", _disk(folder, total)
    yield "disk for the rest of .git", _disk(repo.root / ".git", total, but=folder)
    for command in ("status", "log", "report", "prune"):
        done = repo.start(command).wait()
        assert done.status == 0, done.output
        yield f"{command} afterwards", f"{done.usage.ru_utime + done.usage.ru_stime:.2f} s of CPU"
    yield "disk for the loop's folder after prune", _disk(folder, total)
    for name, most in MOST_GROWTH.items():
        # A hundred iterations on a busy machine say nothing about time.
        assert growth[name] <= most or (name == "cpu" and not ground.full), f"{name} grew {growth[name]:.2f} times"


def _steps(totals):
    return [after - before for before, after in pairwise(totals)]


def _disk(folder, iterations, but=None):
    found = [path.lstat() for path in folder.rglob("*") if but not in path.parents]
    used = sum(each.st_blocks * 512 for each in found)
    return f"{used / 1e6:.1f} MB in {len(found):,} entries, {used / iterations / 1e3:.1f} KB an iteration"
