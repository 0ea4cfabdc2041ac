import re
import subprocess
import sys
from pathlib import Path


def test_every_benchmark_runs_to_a_verdict():
    command = [sys.executable, "-m", "benchmarks", "--small", "--rounds", "1"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"\d  (met|MISSED) ", done.stdout)) == 25
